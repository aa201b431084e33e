"""Fit a graphical model to noisy marginals by mirror descent, however it does its inference."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from numba import njit

from popbench.mechanisms.graphical.elimination import buckets
from popbench.mechanisms.graphical.marginals import Clique, NoisyMarginal
from popbench.progress import with_progress

_IMPOSSIBLE = -1e4  # the log potential of a structural zero


class FittedModel(ABC):
    """A potential for each measured cell, as logarithms at the head of `_logs`."""

    def __init__(
        self,
        sizes: Sequence[int],
        measured: list[NoisyMarginal],
        total: float,
        start: "FittedModel | None" = None,
    ) -> None:
        """`start` is a model of some of these cliques, to carry on from."""
        self._sizes, self._total = sizes, total
        self._slices: dict[Clique, slice] = {}
        cells = 0
        for marginal in measured:
            if marginal.clique not in self._slices:
                self._slices[marginal.clique] = slice(cells, cells + marginal.counts.size)
                cells += marginal.counts.size
        # Repeated measurements of a clique count as their weighted mean.
        self._weights, weighted = np.zeros((2, cells))
        for marginal in measured:
            precision = np.broadcast_to(marginal.sigma**-2.0, marginal.counts.shape).ravel()
            self._weights[self._slices[marginal.clique]] += precision
            weighted[self._slices[marginal.clique]] += precision * marginal.counts.ravel()
        self._observed = weighted / np.where(self._weights > 0, self._weights, 1) / total
        self._buckets = buckets(sizes, self._slices)
        self._logs, self._shares = np.zeros((2, self._prepare(cells)))
        for marginal in measured:
            if marginal.possible is not None:
                self._logs[self._slices[marginal.clique]][~marginal.possible.ravel()] = _IMPOSSIBLE
        if start is not None:
            for clique, place in start._slices.items():
                self._logs[self._slices[clique]] = start._logs[place]

    @abstractmethod
    def _prepare(self, measured_cells: int) -> int:
        """Plan the inference, and say how long `_logs` and `_shares` must be."""

    @abstractmethod
    def _infer(self) -> None:
        """From `_logs` to the measured cells' `_shares`."""

    def fit(self, steps: int) -> Self:
        """Minimise Σ weights × (shares − observed)², with momentum that restarts when it rises."""
        observed, weights, heaviest = self._observed, self._weights, self._weights.max()
        logs, shares = self._logs[: len(observed)], self._shares[: len(observed)]
        best, (gradient, velocity) = logs.copy(), np.zeros((2, len(observed)))
        rate, best_loss, run = 1.0 / heaviest, 1e300, 0
        for _ in with_progress(range(steps), "Fitting the model"):
            self._infer()
            loss = _loss(shares, observed, weights)
            if loss <= best_loss:
                best_loss, run, rate = loss, run + 1, min(rate * 1.02, 1e6 / heaviest)
                _keep(logs, shares, observed, weights, best, gradient)
            else:
                run, rate = 0, rate * 0.6
            _step(logs, best, gradient, velocity, max(run - 1, 0) / (run + 2), rate)
        logs[:] = best
        self._infer()
        return self

    def marginal(self, clique: Clique) -> np.ndarray:
        return self._total * self._shares[self._slices[clique]].reshape(self._shape(clique))

    def _shape(self, columns: Sequence[int]) -> list[int]:
        return [self._sizes[column] for column in columns]

    def _cell_map(self, axes: Sequence[int], columns: Sequence[int]) -> np.ndarray:
        """For each cell of a table over `axes`, where it falls in a table over `columns`."""
        strides = np.cumprod([1, *self._shape(columns)[::-1]])[-2::-1]
        stride_of, cells = dict(zip(columns, strides, strict=True)), np.zeros(1, dtype=np.int64)
        for axis in axes:
            cells = np.add.outer(
                cells, stride_of.get(axis, 0) * np.arange(self._sizes[axis])
            ).ravel()
        return cells


@njit(cache=True, fastmath=True)
def _loss(shares: np.ndarray, observed: np.ndarray, weights: np.ndarray) -> float:
    loss = 0.0
    for i in range(len(observed)):
        loss += weights[i] * (shares[i] - observed[i]) ** 2
    return loss


@njit(cache=True, fastmath=True)
def _keep(
    logs: np.ndarray,
    shares: np.ndarray,
    observed: np.ndarray,
    weights: np.ndarray,
    best: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for i in range(len(observed)):
        best[i], gradient[i] = logs[i], weights[i] * (shares[i] - observed[i])


@njit(cache=True, fastmath=True)
def _step(
    logs: np.ndarray,
    best: np.ndarray,
    gradient: np.ndarray,
    velocity: np.ndarray,
    momentum: float,
    rate: float,
) -> None:
    for i in range(len(best)):
        velocity[i] = momentum * velocity[i] - rate * gradient[i]
        logs[i] = best[i] + velocity[i]
