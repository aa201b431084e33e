"""MST on the tuned engine beside stock private-pgm: ten seeds in one process."""

from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

import popbench
from benchmarks import inputs
from benchmarks.harness import Row, measure
from popbench.mechanisms import mst
from popbench.mechanisms.graphical.engines import estimate
from popbench.mechanisms.graphical.marginals import fitting_loss
from popbench.metrics.quality import quality

SEEDS = 10


def releases(data: Path, engine: str, seeds: int) -> list:
    """Each release with its last fit. One seed gives both engines the same measurements."""
    fits, made = [], []

    def keeping(*arguments, **options):
        fits.append((estimate(*arguments, **options), arguments[2]))
        return fits[-1][0]

    arguments = (inputs.population(data), inputs.workload(data), inputs.BUDGET)
    with patch.object(mst, "estimate", keeping):
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            made.append((popbench.make_release(mst.MST(engine=engine), *arguments, rng), fits[-1]))
    return made


@cache
def run(data: Path) -> list[Row]:
    releases(data, "native", 1)
    ours = measure(lambda: releases(data, "native", SEEDS)).scaled(1 / SEEDS)
    peer = measure(lambda: releases(data, "private-pgm", SEEDS)).scaled(1 / SEEDS)
    people = inputs.population(data)
    loss, pair = np.array(
        [
            [(fitting_loss(*fit), quality(people, made.records)["pair"]) for made, fit in t.result]
            for t in (ours, peer)
        ]
    ).transpose(2, 0, 1)
    gap = pair[0] - pair[1]
    # Pair differs by the chance of rounding, so it is allowed two standard errors.
    agrees = (loss[0] <= loss[1]).all() and gap.mean() <= 2 * gap.std(ddof=1) / SEEDS**0.5
    check = (
        f"fitting loss {loss[0].mean():.0f} against {loss[1].mean():.0f}; "
        f"Pair {pair[0].mean():.5f} against {pair[1].mean():.5f}"
    )
    return [Row("one MST release", ours, "private-pgm, 2,500 steps", peer, "40×", check, agrees)]
