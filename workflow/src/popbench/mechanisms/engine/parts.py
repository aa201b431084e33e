"""A release that is too large for one job, split into parts of the tree.

The levels are cut into tiers, and each tier into runs of regions. A part takes the counts that the
part above it released for its run, and shares them out down to the next cut. The parts of one tier
hold different people, so together they cost what one would.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from popbench import limits
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Schema

MOST_COUNTS = 50_000_000  # cells × regions, in a release that is not split
COUNTS_IN_A_PART = 25_000_000
_REGIONS_IN_A_PART = 100_000


class Part(NamedTuple):
    given: int  # the depth of the regions whose counts come from above; −1 for the first part
    bottom: int
    first: int  # its run of regions at the depth `given`
    stop: int
    above: int  # the number of the part that gives them

    @classmethod
    def whole(cls, regions: Hierarchy) -> "Part":
        return cls(-1, regions.n_levels - 1, 0, 1, -1)

    def run(self, regions: Hierarchy, depth: int) -> slice:
        """Its regions at one of its depths."""
        return regions.below(slice(self.first, self.stop), max(self.given, 0), depth)

    def schema_in(self, whole: Schema) -> Schema:
        """Its regions and their ancestors. `whole` has no uninhabited regions."""
        exact, run = whole.exact_depth, self.run(whole.hierarchy, self.bottom)
        exact = None if exact is None or exact < self.given else min(exact, self.bottom)
        if self.bottom < whole.hierarchy.n_levels - 1:
            whole = replace(whole, hierarchy=whole.hierarchy.down_to(self.bottom), areas=())
        return replace(whole.of_leaves(np.arange(run.start, run.stop)), exact_depth=exact)


def split(regions: Hierarchy, cells: int, part_size: int | None = None) -> list[Part]:
    """Parts of at most `part_size` cells × regions, where the tree allows. Parents come first."""
    parts, last = [Part.whole(regions)], regions.n_levels - 1
    if cells * regions.n_nodes <= (part_size or MOST_COUNTS) or not last:
        return parts
    room = min((part_size or COUNTS_IN_A_PART) // cells, _REGIONS_IN_A_PART)
    parts[0] = parts[0]._replace(bottom=_next_cut(regions, 0, room, cells)[0])
    tier = range(1)
    while (given := parts[-1].bottom) < last:
        bottom, held = _next_cut(regions, given, room, cells)
        for above in tier:
            run = parts[above].run(regions, given)
            edges = run.start + _even_runs(held[run], room)
            parts += [
                Part(given, bottom, a, b, above) for a, b in itertools.pairwise(edges.tolist())
            ]
        tier = range(tier.stop, len(parts))
    return parts


def cuts_of(parts: Sequence[Part]) -> tuple[int, ...]:
    return tuple(sorted({part.given for part in parts[1:]}))


def _next_cut(regions: Hierarchy, given: int, room: int, cells: int) -> tuple[int, np.ndarray]:
    """The deepest level down to which each given region fits, and how many regions each holds."""
    edges, held = np.arange(regions.sizes[given] + 1), np.zeros(regions.sizes[given], dtype=int)
    for depth in range(given + 1, regions.n_levels):
        edges = regions.family_starts[depth][edges]
        if depth == given + 1:
            what = f"Cells × regions of '{regions.columns[given]}' under one parent"
            fix = "Add a level of regions above them."
            limits.check(what, cells * int(np.diff(edges).max()), MOST_COUNTS, fix)
        elif (held + np.diff(edges)).max() > room:
            return depth - 1, held
        held += np.diff(edges)
    return regions.n_levels - 1, held


def _even_runs(sizes: np.ndarray, room: int) -> np.ndarray:
    """The edges of runs that hold at most `room`, or a single item."""
    ends, edges = np.append(0, np.cumsum(sizes)), [0]
    while edges[-1] < len(sizes):
        left = ends[-1] - ends[edges[-1]]
        aim = min(1.05 * left / -(-left // max(room, 1)), room)
        fits = int(np.searchsorted(ends, ends[edges[-1]] + aim, "right")) - 1
        edges.append(max(fits, edges[-1] + 1))
    return np.array(edges)
