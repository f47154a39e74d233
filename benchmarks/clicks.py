"""Marks saved a second by one web process, against pgbench inserting the same row of the log.

Sixteen signed-in raters each send one new mark a request, through wrk. PostgreSQL has `fsync` and `synchronous_commit`
on. pgbench has sixteen clients too, and only inserts the event: it checks no sign-in and no rule, and keeps no table of
current marks. Every mark that the server acknowledged must be in the database afterwards.
The two take turns, and each one's figure is its median of five rounds.
"""

import re
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from sqlalchemy import func, select, text

import sites
from harness import in_turns, record
from mitostudy.core.database import transaction
from mitostudy.core.settings import settings
from mitostudy.reading.tables import Mark, Read
from support.postgres import server_binaries
from support.studies import make_study

CLIENTS = 16
ROUNDS, SECONDS = 5, 3

unused_numbers = count(10**6, 10**6)

WRK = """
local raters, threads, sent = {%s}, 0, 0
function setup(thread) threads = threads + 1; thread:set("number", threads) end
function request()
  sent = sent + 1
  local path, cookie, csrf = unpack(raters[number])
  local id = string.format("%%08d-0000-4000-8000-%%012d", number, %d + sent)
  local mark = '{"events":[{"id":"%%s","op":"add","mark_id":"%%s","x":%%f,"y":%%f,"label":0}]}'
  local headers = {["Content-Type"] = "application/json", Cookie = cookie, ["X-CSRF-Token"] = csrf}
  return wrk.format("POST", path, headers, string.format(mark, id, id, math.random() * 640, math.random() * 480))
end
"""
PGBENCH = r"""
\set sent :sent + 1
INSERT INTO mark_event (read_id, seq, client_id, mark_id, op, x, y, label, at)
VALUES ((ARRAY%s)[:client_id + 1], :sent, gen_random_uuid(), gen_random_uuid(), 'add', 320.5, 240.5, 0, now());
"""


def stored_marks():
    with transaction(writes=False) as db:
        return db.scalar(select(func.count()).select_from(Mark))


def our_rate(folder, server, study):
    raters = []
    for rater in study.raters:
        rater.open(read := rater.to_do()[0])
        raters.append(f'{{"{read}/events", "{sites.cookie_of(rater)}", "{rater.headers["X-CSRF-Token"]}"}}')
    (folder / "clicks.lua").write_text(WRK % (", ".join(raters), next(unused_numbers)))
    command = ["wrk", f"-t{CLIENTS}", f"-c{CLIENTS}", f"-d{SECONDS}s", "--timeout=10s", "-s", folder / "clicks.lua"]
    with transaction() as db:
        # As autovacuum would have, on a server that is older than a minute.
        db.execute(text("ANALYZE"))
    before = stored_marks()
    output = subprocess.check_output([*command, server.url.replace("localhost", "127.0.0.1")], text=True)
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    assert stored_marks() - before >= int(re.search(r"(\d+) requests in", output)[1])
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


def pgbench_rate(folder):
    with transaction(writes=False) as db:
        (folder / "insert.sql").write_text(PGBENCH % list(db.scalars(select(Read.id).where(Read.opened_at.is_(None)))))
    options = ["--no-vacuum", f"--client={CLIENTS}", f"--time={SECONDS}", f"--define=sent={next(unused_numbers)}"]
    url = settings().database.replace("+psycopg", "")
    command = [server_binaries() / "pgbench", *options, f"--file={folder / 'insert.sql'}", url]
    return float(re.search(r"tps = ([\d.]+)", subprocess.check_output(command, text=True))[1])


def main():
    with tempfile.TemporaryDirectory() as name, sites.running_server("postgresql") as server:
        study = make_study(sites.new_organiser(), cases=2, raters=CLIENTS)
        ours, baseline = in_turns(ROUNDS, lambda: our_rate(Path(name), server, study), lambda: pgbench_rate(Path(name)))
        record("clicks", ours, baseline, "marks/s", higher_is_better=True)


if __name__ == "__main__":
    main()
