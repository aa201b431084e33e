"""Noisy counts at every node, made consistent: the paper's accounting and two sound ones."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, NoisyTables
from popbench.mechanisms.consistency import Solver, nearest_consistent
from popbench.mechanisms.repair.answers import meet_totals
from popbench.mechanisms.totals import exact_totals
from popbench.privacy.ledger import Accounting, Ledger, Measurement
from popbench.queries.counting import count
from popbench.queries.sensitivity import workload_sensitivity
from popbench.queries.workload import Workload


class TopDown(Mechanism):
    solver: Solver = "exact"
    # Shares of the budget from the root to the leaves, in any unit; even by default.
    level_split: list[PositiveFloat] | None = Field(None, min_length=1)

    exact_root: ClassVar[bool] = False
    uses_sensitivity: ClassVar[bool] = True
    keeps_constraints: ClassVar[bool] = True
    seconds_per_release: ClassVar[float] = 0.1

    @abstractmethod
    def measure(
        self, counts: np.ndarray, workload: Workload, ledger: Ledger, cost: float, purpose: str
    ) -> Measurement:
        """Measure one level. Its regions are disjoint, so a person is in one of them."""

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        if self.level_split and len(self.level_split) != schema.hierarchy.n_levels:
            raise PopbenchError(
                f"level_split has {len(self.level_split)} shares, but the hierarchy has "
                f"{schema.hierarchy.n_levels} levels, the root included. Give one share for each."
            )

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> NoisyTables:
        schema = population.schema
        self.check_limits(schema, workload)
        regions, possible = schema.only_inhabited.hierarchy, _possible(schema, workload)
        truth = schema.in_inhabited_levels(count(population, workload)[possible])
        shares = np.array(self.level_split or [1.0] * regions.n_levels)
        measured = [
            self.measure(truth[depth], workload, ledger, cost, f"counts at depth {depth}")
            for depth, cost in enumerate(ledger.total * shares / shares.sum())
        ]
        noisy = np.concatenate([level.counts for level in measured], axis=1)
        sigmas = np.array([level.sigma for level in measured])
        weights = (
            None if np.ptp(shares) == 0 else ((sigmas.min() / sigmas) ** 2).repeat(regions.sizes)
        )
        total = truth[0][:, 0] if self.exact_root else None
        solved = nearest_consistent(noisy, regions.parents, weights, total, self.solver, rng)
        answers = schema.in_all_nodes([solved])
        if len(answers) < len(workload):
            solved, answers = answers, np.zeros((len(workload), answers.shape[1]), dtype=np.int64)
            answers[possible] = solved
        if (exact := exact_totals(population, ledger)) is not None:
            meet_totals(answers, workload, exact, rng)
        return NoisyTables(workload, answers)


def _possible(schema: Schema, workload: Workload) -> np.ndarray | slice:
    """The queries that anyone can satisfy."""
    if not schema.impossible:
        return slice(None)
    return np.flatnonzero(list(map(rules_of(schema).allows, workload.queries)))


class PaperTopDown(TopDown):
    """Scale 2L/ε for every query, and exact totals (Maddi et al. 2024)."""

    label: ClassVar[str] = "TopDown (paper)"
    accounting: ClassVar[Accounting] = "none"
    exact_root: ClassVar[bool] = True
    uses_sensitivity: ClassVar[bool] = False

    def measure(
        self, counts: np.ndarray, workload: Workload, ledger: Ledger, cost: float, purpose: str
    ) -> Measurement:
        return ledger.laplace(counts, cost, f"{purpose}, priced as one query", sensitivity=2)

    def unprotected(self) -> tuple[str, ...]:
        return (
            "Every query's total is released exactly, which is private at no ε.",
            "The noise pays for one query, though a person may satisfy many of the workload's.",
        )


class StrictTopDown(TopDown):
    """Pure ε over the whole workload: scale L·m/ε."""

    label: ClassVar[str] = "TopDown (pure ε)"
    accounting: ClassVar[Accounting] = "pure"

    def measure(
        self, counts: np.ndarray, workload: Workload, ledger: Ledger, cost: float, purpose: str
    ) -> Measurement:
        return ledger.laplace(counts, cost, purpose, max(workload_sensitivity(workload).bound, 1))


class ZcdpTopDown(TopDown):
    """The synthesizers' ρ over the whole workload: σ² = L·m/2ρ."""

    label: ClassVar[str] = "TopDown (zCDP)"
    measures_only_counts: ClassVar[bool] = True

    def measure(
        self, counts: np.ndarray, workload: Workload, ledger: Ledger, cost: float, purpose: str
    ) -> Measurement:
        most_queries = max(workload_sensitivity(workload).bound, 1)
        return ledger.gaussian(counts, cost, purpose, math.sqrt(most_queries))
