"""From a user's request to a folder that holds one release and nothing else."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popbench import __version__, limits
from popbench.config.study import StudyConfig, WorkloadConfig
from popbench.data.schema import Schema
from popbench.datasets.sources import caveats, load_population
from popbench.datasets.workloads import study_workloads
from popbench.errors import PopbenchError, suggestion
from popbench.io.files import atomic_path, sha256_of, write_json
from popbench.mechanisms.base import SyntheticRecords, make_release
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import Guarantee
from popbench.queries.workload import Workload
from popbench.release.tables import write_counts, write_records
from popbench.seeding import generator


@dataclass(frozen=True)
class Request:
    dataset: str | None
    mechanism: str
    epsilon: float
    seed: int | None = None
    workloads: tuple[str, ...] = ()
    counts: bool = False
    allow_no_guarantee: bool = False


def publish(study: StudyConfig, request: Request, out: str) -> tuple[Guarantee, list[str]]:
    """Write the release, and return its guarantee and the names of its files."""
    target = _free_folder(out)
    name = request.dataset or _only_dataset(study)
    dataset, mechanism = study.dataset(name), study.mechanism(request.mechanism)
    Budget(request.epsilon)  # refuses a bad ε before the data is read
    if mechanism.accounting == "none" and not request.allow_no_guarantee:
        raise PopbenchError(
            f"'{request.mechanism}' has no differential privacy guarantee. Choose one that has, "
            "such as topdown_zcdp or mst, or pass --allow-no-guarantee."
        )
    configs = _chosen_workloads(study, name, request)
    population = load_population(study, name)
    schema = population.schema
    workload = _union(study, name, schema, configs)
    budget = dataset.budget(request.epsilon, schema.max_household_size)
    rng = None
    if request.seed is not None:
        rng = generator(request.seed, name, request.mechanism, request.epsilon, "release")

    with atomic_path(target) as folder:
        folder.mkdir()
        notes = caveats(study, name)
        release = make_release(mechanism, population, workload, budget, rng, caveats=notes)
        if release.records is not None:
            write_records(release.records, folder / "synthetic.csv", rng or np.random.default_rng())
        # Plain records hold their counts already; any other output has answers of its own.
        if request.counts or type(release.output) is not SyntheticRecords:
            answers = release.answer(workload)
            if answers is not None:
                write_counts(workload, answers, folder / "counts.csv")
        files = {path.name: sha256_of(path) for path in sorted(folder.iterdir())}
        if not files:
            raise PopbenchError(f"'{request.mechanism}' made neither records nor answers.")
        described = {
            **release.guarantee.to_json(),
            "popbench_version": __version__,
            "dataset": name,
            "domains": dataset.domains,
            "mechanism": request.mechanism,
            "options": mechanism.model_dump(mode="json"),
            "workloads": [config.label for config in configs],
            "queries": len(workload),
            "files": files,
        }
        write_json(folder / "guarantee.json", described)
        # The rename would fail too, but with a worse message.
        _free_folder(out)
    return release.guarantee, [*files, "guarantee.json"]


def _free_folder(out: str) -> Path:
    target = Path(os.path.realpath(out))
    if target == Path.cwd():
        raise PopbenchError("A release needs a folder of its own. Give --out a new name.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise PopbenchError(
            f"{out} exists and is not an empty folder. A release is never overwritten, since a "
            "second one spends the budget again. Give --out a new name."
        )
    return target


def _only_dataset(study: StudyConfig) -> str:
    if len(study.run.datasets) > 1:
        raise PopbenchError(f"Give --dataset, one of: {', '.join(study.run.datasets)}.")
    return study.run.datasets[0]


def _chosen_workloads(study: StudyConfig, dataset: str, request: Request) -> list[WorkloadConfig]:
    by_label = {config.label: config for config in study.run.workloads}
    for label in request.workloads:
        if label not in by_label:
            hint = suggestion(label, by_label)
            raise PopbenchError(f"The study has no workload called '{label}'. {hint}")
    chosen = [by_label[label] for label in dict.fromkeys(request.workloads)] or [
        config
        for config in study.run.workloads
        if (config.datasets is None or dataset in config.datasets)
        and (config.mechanisms is None or request.mechanism in config.mechanisms)
    ]
    if not chosen:
        raise PopbenchError(
            f"No workload of the study is for '{request.mechanism}' on '{dataset}'. "
            f"Give --workload, one of: {', '.join(by_label)}."
        )
    return chosen


def _union(
    study: StudyConfig, dataset: str, schema: Schema, configs: list[WorkloadConfig]
) -> Workload:
    parts = [study_workloads(study, dataset, schema, config)[0] for config in configs]
    queries = tuple(dict.fromkeys(query for part in parts for query in part.queries))
    if not queries:
        raise PopbenchError(
            f"The workloads have no queries on '{dataset}'. Lower `k` to at most its number of "
            f"features, {len(schema.features)}."
        )
    answers = len(queries) * schema.hierarchy.n_nodes
    limits.check("Queries × regions", answers, limits.ANSWERS, "Choose one with --workload.")
    return Workload(schema, queries, tuple(dict.fromkeys(t for part in parts for t in part.tables)))
