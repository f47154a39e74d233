"""What every benchmark shares: where the real data lies, and how a comparison is recorded."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RESULTS = Path(__file__).with_name("results.json")


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each. Taking turns, they share the changes in a virtual machine's speed."""
    figures = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*figures, strict=True)]


def record(name: str, ours: float, baseline: float, unit: str, *, higher_is_better: bool = False) -> None:
    """Print one comparison and keep it in results.json. A higher ratio is always better for us."""
    ratio = ours / baseline if higher_is_better else baseline / ours
    print(f"{name}: {ours:.4g} against {baseline:.4g} {unit}, ratio {ratio:.3g}")
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results[name] = {"ours": ours, "baseline": baseline, "ratio": ratio}
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
