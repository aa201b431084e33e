"""From a config to a hierarchy."""

from collections.abc import Sequence

import numpy as np

from popbench import limits
from popbench.config.dataset import LevelConfig
from popbench.data.hierarchy import PATH_JOINER, Hierarchy, RegionPath
from popbench.data.labels import Matcher
from popbench.errors import PopbenchError, suggestion
from popbench.io.tables import read_table, rows_at_fault


def build_hierarchy(levels: Sequence[LevelConfig]) -> Hierarchy:
    columns = tuple(level.column for level in levels)
    paths: list[RegionPath] = [()]
    for depth, level in enumerate(levels):
        if level.file:
            children = _children_in_file(level.file, columns[: depth + 1], paths)
        elif isinstance(level.values, dict):
            children = _children_by_parent(level.column, level.values, paths)
        else:
            children = [level.values or []] * len(paths)
        fix = "List each parent's own regions, or drop the finest level."
        limits.check(f"Regions of '{level.column}'", sum(map(len, children)), limits.REGIONS, fix)
        for path, codes in zip(paths, children, strict=True):
            if not codes:
                under = f" under '{PATH_JOINER.join(path)}'" if path else ""
                raise PopbenchError(
                    f"{level.file or 'hierarchy'}: '{level.column}' has no regions{under}. "
                    "List at least one."
                )
        paths = [(*p, code) for p, codes in zip(paths, children, strict=True) for code in codes]
    return Hierarchy(columns, tuple(paths))


def _children_by_parent(
    column: str, by_parent: dict[str, list[str]], parents: list[RegionPath]
) -> list[list[str]]:
    """A key is the end of a parent's path; the longest one that fits is used."""
    children, known = [], set()
    for path in parents:
        keys = [PATH_JOINER.join(path[start:]) for start in range(len(path))]
        known.update(keys)
        children.append(next((by_parent[key] for key in keys if key in by_parent), []))
    for key in by_parent:
        if key not in known:
            hint = suggestion(key, sorted(known)[:5000]) if known else "Give a plain list."
            raise PopbenchError(
                f"hierarchy: '{column}' lists regions under '{key}', which is not a region of the "
                f"level above. {hint}"
            )
    return children


def _children_in_file(
    file: str, columns: Sequence[str], parents: list[RegionPath]
) -> list[list[str]]:
    """Rows under other parents are passed over, so a national list can serve one state."""
    *above, column = columns
    needed = [column, *above[-1:]] if len(parents) > 1 else [column]
    table = read_table(file, needed, optional=above)
    if (blank := (table[column] == "").to_numpy()).any():
        raise PopbenchError(
            f"{file}: column '{column}' is blank in {rows_at_fault(table, blank)}. "
            "Give each region a code."
        )
    table = table.drop_duplicates()
    depths = [depth for depth, name in enumerate(above) if name in table]
    keys = []
    for depth in depths:
        labels = list(dict.fromkeys(path[depth] for path in parents))
        cells = table[above[depth]].array
        codes = np.array(Matcher(labels).codes(cells.categories.tolist()), dtype=int)
        keys.append(np.array([*labels, None], dtype=object)[codes[cells.codes]].tolist())
    by_parent: dict[tuple[str, ...], dict[str, None]] = {}
    for *key, code in zip(*keys, table[column].tolist(), strict=True):
        by_parent.setdefault(tuple(key), {})[code] = None
    return [list(by_parent.get(tuple(path[d] for d in depths), ())) for path in parents]


def depth_of(hierarchy: Hierarchy, level: str, place: str) -> int:
    """The depth of a level named by its column; `all` is the root."""
    if (index := Matcher(hierarchy.columns).code(level)) >= 0 or level.casefold() == "all":
        return index + 1
    hint = suggestion(level, ["all", *hierarchy.columns])
    raise PopbenchError(f"{place}: '{level}' is not a level of the hierarchy. {hint}")
