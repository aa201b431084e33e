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
from popbench.datasets.households import HouseholdReader, Rows
from popbench.errors import PopbenchError
from popbench.io.parquet_reading import frame_table
from popbench.io.pins import notes_of
from popbench.io.tables import read_numbers, read_table, rows_at_fault
from popbench.io.text import fold

_FEWER_PEOPLE = "Use a part of the table, or check that the column counts people."


def read_people(
    source: TableSource,
    columns: Sequence[str],
    frame: pd.DataFrame | None = None,
    optional: Sequence[str] = (),
) -> pd.DataFrame:
    """The rows that stand for anyone, with their `count` as a number.

    A `frame` stands in for the file, whose path then only names it.
    """
    if source.count and fold(source.count) in map(fold, columns):
        raise PopbenchError(
            f"{source.path}: '{source.count}' is the `count`, so it cannot also be a feature, a "
            "region or the household. Take it out of those."
        )
    wanted = [*columns, source.count] if source.count else columns
    if frame is None:
        table = read_table(
            source.path, wanted, optional=optional, pins=source.pins, values_are_declared=True
        )
    else:
        table = frame_table(frame, wanted, optional=optional, pins=source.pins, name=source.path)
    if source.count:
        table[source.count] = counts = counts_of(table, source.count, source.path)
        return table if counts.all() else table.take(np.flatnonzero(counts))
    return table


def expand_counts(table: pd.DataFrame, counts: np.ndarray, path: str | Path) -> pd.DataFrame:
    """Each row as often as its count says, still under its own line number."""
    limits.check(f"People in {path}", int(counts.sum()), limits.ROWS, _FEWER_PEOPLE)
    return table.take(np.repeat(np.arange(len(table)), counts))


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
    too_many = f"That is past the limit of {limits.PEOPLE:,} people. {_FEWER_PEOPLE}"
    refuse(counts > limits.PEOPLE, too_many)
    limits.check(f"People in {path}", int(counts.sum()), limits.PEOPLE, _FEWER_PEOPLE)
    if len(table) and not counts.any():
        raise PopbenchError(f"{path}: the count '{column}' is 0 in every row, so nobody is left.")
    return counts.astype(np.int32)


def columns_of(schema: Schema) -> list[str]:
    """The columns that `encode` needs."""
    derived = [each.feature for each in schema.households.derived] if schema.households else []
    features = [f.name for i, f in enumerate(schema.features) if not (f.hidden or i in derived)]
    weight = [schema.weight.column] if schema.weight else []
    columns = [*schema.hierarchy.columns, *schema.household_columns, *features, *weight]
    return list(dict.fromkeys(columns))


def encode(
    table: pd.DataFrame,
    dataset: DatasetConfig,
    schema: Schema,
    path: str | Path,
    homes: pd.DataFrame | None = None,
) -> Population:
    """`table` is as `read_table` gives it, and `homes` as `read_homes` does.

    Some of their categories may be unused.
    """
    if isinstance(dataset.source, TableSource) and not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    column = dataset.source.count if isinstance(dataset.source, TableSource) else None
    counts = table[column].to_numpy() if column else None
    if counts is not None and (dataset.household or schema.weight):
        table, counts = expand_counts(table, counts, path), None
    weights = rows = Rows(table, path, np.arange(len(table)))
    if dataset.household is None:
        people, kept = encode_people(table, schema, path, rows.fix), rows.of_person
    else:
        reader = HouseholdReader(table, homes, dataset, schema, path)
        people, kept = reader.read()
        weights = reader.source_of(schema.weight.column) if schema.weight else rows
    check_constraints(rows.of(kept)[0], people, path)
    if schema.weight is None:
        return people if counts is None else replace(people, count=counts)
    table, place = weights.of(kept)
    weight = read_banded_weights(table, schema.weight, weights.path)[place]
    if dataset.household:
        reader.check_weights(weight, kept)
    return replace(people, weight=weight)
