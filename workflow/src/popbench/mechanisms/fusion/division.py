"""Divide the work between the model and the direct counts, by the shape of the problem."""

import math

import numpy as np

from popbench.data.schema import Schema
from popbench.mechanisms.fusion.counts.outlook import level_weights
from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.model.mixture import independent
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.queries.workload import Workload

_WITH_NOTHING_KNOWN = 0.94  # the direct counts still settle the populations and one-way counts


def is_one_table(known: Workload, design: Design) -> bool:
    """Whether there are so few cells that a model has nothing to add to the tables."""
    return bool(known.tables) and math.prod(known.schema.sizes) <= design.axes


def divide(
    known: Workload,
    tracked: Tracked,
    counts: list[np.ndarray],
    total: float,
    rho: float,
    design: Design,
) -> tuple[int, float]:
    """The finest level that the model learns, and the model's share of `rho`.

    No model knows a count better than chance allows, about its square root. So the direct counts
    get the budget as far as their noise would be below that, and where the model does not reach.
    """
    if is_one_table(known, design):
        return 0, design.least_model_share / 5
    nodes = np.bincount(known.schema.hierarchy.depths)
    people = total / nodes
    reached = (nodes <= design.most_zones) & (people * math.sqrt(rho) >= design.least_signal)
    depth = max(int(reached[: tracked.depth + 1].sum()) - 1, 0)
    if not len(known):
        return depth, _WITH_NOTHING_KNOWN
    shares = _shares(known, known.schema, counts)
    signal = 2 * rho * people * shares.sum() / np.sqrt(shares).sum() ** 2
    direct = signal / (signal + 1)
    direct[depth + 1 :] = 1
    share = 1 - np.average(direct, weights=level_weights(nodes))
    return depth, float(np.clip(share * design.most_model_share, design.least_model_share, 1))


def _shares(workload: Workload, schema: Schema, counts: list[np.ndarray]) -> np.ndarray:
    """The share of people in each query, were the features unrelated."""
    chances = independent(schema, np.concatenate(counts), 1).chances
    everyone = np.ones((1, 1), dtype=np.float32)
    return MixtureQueries(workload).answers(chances, everyone)[:, 0].astype(float) + 1e-12
