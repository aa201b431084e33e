"""From a config to a schema, and from a table to a population."""

import itertools
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from popbench import limits
from popbench.config.dataset import DatasetConfig, FeatureConfig, TableSource
from popbench.data.labels import Matcher, bin_edges, bin_label, meaning, plain_number
from popbench.data.numerals import parse_numbers
from popbench.data.population import Population
from popbench.data.regions import build_hierarchy, encode_regions
from popbench.data.schema import Feature, Schema
from popbench.data.tables import rows_at_fault
from popbench.errors import PopbenchError, suggestion


def build_schema(dataset: DatasetConfig) -> Schema:
    shared = dataset.household.features if dataset.household else []
    features = tuple(Feature(n, _labels(f), n in shared) for n, f in dataset.features.items())
    values = sum(len(feature.labels) for feature in features)
    limits.check("Values of all features", values, limits.VALUES_IN_ALL, "Group some of them.")
    hierarchy = build_hierarchy(dataset.hierarchy)
    if dataset.household is None:
        return Schema(features, hierarchy)
    return Schema(features, hierarchy, dataset.household.column, dataset.household.max_size)


def columns_of(schema: Schema) -> list[str]:
    """The columns that `encode` needs."""
    household = [schema.household_column] if schema.household_column else []
    return [*schema.hierarchy.columns, *household, *(feature.name for feature in schema.features)]


def encode(
    table: pd.DataFrame, dataset: DatasetConfig, schema: Schema, path: str | Path
) -> Population:
    """`table` is as `read_table` gives it; some of its categories may be unused."""
    if isinstance(dataset.source, TableSource) and not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    people = encode_people(table, schema, path, "Correct the file, or add it to the config.")
    if schema.household_column is None:
        return people
    household = household_numbers(table, schema.household_column, path)
    _check_households(table, people, household, schema.household_column, path)
    return Population(schema, people.codes, people.region, household)


def encode_people(table: pd.DataFrame, schema: Schema, path: str | Path, fix: str) -> Population:
    """Features and regions, without households. Every column at fault is reported at once."""
    codes = np.empty((len(schema.features), len(table)), dtype=np.uint16)
    faults = []
    try:
        region = encode_regions(table, schema.hierarchy, path, fix)
    except PopbenchError as error:
        faults.append(str(error))
    for index, feature in enumerate(schema.features):
        try:
            codes[index] = _encode_feature(table, feature, path, fix)
        except PopbenchError as error:
            faults.append(str(error))
    if faults:
        more = [f"And {len(faults) - 10} more columns."] if len(faults) > 10 else []
        raise PopbenchError("\n".join(faults[:10] + more))
    return Population(schema, codes, region)


def household_numbers(table: pd.DataFrame, column: str, path: str | Path) -> np.ndarray:
    """Households numbered in order of first appearance; 7 and 7.0 are one."""
    cells = table[column].astype("category").array
    texts = cells.categories.astype("str")
    if (blank := (texts == "")[cells.codes]).any():
        raise PopbenchError(
            f"{path}: the household column '{column}' is blank in {rows_at_fault(table, blank)}. "
            "Give each person who lives alone a household of their own."
        )
    codes = cells.codes
    if texts.str.endswith(".0").any():
        codes = pd.factorize(texts.str.replace(r"^(\d+)\.0$", r"\1", regex=True))[0][codes]
    return pd.factorize(codes)[0]


def _labels(feature: FeatureConfig) -> tuple[str, ...]:
    bins = [bin_label(low, high) for low, high in itertools.pairwise(feature.bins)]
    return (*bins, *feature.values, *([""] if feature.missing else []))


def _encode_feature(
    table: pd.DataFrame, feature: Feature, path: str | Path, fix: str
) -> np.ndarray:
    """A listed value wins over a bin, so that a code such as 999 can stand apart."""
    cells = table[feature.name].astype("category").array
    used = np.flatnonzero(np.bincount(cells.codes, minlength=len(cells.categories)))
    texts = cells.categories[used].astype("str")
    matcher = Matcher(feature.labels)
    bins = sorted((edges, i) for i, x in enumerate(feature.labels) if (edges := bin_edges(x)))
    if bins:
        place = f"{path}: column '{feature.name}'"
        numbers = parse_numbers(texts, table.attrs.get("separator"), place)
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
        codes = np.array(matcher.codes(texts.tolist()), dtype=np.int32)
    lookup = np.zeros(len(cells.categories), dtype=np.int32)
    lookup[used] = codes
    if (codes >= 0).all():
        return lookup[cells.codes]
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
        hint = suggestion(first, [label for label in feature.labels if label])
    raise PopbenchError(
        f"{path}: column '{feature.name}' has values outside the schema in "
        f"{rows_at_fault(table, wrong)}: {names}{', ...' * (len(strays) > 5)}. {hint} {fix}"
    )


def _check_households(
    table: pd.DataFrame, people: Population, household: np.ndarray, column: str, path: str | Path
) -> None:
    schema = people.schema
    first_member = np.unique(household, return_index=True)[1][household]

    def refuse(wrong: np.ndarray, fault: str, fix: str) -> None:
        if wrong.any():
            count = len(np.unique(household[wrong]))
            raise PopbenchError(
                f"{path}: in column '{column}', {count:,} household{'s' * (count > 1)} {fault} "
                f"({rows_at_fault(table, wrong)}: '{table[column].iloc[wrong.argmax()]}'). {fix}"
            )

    refuse(
        people.region != people.region[first_member],
        "with members in two regions",
        "If the numbers start again in each region, put the region's code in front of them.",
    )
    sizes = np.bincount(household)[household]
    refuse(
        sizes > schema.max_household_size,
        f"with more than {schema.max_household_size} people",
        f"The largest has {sizes.max(initial=0):,}. Raise `max_size`, or remove them.",
    )
    for feature, codes in zip(schema.features, people.codes, strict=True):
        if feature.per_household:
            refuse(
                codes != codes[first_member],
                f"with members who differ in '{feature.name}'",
                "Correct the file, or take the feature out of `household.features`.",
            )
