"""What every mechanism takes and returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.margins import Margins
from popbench.mechanisms.threads import one_thread
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import Guarantee, guarantee_of
from popbench.privacy.ledger import Accounting, Ledger
from popbench.privacy.noise import NoiseSource, SecureNoise, SeededNoise
from popbench.queries.counting import count
from popbench.queries.workload import Workload


class Output(ABC):
    """What a mechanism makes."""

    records: Population | None = None
    margins: Margins | None = None

    @abstractmethod
    def answer(self, workload: Workload) -> np.ndarray | None:
        """(queries, nodes) integer answers, or None if these queries cannot be answered."""


class NoisyTables(Output):
    """Answers to a fixed workload, and to nothing else."""

    def __init__(self, workload: Workload, answers: np.ndarray) -> None:
        self._workload = workload
        self._answers = answers

    def answer(self, workload: Workload) -> np.ndarray | None:
        if workload is self._workload:
            return self._answers
        row_of = self._workload.position
        if any(query not in row_of for query in workload.queries):
            return None
        return self._answers[[row_of[query] for query in workload.queries]]


class SyntheticRecords(Output):
    """Records, which answer any query by being counted."""

    records: Population

    def __init__(self, records: Population) -> None:
        self.records = records

    def answer(self, workload: Workload) -> np.ndarray:
        return count(self.records, workload)


class Mechanism(BaseModel, ABC):
    """Subclass this and write `run`. Annotated fields become options in the config."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    label: ClassVar[str] = ""  # in figures; the config's name stands in where this is empty
    accounting: ClassVar[Accounting] = "zcdp"
    baseline: ClassVar[bool] = False  # a yardstick, never recommended
    uses_workload: ClassVar[bool] = True  # if not, one release serves every workload
    uses_sensitivity: ClassVar[bool] = False  # if so, a study proves the bound once, ahead
    needs_tables: ClassVar[bool] = False  # if so, a study skips workloads without tables
    gives_margins: ClassVar[bool] = False  # if so, it defines `run_with_margins`
    keeps_constraints: ClassVar[bool] = False  # if so, `run` itself obeys the schema's
    uses_prior: ClassVar[bool] = False  # if so, `run` reads `population.prior`
    # Core-seconds for a release of 200,000 people; sets batch sizes and cluster time limits.
    seconds_per_release: ClassVar[float] = 1.0

    @abstractmethod
    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        """Read `population` only through `ledger`; use `rng` for all other randomness."""

    def run_with_margins(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        """As `run`, with `margins` set on the output."""
        raise PopbenchError(
            f"{self.title() or type(self).__name__} gives no margins of error, since nothing "
            "shows that they could be trusted. Use fusion or topdown_tables, or drop --margins."
        )

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        """Refuse, from public facts alone, what `run` could not do. None: not yet known."""

    def title(self) -> str:
        """The label, where it depends on the options."""
        return self.label

    def unprotected(self) -> tuple[str, ...]:
        """Sentences on what this mechanism gives away beyond its ledger."""
        return ()

    def input_files(self) -> tuple[str, ...]:
        """Files that `run` reads, so that a study reruns it when they change."""
        return ()


@dataclass(frozen=True)
class Release:
    output: Output
    guarantee: Guarantee

    @property
    def records(self) -> Population | None:
        return self.output.records

    def answer(self, workload: Workload) -> np.ndarray | None:
        with one_thread():
            return self.output.answer(workload)

    def interval(self, workload: Workload) -> tuple[np.ndarray, np.ndarray] | None:
        """90% bounds on the true (queries, nodes) counts, if made with `margins=True`."""
        with one_thread():
            return self.output.margins.interval(workload) if self.output.margins else None


def make_release(
    mechanism: Mechanism,
    population: Population,
    workload: Workload,
    budget: Budget,
    rng: np.random.Generator | None = None,
    *,
    caveats: Sequence[str] = (),
    noise: NoiseSource | None = None,
    margins: bool = False,
) -> Release:
    """Run a mechanism. Without `rng`, the noise is exact and fit for publication.

    `caveats` are the dataset's own notes on what is unprotected.
    """
    if noise is None:
        noise = SecureNoise() if rng is None else SeededNoise(rng.spawn(1)[0])
    ledger = Ledger(budget, mechanism.accounting, noise)
    run = mechanism.run_with_margins if margins else mechanism.run
    with one_thread():
        output = run(population, workload, ledger, rng or np.random.default_rng())
    notes = [*mechanism.unprotected(), *_prior_notes(mechanism, population), *caveats]
    return Release(output, guarantee_of(ledger, noise, notes))


def _prior_notes(mechanism: Mechanism, population: Population) -> list[str]:
    if not mechanism.uses_prior or (prior := population.prior) is None:
        return []
    name = f" {prior.name}" if prior.name else ""
    return [
        f"The prior{name} ({len(prior):,} records) is treated as public: the release starts from "
        "it, and nobody in it is protected."
    ]
