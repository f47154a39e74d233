"""What every benchmark shares: where the real data lies, and how a comparison is recorded."""

import json
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RESULTS = Path(__file__).with_name("results.json")


def record(name: str, ours: float, baseline: float, unit: str, *, higher_is_better: bool = False) -> None:
    """Print one comparison and keep it in results.json. A higher ratio is always better for us."""
    ratio = ours / baseline if higher_is_better else baseline / ours
    print(f"{name}: {ours:.4g} against {baseline:.4g} {unit}, ratio {ratio:.3g}")
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results[name] = {"ours": ours, "baseline": baseline, "ratio": ratio}
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
