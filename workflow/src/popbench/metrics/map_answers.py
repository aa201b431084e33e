"""One query's answers over the finest regions, to be scored as a map."""

from collections.abc import Iterator, Mapping

import numpy as np

from popbench.data.schema import Schema
from popbench.errors import PopbenchError, suggestion
from popbench.metrics.comparison import Comparison, Row, Truth, query_title
from popbench.queries.counting import count
from popbench.queries.workload import Workload, make_query

_TYPICAL_SHARE = 0.05


def rows(comparison: Comparison) -> Iterator[Row]:
    truth, hierarchy = comparison.truth, comparison.truth.known.schema.hierarchy
    leaves = range(hierarchy.n_nodes - hierarchy.n_leaves, hierarchy.n_nodes)
    if "map" not in truth.cache:
        query = truth.mapped or _typical_query(truth)
        true_map = count(truth.population, query)[0, leaves].tolist()
        truth.cache["map"] = query, list(map(truth.region_name, leaves)), true_map
    query, regions, true_map = truth.cache["map"]
    if (answers := comparison.ask(query)) is not None:
        title, answer = query_title(truth.known, query.queries[0]), answers[0, leaves].tolist()
        yield {"query": title, "region": regions, "truth": true_map, "answer": answer}


def _typical_query(truth: Truth) -> Workload:
    """The known query that about 5% of people satisfy, of those published for every region.

    The truth chooses only what is scored; no mechanism learns of it.
    """
    known = truth.known
    distance = np.abs(truth.counts["in"][:, 0] / max(truth.sizes[0], 1) - _TYPICAL_SHARE)
    nearest = np.where(known.depths == known.depths.max(), distance, np.inf).argmin()
    return Workload(known.schema, (known.queries[nearest],))


def map_query(wanted: Mapping[str, str | list[str]] | None, schema: Schema) -> Workload | None:
    """The query that a dataset's `map_query` names."""
    if wanted is None:
        return None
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
