"""The tree of regions."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

RegionPath = tuple[str, ...]
# Joins the codes of a parent's path where one code would be ambiguous: `n/a`.
PATH_JOINER = "/"


class Hierarchy:
    """Nodes are numbered level by level, so the root is 0 and the leaves come last.

    A region is known by its whole path, so equal codes under different parents differ. At each
    depth, `codes` has each region's own code, and `parent_places` its parent's place in the level
    above, in rising order. The root has '' and 0.
    """

    def __init__(self, columns: Sequence[str], leaves: Sequence[RegionPath]) -> None:
        """Leaves with one ancestor are next to each other."""
        self.columns = tuple(columns)
        self.codes, self.parent_places = [np.array([""], dtype=object)], [np.zeros(1, np.int64)]
        paths = np.array(leaves, dtype=object).reshape(len(leaves), len(columns))
        place = np.zeros(len(leaves), dtype=np.int64)
        for codes in paths.T:
            is_first = np.ones(len(leaves), dtype=bool)
            is_first[1:] = (codes[1:] != codes[:-1]) | (place[1:] != place[:-1])
            self.codes.append(codes[is_first])
            self.parent_places.append(place[is_first])
            place = np.cumsum(is_first) - 1

    @classmethod
    def from_leaves(cls, columns: Sequence[str], leaves: Iterable[Sequence[str]]) -> "Hierarchy":
        """Leaves in any order, which may repeat."""
        paths = list(dict.fromkeys(tuple(leaf) for leaf in leaves)) if columns else [()]
        for depth in range(len(columns) - 1, 0, -1):
            first_seen: dict[RegionPath, int] = {}
            paths.sort(key=lambda p: first_seen.setdefault(p[:depth], len(first_seen)))
        return cls(columns, paths)

    def with_level(self, column: str, codes: Any, parent_places: np.ndarray) -> "Hierarchy":
        """The tree with one more level, in which every leaf of this one has a child."""
        deeper = Hierarchy((), [()])
        deeper.columns = (*self.columns, column)
        deeper.codes = [*self.codes, np.asarray(codes, dtype=object)]
        deeper.parent_places = [*self.parent_places, np.asarray(parent_places, dtype=np.int64)]
        return deeper

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Hierarchy) or self.columns != other.columns:
            return False
        ours, theirs = self.codes + self.parent_places, other.codes + other.parent_places
        return self is other or all(map(np.array_equal, ours, theirs))

    def __hash__(self) -> int:
        return hash((self.columns, self.n_nodes))

    def to_json(self) -> dict[str, Any]:
        levels = [
            {"codes": codes.tolist(), "children": np.bincount(parents).tolist()}
            for codes, parents in zip(self.codes[1:], self.parent_places[1:], strict=True)
        ]
        return {"columns": self.columns, "levels": levels}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Hierarchy":
        if "leaves" in stored:  # releases up to format version 2
            return cls(stored["columns"], stored["leaves"])
        tree = cls((), [()])
        for column, level in zip(stored["columns"], stored["levels"], strict=True):
            parents = np.repeat(np.arange(tree.n_leaves), level["children"])
            tree = tree.with_level(column, level["codes"], parents)
        return tree

    def path(self, depth: int, place: int) -> RegionPath:
        if not depth:
            return ()
        return (*self.path(depth - 1, self.parent_places[depth][place]), self.codes[depth][place])

    def paths_at(self, depth: int) -> tuple[RegionPath, ...]:
        above = self.down_to(depth)
        columns = (self.codes[d][above.ancestors(d)].tolist() for d in range(1, depth + 1))
        return tuple(zip(*columns, strict=True)) if depth else ((),)

    @cached_property
    def leaves(self) -> tuple[RegionPath, ...]:
        return self.paths_at(self.n_levels - 1)

    @cached_property
    def paths(self) -> tuple[RegionPath, ...]:
        """The path of every node."""
        return tuple(itertools.chain(*map(self.paths_at, range(self.n_levels))))

    @cached_property
    def parents(self) -> np.ndarray:
        below = (self.level(d).start + places for d, places in enumerate(self.parent_places[1:]))
        return np.concatenate([[-1], *below])

    @cached_property
    def depths(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_levels), self.sizes)

    @property
    def n_levels(self) -> int:
        return len(self.columns) + 1

    @property
    def n_leaves(self) -> int:
        return len(self.codes[-1])

    @property
    def n_nodes(self) -> int:
        return sum(map(len, self.codes))

    def level(self, depth: int) -> slice:
        """The nodes at one depth. Outside the tree's depths there are none."""
        return slice(*(sum(map(len, self.codes[: max(d, 0)])) for d in (depth, depth + 1)))

    def ancestors(self, depth: int, leaves: slice = slice(None)) -> np.ndarray:
        """For each leaf, its ancestor's place among the nodes at one depth."""
        places = np.arange(*leaves.indices(self.n_leaves))
        for parents in self.parent_places[:depth:-1]:
            places = parents[places]
        return places

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of regions at each level."""
        return np.array([len(codes) for codes in self.codes])

    @cached_property
    def family_starts(self) -> tuple[np.ndarray, ...]:
        """At each depth, where each family of siblings starts, and then where the last ends."""
        return tuple(np.searchsorted(up, np.arange(up[-1] + 2)) for up in self.parent_places)

    @cached_property
    def lineages(self) -> np.ndarray:
        """(leaves, levels): the nodes that hold each leaf, from the root down."""
        depths = range(self.n_levels)
        return np.column_stack([self.level(d).start + self.ancestors(d) for d in depths])

    def below(self, run: slice, depth: int, deeper: int) -> slice:
        """The descendants of a run of regions at one depth, as places at a deeper one."""
        for starts in self.family_starts[depth + 1 : deeper + 1]:
            run = slice(int(starts[run.start]), int(starts[run.stop]))
        return run

    def subtree(self, leaves: np.ndarray) -> "Hierarchy":
        """The tree of some leaves, given in rising order, and of their ancestors."""
        levels, kept = [], leaves
        for depth in range(self.n_levels - 1, 0, -1):
            above, parents = np.unique(self.parent_places[depth][kept], return_inverse=True)
            levels.append((self.columns[depth - 1], self.codes[depth][kept], parents))
            kept = above
        return _of_levels(reversed(levels))

    def down_to(self, depth: int) -> "Hierarchy":
        """The tree without the levels below `depth`."""
        if depth == self.n_levels - 1:
            return self
        levels = zip(self.columns[:depth], self.codes[1:], self.parent_places[1:], strict=False)
        return _of_levels(levels)

    def by_level(self, values: np.ndarray) -> list[np.ndarray]:
        """One array for each level, from (..., nodes) that cover the first levels."""
        levels = map(self.level, range(self.n_levels))
        return [values[..., level] for level in levels if level.start < values.shape[-1]]

    def sum_up(self, values: np.ndarray, depth: int) -> np.ndarray:
        """From (..., regions at `depth`) to (..., their parents)."""
        return np.add.reduceat(values, self.family_starts[depth][:-1], axis=-1)

    def sums_above(self, values: np.ndarray, depth: int) -> list[np.ndarray]:
        """(..., regions at `depth`), and their sums at each level above. The root comes first."""
        levels = [values]
        for below in range(depth, 0, -1):
            levels.append(self.sum_up(levels[-1], below))
        return levels[::-1]

    def aggregate(self, leaf_counts: np.ndarray) -> np.ndarray:
        """Extend counts over (..., leaves) to counts over (..., nodes)."""
        return np.concatenate(self.sums_above(leaf_counts, self.n_levels - 1), axis=-1)


def _of_levels(levels: Iterable[tuple[str, np.ndarray, np.ndarray]]) -> Hierarchy:
    tree = Hierarchy((), [()])
    for level in levels:
        tree = tree.with_level(*level)
    return tree
