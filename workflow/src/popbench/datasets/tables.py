"""From a table's entry in a config to its cells."""

import re

from popbench.config.tables import TableConfig
from popbench.data.schema import Schema
from popbench.datasets.hierarchies import depth_of
from popbench.errors import PopbenchError
from popbench.io.text import fold
from popbench.queries.conditions import BLANK, feature_index, parse_conditions
from popbench.queries.tables import Axis, Table


def build_table(schema: Schema, entry: str | list[str] | TableConfig) -> Table:
    config = entry if isinstance(entry, TableConfig) else TableConfig(by=_names(entry, schema))
    name = config.name or " by ".join(config.by) or "total"
    place = f"The table '{name}'"
    features = [feature_index(feature, schema, place) for feature in config.by]
    if len(set(features)) < len(features):
        raise PopbenchError(f"{place} names a feature twice. Keep one.")
    universe = parse_conditions(config.universe, schema, place)
    groups = {feature_index(f, schema, place): given for f, given in config.groups.items()}
    axes = []
    for index in features:
        feature = schema.features[index]
        admitted = dict(universe).get(index, range(len(feature.labels)))
        parts: list[tuple[str, tuple[int, ...]]]
        parts = [(feature.title(code) or BLANK, (code,)) for code in admitted]
        if index in groups:
            parts = []
            for label, condition in groups[index].items():
                named = dict(parse_conditions({feature.name: condition}, schema, place))
                parts.append((label, tuple(c for c in named.get(index, admitted) if c in admitted)))
        labels, codes = zip(*parts, strict=True)
        axes.append(Axis(index, codes, labels))
    depth = None
    if config.down_to is not None:
        depth = depth_of(schema.hierarchy, config.down_to, f"{place}: down_to")
    return Table(name, tuple(axes), universe, depth, config.priority, config.margins)


def _names(entry: str | list[str], schema: Schema) -> list[str]:
    if not isinstance(entry, str):
        return entry
    is_one = fold(entry) in {fold(feature.name) for feature in schema.features}
    return [entry] if is_one else re.split(r"\s+(?:by|x|×)\s+", entry, flags=re.IGNORECASE)
