"""From a config to a hierarchy."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from popbench import limits
from popbench.config.dataset import LevelConfig
from popbench.data.hierarchy import PATH_JOINER, Hierarchy, RegionPath
from popbench.data.labels import Matcher
from popbench.errors import PopbenchError, suggestion
from popbench.io.tables import read_table, rows_at_fault


def build_hierarchy(levels: Sequence[LevelConfig]) -> Hierarchy:
    tree = Hierarchy((), [()])
    for level in levels:
        # Parent p's children are `sizes[p]` of the `codes`, from `firsts[p]` on.
        if level.file:
            codes, firsts, sizes = _children_in_file(level.file, level.column, tree)
        elif isinstance(level.values, dict):
            children = _children_by_parent(level.column, level.values, tree.leaves)
            codes = np.array([*itertools.chain(*children)], dtype=object)
            sizes = np.array([len(own) for own in children])
            firsts = np.cumsum(sizes) - sizes
        else:
            codes, firsts = np.array(level.values, dtype=object), np.zeros(tree.n_leaves, int)
            sizes = firsts + len(codes)
        fix = "List each parent's own regions, or drop the finest level."
        limits.check(f"Regions of '{level.column}'", int(sizes.sum()), limits.REGIONS, fix)
        if not sizes.all():
            path = tree.path(tree.n_levels - 1, int(sizes.argmin()))
            under = f" under '{PATH_JOINER.join(path)}'" if path else ""
            raise PopbenchError(
                f"{level.file or 'hierarchy'}: '{level.column}' has no regions{under}. "
                "List at least one."
            )
        parents = np.repeat(np.arange(len(sizes)), sizes)
        places = np.arange(len(parents)) + (firsts + sizes - np.cumsum(sizes))[parents]
        tree = tree.with_level(level.column, codes[places], parents)
    return tree


def _children_by_parent(
    column: str, by_parent: dict[str, list[str]], parents: Sequence[RegionPath]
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
    file: str, column: str, tree: Hierarchy
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows under other parents are passed over, so a national list can serve one state."""
    needed = [column, *tree.columns[-1:]] if tree.n_leaves > 1 else [column]
    table = read_table(file, needed, optional=tree.columns)
    if (blank := (table[column] == "").to_numpy()).any():
        raise PopbenchError(
            f"{file}: column '{column}' is blank in {rows_at_fault(table, blank)}. "
            "Give each region a code."
        )
    # One number for each parent, and then for each row, from the coarser columns that the file has.
    keys = np.zeros(tree.n_leaves + len(table), dtype=np.int64)
    for depth, name in enumerate(tree.columns, start=1):
        if name in table:
            own, labels = pd.factorize(tree.codes[depth])
            cells = table[name].array
            found = np.array(Matcher(labels.tolist()).codes(cells.categories.tolist()), dtype=int)
            both = np.append(own[tree.ancestors(depth)], found[cells.codes]) + 1
            keys = pd.factorize(keys * (len(labels) + 1) + both)[0]
    cells, (of_parent, of_row) = table[column].array, np.split(keys, [tree.n_leaves])
    pairs = pd.unique(of_row * len(cells.categories) + cells.codes)
    owners, codes = np.divmod(pairs, max(len(cells.categories), 1))
    order = np.argsort(owners, kind="stable")
    firsts, stops = (np.searchsorted(owners[order], of_parent, side) for side in ("left", "right"))
    return cells.categories.to_numpy(dtype=object)[codes[order]], firsts, stops - firsts


def depth_of(hierarchy: Hierarchy, level: str, place: str) -> int:
    """The depth of a level named by its column; `all` is the root."""
    if (index := Matcher(hierarchy.columns).code(level)) >= 0 or level.casefold() == "all":
        return index + 1
    hint = suggestion(level, ["all", *hierarchy.columns])
    raise PopbenchError(f"{place}: '{level}' is not a level of the hierarchy. {hint}")
