"""The one query whose answers over the regions are scored as a map."""

from collections.abc import Mapping

import numpy as np

from popbench.errors import PopbenchError, suggestion
from popbench.queries.workload import Workload, make_query

_TYPICAL_SHARE = 0.05


def map_query(
    wanted: Mapping[str, str | list[str]] | None, known: Workload, true_shares: np.ndarray
) -> Workload:
    """The config's query, or else the known one that about 5% of people satisfy.

    The truth chooses only what is scored; no mechanism learns of it.
    """
    schema = known.schema
    if wanted is None:
        nearest = int(np.abs(true_shares - _TYPICAL_SHARE).argmin())
        return Workload(schema, (known.queries[nearest],))
    names = [feature.name for feature in schema.features]
    allowed = {}
    for name, values in wanted.items():
        if name not in names:
            raise PopbenchError(f"map_query: no feature '{name}'. {suggestion(name, names)}")
        labels = schema.features[names.index(name)].labels
        chosen = [values] if isinstance(values, str) else values
        for value in set(chosen) - set(labels):
            raise PopbenchError(f"map_query: {name} has no '{value}'. {suggestion(value, labels)}")
        allowed[names.index(name)] = [labels.index(value) for value in chosen]
    return Workload(schema, (make_query(allowed),))
