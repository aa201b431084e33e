"""A weighted problem as an unweighted one, with the weight's band as its last feature."""

import itertools
from dataclasses import replace

import numpy as np

from popbench import limits
from popbench.data.labels import bin_label
from popbench.data.population import Population
from popbench.data.schema import Feature, Schema, Weighting
from popbench.errors import PopbenchError
from popbench.queries.tables import Axis
from popbench.queries.workload import Workload


def banded_schema(schema: Schema) -> Schema:
    """Exact totals are of weighted people, so they say nothing of the number of rows."""
    assert schema.weight is not None
    labels = tuple(itertools.starmap(bin_label, itertools.pairwise(schema.weight.bins)))
    features = (
        *schema.features,
        Feature(schema.weight.column, labels, schema.weight.per_household),
    )
    return replace(schema, features=features, weight=None, exact_depth=None)


def band_of(weights: np.ndarray, weighting: Weighting) -> np.ndarray:
    """The first and last bands also take whatever lies beyond them."""
    return np.searchsorted(weighting.bins[1:-1], weights, side="right")


def banded_population(population: Population) -> Population:
    """Rows of weight 0 stand for nobody, and are left out."""
    if "banded" not in population.cache:
        weighting, prior = population.schema.weight, population.prior
        if weighting is None or population.weight is None:
            raise PopbenchError("The schema declares a weight, but the population has none.")
        if prior is not None:
            weight = prior.weight
            if weight is None:
                # A prior without weights says nothing of the bands, so they are dealt at random.
                weight = np.random.default_rng(0).choice(_middles(weighting), len(prior))
            schema = replace(prior.schema, weight=weighting)
            prior = banded_population(replace(prior, schema=schema, weight=weight))
        codes = np.vstack([population.codes, band_of(population.weight, weighting)])
        schema = banded_schema(population.schema)
        banded = replace(population, schema=schema, codes=codes, prior=prior, weight=None)
        population.cache["banded"] = banded.take(np.flatnonzero(population.weight))
    return population.cache["banded"]


def banded_workload(workload: Workload) -> Workload:
    """Each query once for each band, in that order; each table with one more axis."""
    if "banded" not in workload.cache:
        schema = banded_schema(workload.schema)
        labels = schema.features[-1].labels
        axis = Axis(len(schema.features) - 1, tuple((b,) for b in range(len(labels))), labels)
        limits.check(
            "Queries × regions × bands of weight",
            len(workload) * schema.hierarchy.n_nodes * len(labels),
            limits.ANSWERS,
            "Ask fewer queries, or give the weight fewer bins.",
        )
        workload.cache["banded"] = Workload(
            schema,
            tuple((*q, (axis.feature, band)) for q in workload.queries for band in axis.groups),
            tuple(replace(table, axes=(*table.axes, axis)) for table in workload.tables),
        )
    if "sensitivity" in workload.cache:
        # A person is in one band, and so satisfies as many queries as before.
        workload.cache["banded"].cache["sensitivity"] = workload.cache["sensitivity"]
    return workload.cache["banded"]


def _middles(weighting: Weighting) -> list[float]:
    return [(low + high) / 2 for low, high in itertools.pairwise(weighting.bins)]
