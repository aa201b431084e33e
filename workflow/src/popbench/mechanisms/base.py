"""What every mechanism takes and returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.mechanisms import weighting
from popbench.mechanisms.outputs import NoisyTables, Output, SyntheticRecords
from popbench.mechanisms.repair import repair
from popbench.mechanisms.threads import one_thread
from popbench.mechanisms.totals import exact_totals
from popbench.mechanisms.vetting import Vetting, measured_tables, measures_only_counts
from popbench.mechanisms.weighting.amounts import (
    CellAmounts,
    measure_amounts,
    share_for_amounts,
    tables_with_means,
)
from popbench.mechanisms.weighting.means import setting_aside
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import Guarantee, Leak, guarantee_of
from popbench.privacy.ledger import Accounting, Ledger
from popbench.privacy.noise import NoiseSource, SecureNoise, SeededNoise
from popbench.queries.tables import Table
from popbench.queries.workload import Workload

__all__ = [
    "Mechanism",
    "NoisyTables",
    "Output",
    "Range",
    "Release",
    "SyntheticRecords",
    "check_release",
    "make_release",
]

Range = tuple[np.ndarray, np.ndarray]  # the least and the most


class Mechanism(BaseModel, ABC):
    """Subclass this and write `run`. Annotated fields become options in the config."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    label: ClassVar[str] = ""  # in figures; the config's name stands in where this is empty
    accounting: ClassVar[Accounting] = "zcdp"
    baseline: ClassVar[bool] = False  # a yardstick, never recommended
    uses_workload: ClassVar[bool] = True  # if not, one release serves every workload
    uses_epsilon: ClassVar[bool] = True  # if not, a study runs it once for all its ε
    uses_sensitivity: ClassVar[bool] = False  # if so, a study proves the bound once, ahead
    needs_tables: ClassVar[bool] = False  # if so, a study skips workloads without tables
    gives_margins: ClassVar[bool] = False  # if so, it defines `run_with_margins`
    keeps_constraints: ClassVar[bool] = False  # if so, `run` itself obeys the schema's
    reads_weights: ClassVar[bool] = False  # if not, `run` gets their band as a last feature
    uses_prior: ClassVar[bool] = False  # if so, `run` reads `population.prior`
    reads_data: ClassVar[bool] = True  # if not, `run` gets nobody, and so need pay nothing
    reads_counts: ClassVar[bool] = False  # if so, a row that `run` gets may have a `count`
    # Adding a person never lowers a number that it measures, and it selects nothing. Replacing a
    # person then costs 2ρ, not 4ρ. A subclass may measure more, so it must say this again.
    measures_only_counts: ClassVar[bool] = False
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

    def check_margins(self, workload: Workload) -> None:
        """Refuse a workload for which `run_with_margins` could not work."""

    def check_epsilon(self, epsilon: float) -> None:
        """Refuse an ε at which `run` could not work."""

    def true_range(self, counts: np.ndarray, queries: Workload) -> Range:
        """What (queries, nodes) printed counts prove of the true ones. NaN is a withheld count."""
        return np.zeros(counts.shape), np.full(counts.shape, np.inf)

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
    amounts: Mapping[Table, CellAmounts] = field(default_factory=dict)  # for tables with a mean
    measured: tuple[str, ...] = ()  # the tables that the mechanism measured, where that is known
    cautions: tuple[str, ...] = ()  # the output's, for readers

    @property
    def records(self) -> Population | None:
        return self.output.records

    @property
    def own_totals(self) -> bool:
        return getattr(self.output, "own_totals", False)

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

    `caveats` are the dataset's own notes on what is unprotected. This function knows no config,
    so it is never charged to a `total_budget`; `publish` and `popbench release` are.
    """
    check_release(mechanism, population.schema, workload, margins=margins)
    _check_constraints(population)
    if not mechanism.reads_counts or any(table.summary for table in workload.tables):
        population = population.one_row_each()
    if noise is None:
        noise = SecureNoise() if rng is None else SeededNoise(rng.spawn(1)[0])
    vetting = Vetting(mechanism, population, noise)
    relation = budget.relation
    if population.schema.households and budget.unit == "person":
        relation = replace(relation, housemates=population.schema.max_household_size - 1)
    only_counts = measures_only_counts(mechanism) and not relation.housemates
    ledger = Ledger(budget, mechanism.accounting, vetting.noise, relation, only_counts=only_counts)
    rng = rng or np.random.default_rng()
    make = mechanism.run_with_margins if margins else mechanism.run
    measured: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    def run(people: Population, asked: Workload) -> Output:
        nonlocal measured, cautions
        seen = people if mechanism.reads_data else people.take(np.zeros(0, dtype=np.int64))
        # Judged here, since what is paid later for weights and amounts vouches for nothing.
        made = vetting.run(make, seen, asked, ledger, rng)
        measured = tuple(getattr(made, "measured", ())) or measured_tables(ledger, asked)
        cautions = tuple(getattr(made, "cautions", ()))
        if mechanism.keeps_constraints or not people.schema.is_constrained:
            return made
        return repair(made, asked, exact_totals(people, ledger), rng)

    with_means = tables_with_means(population, workload) if _pays_for_means(mechanism) else []
    share = share_for_amounts(with_means, workload) if with_means else 0
    band_weights = None
    amounts: Mapping[Table, CellAmounts] = {}
    with one_thread():
        with setting_aside(ledger, share) if share else nullcontext():
            if population.schema.weight and not mechanism.reads_weights:
                output, band_weights = weighting.run_on_bands(
                    run, population, workload, ledger, rng, rake=not mechanism.uses_workload
                )
            else:
                output = run(population, workload)
        if with_means:
            amounts = measure_amounts(
                population, with_means, output, band_weights, ledger, share * ledger.total
            )
    # A plug-in's output need not extend Output.
    notes = guarantee_notes(mechanism, population, caveats, getattr(output, "notes", ()))
    guarantee = guarantee_of(ledger, noise, notes, vetting.fault)
    return Release(output, guarantee, amounts, measured, cautions)


def guarantee_notes(
    mechanism: Mechanism, population: Population, caveats: Sequence[str], found: Sequence[str] = ()
) -> list[str]:
    """What the ledger does not cover. `found` is what only the run could know."""
    return [
        *mechanism.unprotected(),
        *found,
        *_prior_notes(mechanism, population),
        *weighting.notes(population.schema),
        *map(Leak, population.schema.leaks),
        *caveats,
    ]


def _pays_for_means(mechanism: Mechanism) -> bool:
    """A sample and another tool's file are shown as they are, weights and amounts alike."""
    as_it_is = mechanism.accounting == "none" and mechanism.reads_weights
    return mechanism.reads_data and not as_it_is


