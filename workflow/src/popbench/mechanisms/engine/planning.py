"""Stage 1, plan: shares of ρ for each tally and level, from public facts alone.

    objective = Σ_level weight × mean over the level's published rows of priority × standard error

It is worked out for a tree whose families at one level are equally large. There the differences
between siblings at each level are estimated independently, so one inverse a level gives all
variances. Each step multiplies a share by its gain in the objective over the mean gain, since at
the optimum all shares that are used gain alike.

Arrays over (tallies, levels) have one more row, the last, for the loose queries.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from popbench.mechanisms.engine.design import Design
from popbench.progress import with_progress
from popbench.queries.tallies import Tally
from popbench.queries.workload import Workload

_FEWEST_STEPS, _MOST_STEPS = 4, 30
_WORK = 1e11  # multiplications, past which it takes fewer steps
_LEAST_SHARE = 1e-7
_HEAVIEST_LEVEL = 3.0
# With this many counts, margins that together gain less are not worth the time that they take.
_MANY_COUNTS, _WORTH_A_MARGIN = 2_000_000, 0.015
_AREAS_AGAINST_TREE = 4.0
_ROW_WORK, _FEWEST_ROWS = 1e9, 30


Sensitivity = Callable[[Tally, int], float]  # of a tally at a depth


class Allocation(NamedTuple):
    """Shares of ρ. Together they sum to 1, counting those for areas once for each geography."""

    design: Design
    levels: np.ndarray  # (tallies, levels)
    areas: np.ndarray  # (tallies,)


def allocate(design: Design, levels: np.ndarray, with_areas: bool = True) -> Allocation:
    """Take the areas' part from the levels' shares, and drop the tallies that get nothing.

    One geography takes a fifth, which adds 12% to the tree's errors. Further ones add less.
    """
    schema, areas = design.schema, np.zeros(len(levels))
    last = design.regions.n_levels - 1
    tables = [replace(t.table, depth=None) for t in design.published if t.depth == last]
    if with_areas and schema.areas and tables:
        is_exact = schema.exact_depth == last
        alone = Design.of(replace(schema.down_to(0), exact_depth=0 if is_exact else None), tables)
        wanted = dict(zip(map(_counts, alone.tallies), plan_shares(alone)[:, 0], strict=False))
        for index, tally in enumerate(design.tallies):
            is_usable = tally.depth == last and (tally.size > 1 or index == design.n_published)
            areas[index] = wanted.pop(_counts(tally), 0) if is_usable else 0
        share = 1 / (1 + _AREAS_AGAINST_TREE / math.sqrt(len(schema.areas))) * areas.any()
        areas, levels = areas * share / len(schema.areas) / (areas.sum() or 1), levels * (1 - share)
    is_used = levels.any(axis=1) | (areas > 0)
    used = {tally.table for tally in itertools.compress(design.tallies, is_used)}
    tables = [tally.table for tally in design.published]
    lean = Design.of(schema, tables, design.loose.queries, design.most_shared, used)
    row_of = {tally.table: row for row, tally in enumerate(design.tallies)}
    rows = [
        *range(len(tables) + 1),
        *(row_of.get(t.table, -1) for t in lean.tallies[len(tables) + 1 :]),
        -1,
    ]
    if lean.complete != design.complete or not used <= {tally.table for tally in lean.tallies}:
        return Allocation(design, levels, areas)
    return Allocation(lean, levels[rows], areas[rows])


def _counts(tally: Tally) -> object:
    """What a tally counts, whatever it is called and wherever it is measured."""
    return frozenset(tally.cell_queries)


def plan_shares(
    design: Design,
    level_weights: Sequence[float] | None = None,
    cuts: Sequence[int] = (),
    sensitivity: Sensitivity | None = None,
) -> np.ndarray:
    """(tallies, levels) shares that sum to 1, or all zero if exact totals leave nothing unknown.

    A level learns nothing from those beyond the next of the `cuts`, which is between two parts.
    """
    depths = np.arange(len(design.ranks))
    tallies = [(depths <= tally.depth) & (tally.size > 1) for tally in design.tallies]
    allowed = np.array([*tallies, depths < design.loose_levels])
    allowed[design.n_published] = [design.free(depth).start == 0 for depth in depths.tolist()]
    if not allowed.any():
        return np.zeros(allowed.shape)
    needed = np.zeros(allowed.shape, dtype=bool)
    for index in design.finest if design.complete else range(design.n_published):
        needed[index, [*cuts, design.tallies[index].depth]] = True
    needed[design.n_published, [*cuts, -1]] = ~(needed & allowed)[:, [*cuts, -1]].any(axis=0)
    needed[-1] = True
    needed &= allowed

    sizes = np.array([*([tally.size] for tally in design.tallies), [len(design.loose)]])
    shares = allowed * np.sqrt(sizes) / (allowed * np.sqrt(sizes)).sum()
    predict = _Predictor(design, level_weights, cuts, sensitivity)
    loss, gains = predict(shares)
    power, steps = 1.0, int(np.clip(_WORK / predict.work, _FEWEST_STEPS, _MOST_STEPS))
    for step in with_progress(range(steps), "Planning the shares of the budget"):
        worth = np.clip(gains / ((shares * gains).sum() or 1.0), 0.05, 20)
        trial = np.maximum(shares * worth**power, _LEAST_SHARE) * (shares > 0)
        if step >= steps // 2:
            fading = (worth < 0.98) & (trial < 0.1 / allowed.sum())
            trial[fading & ~needed] = 0
        trial /= trial.sum()
        trial_loss, trial_gains = predict(trial)
        if trial_loss <= loss * (1 + 1e-4):
            shares, loss, gains = trial, trial_loss, trial_gains
        else:
            power /= 2
    counts = sum(t.size * design.regions.level(t.depth).stop for t in design.published)
    for index in np.argsort(shares.sum(axis=1)).tolist() if counts > _MANY_COUNTS else ():
        if design.n_published < index < len(design.tallies) and shares[index].any():
            trial = shares * (np.arange(len(shares)) != index)[:, None]
            trial *= shares.sum(axis=0) / np.maximum(trial.sum(axis=0), _LEAST_SHARE)
            if predict(trial / trial.sum())[0] <= loss * (1 + _WORTH_A_MARGIN):
                shares = trial / trial.sum()
    return shares


def default_level_weights(n_regions: np.ndarray) -> np.ndarray:
    """A level with more regions has more readers, but may never drown out the root."""
    return np.minimum(n_regions**0.25, _HEAVIEST_LEVEL)


def typical_overlap(queries: Workload) -> float:
    """How many of the queries a uniformly random record satisfies, and at least 1."""
    sizes = queries.schema.sizes
    shares = (math.prod(len(codes) / sizes[f] for f, codes in query) for query in queries.queries)
    return max(sum(shares), 1.0)


def pooled_precisions(design: Design, precisions: np.ndarray) -> np.ndarray:
    """(tallies, levels): a region's own precision, plus that of the sums of its descendants."""
    sizes = design.regions.sizes[: precisions.shape[1]]
    return precisions @ np.tril(sizes / sizes[:, None])


