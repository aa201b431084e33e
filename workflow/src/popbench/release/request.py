"""From a user's request to one release, with everything that can refuse it checked first."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from popbench import __version__
from popbench.config.dataset import DatasetConfig
from popbench.config.study import StudyConfig
from popbench.config.table_source import TableSource
from popbench.data.population import Population
from popbench.datasets.origins import dataset_label
from popbench.datasets.people import columns_of, read_people
from popbench.datasets.schemas import build_schema
from popbench.datasets.sources import caveats, load_population, population_from_table
from popbench.datasets.workloads import chosen_workloads, release_workload
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, SyntheticRecords, check_release, make_release
from popbench.privacy.account import Account
from popbench.privacy.budget import Budget
from popbench.privacy.noise import SecureNoise
from popbench.release.contents import MadeContents
from popbench.release.publication import Publication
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
    margins: bool = False
    cores: int = 1


def make_publication(
    study: StudyConfig, request: Request, out: str | None, people: pd.DataFrame | None = None
) -> Publication:
    """Spend the budget. `out` is where the release is bound; `people` replaces the data file."""
    name = request.dataset or _only_dataset(study)
    dataset, mechanism = study.dataset(name), study.mechanism(request.mechanism)
    _check(request, mechanism)
    configs = chosen_workloads(study, name, request.mechanism, request.workloads)
    account = _account(dataset, out)
    population = load_population(study, name) if people is None else _encoded(people, dataset)
    schema = population.schema
    workload = release_workload(study, name, schema, configs)
    check_release(mechanism, schema, workload, margins=request.margins)
    budget = dataset.budget(request.epsilon, schema.max_household_size)
    if account:
        account.check(budget, mechanism.accounting)

    rng = None
    if request.seed is not None:
        rng = generator(request.seed, name, request.mechanism, request.epsilon, "release")
    release = make_release(
        mechanism,
        population,
        workload,
        budget,
        rng,
        caveats=caveats(study, name),
        noise=None if rng else SecureNoise(cores=request.cores),
        margins=request.margins,
    )
    what = f"{request.mechanism} on {name}, " + (f"to {out}" if out else "in Python")
    charge = account.charge(budget, release.guarantee, what) if account else None

    about = {
        "popbench_version": __version__,
        "dataset": name,
        "domains": dataset.domains,
        "mechanism": request.mechanism,
        "options": mechanism.model_dump(mode="json"),
        "workloads": [config.label for config in configs],
        "queries": len(workload),
        "margins": request.margins,
    }
    # Plain records hold their counts already, but have no room for margins of error.
    plain = type(release.output) is SyntheticRecords and not mechanism.gives_margins
    return Publication(
        MadeContents(workload, release),
        about,
        title=dataset_label(study, name),
        with_counts=request.counts or bool(workload.names) or not plain,
        rng=rng or np.random.default_rng(),
        charge=charge,
    )


def _check(request: Request, mechanism: Mechanism) -> None:
    """What needs no data."""
    Budget(request.epsilon)
    if request.cores < 1:
        raise PopbenchError(f"--cores needs 1 or more, not {request.cores}.")
    if mechanism.accounting == "none" and not request.allow_no_guarantee:
        raise PopbenchError(
            f"'{request.mechanism}' has no differential privacy guarantee. Choose one that has, "
            "such as topdown_zcdp or mst, or pass --allow-no-guarantee."
        )
    if request.margins and not mechanism.gives_margins:
        raise PopbenchError(
            f"'{request.mechanism}' gives no margins of error, since nothing shows that they "
            "could be trusted. Use fusion or topdown_tables, or drop --margins."
        )


def _account(dataset: DatasetConfig, out: str | None) -> Account | None:
    if (total := dataset.total_budget) is None:
        return None
    if out and Path(os.path.realpath(total.file)).is_relative_to(os.path.realpath(out)):
        raise PopbenchError(
            f"{total.file}, the file of `total_budget`, would be inside the release {out}. "
            "Keep it in a place of its own."
        )
    return Account(total.file, total.epsilon)


def _encoded(people: pd.DataFrame, dataset: DatasetConfig) -> Population:
    assert isinstance(dataset.source, TableSource)
    schema = build_schema(dataset)
    table = read_people(dataset.source, columns_of(schema), frame=people)
    return population_from_table(table, dataset, schema, dataset.source.path)


def _only_dataset(study: StudyConfig) -> str:
    if len(study.run.datasets) != 1:
        raise PopbenchError(
            f"Give --dataset, one of: {', '.join(study.run.datasets or study.datasets)}."
        )
    return study.run.datasets[0]
