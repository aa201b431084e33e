"""Random k-way workloads, drawn from the public schema alone."""

import itertools
import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from popbench.data.schema import Schema
from popbench.queries.workload import Query, Workload

Draw = Literal["cells", "feature_sets"]


def random_workloads(
    schema: Schema, k: int, queries: int, rng: np.random.Generator, draw: Draw = "cells"
) -> tuple[Workload, Workload]:
    """Disjoint in- and out-of-distribution workloads; the first is filled first.

    `cells` is uniform over all k-way cells. `feature_sets` draws the features uniformly and
    then their values, which favours small tables and so large counts.
    """
    sizes = tuple(len(feature.labels) for feature in schema.features if not feature.hidden)
    n_cells = _subset_weights([float(size) for size in sizes], k)[0, k]
    weights = [float(size) if draw == "cells" else 1.0 for size in sizes]
    # Rejecting repeats is slow once most cells are taken.
    if n_cells <= 8 * queries:
        drawn = _draw_from_all(sizes, k, 2 * queries, draw, rng)
    else:
        distinct: dict[Query, None] = {}
        while len(distinct) < 2 * queries:
            distinct.update(dict.fromkeys(_draw_with_repeats(sizes, weights, k, queries, rng)))
        drawn = list(distinct)[: 2 * queries]
    # A draw without replacement favours likely cells early; dealing it out at random keeps
    # the two workloads alike.
    drawn = [drawn[i] for i in rng.permutation(len(drawn))]
    return Workload(schema, tuple(drawn[:queries])), Workload(schema, tuple(drawn[queries:]))


def _subset_weights(weights: list[float], k: int) -> np.ndarray:
    """[f, j]: the sum, over sets of j features from f on, of the product of their weights."""
    total = np.zeros((len(weights) + 1, k + 1))
    total[:, 0] = 1
    for f in reversed(range(len(weights))):
        total[f, 1:] = total[f + 1, 1:] + weights[f] * total[f + 1, :-1]
    return total


def _draw_with_repeats(
    sizes: tuple[int, ...], weights: list[float], k: int, n: int, rng: np.random.Generator
) -> Iterator[Query]:
    total = _subset_weights(weights, k)
    needed = np.full(n, k)
    features = np.zeros((n, k), dtype=np.int64)
    for f, weight in enumerate(weights):
        rows = np.flatnonzero(needed)
        chance = weight * total[f + 1, needed[rows] - 1] / total[f, needed[rows]]
        rows = rows[rng.random(len(rows)) < chance]
        features[rows, k - needed[rows]] = f
        needed[rows] -= 1
    values = rng.integers(np.array(sizes)[features])
    for chosen, codes in zip(features.tolist(), values.tolist(), strict=True):
        yield tuple((f, (code,)) for f, code in zip(chosen, codes, strict=True))


def _draw_from_all(
    sizes: tuple[int, ...], k: int, n: int, draw: Draw, rng: np.random.Generator
) -> list[Query]:
    cells: list[Query] = []
    log_weights = []
    for features in itertools.combinations(range(len(sizes)), k):
        table = [[(f, (code,)) for code in range(sizes[f])] for f in features]
        size = math.prod(sizes[f] for f in features)
        cells.extend(itertools.product(*table))
        log_weights += [0.0 if draw == "cells" else -math.log(size)] * size
    # The largest Gumbel keys are a weighted draw without replacement.
    keys = np.array(log_weights) + rng.gumbel(size=len(cells))
    return [cells[i] for i in np.argsort(-keys)[:n]]
