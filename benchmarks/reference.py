"""Compare a run of the paper's study, or of any slice of it, with results/reference.

python -m benchmarks.reference RESULTS_DIR
"""

import sys
from pathlib import Path

import pandas as pd

REFERENCE = Path(__file__).parents[1] / "results" / "reference"
RELEASE = ["dataset", "mechanism", "epsilon", "seed", "workload"]
SCORES = {"errors": ["mean_abs_error", "accuracy"], "quality": ["ind", "pair"]}
# Relative. TopDown works in integers. The others fit a model, which rounds differently on another
# processor, and may then make other records.
TOLERANCES = {"topdown": 1e-9, "zeros": 1e-9, "mst": 0.03, "hpd_fixed": 0.15, "hpd_gen": 0.3}


def differences(results: Path) -> pd.DataFrame:
    """A row for each score that the run shares with the reference."""
    parts = []
    for name, scores in SCORES.items():
        ours, theirs = (pd.read_csv(f / f"{name}.csv") for f in (results / "tables", REFERENCE))
        keys = RELEASE + ["split"] * (name == "errors")
        ours = ours[ours["level"] == "all"] if name == "errors" else ours
        found, expected = (frame.melt(keys, scores, "score") for frame in (ours, theirs))
        parts.append(found.merge(expected, on=[*keys, "score"], suffixes=("", "_expected")))
    both = pd.concat(parts).fillna({"value": 0, "value_expected": 0})
    gap = (both["value"] - both["value_expected"]).abs()
    both["difference"] = gap / both["value_expected"].clip(lower=1e-12)
    return both.assign(tolerance=both["mechanism"].map(TOLERANCES))


def main(results: Path) -> int:
    both = differences(results)
    summary = both.groupby("mechanism").agg(
        scores=("difference", "size"), largest=("difference", "max"), allowed=("tolerance", "max")
    )
    print(f"Relative differences from {REFERENCE}:\n{summary}")
    agrees = len(both) > 0 and (both["difference"] <= both["tolerance"]).all()
    print("The run reproduces the reference." if agrees else "It does NOT reproduce the reference.")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
