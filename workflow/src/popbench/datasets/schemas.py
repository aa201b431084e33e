"""From a config to a schema."""

import itertools
from collections import Counter
from dataclasses import replace

from popbench import limits
from popbench.config.base import Conditions
from popbench.config.dataset import DatasetConfig, FeatureConfig
from popbench.config.household import GROUP_QUARTERS, DerivedConfig, HouseholdConfig
from popbench.data.households import both, implied_rules, inside
from popbench.data.labels import Matcher, bin_label
from popbench.data.rules import rules_of
from popbench.data.schema import Derived, Feature, Households, Query, Schema, Weighting
from popbench.datasets.constraints import with_constraints
from popbench.datasets.hierarchies import build_hierarchy
from popbench.errors import PopbenchError
from popbench.io.text import clean
from popbench.queries.conditions import BLANK, allowed_codes, feature_index, parse_conditions
from popbench.queries.tables import TOTAL

_FIRST_MEMBER = "(first member)"


def build_schema(dataset: DatasetConfig) -> Schema:
    shared = dataset.household.features if dataset.household else []
    features = tuple(_feature(n, f, n in shared) for n, f in dataset.features.items())
    schema = Schema(features, build_hierarchy(dataset.hierarchy))
    only_outside: Query = ()
    if household := dataset.household:
        column = tuple(household.columns) if household.columns[1:] else household.columns[0]
        schema = replace(schema, household_column=column, max_household_size=household.max_size)
        if household.has_heads:
            schema, only_outside = _with_households(schema, household)
    limits.check(
        "Values of all features", sum(schema.sizes), limits.VALUES_IN_ALL, "Group some of them."
    )
    if dataset.weight:
        column, bins = dataset.weight.column, tuple(dataset.weight.bins)
        schema = replace(schema, weight=Weighting(column, bins, column in shared))
    schema = with_constraints(schema, dataset)
    if schema.households is None:
        return schema
    schema = replace(schema, impossible=schema.impossible + implied_rules(schema, only_outside))
    assert schema.households is not None
    if not rules_of(schema).allows(schema.households.head):
        raise PopbenchError(
            "household.head: nobody can be a head, given `impossible` and `group_quarters`. "
            "Correct one of them."
        )
    return schema


def _with_households(schema: Schema, config: HouseholdConfig) -> tuple[Schema, Query]:
    """The schema with its derived features, and the blanks that only people outside can have.

    After the declared features come `group_quarters`, the derived ones, and the hidden mark.
    """
    declared, features = schema, list(schema.features)
    outside: Query | None = None
    if config.group_quarters == "no_row":
        outside = ((len(features), (1,)),)
        features.append(Feature(GROUP_QUARTERS, ("0", "1")))
    elif config.group_quarters:
        outside = _conditions(config.group_quarters, declared, "household.group_quarters")
    derived = []
    for name, given in config.derived.items():
        definition, feature = _derived(name, given, len(features), declared, config)
        derived.append(definition)
        features.append(feature)
    blanks, added = [], []
    for index, feature in enumerate(features) if outside else ():
        if feature.per_household and index not in dict(outside or ()):
            if "" not in feature.labels:
                added.append((index, (len(feature.labels),)))
                titles = (*feature.titles, "") if feature.titles else ()
                features[index] = replace(feature, labels=(*feature.labels, ""), titles=titles)
            blanks.append((index, (features[index].labels.index(""),)))
    if isinstance(config.head, dict):
        head = _conditions(config.head, declared, "household.head")
    else:
        head = ((len(features), (1,)),)
        features.append(Feature(_FIRST_MEMBER, ("0", "1"), hidden=True))
    households = Households(head, tuple(derived), outside, tuple(blanks))
    schema = replace(schema, features=tuple(features), households=households)
    households = replace(households, head=both(head, inside(schema)))
    return replace(schema, households=households), tuple(added)


def _conditions(given: Conditions, declared: Schema, place: str) -> Query:
    if not (query := declared.plainest(parse_conditions(given, declared, place))):
        raise PopbenchError(f"{place} is met by everyone. Name only some of a feature's values.")
    return query


def _derived(
    name: str, given: DerivedConfig, index: int, declared: Schema, config: HouseholdConfig
) -> tuple[Derived, Feature]:
    place, heading = f"household.derived.{name}", clean(given.title or "")
    for other in [given.of_head, *(given.members or ())]:
        if other in config.derived:
            raise PopbenchError(f"{place} names '{other}', which is derived too. Name a column.")
    if name in (feature.name for feature in declared.features):
        raise PopbenchError(f"{place} has the name of a feature. Give it another.")
    if given.members is None:
        source = feature_index(str(given.of_head), declared, place)
        derived = Derived(index, of_head=source)
        feature = replace(declared.features[source], name=name, per_household=True, heading=heading)
    else:
        members = declared.plainest(parse_conditions(given.members, declared, place))
        derived = Derived(index, members, min(given.at_most or config.max_size, config.max_size))
        labels = tuple(map(str, range(derived.least, derived.at_most + 1)))
        feature = Feature(name, labels, per_household=True, heading=heading)
    if given.labels:
        feature = replace(feature, titles=_titles(feature, given.labels, place))
    return derived, feature


def _feature(name: str, config: FeatureConfig, per_household: bool) -> Feature:
    bins = [bin_label(low, high) for low, high in itertools.pairwise(config.bins)]
    labels = (*bins, *config.values, *[""] * config.missing)
    feature = Feature(name, labels, per_household, heading=clean(config.title or ""))
    titles = _titles(feature, config.labels, f"features.{name}") if config.labels else ()
    return replace(feature, titles=titles)


def _titles(feature: Feature, given: dict[str, str], block: str) -> tuple[str, ...]:
    """A key is a value, a bin, `(blank)`, or a condition that one bin alone meets."""
    place, matcher = f"{block}.labels", Matcher(feature.labels)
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
