"""The 2020 Census's accuracy target: in 95% of areas of 500 or more people, the share of the
largest racial or ethnic group is within 5 points of the truth.

It is scored on each table that counts everyone by race, by ethnicity or by both, as the names of
its features tell. Its cells are the groups, except in the Census's own `hispanic by cenrace`.
"""

import re
from collections.abc import Iterator

import numpy as np

from popbench.data.schema import Schema
from popbench.metrics.area_errors import in_areas
from popbench.metrics.comparison import Comparison, Row
from popbench.queries.tables import Table

LEAST_PEOPLE, POINTS, SHARE_OF_AREAS = 500, 5, 0.95
_RACE_OR_ETHNICITY = re.compile(r"(?<![a-z])(cenrace|rac(e|ial|\dp)|ethni|hisp)", re.IGNORECASE)


def rows(comparison: Comparison) -> Iterator[Row]:
    truth, schema = comparison.truth, comparison.truth.known.schema
    for sheet in truth.sheets if "in" in comparison.answers else ():
        if not (sheet.table and _is_suitable(sheet.table, schema)):
            continue
        true, released = (
            _groups(sheet.table, schema, answers[sheet.cells, : sheet.n_nodes])
            for answers in (truth.counts["in"], comparison.answers["in"])
        )
        for depth in range(sheet.depth + 1):
            level = schema.hierarchy.level(depth)
            found = _scores(true[:, level], released[:, level])
            yield {"table": sheet.name, "level": str(depth), "geography": "", **found}
        for geography in schema.areas if sheet.n_nodes == schema.hierarchy.n_nodes else ():
            found = _scores(in_areas(geography, true), in_areas(geography, released))
            yield {"table": sheet.name, "level": "", "geography": geography.column, **found}


def _is_suitable(table: Table, schema: Schema) -> bool:
    features = [schema.features[axis.feature] for axis in table.axes]
    counts_everyone = table.counts == "people" and all(
        sum(map(len, groups)) == schema.sizes[feature]
        for feature, groups in table.partition.items()
    )
    named = all(_RACE_OR_ETHNICITY.search(f"{each.name} {each.heading}") for each in features)
    return table.size > 1 and counts_everyone and named


def _groups(table: Table, schema: Schema, cells: np.ndarray) -> np.ndarray:
    """(groups, nodes) from (cells, nodes).

    The Census's groups are each race alone and two or more races, for those who are not Hispanic,
    and Hispanic people of any race.
    """
    names = [schema.features[axis.feature].name for axis in table.axes]
    if dict(zip(names, table.shape, strict=True)) != {"hispanic": 2, "cenrace": 63}:
        return cells
    others, hispanic = np.moveaxis(cells.reshape(*table.shape, -1), names.index("hispanic"), 0)
    return np.vstack([others[:6], others[6:].sum(axis=0), hispanic.sum(axis=0)])


def _scores(true: np.ndarray, released: np.ndarray) -> Row:
    """Both are (groups, areas). An area that is released with nobody in it misses the target."""
    is_large = true.sum(axis=0) >= LEAST_PEOPLE
    true, released = true[:, is_large].astype(float), released[:, is_large].astype(float)
    largest = true.argmax(axis=0), np.arange(true.shape[1])
    people, theirs = true.sum(axis=0), released.sum(axis=0)
    # Multiplied out, so that exactly 5 points is within.
    gaps = np.abs(released[largest] * people - true[largest] * theirs)
    is_within = (100 * gaps <= POINTS * people * theirs) & (theirs > 0)
    return {"large_areas": len(people), "areas_within": int(is_within.sum())}
