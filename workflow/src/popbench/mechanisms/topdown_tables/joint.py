"""One table of whole people in each leaf, of which every published table is a sum.

Each leaf's joint table is raked to the fitted tables and rounded. Then one person at a time
changes one value, wherever that brings the tables nearer to the fitted ones at all levels.
"""

import math

import numpy as np
from numba import njit

from popbench.mechanisms.topdown_tables.design import Design
from popbench.mechanisms.topdown_tables.non_negative import Fitted
from popbench.mechanisms.topdown_tables.tallies import Tally
from popbench.progress import with_progress
from popbench.queries.tables import Axis, Table

MOST_JOINT_CELLS = 50_000
MOST_JOINT_COUNTS = 20_000_000  # cells × leaves
_RAKINGS = 15
_PASSES = 24
_TIE = 1e-3


def small_joint(design: Design) -> Tally | None:
    """The table by all that any published table tells apart, unless it is too large."""
    axes = []
    for feature in sorted({f for tally in design.published for f in tally.groups}):
        labels = [tally.group_of(feature) for tally in design.published]
        kinds = np.unique(labels, axis=1, return_inverse=True)[1].ravel()
        groups = sorted(tuple(np.flatnonzero(kinds == k).tolist()) for k in range(kinds.max() + 1))
        axes.append(Axis(feature, tuple(groups), ("",) * len(groups)))
    size = math.prod(len(axis.groups) for axis in axes)
    if size > min(MOST_JOINT_CELLS, MOST_JOINT_COUNTS // design.levels.sizes[-1]):
        return None
    return Tally(design.schema, Table("joint", tuple(axes), margins=False))


def fill_joint(
    design: Design, joint: Tally, fitted: Fitted, rng: np.random.Generator
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """(joint slots, leaves) people, and each finest table's slot for each joint slot."""
    levels, tallies = design.levels, [design.tallies[index] for index in design.finest]
    examples = {feature: joint.example_codes(feature) for feature in joint.groups}
    slots = [tally.slots(examples, joint.size) for tally in tallies]
    offsets = np.cumsum([0] + [tally.size for tally in tallies])
    places = np.column_stack(slots) + offsets[:-1]
    # (regions of all levels, slots of all tables): how many people each still lacks.
    lack = np.vstack([np.hstack(fitted.tables[index]) for index in design.finest]).T.copy()
    firsts = np.cumsum([0, *levels.sizes])
    lines = [np.arange(levels.sizes[-1])]
    for depth in range(len(levels) - 1, 0, -1):
        lines.append(levels.parents[depth][lines[-1]])
    ancestors = np.column_stack(lines[::-1]) + firsts[:-1]
    people = _rake(lack, ancestors, places, fitted.totals[-1], rng)

    depths = np.array([[tally.depth] for tally in tallies])
    priorities = np.array([[tally.table.priority] for tally in tallies], dtype=float)
    slot_of = np.full(joint.table.size, -1)
    slot_of[joint.cells] = np.arange(joint.size)
    shape = np.array(joint.table.shape, dtype=np.int64)
    for step in with_progress(range(_PASSES), "Placing people in the joint table"):
        # Levels that are already right would hold back the finest, so they join later.
        counted = np.arange(len(levels)) == depths
        if step >= _PASSES // 2:
            counted = np.arange(len(levels)) <= depths
        weights = priorities * counted
        _improve(people, lack, ancestors, places, weights, joint.cells, slot_of, shape, rng)
    return people.T.astype(np.int64), dict(zip(design.finest, slots, strict=True))


@njit(cache=True)
def _rake(
    lack: np.ndarray,
    ancestors: np.ndarray,
    places: np.ndarray,
    totals: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    people = np.zeros((len(totals), len(places)), dtype=np.int32)
    for leaf in np.flatnonzero(totals):
        wanted, shares = lack[ancestors[leaf, -1]] + 1e-6, np.ones(len(places))
        for _ in range(_RAKINGS):
            for table in range(places.shape[1]):
                held = np.full(len(wanted), 1e-300)
                for slot in range(len(places)):
                    held[places[slot, table]] += shares[slot]
                for slot in range(len(places)):
                    shares[slot] *= wanted[places[slot, table]] / held[places[slot, table]]
        running, given, offset = np.cumsum(shares), 0, rng.random()
        for slot in range(len(places)):
            so_far = min(int(running[slot] / running[-1] * totals[leaf] + offset), totals[leaf])
            people[leaf, slot], given = so_far - given, so_far
            if people[leaf, slot]:
                for region in ancestors[leaf]:
                    for place in places[slot]:
                        lack[region, place] -= people[leaf, slot]
    return people


@njit(cache=True)
def _improve(
    people: np.ndarray,
    lack: np.ndarray,
    ancestors: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    slot_of: np.ndarray,
    shape: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Offer each occupied cell its best change of one value. Ties move too, to leave plateaus."""
    stiffness, table_of = weights.sum(axis=1), np.zeros(lack.shape[1], dtype=np.int64)
    for table in range(places.shape[1]):
        table_of[places[:, table]] = table
    for leaf in rng.permutation(len(people)):
        pull = np.zeros(lack.shape[1])
        for depth, region in enumerate(ancestors[leaf]):
            for place, table in enumerate(table_of):
                pull[place] += weights[table, depth] * lack[region, place]
        for source in rng.permutation(np.flatnonzero(people[leaf])):
            best, goal, n, stride = _TIE / 2, -1, 0, 1
            for size in shape[::-1]:
                first = cells[source] - cells[source] // stride % size * stride
                for cell in range(first, first + size * stride, stride):
                    slot = slot_of[cell]
                    if slot < 0 or slot == source:
                        continue
                    gain = cost = 0.0
                    for table in range(places.shape[1]):
                        if places[slot, table] != places[source, table]:
                            gain += pull[places[slot, table]] - pull[places[source, table]]
                            cost += stiffness[table]
                    if gain - cost + _TIE > best:
                        score = gain - cost + _TIE * rng.random()
                        if score <= best:
                            continue
                        best, goal = score, slot
                        n = min(max(int(gain / (2 * cost + _TIE)), 1), people[leaf, source])
                stride *= size
            if goal < 0:
                continue
            people[leaf, source] -= n
            people[leaf, goal] += n
            for table in range(places.shape[1]):
                pull[places[source, table]] += n * stiffness[table]
                pull[places[goal, table]] -= n * stiffness[table]
                for region in ancestors[leaf]:
                    lack[region, places[source, table]] += n
                    lack[region, places[goal, table]] -= n
