"""Noisy marginals, and what a model fitted to them can do."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema

Clique = tuple[int, ...]  # columns in rising order


@dataclass(frozen=True, eq=False)
class NoisyMarginal:
    clique: Clique
    counts: np.ndarray  # one axis for each column of the clique
    sigma: float | np.ndarray  # for all cells, or for each; infinite where nothing was measured
    possible: np.ndarray | None = None  # false in the cells that nobody can be in


class Model(Protocol):
    def marginal(self, clique: Clique) -> np.ndarray:
        """Expected counts over a clique that was measured."""

    def generate(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """(columns, rows) codes, by randomised rounding."""


def fitting_loss(model: Model, measured: list[NoisyMarginal]) -> float:
    """Half the sum of squared residuals in σ², which both engines minimise."""
    residuals = ((model.marginal(m.clique) - m.counts) / m.sigma for m in measured)
    return sum(float(np.sum(residual**2)) for residual in residuals) / 2


def as_population(schema: Schema, columns: np.ndarray) -> Population:
    return Population(schema, columns[:-1], columns[-1])
