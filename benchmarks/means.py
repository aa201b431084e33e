"""The error of mean income and wages by sex, for a state and its PUMAs, at ε = 1.

Run as `python -m benchmarks.means DATA`.
"""

import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import popbench
from popbench.usage import limit_threads

AMOUNTS = ["PINCP", "WAGP"]
EDGES = [1, 10_000, 25_000, 50_000, 75_000, 100_000, math.inf]
# The state's code, the mechanism, the number of seeds, and whether rows are weighted.
CASES = [
    (36, "topdown_tables", 10, False),
    (36, "fusion", 2, False),
    (36, "topdown_tables", 3, True),
    (44, "topdown_tables", 10, False),
]


def errors(data: Path, state: int, mechanism: str, seeds: int, weighted: bool) -> list[np.ndarray]:
    """Relative errors for the state, and for its PUMAs."""
    columns = ["PUMA", "SEX", "AGEP", "PWGTP", *AMOUNTS]
    people = pd.read_parquet(data / "acs2024" / f"p_{state}.parquet", columns=columns)
    people = people.apply(pd.to_numeric).query("AGEP >= 18").astype(int)
    weights = people["PWGTP"] ** weighted
    dataset = {
        "hierarchy": [{"column": "PUMA", "values": sorted(people["PUMA"].unique())}],
        "features": {
            "SEX": {"values": [1, 2]},
            "PINCP": {"bins": [-20_000, *EDGES]},
            "WAGP": {"bins": EDGES, "values": [0]},
        },
        "tables": [{"name": amount, "by": ["SEX"], "mean": amount} for amount in AMOUNTS],
    }
    if weighted:
        dataset["weight"] = {"column": "PWGTP", "bins": [1, 30, 60, 100, 200, 400, 2500]}
    found: list[list[np.ndarray]] = [[], []]
    for seed in range(seeds):
        release = popbench.publish(people, dataset, epsilon=1, mechanism=mechanism, seed=seed)
        for amount in AMOUNTS:
            for level, keys in enumerate([["SEX"], ["PUMA", "SEX"]]):
                sums = (
                    people.assign(top=people[amount] * weights, bottom=weights).groupby(keys).sum()
                )
                rows = release.tables[amount].query(f"SEX != 'Total' and level == {level}")
                true = (sums["top"] / sums["bottom"]).to_numpy()
                found[level].append(rows[f"mean_{amount}"].to_numpy() / true - 1)
    return [np.abs(np.concatenate(level)) for level in found]


if __name__ == "__main__":
    limit_threads(1)
    print("| state | mechanism | seeds | weighted | state, worst | state, mean | PUMAs, median |")
    for case in CASES:
        whole, parts = errors(Path(sys.argv[1]), *case)
        figures = f"{whole.max():.2%}", f"{whole.mean():.2%}", f"{np.nanmedian(parts):.1%}"
        print("|", " | ".join([*map(str, case), *figures]), "|", flush=True)
