"""Noisy sums of whitened, clipped indicator vectors.

Plain counts pay for the most unusual person possible, and spend much on what nearly everyone has
in common. So with φ the 0/1 vector of the queries that a person satisfies, a sketch is

    Σ_people  w × A z / limit + noise,    z = φ − centre,    w = min(1, limit / ‖A z‖)

A turns down the directions in which people differ most, and nobody adds more than 1 to the sum.
The centre, A and the limit come from probes drawn from a model, never from the data. So does the
estimate of what clipping took, which is put back.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from popbench.data.population import Population
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.privacy.ledger import Ledger
from popbench.queries.incidence import add_pairs, incidence, projected_squares
from popbench.queries.workload import Workload

f32 = np.float32
ONE = 1 << 20  # a whole person's weight; weights and measured sums are integers
_PROBES_FOR_WHITENING = 8000
_MULTIPLES = np.geomspace(1e-2, 1e5, 29)


@dataclass(frozen=True, eq=False)
class Whitening:
    """A = I + axes diag(gains − 1) axesᵀ. Arrays of counts and of z are (queries, columns)."""

    centre: np.ndarray  # (queries,); if it is not zero, the first query counts everyone
    axes: np.ndarray  # (queries, axes), orthonormal: the probes' principal components
    variances: np.ndarray  # (axes,): of z along each
    gains: np.ndarray  # (axes,), at most 1

    @classmethod
    def of(
        cls,
        probes: sparse.csr_array,
        strength: float,
        is_centred: bool,
        settings: Settings,
        rng: np.random.Generator,
    ) -> "Whitening":
        """`probes` is (people, queries). At strength ½, the summed variance is least."""
        people, size = probes.shape
        shares = probes.mean(axis=0)
        rows, mean = probes.astype(f32), (shares * is_centred).astype(f32)
        # Subspace iteration; any orthonormal axes are sound, and rough ones are nearly as good.
        axes = rng.standard_normal((size, min(settings.axes, size)), dtype=f32)
        for _ in range(2):
            axes = np.linalg.qr(rows.T @ (rows @ axes - mean @ axes))[0]
        axes = np.linalg.qr(axes.astype(np.float64))[0]
        along = rows @ axes - mean @ axes
        variances, turn = np.linalg.eigh(along.T @ along / people)
        variances = np.maximum(variances, 0)
        power = variances + settings.ridge
        gains = (power / power[0]) ** (-strength / 2)
        return cls(shares * is_centred, axes @ turn, variances, gains)

    def centred(self, counts: np.ndarray) -> np.ndarray:
        """The sum of z over the people whom each column counts."""
        return counts - self.centre.astype(counts.dtype)[:, None] * counts[:1]

    def in_counts(self, by_z: np.ndarray) -> np.ndarray:
        """A gradient in z, as one in the counts."""
        by_counts = by_z.copy()
        by_counts[0] -= self.centre.astype(f32) @ by_counts
        return by_counts

    def stretched(
        self, z: np.ndarray, along: np.ndarray, across: np.ndarray | float = 1
    ) -> np.ndarray:
        """Multiply by `along` on each axis, and by `across` in all other directions."""
        axes = self.axes.astype(z.dtype, copy=False)
        along = along.reshape(len(along), -1).astype(z.dtype)
        return across * z + axes @ ((along - across) * (axes.T @ z))

    def squared_lengths(self, rows: sparse.csr_array) -> np.ndarray:
        """‖A z‖² for each of (people, queries) rows, rounded up."""
        lost = np.ascontiguousarray(self.axes * np.sqrt(np.maximum(1 - self.gains**2, 0)))
        lost[0] -= self.centre @ lost
        whole = rows @ (1 - 2 * self.centre) + self.centre @ self.centre
        return whole - projected_squares(rows.indptr, rows.indices, lost) + 1e-9 * len(lost)


class Sketch(ABC):
    """After `measure`, `sums` is the noisy sum of z, and `sigma` its noise across the axes."""

    workload: Workload
    whitening: Whitening
    _shape: tuple[int, int]  # of the sums

    def _aim(self, rows: sparse.csr_array, clipped: float) -> None:
        """Clip the people who hold that share of the summed squared length."""
        lengths = np.sort(self.lengths(rows))
        held = np.cumsum(lengths**2)
        limit = lengths[np.searchsorted(held, held[-1] * (1 - clipped))]
        # Where no probe satisfies any query, one query is the only guide to a length.
        self.limit = max(float(limit), self.whitening.gains.min())

    @abstractmethod
    def lengths(self, rows: sparse.csr_array) -> np.ndarray: ...

    @abstractmethod
    def add_up(self, rows: sparse.csr_array, weights: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """The weighted sum of some people's indicators."""

    @abstractmethod
    def whiten(self, z: np.ndarray, power: float) -> np.ndarray:
        """Apply A to that power."""

    @abstractmethod
    def restore_clipped(self, probes: Population, people: np.ndarray) -> None:
        """Add what clipping would take from people like the probes, so many in each node."""

    def clipped_sums(self, population: Population, *, lost: bool = False) -> np.ndarray:
        """The sum of w z, or else of (1 − w) z. It is summed exactly, in units of 1/ONE."""
        total = np.zeros(self._shape, dtype=np.int64)
        for rows, leaves in incidence(population, self.workload):
            weights = (ONE * self.limit / np.maximum(self.lengths(rows), self.limit)).astype(
                np.int64
            )
            total += self.add_up(rows, ONE - weights if lost else weights, leaves)
        return self.whitening.centred(total / ONE)

    def _measure(
        self, population: Population, ledger: Ledger, parts: list[tuple[slice, float, str]]
    ) -> None:
        """`parts` has the columns that are measured together, their cost and their name."""
        exact = np.rint(self.whiten(self.clipped_sums(population), 1) * (ONE / self.limit))
        noisy, self.sigma = np.zeros(exact.shape), np.full(exact.shape[1], np.inf)
        for columns, rho, purpose in parts:
            whole = exact[:, columns].astype(np.int64)
            # Rounding moves the difference between neighbours by at most 1 in each cell;
            # the thousandth covers floating-point error.
            found = ledger.gaussian(whole, rho, purpose, 1.001 * ONE + math.sqrt(whole.size))
            noisy[:, columns], self.sigma[columns] = found.counts, found.sigma * self.limit / ONE
        self._clipped = self.sums = self.whiten(noisy * (self.limit / ONE), -1)

    def dispersion(self, others: Population, people: float) -> float:
        """How many times further the noisy sums are from those of others than chance explains.

        It errs on the high side, by the uncertainty that the noise leaves.
        """
        scale, measured = people / len(others), np.isfinite(self.sigma)
        gaps = self.whiten(self._clipped - scale * self.clipped_sums(others), 1)[:, measured]
        noise = np.broadcast_to(self.sigma[measured] ** 2, gaps.shape)
        excess = np.sum(gaps**2 - noise) + math.sqrt(2 * np.sum(noise**2)) / 2
        levels = max(others.schema.hierarchy.n_levels - 1, 1)
        return float(excess / (people * (1 + scale) * levels * self.limit**2))


