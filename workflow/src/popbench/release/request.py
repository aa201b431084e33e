"""From a user's request to one release, with everything that can refuse it checked first."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from popbench import __version__
from popbench.config.dataset import DatasetConfig
from popbench.config.messages import validated
from popbench.config.study import StudyConfig
from popbench.data.population import Population
from popbench.datasets.origins import dataset_label
from popbench.datasets.sources import caveats, load_counts, population_from_frame
from popbench.datasets.workloads import chosen_workloads, release_workload
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, SyntheticRecords, check_release, make_release
from popbench.mechanisms.totals import exact_totals
from popbench.privacy.account import Account
from popbench.privacy.budget import Budget
from popbench.privacy.ledger import Ledger
from popbench.privacy.noise import SecureNoise
from popbench.queries.tallies import loose_queries
from popbench.queries.workload import Workload
from popbench.release.contents import MadeContents
from popbench.release.in_parts.work import can_be_split
from popbench.release.publication import Publication, new_folder
from popbench.release.size import expected_size
from popbench.release.stored import GUARANTEE
from popbench.seeding import generator

_NAME = "data"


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
    file_format: str = "csv"
    part_size: int | None = None  # the most cells × regions in one job


@dataclass(frozen=True)
class Ready:
    """A request that nothing has refused. No budget is spent yet."""

    request: Request
    name: str
    mechanism: Mechanism
    population: Population
    workload: Workload
    budget: Budget
    account: Account | None
    title: str
    caveats: Sequence[str]
    about: dict[str, Any]  # for guarantee.json
    is_in_parts: bool

    @property
    def seed(self) -> list[Any] | None:
        """The names that seed the noise."""
        seed, mechanism, epsilon = self.request.seed, self.request.mechanism, self.request.epsilon
        return None if seed is None else [seed, self.name, mechanism, epsilon, "release"]

    def size(self) -> str:
        is_parquet, is_measured = (
            self.request.file_format == "parquet",
            self.mechanism.gives_margins,
        )
        return expected_size(self.workload, is_parquet, self.request.margins, is_measured)


def dataset_name(study: StudyConfig, request: Request) -> str:
    return request.dataset or _only_dataset(study)


def get_ready(
    study: StudyConfig, request: Request, out: str | None, people: pd.DataFrame | None = None
) -> Ready:
    """`out` is where the release is bound; `people` replaces the data file."""
    name = dataset_name(study, request)
    dataset, mechanism = study.dataset(name), study.mechanism(request.mechanism)
    _check(request, mechanism)
    configs = chosen_workloads(study, name, request.mechanism, request.workloads)
    _check_account_file(dataset, out)
    population = (
        load_counts(study, name) if people is None else population_from_frame(people, dataset)
    )
    schema, is_in_parts = population.schema, False
    if request.file_format == "parquet" and all(config.k is None for config in configs):
        # A release in parts has no limit on cells × regions, so one region stands for all.
        workload = release_workload(study, name, schema.of_leaves(np.zeros(1, dtype=int)), configs)
        is_in_parts = can_be_split(mechanism, workload)
    if request.part_size and not is_in_parts:
        raise PopbenchError(
            "Only a release by fusion or topdown_tables with --format parquet can be split, and it "
            "needs a table of all the features for the finest regions, and no weights, households, "
            "means or single queries. Change that, or drop --part-size."
        )
    if not is_in_parts:
        workload = release_workload(study, name, schema, configs)
    check_release(mechanism, workload.schema, workload, margins=request.margins)
    workload = replace(workload, schema=schema)
    budget = dataset.budget(request.epsilon, schema.max_household_size)
    exact = () if schema.exact_depth is None else schema.hierarchy.paths_at(schema.exact_depth)
    if account := account_of(dataset, exact):
        account.check(budget, mechanism.accounting, _exact_totals(population, budget))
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
    described = dataset_label(study, name), caveats(study, name), about, is_in_parts
    return Ready(request, name, mechanism, population, workload, budget, account, *described)


def write_release(ready: Ready, out: str, say: Callable[[str], None]) -> dict[str, Any]:
    """Make a release in the folder `out`, and return what its guarantee.json says.

    It is charged before a byte is written. If it then fails, its files go and so does the charge.
    """
    publication = None
    try:
        with new_folder(out) as folder:
            publication = _make_publication(ready, out)
            stated = publication.write(folder)
    except BaseException as error:
        # An interrupt may come just after the folder was put in place.
        may_be_out = not isinstance(error, Exception) and Path(out, GUARANTEE).exists()
        account = ready.account if publication else None
        if account and not (may_be_out or folder.exists()) and account.withdraw():
            say("Nothing was released, so the charge to `total_budget` was withdrawn.")
        raise
    if publication.charge:
        say(publication.charge)
    return stated


def _make_publication(ready: Ready, out: str | None) -> Publication:
    """Spend the budget."""
    request, mechanism, workload = ready.request, ready.mechanism, ready.workload
    rng = generator(*ready.seed) if ready.seed else None
    release = make_release(
        mechanism,
        ready.population,
        workload,
        ready.budget,
        rng,
        caveats=ready.caveats,
        noise=None if rng else SecureNoise(cores=request.cores),
        margins=request.margins,
    )
    if not (release.guarantee.holds or request.allow_no_guarantee):
        raise PopbenchError(
            f"'{request.mechanism}' claims a guarantee that it does not have. "
            f"{release.guarantee.statement} Correct it, or pass --allow-no-guarantee."
        )
    if request.file_format == "parquet" and release.records is None and loose_queries(workload):
        raise PopbenchError(
            f"A Parquet release holds tables and records, but '{request.mechanism}' makes no "
            "records, and some queries are in no table. Nothing was charged. Drop --format."
        )
    # Plain records hold their counts already, but have no room for margins of error.
    plain = type(release.output) is SyntheticRecords and not mechanism.gives_margins
    publication = Publication(
        MadeContents(workload, release, request.file_format),
        ready.about,
        title=ready.title,
        with_counts=request.counts or bool(workload.names) or not plain,
        rng=rng or np.random.default_rng(),
        charge=None,
    )
    if ready.account:
        what = f"{request.mechanism} on {ready.name}, " + (f"to {out}" if out else "in Python")
        publication.charge = ready.account.charge(ready.budget, release.guarantee, what)
    return publication


def _check(request: Request, mechanism: Mechanism) -> None:
    """What needs no data."""
    Budget(request.epsilon)
    if not isinstance(request.cores, Integral) or request.cores < 1:
        raise PopbenchError(f"--cores needs 1 or more, not {request.cores!r}.")
    if not isinstance(request.seed, Integral | None):
        raise PopbenchError(f"The seed must be a whole number, not {request.seed!r}.")
    if mechanism.accounting == "none" and not request.allow_no_guarantee:
        raise PopbenchError(
            f"'{request.mechanism}' has no differential privacy guarantee. Choose one that has, "
            "such as topdown_zcdp or mst, or pass --allow-no-guarantee."
        )
    if request.counts and request.file_format == "parquet":
        raise PopbenchError("A Parquet release has no counts.csv. Drop --counts or --format.")
    if request.part_size is not None and request.part_size < 1:
        raise PopbenchError(f"--part-size needs 1 or more, not {request.part_size}.")
    if request.margins and not mechanism.gives_margins:
        raise PopbenchError(
            f"'{request.mechanism}' gives no margins of error, since nothing shows that they "
            "could be trusted. Use fusion or topdown_tables, or drop --margins."
        )


def _check_account_file(dataset: DatasetConfig, out: str | None) -> None:
    total = dataset.total_budget
    if total and out and Path(os.path.realpath(total.file)).is_relative_to(os.path.realpath(out)):
        raise PopbenchError(
            f"{total.file}, the file of `total_budget`, would be inside the release {out}. "
            "Keep it in a place of its own."
        )


def account_of(dataset: DatasetConfig, exact_regions: Iterable[Sequence[str]]) -> Account | None:
    total = dataset.total_budget
    return Account(total.file, total.epsilon, exact_regions) if total else None


def _exact_totals(population: Population, budget: Budget) -> tuple[str, ...]:
    """What the guarantee will call them."""
    ledger = Ledger(budget, "none", SecureNoise())
    exact_totals(population, ledger)
    return ledger.disclosed


def _only_dataset(study: StudyConfig) -> str:
    if len(study.run.datasets) != 1:
        raise PopbenchError(
            f"Give --dataset, one of: {', '.join(study.run.datasets or study.datasets)}."
        )
    return study.run.datasets[0]


def publish(
    people: pd.DataFrame,
    config: Mapping[str, Any],
    *,
    epsilon: float,
    mechanism: str = "fusion",
    margins: bool = False,
    seed: int | None = None,
    cores: int = 1,
    allow_no_guarantee: bool = False,
) -> Publication:
    """Make one private release of `people`. No file is written until its `save` is called.

    `config` holds a dataset's keys, such as `hierarchy` and `features`, and the list `tables`.
    It may also hold `mechanisms`, with options as in a study.
    """
    if not isinstance(people, pd.DataFrame) or not isinstance(config, Mapping):
        raise PopbenchError("publish needs a pandas DataFrame, then a dict that describes it.")
    dataset = _plain(config)
    tables, mechanisms = dataset.pop("tables", None), dataset.pop("mechanisms", {})
    if not tables:
        raise PopbenchError('The config has no `tables`. List some, such as ["age by sex"].')
    source = dataset.get("source")
    given = source if isinstance(source, dict) else {}
    dataset["source"] = {**given, "kind": "table", "path": "the DataFrame"}
    run = {
        "datasets": [_NAME],
        "mechanisms": [mechanism],
        "workloads": [{"name": "tables", "tables": tables}],
    }
    study = validated(
        StudyConfig, {"run": run, "mechanisms": mechanisms, "datasets": {_NAME: dataset}}
    )
    try:
        epsilon = float(epsilon)
    except (TypeError, ValueError, OverflowError):
        raise PopbenchError(f"epsilon must be a number, such as 1, not {epsilon!r:.60}.") from None
    request = Request(
        _NAME,
        mechanism,
        epsilon,
        seed,
        allow_no_guarantee=allow_no_guarantee,
        margins=margins,
        cores=cores,
    )
    return _make_publication(get_ready(study, request, None, people), None)


def _plain(value: Any) -> Any:
    """A copy made of what a config file can hold, so that a range or an array is a list."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return _plain(sorted(value, key=str))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    if hasattr(value, "__fspath__"):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value