def predicted_error(
    design: Design,
    shares: np.ndarray,
    level_weights: Sequence[float] | None = None,
    sensitivity: Sensitivity | None = None,
) -> tuple[float, np.ndarray]:
    """The objective at ρ = 1/2, and how fast each share lowers it."""
    return _Predictor(design, level_weights, (), sensitivity)(shares)


class _Predictor:
    def __init__(
        self,
        design: Design,
        level_weights: Sequence[float] | None,
        cuts: Sequence[int],
        sensitivity: Sensitivity | None,
    ) -> None:
        self._design, self._loadings = design, np.vstack(design.loadings)
        moved = np.ones((len(design.tallies), len(design.ranks)))
        if sensitivity:
            moved[:] = [[sensitivity(t, d) for d in range(moved.shape[1])] for t in design.tallies]
        self._worth = np.vstack([moved, moved.max(axis=0)]) ** -2  # precision for each share
        self._firsts = np.cumsum([0] + [len(loading) for loading in design.loadings[:-1]])
        n_levels, (n_sums, rank) = len(design.ranks), self._loadings.shape
        sizes = design.regions.sizes[:n_levels]
        self._below = np.tril(sizes / sizes[:, None])
        # [l, j]: how much of the variance of differences at level j reaches a region at level l.
        self._reach = self._below**2 * (1 - np.append(0, sizes[:-1]) / sizes)
        tier = np.searchsorted(cuts, np.arange(n_levels))
        self._below *= tier == tier[:, None]
        quota = max(int(_ROW_WORK / (rank * (n_sums + rank) * design.n_published)), _FEWEST_ROWS)
        parts: list[tuple[np.ndarray, ...]] = []
        for index, (shared, own) in enumerate(design.row_parts):
            rows, times = _sample(np.sqrt(own + (shared**2).sum(axis=1)), quota)
            in_core = shared[rows] @ design.loadings[index]
            parts.append((in_core, own[rows], np.full(len(rows), index), times))
        # Every loose query has the same error, so one row stands for them all.
        loose = [typical_overlap(design.loose)], [design.n_published], [len(design.loose)]
        parts.append((np.zeros((1, rank)), *map(np.array, loose)))
        self._rows, self._own, table, times = map(np.concatenate, zip(*parts, strict=True))
        self._table = np.where(table < design.n_published, table, len(design.tallies))
        shown = np.array([np.arange(n_levels) <= tally.depth for tally in design.published])
        n_rows = np.array([len(own) for _, own in design.row_parts]) @ shown + len(design.loose)
        shown = np.vstack([shown, np.arange(n_levels) < design.loose_levels])
        priorities = np.array([*([tally.table.priority] for tally in design.published), [1]])
        weights = np.array(level_weights or default_level_weights(sizes))[:n_levels]
        self._weights = (priorities * shown * weights / np.maximum(n_rows, 1))[table]
        self._weights *= times[:, None]
        self.work = n_levels * rank * (n_sums + rank) * (len(self._rows) + rank)

    def __call__(self, shares: np.ndarray) -> tuple[float, np.ndarray]:
        design, pooled = self._design, self._worth * shares @ self._below
        inverse = np.divide(1, pooled, out=np.zeros(pooled.shape), where=pooled > 0)[self._table]
        between, spreads = self._own[:, None] * inverse, []
        for depth in range(shares.shape[1]):
            free = design.free(depth)
            rows, information = self._rows[:, free], design.information(pooled[:, depth])
            spreads.append(np.linalg.solve(information[free, free], rows.T))
            between[:, depth] += (rows * spreads[depth].T).sum(axis=1)
        errors = np.sqrt(np.maximum(between @ self._reach.T, 0))
        slopes = np.where(errors > 1e-6, self._weights / (2 * errors + 1e-9), 0) @ self._reach
        gains = np.zeros(shares.shape)
        np.add.at(gains, self._table, slopes * self._own[:, None] * inverse**2)
        for depth, spread in enumerate(spreads):
            by_sum = (self._loadings[:, design.free(depth)] @ spread) ** 2 @ slopes[:, depth]
            gains[:-1, depth] += np.add.reduceat(by_sum, self._firsts)
        return float((self._weights * errors).sum()), self._worth * (gains @ self._below.T)


def _sample(sizes: np.ndarray, quota: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows that stand for a large table, chosen by size, and how many rows each stands for."""
    if len(sizes) <= quota or not sizes.any():
        return np.arange(len(sizes)), np.ones(len(sizes))
    order, step = np.argsort(sizes.round(6), kind="stable"), sizes.sum() / quota
    places = np.searchsorted(sizes[order].cumsum(), (np.arange(quota) + 0.5) * step)
    rows, times = np.unique(order[places], return_counts=True)
    return rows, times * step / sizes[rows]
