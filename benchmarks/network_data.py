"""Simulated people from a random Bayesian network: data unlike the ACS, and of AIM's own form.

Run as `python -m benchmarks.network_data OUT.csv`.
"""

import sys

import numpy as np
import pandas as pd

PEOPLE, ZONES, SITES = 60_000, 6, 8
SIZES = (2, 3, 5, 12, 4, 20, 2, 6, 8, 3)


def simulate(rng: np.random.Generator) -> pd.DataFrame:
    """Each feature depends on the region and, jointly, on two earlier features."""
    leaves = ZONES * SITES
    leaf = rng.choice(leaves, PEOPLE, p=rng.dirichlet(np.full(leaves, 1.5)))
    columns: list[np.ndarray] = []
    for feature, size in enumerate(SIZES):
        logits = rng.normal(0, 0.7, size) + rng.normal(0, 0.5, (leaves, size))[leaf]
        if feature >= 2:
            a, b = rng.choice(feature, 2, replace=False)
            logits += rng.normal(0, 1.3, (SIZES[a], SIZES[b], size))[columns[a], columns[b]]
        columns.append(np.argmax(logits + rng.gumbel(size=(PEOPLE, size)), axis=1))
    regions = {"zone": [f"z{x}" for x in leaf // SITES], "site": [f"s{x}" for x in leaf % SITES]}
    features = {f"f{i}": [f"v{x}" for x in column] for i, column in enumerate(columns)}
    return pd.DataFrame({**regions, **features})


if __name__ == "__main__":
    simulate(np.random.default_rng(5)).to_csv(sys.argv[1], index=False)
