"""Every GET route, the writes that grow with a study, and their jobs: at the paper's size and at a million marks.

`python benchmarks/pages.py` uses PostgreSQL, and `python benchmarks/pages.py sqlite` SQLite; commits are durable. The
sites are synthetic: see tests/support/full_site.py. Requests go to the whole application in this process, which lets
it count their queries. A GET is the median of five after one to warm up, or the first that takes over a second; a
write is made once. There is no peer: the slowest page at each size is recorded against its limit.
"""

import gc
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import record
from mitostudy.core.database import engine
from mitostudy.core.migrate import migrate

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import page_writes
from support import full_site
from support.clients import run_jobs
from support.configuration import configured
from support.postgres import throwaway_postgres

# Raters, cases and marks a read; and the limit for a page in ms.
SIZES = {(13, 20, 50): 100, (100, 500, 9): 300}
KINDS = ("page", "REST and other", "download", "write", "job")


class Watch:
    """Keeps the ms and the number of queries, by kind and name."""

    def __init__(self):
        self.figures = defaultdict(dict)

    @contextmanager
    def timing(self, runs):
        with full_site.counted_queries() as queries:
            start = time.perf_counter()
            yield
            runs.append((1000 * (time.perf_counter() - start), len(queries)))

    def get(self, name, client, address):
        runs = []
        while len(runs) < 6 and not (runs and runs[-1][0] > 1000):
            with self.timing(runs):
                response = full_site.get(client, address)
        is_page = response.headers["content-type"].startswith("text/html")
        kind = "download" if "content-disposition" in response.headers else KINDS[not is_page]
        self.figures[kind][name] = statistics.median(ms for ms, _ in runs[1:] or runs), runs[-1][1]

    def write(self, name, client, method, address, body=None):
        with self.timing(runs := []):
            response = client.request(method, address, json=body)
        assert response.is_success, f"{name}: {response.status_code} {response.text}"
        [self.figures["write"][name]] = runs
        return response.json() if response.content and method != "GET" else None

    def jobs(self, name):
        with self.timing(runs := []):
            run_jobs()
        [self.figures["job"][name]] = runs


@contextmanager
def unmigrated(database_kind):
    with ExitStack() as stack:
        data, imports = (stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(2))
        url = "" if database_kind == "sqlite" else stack.enter_context(throwaway_postgres(fsync=True)).url("postgres")
        optional = {"MITOSTUDY_IMPORT_FOLDER": imports, "MITOSTUDY_METRICS_TOKEN": full_site.METRICS_TOKEN}
        stack.enter_context(configured(data, url, **optional))
        yield


@contextmanager
def empty_site(database_kind):
    with unmigrated(database_kind):
        migrate()
        yield


def settle():
    """As on a server that has run for a while: PostgreSQL's autovacuum has been by, and `serve` has frozen its heap."""
    if engine().dialect.name == "postgresql":
        with engine().connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)


def measure(raters, cases, marks_a_read):
    watch, site = Watch(), full_site.fill(raters, cases, marks_a_read)
    organiser = site.study.organiser
    settle()
    page_writes.to_a_draft(site, watch, raters)
    page_writes.by_raters(site, watch)
    page_writes.to_a_running_study(site, watch)
    page_writes.to_detectors(site, watch)
    full_site.ask_for_analysis(site)
    watch.jobs("analyse")
    marks = organiser.get(f"{site.study.api}/annotations?format=csv").content
    print(f"{raters} raters, {cases} cases, {len(marks.splitlines()) - 1:,} rows of marks", flush=True)
    full_site.send_import(site, marks)
    watch.jobs("read the import")
    settle()
    for route in full_site.routes(closed=False):
        watch.get(route, *full_site.request_for(site, route))
    page_writes.closing(site, watch)
    for route in full_site.routes(closed=True):
        watch.get(route, *full_site.request_for(site, route))
    page_writes.to_the_import(site, watch)
    page_writes.deleting(site, watch)
    return watch.figures


def main(database_kind="postgresql"):
    columns = []
    for size in SIZES:
        with empty_site(database_kind):
            columns.append(measure(*size))
    titles = [f"{raters}×{cases}" for raters, cases, _ in SIZES]
    for kind in KINDS:
        print(f"\n{f'{kind} ({len(columns[-1][kind])})':88}", *(f"{title + ' ms':>12} queries" for title in titles))
        for name in sorted(columns[-1][kind], key=columns[-1][kind].get, reverse=True):
            print(f"{name:88}", *("{:12.0f} {:7}".format(*column[kind][name]) for column in columns))
    print(f"\nNot asked, since they need a secret or a provider: {', '.join(sorted(full_site.UNASKED))}")
    for title, column, limit in zip(titles, columns, SIZES.values(), strict=True):
        slowest = max(ms for ms, _ in column["page"].values())
        record(f"pages: the slowest at {title}, {database_kind}", slowest, limit, "ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
