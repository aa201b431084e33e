"""From a dataset's table to its population."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.dataset import DatasetConfig, TableSource
from popbench.data.encoding import encode_people
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.data.weights import read_banded_weights
from popbench.datasets.constraints import check_constraints
from popbench.errors import PopbenchError
from popbench.io.tables import rows_at_fault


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
    people = encode_people(table, schema, path, "Correct the file, or add it to the config.")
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