def _probe_rows(
    probes: Population, workload: Workload, rng: np.random.Generator
) -> sparse.csr_array:
    few = probes.take(rng.permutation(len(probes))[:_PROBES_FOR_WHITENING])
    return sparse.vstack([block for block, _ in incidence(few, workload)], format="csr")


def _share_to_clip(cells: float, rho: float, people: float, settings: Settings) -> float:
    """Bias and noise balance when √(2 cells / ρ) people are clipped (Huang, Liang and Yi 2021)."""
    return min(settings.clipping * math.sqrt(2 * cells / rho) / people, settings.most_clipped)


class PairSketch(Sketch):
    """Every pair of values, at the root. A person's vector is A z ⊗ A z, with no centre."""

    def __init__(
        self,
        population: Population,
        values: Workload,
        probes: Population,
        people: float,
        rho: float,
        ledger: Ledger,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.workload, rows = values, _probe_rows(probes, values, rng)
        self._shape = len(values), len(values)
        self.whitening = Whitening.of(rows, settings.pairs_whitening, False, settings, rng)
        per_person = rho / ledger.rows**2
        self._aim(rows, _share_to_clip(len(values) ** 2 // 2 + 1, per_person, people, settings))
        self._measure(population, ledger, [(slice(None), rho, "sketch of pairs of values")])

    def lengths(self, rows: sparse.csr_array) -> np.ndarray:
        return self.whitening.squared_lengths(rows)

    def add_up(self, rows: sparse.csr_array, weights: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        sums = np.zeros(self._shape, dtype=np.int64)
        add_pairs(rows.indptr, rows.indices, weights, sums)
        return sums

    def whiten(self, z: np.ndarray, power: float) -> np.ndarray:
        gains = self.whitening.gains**power
        return self.whitening.stretched(self.whitening.stretched(z, gains).T, gains).T

    def restore_clipped(self, probes: Population, people: np.ndarray) -> None:
        sums = self._clipped + self.clipped_sums(probes, lost=True) * (people[0] / len(probes))
        self.sums = ((sums + sums.T) / 2).astype(f32)

    def gradient(self, expected: np.ndarray) -> np.ndarray:
        """Of χ²/2 in the (values, values) expected counts. No mixture fits to within a person."""
        return self.whiten(expected - self.sums, 2) / f32(self.sigma[0] ** 2 + self.limit**2 / 10)


class RegionSketch(Sketch):
    """Queries in every region. The first query counts everyone, and columns are nodes."""

    def __init__(
        self,
        population: Population,
        workload: Workload,
        probes: Population,
        people: float,
        costs: np.ndarray,
        what: str,
        ledger: Ledger,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        """`costs` has the ρ for each level. A level is a partition, so it is paid for once."""
        self.workload, self.queries = workload, MixtureQueries(workload)
        self._chance = settings.chance
        self._regions, rows = population.schema.hierarchy, _probe_rows(probes, workload, rng)
        self._shape = len(workload), self._regions.n_nodes
        self.whitening = Whitening.of(rows, settings.whitening, True, settings, rng)
        regions = math.exp(np.average(np.log(self._regions.sizes), weights=costs))
        cells, per_person = len(workload) * regions, costs.sum() / ledger.rows**2
        self._aim(rows, _share_to_clip(cells, per_person, people, settings))
        parts = [
            (self._regions.level(depth), costs[depth], f"sketch of {what} at level {depth}")
            for depth in np.flatnonzero(costs).tolist()
        ]
        self._measure(population, ledger, parts)

    def lengths(self, rows: sparse.csr_array) -> np.ndarray:
        return np.sqrt(self.whitening.squared_lengths(rows))

    def add_up(self, rows: sparse.csr_array, weights: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        sums, times = (
            np.zeros((self._regions.n_leaves, len(self.workload)), np.int64),
            np.diff(rows.indptr),
        )
        np.add.at(
            sums.ravel(),
            (leaves * np.int64(rows.shape[1])).repeat(times) + rows.indices,
            weights.repeat(times),
        )
        return self._regions.aggregate(sums.T)

    def whiten(self, z: np.ndarray, power: float) -> np.ndarray:
        return self.whitening.stretched(z, self.whitening.gains**power)

    def restore_clipped(self, probes: Population, people: np.ndarray) -> None:
        """A region below the probes' levels is taken to be like its ancestor."""
        zones, regions = probes.schema.hierarchy, self._regions
        depth = min(zones.n_levels, regions.n_levels) - 1
        zone = regions.ancestors(depth)
        place = np.searchsorted(zone, zones.ancestors(depth)[probes.region])  # a leaf in the zone
        placed = Population(self.workload.schema, probes.codes, place)
        level, drawn = regions.level(depth), np.bincount(zone[place], minlength=zone[-1] + 1)
        each = self.clipped_sums(placed, lost=True)[:, level] / np.maximum(drawn, 1)
        people = people[: regions.n_nodes]
        self.sums = self._clipped + regions.aggregate(each[:, zone] * people[-regions.n_leaves :])
        # Who happens to live in a region is not for the model to learn.
        self.n_nodes = level.stop
        chance, noise = self._chance * people[: level.stop] + 1, self.sigma[: level.stop] ** 2
        variances, gains = self.whitening.variances[:, None], self.whitening.gains[:, None]
        self._along = (1 / (noise / gains**2 + chance * variances + 0.1)).astype(f32)
        self._across = (1 / (noise + chance * variances.min() + 0.1)).astype(f32)
        self._target = self.sums[:, : level.stop].astype(f32)

    def gradient(self, expected: np.ndarray) -> np.ndarray:
        """Of χ²/2 in the (queries, `n_nodes`) expected counts."""
        residuals = self.whitening.centred(expected) - self._target
        return self.whitening.in_counts(
            self.whitening.stretched(residuals, self._along, self._across)
        )

    def posterior(
        self, depth: int, guess: np.ndarray, people: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (queries, regions) means and variances, and the variances without the guess.

        It is a Wiener filter on the sketch less the guess. How far the guess is off is fitted to
        those residuals, apart for loud axes, quiet axes and what lies across them.
        """
        whitening, level = self.whitening, self._regions.level(depth)
        axes = whitening.axes
        counts, noise = np.vstack([people, guess]), min(self.sigma[level.start] ** 2, 1e12)
        residuals = self.sums[:, level] - whitening.centred(counts)
        along, along_noise = axes.T @ residuals, noise / whitening.gains[:, None] ** 2
        off_axes = np.maximum(1 - (axes**2).sum(axis=1, keepdims=True), 1e-9)
        across, across_noise = residuals - axes @ along, noise * off_axes

        misfit = np.outer(whitening.variances + 1e-4, people + 1)
        for band in np.split(np.arange(len(along))[::-1], 4 ** np.arange(1, 4)):
            misfit[band] *= _likeliest_multiple(along[band], misfit[band], along_noise[band])
        trust = misfit / (misfit + along_noise)
        misfit = (counts + 0.1) * off_axes
        misfit *= _likeliest_multiple(across, misfit, across_noise)
        trust_across = misfit / (misfit + across_noise)

        means = counts + axes @ (trust * along) + trust_across * across
        variances = axes**2 @ (trust * along_noise) + trust_across * across_noise
        # The guess has heard this sketch, and so seems nearer to it than chance would allow.
        alone = axes**2 @ along_noise + across_noise
        variances = np.maximum(variances, 1 / (1 / (counts + 1e-3) + 1 / alone))
        return means[1:], variances[1:], alone[1:]


def _likeliest_multiple(residuals: np.ndarray, misfit: np.ndarray, noise: np.ndarray) -> float:
    """The geometric posterior mean of m, where residuals have the variance m × misfit + noise."""
    some = slice(None, None, residuals.size // 50_000 + 1)
    variances = _MULTIPLES[:, None, None] * misfit[:, some] + noise
    costs = (residuals[:, some] ** 2 / variances + np.log(variances)).sum(axis=(1, 2))
    return float(np.exp(np.average(np.log(_MULTIPLES), weights=np.exp((costs.min() - costs) / 2))))
