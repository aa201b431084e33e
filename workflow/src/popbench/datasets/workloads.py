"""A study's workloads."""

from popbench import limits
from popbench.config.study import StudyConfig, WorkloadConfig
from popbench.data.schema import Schema
from popbench.queries.random import random_workloads
from popbench.queries.workload import Workload
from popbench.seeding import generator


def study_workloads(
    study: StudyConfig, dataset: str, schema: Schema, config: WorkloadConfig
) -> tuple[Workload, Workload]:
    """The in- and out-of-distribution queries. A user's own workload has none of the latter."""
    if config.k is None or config.queries is None:
        from popbench.datasets.own_queries import own_workload

        own = own_workload(schema, config)
        _check_size(config, len(own), schema)
        return own, Workload(schema, ())
    _check_size(config, config.queries, schema)
    rng = generator(study.run.seed, dataset, "workload", config.k, config.queries, config.draw)
    return random_workloads(schema, config.k, config.queries, rng, config.draw)


def _check_size(config: WorkloadConfig, queries: int, schema: Schema) -> None:
    limits.check(
        f"Queries × regions in workload '{config.label}'",
        queries * schema.hierarchy.n_nodes,
        limits.ANSWERS,
        "Ask fewer queries, or drop the finest level of the hierarchy.",
    )
