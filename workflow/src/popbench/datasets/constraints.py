"""What a config declares about every possible population: rules, exact totals, empty regions."""

from dataclasses import replace

from popbench.config.dataset import DatasetConfig
from popbench.data.schema import Rule, Schema
from popbench.datasets.hierarchies import depth_of
from popbench.queries.conditions import parse_conditions


def with_constraints(schema: Schema, dataset: DatasetConfig) -> Schema:
    rules = []
    for conditions in dataset.impossible:
        text = "{" + ", ".join(f"{name}: {value}" for name, value in conditions.items()) + "}"
        rules.append(Rule(text, parse_conditions(conditions, schema, f"The rule {text}")))
    depth = None
    if dataset.exact_totals is not None:
        depth = depth_of(schema.hierarchy, dataset.exact_totals, "exact_totals")
    return replace(schema, impossible=tuple(rules), exact_depth=depth)
