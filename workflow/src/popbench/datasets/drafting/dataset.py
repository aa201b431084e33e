"""What a table suggests for a dataset's block of the config."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from popbench import limits
from popbench.data.labels import without_point
from popbench.datasets.drafting.features import Drafted, LeftOut, draft_feature, in_order
from popbench.datasets.people import household_numbers
from popbench.errors import PopbenchError
from popbench.io.columns import choose_columns

MOST_FEATURES = 40
# With fewer groups or rows than this, a column can be constant in each group by chance.
_ENOUGH = 20


@dataclass(frozen=True)
class DraftedHousehold:
    column: str
    max_size: int
    features: list[str]


@dataclass(frozen=True)
class Draft:
    name: str
    path: str
    levels: dict[str, Any]  # each column's regions: a list, inside one mapping for each ancestor
    n_leaves: int
    household: DraftedHousehold | None
    features: dict[str, Drafted]
    left_out: dict[str, str]


def draft_dataset(
    table: pd.DataFrame, path: str, regions: Sequence[str], household: str | None
) -> Draft:
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    _refuse_units_row(table, path)
    given = [*regions, *([household] if household else [])]
    positions = choose_columns(list(table), given, (), path)
    roles = [table.columns[positions[name]] for name in given]
    if len(set(roles)) < len(roles):
        raise PopbenchError("One column is named twice in --region and --household. Keep one.")
    region, leaves = _leaves(table, roles[: len(regions)])

    features: dict[str, Drafted] = {}
    left_out: dict[str, str] = {}
    for name in (name for name in table if name not in roles):
        cells = table[name].array
        found = draft_feature(name, cells, table.attrs.get("separator"))
        if isinstance(found, LeftOut):
            left_out[name] = found.reason
        elif re.fullmatch(r"(.* )?\(column \d+\)", name):
            left_out[name] = "it has no name of its own in the header"
        elif len(table) >= _ENOUGH and len(cells.categories) == 1:
            left_out[name] = "every row has the same value"
        elif len(table) >= _ENOUGH * len(leaves) and _is_constant_within(cells, region):
            left_out[name] = "the region alone decides it"
        elif len(features) == MOST_FEATURES:
            left_out[name] = f"a first study keeps to {MOST_FEATURES} features"
        else:
            features[name] = found
    if not features:
        reasons = "".join(f" '{name}': {why}." for name, why in list(left_out.items())[:10])
        raise PopbenchError(
            f"{path} has no column that can be a feature.{reasons} It needs one row for each "
            "person, with a column of categories or numbers beside the region."
        )
    return Draft(
        name=re.sub(r"\W+", "_", Path(path).name.split(".")[0].lower()).strip("_") or "mine",
        path=path,
        levels={column: _nested(leaves, d) for d, column in enumerate(roles[: len(regions)])},
        n_leaves=len(leaves),
        household=_household(table, roles[-1], list(features), path) if household else None,
        features=features,
        left_out=left_out,
    )


def _refuse_units_row(table: pd.DataFrame, path: str) -> None:
    """A declared schema would reject such a row, but a draft would take it for a person."""
    head = table.head(1000).astype("str")
    is_number = head.apply(lambda column: column.str.fullmatch(r"[-+]?[\d.,]*\d"))
    numeric = is_number[1:].all()
    words = head.iloc[0][numeric & ~is_number.iloc[0] & (head.iloc[0] != "")]
    if len(head) > 2 and len(words) and not is_number.iloc[0].any() and words.iloc[0] != "NA":
        raise PopbenchError(
            f"{path}, {table.index.name} {table.index[0]}: {words.iloc[0]!r} stands above the "
            f"numbers of '{words.index[0]}', as in a row of units or a second header. Delete the "
            "row; if it is a record, move it down."
        )


def _leaves(table: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's leaf, and the leaves' paths."""
    region = np.zeros(len(table), dtype=np.int64)
    paths: list[tuple[str, ...]] = [()]
    for depth, column in enumerate(columns):
        cells = table[column].array
        texts = [without_point(text) for text in cells.categories.tolist()]
        labels = in_order(list(set(texts)))
        codes = pd.Index(labels).get_indexer(texts)[cells.codes]
        region, pairs = pd.factorize(region * len(labels) + codes, sort=True)
        limits.check(f"Regions of '{column}'", len(pairs), limits.REGIONS, "Use a coarser column.")
        if len(pairs) == len(paths) > len(labels) > 1:
            raise PopbenchError(
                f"'{column}' is coarser than '{columns[depth - 1]}'. "
                "Give --region from coarse to fine."
            )
        paths = [(*paths[p // len(labels)], labels[p % len(labels)]) for p in pairs.tolist()]
    return region, paths


def _nested(leaves: list[tuple[str, ...]], depth: int) -> Any:
    top: Any = {} if depth else []
    for *above, code in dict.fromkeys(leaf[: depth + 1] for leaf in leaves):
        place = top
        for level, parent in enumerate(above, start=1):
            place = place.setdefault(parent, {} if level < depth else [])
        place.append(code)
    return top


def _is_constant_within(cells: pd.Categorical, group: np.ndarray) -> bool:
    one_member = np.empty(group.max() + 1, dtype=cells.codes.dtype)
    one_member[group] = cells.codes
    return bool((one_member[group] == cells.codes).all())


def _household(
    table: pd.DataFrame, column: str, features: list[str], path: str
) -> DraftedHousehold:
    household = household_numbers(table, column, path)
    sizes = np.bincount(household)
    fix = "Name the column that identifies each household."
    limits.check(f"People in one '{column}' of {path}", sizes.max(), limits.HOUSEHOLD_SIZE, fix)
    shared = []
    if np.count_nonzero(sizes > 1) >= _ENOUGH:
        shared = [name for name in features if _is_constant_within(table[name].array, household)]
    return DraftedHousehold(column, max(10, 5 * math.ceil(sizes.max() / 5)), shared)
