"""A study's workloads, and the one that a release serves."""

from collections.abc import Sequence

from popbench import limits
from popbench.config.study import StudyConfig, WorkloadConfig
from popbench.data.schema import Schema
from popbench.datasets.own_queries import joined_names, own_workload
from popbench.datasets.tables import check_tables
from popbench.errors import PopbenchError, suggestion
from popbench.queries.random import random_workloads
from popbench.queries.workload import Workload
from popbench.seeding import generator


def study_workloads(
    study: StudyConfig, dataset: str, schema: Schema, config: WorkloadConfig
) -> tuple[Workload, Workload]:
    """The in- and out-of-distribution queries. A user's own workload has none of the latter."""
    if config.k is None or config.queries is None:
        own = own_workload(schema, config)
        _check_size(config, len(own), schema)
        return own, Workload(schema, ())
    _check_size(config, config.queries, schema)
    rng = generator(study.run.seed, dataset, "workload", config.k, config.queries, config.draw)
    return random_workloads(schema, config.k, config.queries, rng, config.draw)


def chosen_workloads(
    study: StudyConfig, dataset: str, mechanism: str, labels: Sequence[str] = ()
) -> list[WorkloadConfig]:
    """The named workloads, or else all that the study gives this mechanism on this dataset."""
    by_label = {config.label: config for config in study.run.workloads}
    for label in labels:
        if label not in by_label:
            hint = suggestion(label, by_label)
            raise PopbenchError(f"The study has no workload called '{label}'. {hint}")
    chosen = [by_label[label] for label in dict.fromkeys(labels)]
    chosen = chosen or study.workloads_for(dataset, mechanism)
    if not chosen:
        raise PopbenchError(
            f"No workload of the study is for '{mechanism}' on '{dataset}'. "
            f"Give --workload, one of: {', '.join(by_label)}."
        )
    return chosen


def release_workload(
    study: StudyConfig, dataset: str, schema: Schema, configs: Sequence[WorkloadConfig]
) -> Workload:
    """What one release answers: every query and table of these workloads, each once."""
    parts = [study_workloads(study, dataset, schema, config)[0] for config in configs]
    queries = tuple(dict.fromkeys(query for part in parts for query in part.queries))
    if not queries:
        raise PopbenchError(
            f"The workloads have no queries on '{dataset}'. Lower `k` to at most its number of "
            f"features, {len(schema.features)}."
        )
    answers = len(queries) * schema.hierarchy.n_nodes
    limits.check("Queries × regions", answers, limits.ANSWERS, "Choose one with --workload.")
    tables = tuple(dict.fromkeys(table for part in parts for table in part.tables))
    check_tables(schema, tables, "the release")
    names = joined_names(named for part in parts for named in part.names.items())
    return Workload(schema, queries, tables, names)


def _check_size(config: WorkloadConfig, queries: int, schema: Schema) -> None:
    limits.check(
        f"Queries × regions in workload '{config.label}'",
        queries * schema.hierarchy.n_nodes,
        limits.ANSWERS,
        "Ask fewer queries, or drop the finest level of the hierarchy.",
    )
