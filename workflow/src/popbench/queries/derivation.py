"""Which tables follow from others by adding up cells."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from popbench.data.households import is_only_outside
from popbench.data.schema import Query, Schema
from popbench.queries.tables import Axis, Table

Groups = tuple[tuple[int, ...], ...]


def follows_from(schema: Schema, target: Table, source: Table) -> bool:
    """Whether each cell of `target` is exactly some cells of `source`."""
    return all(
        _members(_groups(schema, target, feature), _groups(schema, source, feature))
        for feature in {*target.partition, *source.partition}
    )


def derive(schema: Schema, target: Table, source: Table, cells: np.ndarray) -> np.ndarray:
    """The (cells, nodes) counts of `target`, which follows from those of `source`."""
    counts = cells.reshape(*source.shape, -1)
    own = [axis.feature for axis in source.axes]
    for position, axis in enumerate(source.axes):
        members = _members(_groups(schema, target, axis.feature), axis.groups)
        assert members is not None
        starts = np.cumsum([0, *map(len, members[:-1])])
        picked = counts.take(list(itertools.chain(*members)), axis=position)
        counts = np.add.reduceat(picked, starts, axis=position)
    # Every other axis, of either table, now has a single group.
    kept = [own.index(axis.feature) for axis in target.axes if axis.feature in own]
    return np.moveaxis(counts, kept, range(len(kept))).reshape(target.size, -1)


def common_table(schema: Schema, first: Table, second: Table) -> Table | None:
    """The finest table that follows from both, if any count does."""
    axes = []
    for feature in sorted({*first.partition, *second.partition}):
        groups = _common_groups(_groups(schema, first, feature), _groups(schema, second, feature))
        if not groups:
            return None
        axes.append(Axis(feature, groups, ("",) * len(groups)))
    return Table("", tuple(axes))


def tables_among(schema: Schema, queries: Iterable[Query]) -> list[Table]:
    """The whole tables that some queries make up, though nobody named them."""
    by_features: dict[tuple[int, ...], list[Query]] = {}
    for query in dict.fromkeys(queries):
        by_features.setdefault(tuple(feature for feature, _ in query), []).append(query)
    tables = []
    for features, cells in by_features.items():
        sides = [tuple(sorted({cell[i][1] for cell in cells})) for i in range(len(features))]
        apart = all(sum(map(len, side)) == len(set().union(*side)) for side in sides)
        if apart and math.prod(map(len, sides)) == len(cells):
            axes = (Axis(f, s, ("",) * len(s)) for f, s in zip(features, sides, strict=True))
            name = " by ".join(schema.features[feature].name for feature in features)
            tables.append(Table(name or "total", tuple(axes), margins=False))
    return tables


def _groups(schema: Schema, table: Table, feature: int) -> Groups:
    if feature in table.partition:
        return table.partition[feature]
    codes = tuple(range(schema.sizes[feature]))
    if table.counts == "households" and is_only_outside(schema, feature, codes[-1]):
        return (codes[:-1],)  # as the table's axes leave out the blank that no head can have
    return (codes,)


def _members(wide: Groups, narrow: Groups) -> list[list[int]] | None:
    """The narrow groups that make up each wide one, or None if some do not fit."""
    owner = {code: index for index, group in enumerate(narrow) for code in group}
    members = [sorted({owner.get(code, -1) for code in group}) for group in wide]
    for group, parts in zip(wide, members, strict=True):
        if parts[0] < 0 or sum(len(narrow[part]) for part in parts) != len(group):
            return None
    return members


def _common_groups(first: Groups, second: Groups) -> Groups:
    """The smallest sets of codes that are whole groups on both sides."""
    merged: dict[int, set[int]] = {code: block for block in map(set, first) for code in block}
    on_both = set(merged) & set().union(*second)
    for group in second:
        touched = {id(merged[code]): merged[code] for code in group if code in merged}
        block = set(group).union(*touched.values())
        merged.update(dict.fromkeys(block, block))
    blocks = {id(block): block for block in merged.values()}.values()
    return tuple(sorted(tuple(sorted(block)) for block in blocks if block <= on_both))
