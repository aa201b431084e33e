"""From a config to a schema."""

import itertools

from popbench import limits
from popbench.config.dataset import DatasetConfig, FeatureConfig
from popbench.data.labels import bin_label
from popbench.data.schema import Feature, Schema
from popbench.datasets.constraints import with_constraints
from popbench.datasets.hierarchies import build_hierarchy


def build_schema(dataset: DatasetConfig) -> Schema:
    shared = dataset.household.features if dataset.household else []
    features = tuple(Feature(n, _labels(f), n in shared) for n, f in dataset.features.items())
    values = sum(len(feature.labels) for feature in features)
    limits.check("Values of all features", values, limits.VALUES_IN_ALL, "Group some of them.")
    hierarchy = build_hierarchy(dataset.hierarchy)
    schema = Schema(features, hierarchy)
    if dataset.household:
        schema = Schema(features, hierarchy, dataset.household.column, dataset.household.max_size)
    return with_constraints(schema, dataset)


def _labels(feature: FeatureConfig) -> tuple[str, ...]:
    bins = [bin_label(low, high) for low, high in itertools.pairwise(feature.bins)]
    return (*bins, *feature.values, *([""] if feature.missing else []))
