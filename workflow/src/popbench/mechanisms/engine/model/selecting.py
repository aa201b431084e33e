"""A round that privately picks the marginals that the model fits worst, and measures them.

It is a round of AIM (McKenna et al. 2022). The sketches show the model pairs of values and values
by region, so the candidates are what lies beyond: three features, or two by region.
"""

import itertools
import math

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.engine.model.fitting import NoisyCounts
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.model.settings import Settings
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload

_MARGINALS = 8
_TO_SELECT = 0.1  # of each one's cost
_MOST_FEATURES = 10  # with more, so few marginals cover too little of what may be asked
_MOST_COUNTS = 600_000  # cells × (regions + 30) in one


def candidates(schema: Schema, depth: int) -> list[tuple[tuple[int, ...], int]]:
    """Sets of features, each with a level down to `depth`."""
    features, regions = range(len(schema.sizes)), schema.hierarchy.sizes
    return [
        (some, level)
        for level in range(depth + 1 if len(features) <= _MOST_FEATURES else 0)
        for size in range(2 if level else 3, 4)
        for some in itertools.combinations(features, size)
        if math.prod(schema.sizes[f] for f in some) * (regions[level] + 30) <= _MOST_COUNTS
    ]


def share_for_marginals(schema: Schema, depth: int, signal: float, settings: Settings) -> float:
    """Nothing, unless a typical cell is above the noise. `signal` is ρ × people."""
    cells = [math.prod(schema.sizes[f] for f in some) for some, _ in candidates(schema, depth)]
    return (
        settings.marginals_share if cells and signal > settings.half_signal * np.mean(cells) else 0
    )


def measure_worst_marginals(
    people: Population, model: Mixture, rho: float, ledger: Ledger, settings: Settings
) -> list[NoisyCounts]:
    """A marginal's score is its L1 error, less what noise would leave. Its sensitivity is 1."""
    schema, regions = people.schema, people.schema.hierarchy
    offered = candidates(schema, regions.n_levels - 1)
    picks = min(_MARGINALS, len({some for some, _ in offered}))
    sigma = ledger.sigma_for(rho / picks * (1 - _TO_SELECT))
    by_level = [people.down_to(level) for level in range(regions.n_levels)]

    def true_counts(some: tuple[int, ...], level: int) -> np.ndarray:
        counts = by_level[level].marginal([*some, schema.region_column])
        return counts.reshape(-1, regions.sizes[level])

    scores = {}
    for some, level in offered:
        expected = model.marginal(some, level)
        left = np.minimum(math.sqrt(2 / math.pi) * sigma, np.sqrt(3 * expected) + expected)
        scores[some, level] = (np.abs(true_counts(some, level) - expected) - left).sum()
    terms = []
    for _ in range(picks):
        chosen = ledger.select(
            np.array([*scores.values()]), rho / picks * _TO_SELECT, "choose a marginal"
        )
        some, level = [*scores][chosen]
        scores = {key: score for key, score in scores.items() if key[0] != some}
        name = " by ".join(schema.features[feature].name for feature in some)
        noisy = ledger.gaussian(
            true_counts(some, level),
            rho / picks * (1 - _TO_SELECT),
            f"the marginal {name} at level {level}",
        ).counts
        cells = itertools.product(*[[(f, (v,)) for v in range(schema.sizes[f])] for f in some])
        counts, precisions = np.zeros((2, len(noisy), regions.level(level).stop))
        counts[:, regions.level(level)] = noisy
        precisions[:, regions.level(level)] = 1 / (sigma**2 + settings.chance * noisy.clip(0) + 1)
        terms.append(NoisyCounts(Workload(schema, tuple(cells)), counts, precisions))
    return terms
