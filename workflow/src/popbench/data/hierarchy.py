"""The tree of regions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

RegionPath = tuple[str, ...]
# Joins the codes of a parent's path where one code would be ambiguous: `n/a`.
PATH_JOINER = "/"


@dataclass(frozen=True)
class Hierarchy:
    """Nodes are numbered level by level, so the root is 0 and the leaves come last.

    A region is known by its whole path, so equal codes under different parents differ.
    """

    columns: tuple[str, ...]
    leaves: tuple[RegionPath, ...]  # leaves with one ancestor are next to each other

    @classmethod
    def from_leaves(cls, columns: Sequence[str], leaves: Iterable[Sequence[str]]) -> "Hierarchy":
        paths = list(dict.fromkeys(tuple(leaf) for leaf in leaves)) if columns else [()]
        for depth in range(len(columns) - 1, 0, -1):
            first_seen: dict[RegionPath, int] = {}
            paths.sort(key=lambda p: first_seen.setdefault(p[:depth], len(first_seen)))
        return cls(tuple(columns), tuple(paths))

    @cached_property
    def paths(self) -> tuple[RegionPath, ...]:
        """The path of every node."""
        prefixes = (leaf[:depth] for depth in range(self.n_levels) for leaf in self.leaves)
        return tuple(dict.fromkeys(prefixes))

    @cached_property
    def parents(self) -> np.ndarray:
        node_of = {path: node for node, path in enumerate(self.paths)}
        return np.array([-1] + [node_of[path[:-1]] for path in self.paths[1:]], dtype=np.int64)

    @cached_property
    def depths(self) -> np.ndarray:
        return np.array([len(path) for path in self.paths], dtype=np.int64)

    @property
    def n_levels(self) -> int:
        return len(self.columns) + 1

    @property
    def n_leaves(self) -> int:
        return len(self.leaves)

    @property
    def n_nodes(self) -> int:
        return len(self.paths)

    def level(self, depth: int) -> slice:
        """The nodes at one depth."""
        start, stop = np.searchsorted(self.depths, [depth, depth + 1])
        return slice(int(start), int(stop))

    def ancestors(self, depth: int) -> np.ndarray:
        """For each leaf, its ancestor's place among the nodes at one depth."""
        nodes = np.arange(self.n_nodes - self.n_leaves, self.n_nodes)
        for _ in range(self.n_levels - 1 - depth):
            nodes = self.parents[nodes]
        return nodes - self.level(depth).start

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of regions at each level."""
        return np.bincount(self.depths)

    @cached_property
    def parent_places(self) -> tuple[np.ndarray, ...]:
        """At each depth, each region's parent as a place in the level above. The root has 0."""
        places = (self.parents[self.level(depth)] for depth in range(self.n_levels))
        return tuple(parents - parents[0] for parents in places)

    @cached_property
    def family_starts(self) -> tuple[np.ndarray, ...]:
        """At each depth, where each family of siblings starts, and then where the last ends."""
        return tuple(np.searchsorted(up, np.arange(up[-1] + 2)) for up in self.parent_places)

    @cached_property
    def lineages(self) -> np.ndarray:
        """(leaves, levels): the nodes that hold each leaf, from the root down."""
        depths = range(self.n_levels)
        return np.column_stack([self.level(d).start + self.ancestors(d) for d in depths])

    def down_to(self, depth: int) -> "Hierarchy":
        """The tree without the levels below `depth`."""
        if depth == self.n_levels - 1:
            return self
        return Hierarchy(self.columns[:depth], self.paths[self.level(depth)])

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
