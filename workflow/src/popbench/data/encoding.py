"""From a config to a schema, and from a table to a population."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.dataset import DatasetConfig, FeatureConfig
from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.schema import Feature, Schema
from popbench.errors import PopbenchError


def build_schema(dataset: DatasetConfig) -> Schema:
    shared = dataset.household.features if dataset.household else []
    features = tuple(Feature(n, _labels(f), n in shared) for n, f in dataset.features.items())
    leaves: list[tuple[str, ...]] = [()]
    for level in dataset.hierarchy:
        values = level.values or []
        leaves = [
            (*path, value)
            for path in leaves
            for value in (values[path[-1]] if isinstance(values, dict) else values)
        ]
    hierarchy = Hierarchy.from_leaves([level.column for level in dataset.hierarchy], leaves)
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
    codes = [_encode_feature(table[n], f, path) for n, f in dataset.features.items()]
    region = np.zeros(len(table), dtype=np.int64)
    if columns := list(schema.hierarchy.columns):
        leaves = pd.MultiIndex.from_tuples(schema.hierarchy.leaves)
        region = leaves.get_indexer(pd.MultiIndex.from_frame(table[columns]))
    household = None
    if schema.household_column:
        household = pd.factorize(table[schema.household_column])[0]
    return Population(schema, np.array(codes), region, household)


def _labels(feature: FeatureConfig) -> tuple[str, ...]:
    bins = [f"[{low:.15g}, {high:.15g})" for low, high in itertools.pairwise(feature.bins)]
    return (*bins, *feature.values, *([""] if feature.missing else []))


def _encode_feature(column: pd.Series, feature: FeatureConfig, path: str | Path) -> np.ndarray:
    labels = _labels(feature)
    lookup = [_code(text, labels, feature.bins) for text in column.cat.categories]
    codes = np.array(lookup, dtype=np.int32)[column.cat.codes.to_numpy()]
    if (codes < 0).any():
        raise PopbenchError(f"{path}: {column.name} = {column[codes < 0].iloc[0]!r} is undeclared.")
    return codes


def _code(text: str, labels: Sequence[str], bins: Sequence[float]) -> int:
    if text in labels:
        return labels.index(text)
    if bins and text and bins[0] <= float(text) < bins[-1]:
        return int(np.searchsorted(bins, float(text), side="right")) - 1
    return -1
