"""Noisy sums of whitened, clipped indicator vectors: all that fusion's model learns from.

A person's indicator row φ becomes u = Aφ, or u ⊗ u for pairs. People whose u is longer than a
limit are weighted down to it, so the sensitivity is the limit and not the worst case. The
whitening and the limit come from probes drawn from a model, never from the data.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.incidence import add_pairs, incidence
from popbench.mechanisms.fusion.model.whitening import Whitening
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload

ONE = 1 << 16  # a whole person's weight; weights and measured sums are integers
_PROBES_FOR_WHITENING = 6000
# No mixture fits closer than this, in people, and sharper weights only upset the fit.
_LEAST_SIGMA = 0.3


class Sketch(ABC):
    """After `measure`, `gradient` gives the χ² loss's gradient in the expected sums."""

    def __init__(
        self,
        workload: Workload,
        probes: Population,
        strength: float,
        clipped_share: float,
        design: Design,
        rng: np.random.Generator,
    ) -> None:
        self.workload = workload
        few = probes.take(rng.permutation(len(probes))[:_PROBES_FOR_WHITENING])
        rows = sparse.vstack([block for block, _ in incidence(few, workload)], format="csr")
        self.whitening = Whitening(rows, strength, design.directions, design.ridge, rng)
        lengths = self.lengths(rows)
        # Where few probes satisfy any query, only those few say what a length is.
        lengths = lengths[lengths > 0] if lengths.any() else np.ones(1)
        self.limit = float(np.quantile(lengths, 1 - clipped_share)) * (1 + 1e-6)

    def lengths(self, rows: sparse.csr_array) -> np.ndarray:
        return np.sqrt(self.whitening.squared_lengths(rows))

    @abstractmethod
    def add_up(
        self, rows: sparse.csr_array, weights: np.ndarray, regions: np.ndarray
    ) -> np.ndarray:
        """The weighted sum of some people's indicators, before whitening."""

    def whiten(self, sums: np.ndarray, how: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return how(sums)

    def parts(self) -> list[tuple[slice, float]]:
        """Columns of the sums that are measured apart, with their shares of the cost."""
        return [(slice(None), 1.0)]

    def sums(self, population: Population, *, lost: bool = False) -> np.ndarray:
        """The clipped sums in units of 1/ONE, or else what clipping takes away from them."""
        nobody = np.zeros(0, dtype=np.int64)
        total = self.add_up(sparse.csr_array((0, len(self.workload)), dtype=int), nobody, nobody)
        for rows, regions in incidence(population, self.workload):
            kept = ONE * (self.limit / np.maximum(self.lengths(rows), self.limit))
            weights = kept.astype(np.int64)
            total += self.add_up(rows, ONE - weights if lost else weights, regions)
        return total

    def measure(self, population: Population, ledger: Ledger, rho: float, purpose: str) -> None:
        exact = self.whiten(self.sums(population) / self.limit, self.whitening.apply)
        noisy, sigma = np.empty(exact.shape), np.empty(exact.shape[1])
        for columns, share in self.parts():
            rounded = np.rint(exact[:, columns]).astype(np.int64)
            # Rounding moves the difference between neighbours by at most 1 in each cell;
            # as much again covers floating-point error.
            sensitivity = ONE + 2 * math.sqrt(rounded.size)
            found = ledger.gaussian(rounded, share * rho, purpose, sensitivity)
            noisy[:, columns], sigma[columns] = found.counts / ONE, found.sigma / ONE
        self._precision = (1 / (self.limit**2 * (sigma**2 + _LEAST_SIGMA**2))).astype(np.float32)
        self._heard = self.whiten(noisy * self.limit, self.whitening.apply).astype(np.float32)
        self._noisy, self._variances = noisy, sigma**2
        self.target = self._heard  # AᵀA × the sums, with noise

    def restore_clipped(self, probes: Population, people: float) -> None:
        """Add back what clipping would take from a population like the probes."""
        lost = self.sums(probes, lost=True) * (people / len(probes) / ONE)
        self.target = self._heard + self.whiten(lost.astype(np.float32), self.whitening.apply_twice)

    def dispersion(self, others: Population, people: float) -> float:
        """How many times further the noisy sums are from those of others than chance explains.

        It errs on the high side, by the doubt that the noise leaves.
        """
        scale = people / len(others)
        sums = self.whiten(self.sums(others) * (scale / self.limit / ONE), self.whitening.apply)
        noise = np.broadcast_to(self._variances, sums.shape)
        excess = np.sum((self._noisy - sums) ** 2 - noise) + math.sqrt(2 * np.sum(noise**2)) / 2
        return float(excess / (people * (1 + scale) * len(self.parts())))

    def gradient(self, expected: np.ndarray) -> np.ndarray:
        return self._precision * (self.whiten(expected, self.whitening.apply_twice) - self.target)


class PairSketch(Sketch):
    """Every pair of values, at the root."""

    def lengths(self, rows: sparse.csr_array) -> np.ndarray:
        return self.whitening.squared_lengths(rows)

    def add_up(
        self, rows: sparse.csr_array, weights: np.ndarray, regions: np.ndarray
    ) -> np.ndarray:
        sums = np.zeros((rows.shape[1], rows.shape[1]), dtype=np.int64)
        add_pairs(rows.indptr, rows.indices, weights, sums)
        return sums

    def whiten(self, sums: np.ndarray, how: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        both_sides = how(how(sums).T)
        return (both_sides + both_sides.T) / 2


def sketched_nodes(hierarchy: Hierarchy) -> slice:
    """The nodes in a `RegionSketch`. The root is left out unless it is the only one."""
    return slice(min(hierarchy.n_levels - 1, 1), None)


class RegionSketch(Sketch):
    """Every value in every region. Each level is a partition, so it is paid for once."""

    def add_up(
        self, rows: sparse.csr_array, weights: np.ndarray, regions: np.ndarray
    ) -> np.ndarray:
        hierarchy = self.workload.schema.hierarchy
        places = (weights, (np.arange(len(regions)), regions))
        homes = sparse.csr_array(places, shape=(len(regions), hierarchy.n_leaves))
        return hierarchy.aggregate((homes.T @ rows).T.toarray())[:, sketched_nodes(hierarchy)]

    def parts(self) -> list[tuple[slice, float]]:
        hierarchy = self.workload.schema.hierarchy
        _, nodes = np.unique(hierarchy.depths[sketched_nodes(hierarchy)], return_counts=True)
        ends, shares = np.cumsum(nodes), np.sqrt(nodes) / np.sqrt(nodes).sum()
        return [(slice(end - n, end), s) for end, n, s in zip(ends, nodes, shares, strict=True)]

    def leaf_sizes(self, mean_row: np.ndarray) -> np.ndarray:
        """The least-squares number of people in each leaf, were all leaves alike."""
        row = mean_row.astype(np.float32)[:, None]
        leaves = self.target[:, -self.workload.schema.hierarchy.n_leaves :]
        return (row.T @ leaves / (row.T @ self.whitening.apply_twice(row)))[0]
