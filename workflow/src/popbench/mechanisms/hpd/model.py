"""The mixture's answers, and its fit to the noisy measurements.

Component k holds a distribution for each feature, the region and the household size. With
mean size μ_k it has the share μ_k / Σμ of the people.

A measured table is fitted whole. Under a mixture, a table over (features, regions) is the product
of two thin matrices: one for the cells of some of its axes, and one for the rest.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from popbench.data.schema import Query, Schema
from popbench.mechanisms.mixture.kernels import add_log_gradient, products
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.queries.workload import Workload


class MeasuredTable:
    def __init__(self, features: tuple[int, ...], offsets: np.ndarray, region_column: int) -> None:
        """`offsets` say where each column's rows start among the chances."""
        self.features = features
        rows = [np.arange(offsets[c], offsets[c + 1]) for c in (*features, region_column)]
        self._shape = [len(axis) for axis in rows]
        axes = range(len(rows))

        def length(side: tuple[int, ...]) -> int:
            return math.prod(self._shape[axis] for axis in side)

        sides = [
            (left, tuple(axis for axis in axes if axis not in left))
            for size in axes[1:]
            for left in itertools.combinations(axes, size)
        ]
        self._sides = min(sides, key=lambda pair: sum(map(length, pair)))
        self._terms = [
            np.array(list(itertools.product(*(rows[a] for a in s)))) for s in self._sides
        ]
        self._sum, self._precision = np.zeros(self._shape), 0.0

    def add(self, shares: np.ndarray, sigma: float) -> None:
        """Repeated measurements count as their weighted mean."""
        self._sum += shares / sigma**2
        self._precision += sigma**-2
        folded = (self._sum / self._precision).transpose([*self._sides[0], *self._sides[1]])
        self._folded = np.ascontiguousarray(folded, np.float32).reshape(len(self._terms[0]), -1)

    @property
    def sigma(self) -> float:
        return self._precision**-0.5

    def as_cells(self) -> tuple[list[Query], np.ndarray]:
        """The cells as queries, and their (cells, regions) measurements."""
        axes = zip(self.features, self._shape, strict=False)
        cells = itertools.product(*[[(f, (code,)) for code in range(size)] for f, size in axes])
        return list(cells), (self._sum / self._precision).reshape(-1, self._shape[-1])

    def add_log_gradient(self, factors: np.ndarray, unit: float, out: np.ndarray) -> None:
        """Of half the squared residuals, weighted by `unit` / σ², in the logarithms of `factors`.

        `factors` are the features' chances, then the regions' shares of the people.
        """
        left, right = (products(factors, terms) for terms in self._terms)
        residual = left @ right.T
        residual -= self._folded
        residual *= np.float32(unit * self._precision)
        add_log_gradient(left, residual @ right, self._terms[0], out)
        add_log_gradient(right, residual.T @ left, self._terms[1], out)


class ValueRows:
    """The rows of a (values, components) array: features, then regions, then sizes."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.offsets = np.cumsum([0, *schema.column_sizes, schema.max_household_size])
        self.rows = int(self.offsets[-1])
        self.features = slice(0, self.offsets[-3])
        self.regions = slice(self.offsets[-3], self.offsets[-2])
        self.sizes = slice(self.offsets[-2], self.rows)
        self.members = np.arange(1, schema.max_household_size + 1, dtype=np.float32)

    def shares(self, chances: np.ndarray) -> np.ndarray:
        """(regions, components): the share of all people in each."""
        mean_size = self.members @ chances[self.sizes]
        return chances[self.regions] * (mean_size / mean_size.sum())


@dataclass(frozen=True, eq=False)
class Evidence:
    """All measurements so far, as shares of the noisy number of people."""

    layout: ValueRows
    people: float
    measured: Workload
    answers: np.ndarray  # (queries, regions)
    sigmas: np.ndarray  # (queries,), in people
    households: np.ndarray  # (sizes,)
    household_sigma: float
    tables: tuple[MeasuredTable, ...] = ()

    @cached_property
    def queries(self) -> MixtureQueries:
        return MixtureQueries(self.measured)

    def as_cells(self) -> "Evidence":
        """The same evidence with each table as so many queries, which is plain but slow."""
        queries, answers, sigmas = [*self.measured.queries], [self.answers], [*self.sigmas]
        for table in self.tables:
            cells, shares = table.as_cells()
            queries += cells
            answers.append(shares.astype(np.float32))
            sigmas += [table.sigma] * len(cells)
        return replace(
            self,
            measured=Workload(self.layout.schema, tuple(queries)),
            answers=np.concatenate(answers),
            sigmas=np.array(sigmas),
            tables=(),
        )

    @cached_property
    def unit(self) -> float:
        return 1e3 * max([self.sigmas.max(), *(table.sigma for table in self.tables)]) ** 2

    @cached_property
    def weights(self) -> tuple[np.ndarray, np.float32]:
        """Inverse variances, scaled so that gradients suit float32 at any ε."""
        unit = self.unit
        by_query = (unit / self.sigmas**2).astype(np.float32)[:, None]
        return by_query, np.float32(unit / self.household_sigma**2)

    def misfit(self, chances: np.ndarray) -> float:
        """The mean squared residual of the measured queries in σ²; noise alone gives about 1."""
        cells = self.as_cells()
        residual = cells.queries.answers(chances, self.layout.shares(chances)) - cells.answers
        return float(np.mean((residual * self.people / cells.sigmas[:, None]) ** 2))

    def gradient(self, chances: np.ndarray, out: np.ndarray) -> None:
        """The gradient in the chances of half the weighted squared residuals."""
        layout, (by_query, for_households) = self.layout, self.weights
        regions, sizes = chances[layout.regions], chances[layout.sizes]
        mean_size = layout.members @ sizes
        all_sizes = mean_size.sum()
        share = mean_size / all_sizes
        shares = regions * share
        met = self.queries.conditions(chances)
        product = products(met, self.queries.terms)
        residual = by_query * (product @ shares.T - self.answers)
        out[layout.features] = self.queries.gradient(met, product, residual @ shares)
        by_shares = residual.T @ product
        if self.tables:
            factors = np.concatenate([chances[layout.features], shares])
            by_factors = np.zeros_like(factors)
            for table in self.tables:
                table.add_log_gradient(factors, self.unit, by_factors)
            by_factors /= np.maximum(factors, np.float32(1e-30))
            out[layout.features] += by_factors[layout.features]
            by_shares += by_factors[layout.regions]
        np.multiply(by_shares, share, out=out[layout.regions])
        by_share = np.einsum("rk,rk->k", by_shares, regions)
        households = sizes.sum(axis=1) / all_sizes
        size_residual = for_households * (households - self.households)
        by_mean_size = by_share - by_share @ share - size_residual @ households
        out[layout.sizes] = np.outer(layout.members, by_mean_size) + size_residual[:, None]
        out[layout.sizes] /= all_sizes
