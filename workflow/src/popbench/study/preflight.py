"""Refuse, before any work and from public facts alone, a study that could not finish."""

from pathlib import Path

from popbench.config.dataset import DatasetConfig, LevelConfig, PumsSource, TableSource
from popbench.data.schema import Schema
from popbench.datasets.acs import recipes
from popbench.errors import PopbenchError
from popbench.mechanisms.base import check_release
from popbench.study.graph import Graph
from popbench.study.plan import Plan


def check_study(graph: Graph) -> None:
    _check_files(graph)
    plan = graph.plan
    for name in graph.study.run.mechanisms if graph.study.run.datasets else ():
        idle = not any(plan.scored[dataset, name] for dataset in graph.study.run.datasets)
        if idle and plan.mechanisms[name].needs_tables:
            print(f"popbench: '{name}' is skipped, since none of its workloads is made of tables.")
    for name, epsilon in dict.fromkeys((b.mechanism, b.epsilon) for b in plan.batches.values()):
        plan.mechanisms[name].check_epsilon(epsilon)
    for dataset in graph.study.run.datasets:
        if not plan.labels_of(dataset):
            raise PopbenchError(
                f"No mechanism has a workload on '{dataset}'. Check `datasets` and `mechanisms` "
                "under run.workloads, or list `tables` there."
            )
        _check_limits(plan, dataset)


def _check_files(graph: Graph) -> None:
    downloads = {str(job.output) for job in graph.of_rule("download")}
    for path in dict.fromkeys(file for job in graph.jobs.values() for file in job.files):
        if path not in downloads and not (Path(path).is_file() or Path(path).is_dir()):
            raise PopbenchError(
                f"{path}: no such file. Paths in a config are relative to the working "
                f"directory, {Path.cwd()}. For the ready studies, name the data's folder with "
                "`--config data_dir=FOLDER`."
            )


def _check_limits(plan: Plan, dataset: str) -> None:
    from popbench.metrics.map_answers import map_query
    from popbench.study.stages.workload import splits_of

    schema = _public_schema(plan, dataset)
    map_query(plan.study.dataset(dataset).map_query, schema)
    known = {label: splits_of(plan, dataset, label, schema)[0] for label in plan.labels_of(dataset)}
    for name, mechanism in plan.mechanisms.items():
        margins = plan.with_margins(dataset, name)
        for label in plan.scored[dataset, name]:
            try:
                check_release(mechanism, schema, known[label], margins=margins)
            except PopbenchError as error:
                raise PopbenchError(
                    f"'{name}' cannot run on '{dataset}' with the workload '{label}'. {error} "
                    "Or take it out of run.mechanisms."
                ) from None


def _public_schema(plan: Plan, name: str) -> Schema:
    from popbench.datasets.schemas import build_schema
    from popbench.datasets.sources import load_population

    dataset = plan.study.dataset(name)
    if isinstance(source := dataset.source, PumsSource):
        dataset = recipes.with_recipe(dataset, source)
        return build_schema(dataset if dataset.hierarchy else _fewest_pumas(dataset, source))
    if isinstance(source, TableSource):
        return build_schema(dataset)
    # A file of blocks is its own list of regions.
    return load_population(plan.study, name).schema


def _fewest_pumas(dataset: DatasetConfig, source: PumsSource) -> DatasetConfig:
    """The PUMAs will come from files that may not be here yet, but each state has one."""
    states = recipes.states_of(source)
    levels = [LevelConfig(column="STATE", values=states)] if states[1:] else []
    levels.append(LevelConfig(column="PUMA", values=["00100"]))
    return dataset.model_copy(update={"hierarchy": levels, "inhabited": None})
