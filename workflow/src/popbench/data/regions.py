"""From a config to a hierarchy, and from a table's rows to its leaves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from popbench import limits
from popbench.config.dataset import PATH_JOINER, LevelConfig
from popbench.data.hierarchy import Hierarchy, RegionPath
from popbench.data.labels import Matcher
from popbench.data.tables import read_table, rows_at_fault
from popbench.errors import PopbenchError, suggestion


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


def encode_regions(
    table: pd.DataFrame, hierarchy: Hierarchy, path: str | Path, fix: str
) -> np.ndarray:
    """Each row's leaf. A code is looked up among the children of the row's parent."""
    of_row = np.zeros(len(table), dtype=np.int64)
    of_leaf = np.zeros(hierarchy.n_leaves, dtype=np.int64)
    for depth, column in enumerate(hierarchy.columns):
        codes, labels = pd.factorize(pd.Index([p[depth] for p in hierarchy.leaves], dtype="str"))
        # A pair (parent, label) as one number; the spare label is for unknown text.
        base = len(labels) + 1
        leaf_parents = of_leaf
        of_leaf, nodes = pd.factorize(of_leaf * base + codes)
        cells = table[column].astype("category").array
        texts = cells.categories.astype("str")
        # Known labels come first, so one pass numbers the texts too.
        numbered = pd.factorize(labels.append(texts))[0][len(labels) :]
        keys = of_row * base + np.minimum(numbered, len(labels))[cells.codes]
        parents, of_row = of_row, pd.Index(nodes).get_indexer(keys)
        if (of_row < 0).any():
            children = labels[nodes % base].tolist()
            starts = np.searchsorted(nodes // base, np.arange(leaf_parents[-1] + 2))
            of_row = _match_loosely(parents, cells.codes, texts.tolist(), children, starts)
        if (wrong := of_row < 0).any():
            row = wrong.argmax()
            above = hierarchy.leaves[np.searchsorted(leaf_parents, parents[row])][:depth]
            under = f" under '{PATH_JOINER.join(above)}'" if above else ""
            siblings = children[starts[parents[row]] : starts[parents[row] + 1]]
            found = repr(cells[row][:60]) if cells[row] else "a blank"
            raise PopbenchError(
                f"{path}: column '{column}' has regions outside the hierarchy in "
                f"{rows_at_fault(table, wrong)}: {found}{under}. "
                f"{suggestion(cells[row], siblings[:5000])} {fix}"
            )
    return of_row


def _match_loosely(
    parents: np.ndarray,
    text_codes: np.ndarray,
    texts: list[str],
    children: list[str],
    starts: np.ndarray,
) -> np.ndarray:
    """Each row's node or −1, where the nodes under parent p run from starts[p] to starts[p+1]."""
    of_row, pairs = pd.factorize(parents * len(texts) + text_codes, sort=True)
    nodes = np.empty(len(pairs), dtype=np.int64)
    runs = np.searchsorted(pairs // len(texts), np.arange(len(starts)))
    for parent in np.flatnonzero(np.diff(runs)):
        run = slice(runs[parent], runs[parent + 1])
        matcher = Matcher(children[starts[parent] : starts[parent + 1]])
        codes = np.array(matcher.codes([texts[i] for i in (pairs[run] % len(texts)).tolist()]))
        nodes[run] = np.where(codes < 0, -1, starts[parent] + codes)
    return nodes[of_row]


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
