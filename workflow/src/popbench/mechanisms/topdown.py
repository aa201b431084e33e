"""Noisy counts at every node, made consistent: the paper's accounting and two sound ones."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, NoisyTables
from popbench.mechanisms.consistency import Solver, nearest_consistent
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
    seconds_per_release: ClassVar[float] = 0.1

    @abstractmethod
    def measure(
        self, counts: np.ndarray, workload: Workload, ledger: Ledger, cost: float, purpose: str
    ) -> Measurement:
        """Measure one level. Its regions are disjoint, so a person is in one of them."""

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> NoisyTables:
        hierarchy = population.schema.hierarchy
        truth = count(population, workload)
        shares = np.array(self.level_split or [1.0] * hierarchy.n_levels)
        if len(shares) != hierarchy.n_levels:
            raise PopbenchError(
                f"level_split has {len(shares)} shares, but the hierarchy has "
                f"{hierarchy.n_levels} levels, the root included. Give one share for each."
            )
        levels = [
            self.measure(
                truth[:, hierarchy.level(depth)], workload, ledger, cost, f"counts at depth {depth}"
            )
            for depth, cost in enumerate(ledger.total * shares / shares.sum())
        ]
        noisy = np.concatenate([level.counts for level in levels], axis=1)
        sigmas = np.array([level.sigma for level in levels])
        weights = None if np.ptp(shares) == 0 else ((sigmas.min() / sigmas) ** 2)[hierarchy.depths]
        total = truth[:, 0] if self.exact_root else None
        answers = nearest_consistent(noisy, hierarchy.parents, weights, total, self.solver, rng)
        return NoisyTables(workload, answers)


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

    def measure(
        self, counts: np.ndarray, workload: Workload, ledger: Ledger, cost: float, purpose: str
    ) -> Measurement:
        most_queries = max(workload_sensitivity(workload).bound, 1)
        return ledger.gaussian(counts, cost, purpose, math.sqrt(most_queries))
