"""The counts that two or more tables give for the same people, by adding up their cells."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from popbench.data.schema import Schema
from popbench.queries.tables import Table

Groups = tuple[tuple[int, ...], ...]
Split = tuple[tuple[int, Groups], ...]  # by feature; a feature that is left out is summed over


def shared_splits(tables: Sequence[Table], schema: Schema) -> dict[Split, list[int]]:
    """For each pair of tables the finest split that both give, and which tables share each."""
    givers: dict[Split, dict[int, None]] = defaultdict(dict)
    everyone = [(tuple(range(size)),) for size in schema.sizes]
    for (i, first), (j, second) in itertools.combinations(enumerate(tables), 2):
        a, b = first.partition, second.partition
        common = {f: _common(a.get(f, everyone[f]), b.get(f, everyone[f])) for f in a | b}
        if all(common.values()):
            split = tuple(sorted((f, g) for f, g in common.items() if g != everyone[f]))
            givers[split] |= {i: None, j: None}
    return {split: list(indices) for split, indices in givers.items()}


def summed_to(split: Split, table: Table, cells: np.ndarray) -> np.ndarray:
    """A split's (counts, nodes) from a table's (cells, nodes)."""
    counts, wanted = cells.reshape(*table.shape, -1), dict(split)
    for place, axis in enumerate(table.axes):
        members = [list(range(len(axis.groups)))]
        if axis.feature in wanted:
            parts = map(set, wanted[axis.feature])
            members = [[i for i, g in enumerate(axis.groups) if g[0] in part] for part in parts]
        counts = np.stack([counts.take(each, place).sum(place) for each in members], place)
    order = sorted(range(len(table.axes)), key=lambda place: table.axes[place].feature)
    return counts.transpose(*order, -1).reshape(-1, cells.shape[-1])


@cache
def _common(first: Groups, second: Groups) -> Groups:
    """The smallest sets of codes that are whole groups of both."""
    part_of: dict[int, set[int]] = {}
    for group in (*first, *second):
        touched = {id(part_of[code]): part_of[code] for code in group if code in part_of}
        part = set(group).union(*touched.values())
        part_of.update(dict.fromkeys(part, part))
    in_both = set(itertools.chain(*first)) & set(itertools.chain(*second))
    parts = {id(part): part for part in part_of.values()}.values()
    return tuple(sorted(tuple(sorted(part)) for part in parts if part <= in_both))
