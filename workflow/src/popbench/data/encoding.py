"""From a table's text to the codes of a schema."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.data.households import derive, inside, meets
from popbench.data.labels import Matcher, bin_edges, meaning, plain_number
from popbench.data.population import Population
from popbench.data.regions import cells_for, encode_regions, spelling_hint
from popbench.data.schema import Feature, Schema
from popbench.errors import PopbenchError
from popbench.io.pins import notes_of
from popbench.io.tables import parse_cells, rows_at_fault

_POWER = re.compile(r"\d(\.\d+)?[eE]\+\d\d?", re.ASCII)
_LARGEST_AMOUNT = float(np.finfo(np.float32).max)


def encode_people(table: pd.DataFrame, schema: Schema, path: str | Path, fix: str) -> Population:
    """Features and regions, without households. Every column at fault is reported at once."""
    codes = np.empty((len(schema.features), len(table)), dtype=np.uint16)
    faults, amounts = [], {}
    try:
        region = encode_regions(table, schema.hierarchy, path, fix)
    except PopbenchError as error:
        faults.append(str(error))
    for index, feature in enumerate(schema.features):
        try:
            codes[index], numbers = _encode_feature(table, feature, path, fix)
            if numbers is not None:
                amounts[index] = numbers
        except PopbenchError as error:
            faults.append(str(error))
    if faults:
        more = [f"And {len(faults) - 10} more columns."] if len(faults) > 10 else []
        raise PopbenchError("\n".join(faults[:10] + more))
    return Population(schema, codes, region, amounts=amounts)


def record_columns(schema: Schema) -> tuple[list[str], list[str]]:
    """The features that a public or synthetic file must have, and the columns that it may."""
    if schema.households is None:
        return [feature.name for feature in schema.features], []
    derived = [each.feature for each in schema.households.derived]
    made = [own.name for f, own in enumerate(schema.features) if own.hidden or f in derived]
    homes = [
        column for column in schema.household_columns if column not in schema.hierarchy.columns
    ]
    return [own.name for own in schema.features if own.name not in made], [*homes, *made]


def encode_records(table: pd.DataFrame, schema: Schema, path: str | Path, fix: str) -> Population:
    """Such a file's people. If it names their households, the derived features follow."""
    declared, _ = record_columns(schema)
    lacking = [column for column in schema.household_columns if column not in table]
    if schema.households is None or lacking:
        if any(feature.name not in table for feature in schema.features):
            raise PopbenchError(
                f"{path} has no column '{lacking[0]}', so it does not tell who lives together. "
                "Add the columns that name a household."
            )
        return encode_people(table, schema, path, fix)
    (household,) = household_numbers([table], schema.household_columns)
    alone = household.max(initial=0) + 1 + np.arange(len(table))
    household = np.where(household < 0, alone, household)
    read = encode_people(
        table, Schema(schema.features[: len(declared)], schema.hierarchy), path, fix
    )
    codes = np.zeros((len(schema.features), len(table)), dtype=np.uint16)
    codes[: len(declared)] = read.codes
    is_inside = meets(schema, codes, inside(schema))
    household = np.where(is_inside, household, alone)
    if schema.features[-1].hidden:
        codes[-1] = is_inside & ~pd.Index(household).duplicated()
    return Population(schema, derive(schema, codes, household), read.region, household)


def household_numbers(
    tables: Sequence[pd.DataFrame], columns: Sequence[str], ignore_leading_zeros: bool = False
) -> list[np.ndarray]:
    """For the rows of each table, households numbered in order of first appearance.

    7 and 7.0 are one. A row with a blank in any of the columns gets −1.
    """
    numbers = np.zeros(sum(map(len, tables)), dtype=np.int64)
    blank = np.zeros(len(numbers), dtype=bool)
    for column in columns:
        cells = [table[column].astype("category").array for table in tables]
        texts = pd.Index([], dtype="str").append([part.categories.astype("str") for part in cells])
        if texts.str.contains("+", regex=False).any():  # R writes 100000 as 1e+05
            texts = texts.map(
                lambda text: f"{Decimal(text).normalize():f}" if _POWER.fullmatch(text) else text
            )
        if texts.str.endswith(".0").any():
            texts = texts.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        if ignore_leading_zeros:
            texts = texts.str.replace(r"^0+(\d+)$", r"\1", regex=True)
        starts = np.cumsum([0, *(len(part.categories) for part in cells)])
        text = np.concatenate([c.codes + start for c, start in zip(cells, starts, strict=False)])
        blank |= (texts == "")[text]
        numbers = pd.factorize(numbers * len(texts) + pd.factorize(texts)[0][text])[0]
    return np.split(np.where(blank, -1, numbers), np.cumsum([len(t) for t in tables])[:-1])


def _encode_feature(
    table: pd.DataFrame, feature: Feature, path: str | Path, fix: str
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's code and, where there are bins, its number.

    A listed value wins over a bin, so that a code such as 999 can stand apart.
    """
    cells = cells_for(table, feature.name, feature.labels)
    used = np.flatnonzero(np.bincount(cells.codes, minlength=len(cells.categories)))
    texts = cells.categories[used].astype("str")
    matcher = Matcher(feature.labels)
    bins = sorted((edges, i) for i, x in enumerate(feature.labels) if (edges := bin_edges(x)))
    if bins:
        place = f"{path}: column '{feature.name}'"
        numbers = parse_cells(table, feature.name, texts, place)
        lows, highs = np.array([edges for edges, _ in bins]).T
        slot = np.searchsorted(lows, numbers, side="right") - 1
        inside = (slot >= 0) & (numbers < highs[slot])
        codes = np.where(inside, np.array([code for _, code in bins])[slot], -1)
        for code, number in enumerate(map(meaning, feature.labels)):
            if isinstance(number, Decimal):
                codes[numbers == float(number)] = code
        words = np.isnan(numbers) | texts.isin(feature.labels)
        codes[words] = [matcher.code(text) for text in texts[words].tolist()]
    else:
        loosely = notes_of(table).pins.ignore_leading_zeros
        codes = np.array(matcher.codes(texts.tolist(), loosely), dtype=np.int32)
    lookup = np.zeros(len(cells.categories), dtype=np.int32)
    lookup[used] = codes
    if (codes >= 0).all():
        if not bins:
            return lookup[cells.codes], None
        amounts = np.full(len(cells.categories), np.nan, dtype=np.float32)
        amounts[used] = np.clip(numbers, -_LARGEST_AMOUNT, _LARGEST_AMOUNT)
        return lookup[cells.codes], amounts[cells.codes]
    wrong, strays = lookup[cells.codes] < 0, texts[codes < 0]
    first = cells[wrong.argmax()]
    shown = [first, *(text for text in strays[:5] if text != first)][:5]
    names = ", ".join(repr(text[:60]) if text else "a blank" for text in shown)
    if not first:
        hint = "Blank needs `missing: true`."
    elif bins:
        span = f"from {plain_number(lows[0])} to below {plain_number(highs[-1])}"
        hint = f"The bins take numbers {span}; anything else must be under `values`."
    else:
        hint = spelling_hint(table, first, [label for label in feature.labels if label])
    raise PopbenchError(
        f"{path}: column '{feature.name}' has values outside the schema in "
        f"{rows_at_fault(table, wrong)}: {names}{', ...' * (len(strays) > 5)}. {hint} {fix}"
    )
