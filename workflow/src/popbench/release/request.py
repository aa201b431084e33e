"""From a user's request to a folder that holds one release and nothing else."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popbench import __version__
from popbench.config.study import StudyConfig
from popbench.datasets.sources import caveats, load_population
from popbench.datasets.workloads import chosen_workloads, release_workload
from popbench.errors import PopbenchError
from popbench.io.files import atomic_path, is_empty_folder, sha256_of, write_json
from popbench.mechanisms.base import SyntheticRecords, make_release
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import Guarantee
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
    configs = chosen_workloads(study, name, request.mechanism, request.workloads)
    population = load_population(study, name)
    schema = population.schema
    workload = release_workload(study, name, schema, configs)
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
    if target.exists() and not is_empty_folder(target):
        raise PopbenchError(
            f"{out} exists and is not an empty folder. A release is never overwritten, since a "
            "second one spends the budget again. Give --out a new name."
        )
    return target


def _only_dataset(study: StudyConfig) -> str:
    if len(study.run.datasets) > 1:
        raise PopbenchError(f"Give --dataset, one of: {', '.join(study.run.datasets)}.")
    return study.run.datasets[0]
