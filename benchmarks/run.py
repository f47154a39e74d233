"""Runs the benchmarks one after another, each in a process of its own, and prints results.json.

`make bench` runs them all, and `make bench ONLY=NAME` the script that records NAME. Keep the machine quiet meanwhile.
"""

import json
import subprocess
import sys
from pathlib import Path

from harness import DATA, RESULTS

TILES = ("tiles_openslide", "tiles_large_image", "tiles_nginx")
SAME_NAME = (
    *("clicks", "classroom", "pages", "commands", "viewer", "review", "ingest", "register"),
    *("analysis", "export", "backup", "detect_cpu", "detect_gpu"),
)
SCRIPTS = dict.fromkeys(TILES, "tiles") | {name: name for name in SAME_NAME}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SCRIPTS):
        sys.exit(f"There is no benchmark called {unknown.pop()}. Choose from: {', '.join(SCRIPTS)}.")
    if not DATA.is_dir():
        sys.exit(f"The benchmarks use real tissue and marks, which are not in {DATA}.")
    failed = []
    for script in dict.fromkeys(SCRIPTS[name] for name in names or SCRIPTS):
        print(f"\n== {script}", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{script}.py")]).returncode:
            failed.append(script)
    if RESULTS.exists():
        print(f"\n{RESULTS.name:60}{'ours':>12}{'baseline':>12}{'ratio':>12}")
        for name, result in json.loads(RESULTS.read_text()).items():
            print(f"{name:60}", *(f"{result[column]:12.4g}" for column in ("ours", "baseline", "ratio")), sep="")
    if failed:
        sys.exit(f"These did not finish: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
