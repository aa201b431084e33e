"""Inference for large models, as a tree of products of two tables at a time.

A bucket's tables are multiplied smallest first, and the last product sums the bucket's column out
as it goes, so the bucket's whole table is seldom stored. The marginals are the derivatives of the
final sum, found by one pass back down the tree.
"""

import itertools
import math

import numpy as np

from popbench.mechanisms.graphical.fitting import FittedModel
from popbench.mechanisms.graphical.marginals import Clique
from popbench.mechanisms.graphical.products import contract, shares_from, shift_logs
from popbench.mechanisms.rounding import draw

Tensor = tuple[Clique, int]  # its columns in the order stored, and where it starts

# Innermost loops must be long enough to vectorise, and their blocks small enough for the cache.
_SHORTEST_LOOP, _GOOD_LOOP = 32, 64


class ContractedModel(FittedModel):
    def _prepare(self, measured_cells: int) -> int:
        one: Tensor = ((), measured_cells)
        waiting = [(clique, place.start) for clique, place in self._slices.items()]
        self._end, self._mapped = measured_cells + 1, 0
        self._products: list[list[int]] = []
        self._maps: list[np.ndarray] = []
        self._last_pairs: list[list[Tensor]] = []
        for column, _ in self._buckets:
            tables = [table for table in waiting if column in table[0]]
            waiting = [table for table in waiting if column not in table[0]]
            while len(tables) > 2:
                pair = min(itertools.combinations(tables, 2), key=self._cells_of_product)
                tables = [*(t for t in tables if t not in pair), self._multiply(*pair, ())]
            self._last_pairs.append(tables)
            if not tables:
                continue
            waiting.append(self._multiply(tables[0], [*tables, one][1], (column,)))
        self._plan, self._offsets = np.array(self._products), np.concatenate(self._maps)
        self._maps = []
        self._starts = np.array([*(place.start for place in self._slices.values()), measured_cells])
        self._values, self._slopes = np.ones(self._end), np.ones(self._end)
        return measured_cells

    def _infer(self) -> None:
        potentials = self._values[: len(self._logs)]
        shift_logs(self._logs, self._starts, potentials)
        np.exp(potentials, out=potentials)  # numpy's exp is vectorised; numba's is not
        contract(self._plan, self._offsets, self._values, self._slopes)
        shares_from(potentials, self._slopes, self._starts, self._shares)

    def generate(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        columns = np.empty((len(self._sizes), rows), dtype=np.int32)
        for (column, given), pair in zip(self._buckets[::-1], self._last_pairs[::-1], strict=True):
            cell = np.zeros(rows, dtype=np.int64)
            for other in given:
                cell = cell * self._sizes[other] + columns[other]
            # Chances are needed only for the cells that some record is in.
            member = np.full(math.prod(self._shape(given)), -1, dtype=np.int32)
            member[cell] = np.arange(rows)
            members = member[member >= 0]
            member[cell[members]] = np.arange(len(members))
            chances = np.ones((len(members), self._sizes[column]))
            for axes, start in pair:
                index = [slice(None) if a == column else columns[a, members] for a in axes]
                table = self._values[start : start + self._cells(axes)].reshape(self._shape(axes))
                last = index.pop(axes.index(column))
                chances *= np.moveaxis(table, axes.index(column), -1)[(*index, last)]
            columns[column] = draw(member[cell], chances, rng)
        return columns

    def _cells(self, columns: Clique) -> int:
        return math.prod(self._shape(columns))

    def _cells_of_product(self, pair: tuple[Tensor, Tensor]) -> int:
        return self._cells(tuple({*pair[0][0], *pair[1][0]}))

    def _tail(self, columns: Clique, cells: int) -> Clique:
        """The fewest last columns that have so many cells, or all."""
        while self._cells(columns[1:]) >= cells:
            columns = columns[1:]
        return columns

    def _multiply(self, a: Tensor, b: Tensor, summed: Clique) -> Tensor:
        """Plan one product, in the groups of columns that `products` describes."""
        if self._cells(a[0]) > self._cells(b[0]):
            a, b = b, a
        left = tuple(c for c in a[0] if c not in b[0] + summed)
        right = tuple(c for c in b[0] if c not in a[0] + summed)
        lane: Clique = ()
        if self._cells(right) >= _SHORTEST_LOOP:
            right = self._tail(right, _GOOD_LOOP)
        else:
            lane = self._tail(tuple(c for c in b[0] if c not in right + summed), _GOOD_LOOP)
        outer = tuple(c for c in b[0] if c not in right + summed + lane)
        sizes = map(self._cells, (outer, left, summed, right, lane))
        self._products.append([a[1], b[1], self._end, *sizes, self._mapped])
        for (columns, _), block in ((a, left + summed + lane), (b, summed + right + lane)):
            self._maps += [self._cell_map(x, columns).astype(np.uint32) for x in (outer, block)]
            self._mapped += self._cells(outer) + self._cells(block)
        made = (outer + left + right + lane, self._end)
        self._end += self._cells(made[0])
        return made
