"""50 simulated raters click while two web servers, two workers and PostgreSQL are killed with SIGKILL 100 times.

An organiser keeps the workers busy with uploads, cuts, deletions and analyses. The run passes if every acknowledged
change is stored once, every job has finished, and a backup taken meanwhile restores to the same exports on the other
database. It then does the same on SQLite. There is no peer and no timing.

    python benchmarks/faults.py [postgresql] [sqlite] [--seed N] [--kills N] [--keep FOLDER]

On a busy machine the clicks outrun the servers. Slow them with --between-clicks.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.faults.run import Plan, run


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("databases", nargs="*", default=["postgresql", "sqlite"])
    parser.add_argument("--seed", type=int, default=Plan.seed)
    parser.add_argument("--kills", type=int, default=Plan.kills)
    parser.add_argument("--between-kills", type=float, default=Plan.between_kills, help="The mean, in seconds.")
    parser.add_argument("--between-clicks", type=float, default=Plan.between_clicks, help="The mean for each rater.")
    parser.add_argument("--no-analyses", dest="analyses", action="store_false", help="Leave out the longest jobs.")
    parser.add_argument("--keep", type=Path, help="Leave the logs, the data and the backup in this folder.")
    asked = parser.parse_args()
    if unknown := set(asked.databases) - {"postgresql", "sqlite"}:
        parser.error(f"there is no database called {unknown.pop()}")
    options = ("seed", "kills", "between_kills", "between_clicks", "analyses")
    plan, has_failed = Plan(**{name: getattr(asked, name) for name in options}), False
    for kind in asked.databases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (asked.keep or Path(scratch)).resolve() / kind
            folder.mkdir(parents=True)
            found = run(plan, kind, folder)
        print(
            f"{kind}: {'FAILED' if found.problems else 'passed'}",
            f"kills: {dict(found.kills)}",
            f"acknowledged changes: {found.changes:,}",
            f"answers: {dict(found.answers)}",
            f"jobs of the workers: {dict(found.jobs)}, of which {found.jobs_interrupted} were interrupted",
            f"backup: attempt {found.backups_tried}, after {found.kills_before_backup} kills",
            f"exported rows: {found.exported_rows:,}",
            *found.problems,
            sep="\n  ",
            flush=True,
        )
        has_failed |= bool(found.problems)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
