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
_FEWEST_PASSES, _MOST_PASSES = 12, 600
_WORK = 3e8  # cells of tables looked at
_FIRST_HEAT, _LAST_HEAT = 0.4, 0.01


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
    lines = [np.arange(len(lack) - levels.sizes[-1], len(lack))]
    while len(lines) < len(levels):
        lines.append(levels.tree[lines[-1]])
    ancestors = np.column_stack(lines[::-1])
    people = _rake(lack, ancestors, places, fitted.totals[-1], rng)

    depths = np.array([[tally.depth] for tally in tallies])
    slot_of = np.full(joint.table.size, -1)
    slot_of[joint.cells] = np.arange(joint.size)
    shape = np.array(joint.table.shape, dtype=np.int64)
    work = np.count_nonzero(people) * (shape.sum() + 1) * len(tallies) + people.size + lack.size
    passes = int(np.clip(_WORK / work, _FEWEST_PASSES, _MOST_PASSES))
    for step in with_progress(range(passes), "Placing people in the joint table"):
        # Levels that are already right would hold back the finest, so they come in slowly.
        done = step / (passes - 1)
        counted = (np.arange(len(levels)) == depths) + done**4 * (np.arange(len(levels)) < depths)
        weights = np.repeat(counted, np.diff(offsets), axis=0)
        heat = max(_FIRST_HEAT * (1 - 1.25 * done), _LAST_HEAT)
        _improve(people, lack, ancestors, places, weights, joint.cells, slot_of, shape, heat, rng)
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
    shares = np.zeros(len(places))
    for leaf in range(len(totals)):
        if totals[leaf] == 0:
            continue
        wanted, mass = lack[ancestors[leaf, -1]], 0.0
        shares[:] = 1.0
        for step in range(_RAKINGS * places.shape[1]):
            table, held, mass = step % places.shape[1], np.zeros(len(wanted)), 0.0
            for slot in range(len(places)):
                held[places[slot, table]] += shares[slot]
            for slot in range(len(places)):
                place = places[slot, table]
                shares[slot] *= (wanted[place] + 1e-6) / (held[place] + 1e-300)
                mass += shares[slot]
        running, given, offset = 0.0, 0, rng.random()
        for slot in range(len(places)):
            running += shares[slot]
            so_far = min(int(running / mass * totals[leaf] + offset), totals[leaf])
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
    heat: float,
    rng: np.random.Generator,
) -> None:
    """Offer each occupied cell every change of one value, and one leap to any other cell.

    The best offer is taken, after luck in proportion to `heat`, which gets out of dead ends.
    """
    offers = np.zeros(len(slot_of) + len(shape) + 2, dtype=np.int64)
    for leaf in range(len(people)):
        pull, stiffness = np.zeros(len(weights)), np.zeros(len(weights))
        for depth in range(ancestors.shape[1]):
            for place in range(len(weights)):
                pull[place] += weights[place, depth] * lack[ancestors[leaf, depth], place]
                stiffness[place] += weights[place, depth]
        start = int(rng.random() * len(places))
        for turn in range(len(places)):
            source = (start + turn) % len(places)
            if people[leaf, source] == 0:
                continue
            offers[0], n_offers, stride = int(rng.random() * len(places)), 1, 1
            for axis in range(len(shape) - 1, -1, -1):
                first = cells[source] - cells[source] // stride % shape[axis] * stride
                for cell in range(first, first + shape[axis] * stride, stride):
                    offers[n_offers] = slot_of[cell]
                    n_offers += slot_of[cell] >= 0
                stride *= shape[axis]
            best, goal, n = -heat * np.log(1 - rng.random()), -1, 0
            for slot in offers[:n_offers]:
                gain = cost = 0.0
                for table in range(places.shape[1]):
                    if places[slot, table] != places[source, table]:
                        gain += pull[places[slot, table]] - pull[places[source, table]]
                        cost += stiffness[places[slot, table]]
                if slot != source and gain - cost + 8 * heat > best:
                    score = gain - cost - heat * np.log(1 - rng.random())
                    if score > best:
                        best, goal = score, slot
                        n = min(max(int(gain / (2 * cost + 1e-9)), 1), people[leaf, source])
            if goal < 0:
                continue
            people[leaf, source] -= n
            people[leaf, goal] += n
            for table in range(places.shape[1]):
                pull[places[source, table]] += n * stiffness[places[source, table]]
                pull[places[goal, table]] -= n * stiffness[places[goal, table]]
                for region in ancestors[leaf]:
                    lack[region, places[source, table]] += n
                    lack[region, places[goal, table]] -= n
