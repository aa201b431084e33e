"""Whole numbers of people in every published table."""

from dataclasses import dataclass

import numpy as np

from popbench.mechanisms.consistency.families import whole_shares
from popbench.mechanisms.topdown_tables.design import Design
from popbench.mechanisms.topdown_tables.joint import fill_joint, small_joint
from popbench.mechanisms.topdown_tables.non_negative import Fitted
from popbench.mechanisms.topdown_tables.tallies import Tally, summed
from popbench.progress import with_progress


@dataclass(frozen=True, eq=False)
class Counts:
    """Non-negative integers, each over (slots, inhabited leaves)."""

    tables: list[np.ndarray]  # the published ones
    joint: tuple[Tally, np.ndarray] | None  # one table that all of them are sums of, if found


def whole_counts(design: Design, fitted: Fitted, rng: np.random.Generator) -> Counts:
    if len(design.finest) > 1 and (joint := small_joint(design)):
        people, slots = fill_joint(design, joint, fitted, rng)
        finest = {i: summed(people, slots[i], design.tallies[i].size) for i in design.finest}
        found = joint, people
    else:
        finest = {
            index: _round_down_the_tree(design, index, fitted, rng)
            for index in with_progress(design.finest, "Rounding tables")
        }
        only = design.finest[0]
        found = (design.tallies[only], finest[only]) if len(finest) == 1 else None
    tables = [
        summed(finest[source], slots, tally.size)
        for tally, (source, slots) in zip(design.published, design.sources, strict=True)
    ]
    return Counts(tables, found)


def _round_down_the_tree(
    design: Design, index: int, fitted: Fitted, rng: np.random.Generator
) -> np.ndarray:
    real, margin_of = fitted.tables[index], design.tallies[index].margins_of_slots()
    one_family = np.array([0, len(real[0])])
    counts = whole_shares(real[0].T, fitted.totals[0][None], one_family, None, rng).T
    for depth in range(1, len(real)):
        starts = design.levels.starts[depth]
        counts = whole_shares(real[depth], counts, starts, fitted.totals[depth], rng, margin_of)
    return counts
