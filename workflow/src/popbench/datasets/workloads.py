"""Workloads from a config: random queries, named tables, and files with one query to a row."""

from collections.abc import Iterable, Iterator, Sequence

from popbench import limits
from popbench.config.study import StudyConfig, WorkloadConfig
from popbench.data.labels import Matcher
from popbench.data.schema import Schema
from popbench.datasets.tables import build_table, check_tables
from popbench.errors import PopbenchError, suggestion
from popbench.io.text import fold
from popbench.queries.conditions import allowed_codes, feature_index
from popbench.queries.random import random_workloads
from popbench.queries.workload import Condition, Query, Workload
from popbench.seeding import generator

_NAME_COLUMNS = ("name", "label", "id", "description")  # the first that a file has names its rows
_NOTE_COLUMNS = {
    *_NAME_COLUMNS,
    *("(column 1)", "note", "notes", "comment", "comments", "remark", "remarks"),
}
_FEWER = "Ask fewer queries, or use coarser bins."


def own_workload(schema: Schema, config: WorkloadConfig) -> Workload:
    """The file's queries, then every cell of each table. A repeated query counts once."""
    tables = tuple(dict.fromkeys(build_table(schema, entry) for entry in config.tables))
    check_tables(schema, tables, f"workload '{config.label}'")
    asked = list(_read_queries(config.file, schema)) if config.file else []
    queries = dict.fromkeys(query for query, _ in asked)
    for table in tables:
        queries.update(dict.fromkeys(table.cells))
    limits.check(f"Queries in workload '{config.label}'", len(queries), limits.QUERIES, _FEWER)
    return Workload(schema, tuple(queries), tables, joined_names(asked))


def joined_names(named: Iterable[tuple[Query, str]]) -> dict[Query, str]:
    """A query that was asked under several names keeps them all."""
    names: dict[Query, dict[str, None]] = {}
    for query, name in named:
        if name:
            names.setdefault(query, {})[name] = None
    return {query: "; ".join(given) for query, given in names.items()}


def _read_queries(path: str, schema: Schema) -> Iterator[tuple[Query, str]]:
    from popbench.io.tables import read_table, rows_at_fault

    names = [feature.name for feature in schema.features if not feature.hidden]
    table = read_table(path, optional=names)
    limits.check(f"Queries in {path}", len(table), limits.QUERIES, _FEWER)
    notes = _NOTE_COLUMNS - set(map(fold, names))
    columns: dict[int, list[Condition | None]] = {}
    for name in (name for name in table if fold(name) not in notes):
        index = feature_index(name, schema, f"{path}: the header")
        if index in columns:
            raise PopbenchError(f"{path}: two columns stand for '{names[index]}'. Keep one.")
        feature, cells = schema.features[index], table[name].array
        matcher, conditions = Matcher(feature.labels), {}
        for text in cells.categories:
            try:
                codes = allowed_codes(text, feature, matcher)
            except PopbenchError as error:
                where = rows_at_fault(table, cells == text)
                raise PopbenchError(f"{path}: column '{name}' ({where}): {error}") from None
            conditions[text] = None if codes is None else (index, tuple(sorted(codes)))
        columns[index] = [conditions[text] for text in cells.tolist()]
    if not (columns and len(table)):
        raise PopbenchError(
            f"{path} has no queries. It needs a header of features, then one row for each query."
        )
    noted = {fold(name): name for name in table if fold(name) in notes}
    titles = next(
        (table[noted[n]].tolist() for n in _NAME_COLUMNS if n in noted), [""] * len(table)
    )
    for title, *row in zip(titles, *(columns[index] for index in sorted(columns)), strict=True):
        yield tuple(condition for condition in row if condition), title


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
