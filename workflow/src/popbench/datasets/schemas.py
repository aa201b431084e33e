"""From a config to a schema."""

import itertools
from collections import Counter
from dataclasses import replace

from popbench import limits
from popbench.config.dataset import DatasetConfig, FeatureConfig
from popbench.data.labels import Matcher, bin_label
from popbench.data.schema import Feature, Schema, Weighting
from popbench.datasets.constraints import with_constraints
from popbench.datasets.hierarchies import build_hierarchy
from popbench.errors import PopbenchError
from popbench.io.text import clean
from popbench.queries.conditions import BLANK, allowed_codes
from popbench.queries.tables import TOTAL


def build_schema(dataset: DatasetConfig) -> Schema:
    shared = dataset.household.features if dataset.household else []
    features = tuple(_feature(n, f, n in shared) for n, f in dataset.features.items())
    values = sum(len(feature.labels) for feature in features)
    limits.check("Values of all features", values, limits.VALUES_IN_ALL, "Group some of them.")
    hierarchy = build_hierarchy(dataset.hierarchy)
    schema = Schema(features, hierarchy)
    if dataset.household:
        schema = Schema(features, hierarchy, dataset.household.column, dataset.household.max_size)
    if dataset.weight:
        schema = replace(schema, weight=Weighting(dataset.weight.column, (*dataset.weight.bins,)))
    return with_constraints(schema, dataset)


def _feature(name: str, config: FeatureConfig, per_household: bool) -> Feature:
    bins = [bin_label(low, high) for low, high in itertools.pairwise(config.bins)]
    labels = (*bins, *config.values, *[""] * config.missing)
    feature = Feature(name, labels, per_household, heading=clean(config.title or ""))
    return replace(feature, titles=_titles(feature, config.labels)) if config.labels else feature


def _titles(feature: Feature, given: dict[str, str]) -> tuple[str, ...]:
    """A key is a value, a bin, `(blank)`, or a condition that one bin alone meets."""
    place, matcher = f"features.{feature.name}.labels", Matcher(feature.labels)
    named: dict[int, str] = {}
    for key, title in given.items():
        try:
            codes = allowed_codes(clean(key) or BLANK, feature, matcher) or set()
        except PopbenchError as error:
            raise PopbenchError(f"{place}: {error}") from None
        if len(codes) != 1:
            raise PopbenchError(
                f"{place}: '{key}' covers several values. Label each, or join them under a "
                "table's `groups`."
            )
        if (code := codes.pop()) in named:
            raise PopbenchError(f"{place}: '{key}' is labelled twice. Keep one label.")
        named[code] = clean(title)
    titles = [named.get(code) or label for code, label in enumerate(feature.labels)]
    # Rows of a table must be told from each other and from its margin.
    uses = Counter([*titles, TOTAL])
    return tuple(
        f"{title} ({label or 'blank'})" if uses[title] > 1 and title != label else title
        for title, label in zip(titles, feature.labels, strict=True)
    )
