"""From the user's own table, read as its `source` describes it, to its population."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from popbench import limits
from popbench.config.dataset import DatasetConfig, TableSource
from popbench.data.encoding import encode_people
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.data.weights import read_banded_weights
from popbench.datasets.constraints import check_constraints
from popbench.errors import PopbenchError
from popbench.io.parquet_reading import frame_table
from popbench.io.pins import notes_of
from popbench.io.tables import read_numbers, read_table, rows_at_fault
from popbench.io.text import fold


def read_people(
    source: TableSource, columns: Sequence[str], frame: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row for each person. A `frame` stands in for the file, whose path then only names it."""
    if source.count and fold(source.count) in map(fold, columns):
        raise PopbenchError(
            f"{source.path}: '{source.count}' is the `count`, so it cannot also be a feature, a "
            "region or the household. Take it out of those."
        )
    wanted = [*columns, source.count] if source.count else columns
    if frame is None:
        table = read_table(source.path, wanted, pins=source.pins, values_are_declared=True)
    else:
        table = frame_table(frame, wanted, pins=source.pins, name=source.path)
    return expand_counts(table, source.count, source.path) if source.count else table


def expand_counts(table: pd.DataFrame, column: str, path: str | Path) -> pd.DataFrame:
    """Each row as often as its count says, still under its own line number."""
    counts = counts_of(table, column, path)
    return table.drop(columns=column).take(np.repeat(np.arange(len(table)), counts))


def counts_of(table: pd.DataFrame, column: str, path: str | Path) -> np.ndarray:
    """How many people each row stands for."""

    def refuse(wrong: np.ndarray, fix: str) -> None:
        if wrong.any():
            text = table[column].iloc[wrong.argmax()][:60]
            raise PopbenchError(
                f"{path}: the count '{column}' is {repr(text) if text else 'blank'} in "
                f"{rows_at_fault(table, wrong)}. {fix}"
            )

    notes = notes_of(table)
    if merged := notes.merged.get(fold(column)):
        raise PopbenchError(
            f"{path}: the count '{column}' has merged cells, the first at {merged}, so their "
            "people could belong to any of those rows. Unmerge them, and give each row its count."
        )
    counts = read_numbers(table, column, path).to_numpy()
    refuse(np.isnan(counts), "Write 0 if the row stands for nobody.")
    if not notes.pins.decimal_of(column):
        # Or one more person could turn 999 into 1.000, and so into one.
        cells = table[column].array
        dotted = np.asarray(cells.categories.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}"))[cells.codes]
        advice = notes.pins.advice("If the point sets off thousands", "decimal", ",")
        refuse(
            dotted & (counts < 1000),
            f"A count of people is whole, so write it with no point.{advice}",
        )
    if variable := notes.variables.get(column):
        declared = table[column].isin(variable.missing).to_numpy()
        refuse(declared, "The file declares that a missing code. Give the row its count.")
    refuse(counts < 0, "A count of people is 0 or more.")
    refuse(counts % 1 != 0, "A count of people is whole; a survey weight goes under `weight`.")
    fix = "Use a part of the table, or check that the column counts people."
    refuse(counts > limits.ROWS, f"That is past the limit of {limits.ROWS:,} people. {fix}")
    limits.check(f"People in {path}", int(counts.sum()), limits.ROWS, fix)
    if len(table) and not counts.any():
        raise PopbenchError(f"{path}: the count '{column}' is 0 in every row, so nobody is left.")
    return counts.astype(np.int64)


def columns_of(schema: Schema) -> list[str]:
    """The columns that `encode` needs."""
    household = [schema.household_column] if schema.household_column else []
    weight = [schema.weight.column] if schema.weight else []
    return [*schema.hierarchy.columns, *household, *(f.name for f in schema.features), *weight]


def encode(
    table: pd.DataFrame, dataset: DatasetConfig, schema: Schema, path: str | Path
) -> Population:
    """`table` is as `read_table` gives it; some of its categories may be unused."""
    if isinstance(dataset.source, TableSource) and not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    fix = f"Correct the file, or add it to the config. {notes_of(table).encoding_doubt}".strip()
    people = encode_people(table, schema, path, fix)
    check_constraints(table, people, path)
    if schema.weight:
        people = replace(people, weight=read_banded_weights(table, schema.weight, path))
    if schema.household_column is None:
        return people
    household = household_numbers(table, schema.household_column, path)
    _check_households(table, people, household, schema.household_column, path)
    return replace(people, household=household)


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