def check_release(
    mechanism: Mechanism, schema: Schema, workload: Workload | None, *, margins: bool = False
) -> None:
    """Refuse, from public facts alone, a release that could not be made."""
    if schema.weight and margins:
        raise PopbenchError(
            "Weighted counts have no margins of error, since how weights vary inside a band is "
            "not measured, and an interval without it could not be trusted. Drop --margins, or "
            "remove `weight` from the dataset."
        )
    if schema.weight and not mechanism.reads_weights:
        workload = None if workload is None else weighting.banded_workload(workload)
        schema = weighting.banded_schema(schema)
    mechanism.check_limits(schema, workload)
    if margins and workload is not None:
        mechanism.check_margins(workload)


def _check_constraints(population: Population) -> None:
    """Sensitivities count on them, and a population made by hand has met no reader."""
    schema = population.schema
    if not schema.is_constrained or population.cache.get("keeps constraints"):
        return
    if ((broken := rules_of(schema).first_broken(population.codes)) >= 0).any():
        person = int(np.argmax(broken >= 0))
        rule = schema.impossible[broken[person]].text
        raise PopbenchError(
            f"Person {person} breaks the rule {rule}. Correct the data or the rule."
        )
    if (stray := ~schema.inhabited[population.region]).any():
        raise PopbenchError(
            f"Person {stray.argmax()} lives where nobody can. Correct the data or the schema."
        )
    population.cache["keeps constraints"] = True


def _prior_notes(mechanism: Mechanism, population: Population) -> list[str]:
    if not mechanism.uses_prior or (prior := population.prior) is None:
        return []
    if prior.schema.leaks:
        return list(map(Leak, prior.schema.leaks))
    if prior.paid_for:
        return [prior.paid_for]
    name = f" {prior.name}" if prior.name else ""
    return [
        f"The prior{name} ({len(prior):,} records) is treated as public: the release starts from "
        "it, and nobody in it is protected."
    ]
