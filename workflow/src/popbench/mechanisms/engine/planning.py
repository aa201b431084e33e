"""Stage 1, plan: shares of ρ for each tally and level, from public facts alone.

    objective = Σ_level weight × mean over the level's published rows of priority × standard error

It is worked out for a tree whose families at one level are equally large. There the differences
between siblings at each level are estimated independently, so one inverse a level gives all
variances. Each step multiplies a share by its gain in the objective over the mean gain, since at
the optimum all shares that are used gain alike.

Arrays over (tallies, levels) have one more row, the last, for the loose queries.
"""

import math
from collections.abc import Sequence

import numpy as np

from popbench.mechanisms.engine.design import Design
from popbench.progress import with_progress
from popbench.queries.workload import Workload

_FEWEST_STEPS, _MOST_STEPS = 4, 30
_WORK = 1e11  # multiplications, past which it takes fewer steps
_LEAST_SHARE = 1e-7
_HEAVIEST_LEVEL = 3.0
_ROW_WORK, _FEWEST_ROWS = 1e9, 30


def plan_shares(design: Design, level_weights: Sequence[float] | None = None) -> np.ndarray:
    """(tallies, levels) shares that sum to 1, or all zero if exact totals leave nothing unknown."""
    depths = np.arange(len(design.ranks))
    tallies = [(depths <= tally.depth) & (tally.size > 1) for tally in design.tallies]
    allowed = np.array([*tallies, depths < design.loose_levels])
    allowed[design.n_published] = [design.free(depth).start == 0 for depth in depths.tolist()]
    if not allowed.any():
        return np.zeros(allowed.shape)
    needed = np.zeros(allowed.shape, dtype=bool)
    for index in design.finest if design.complete else range(design.n_published):
        needed[index, design.tallies[index].depth] = True
    needed[design.n_published, -1] = not (needed & allowed)[:, -1].any()
    needed[-1] = True
    needed &= allowed

    sizes = np.array([*([tally.size] for tally in design.tallies), [len(design.loose)]])
    shares = allowed * np.sqrt(sizes) / (allowed * np.sqrt(sizes)).sum()
    predict = _Predictor(design, level_weights)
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
    design: Design, shares: np.ndarray, level_weights: Sequence[float] | None = None
) -> tuple[float, np.ndarray]:
    """The objective at ρ = 1/2, and how fast each share lowers it."""
    return _Predictor(design, level_weights)(shares)


class _Predictor:
    def __init__(self, design: Design, level_weights: Sequence[float] | None) -> None:
        self._design, self._loadings = design, np.vstack(design.loadings)
        self._firsts = np.cumsum([0] + [len(loading) for loading in design.loadings[:-1]])
        n_levels, (n_sums, rank) = len(design.ranks), self._loadings.shape
        sizes = design.regions.sizes[:n_levels]
        self._below = np.tril(sizes / sizes[:, None])
        # [l, j]: how much of the variance of differences at level j reaches a region at level l.
        self._reach = self._below**2 * (1 - np.append(0, sizes[:-1]) / sizes)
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
        design, pooled = self._design, pooled_precisions(self._design, shares)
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
        return float((self._weights * errors).sum()), gains @ self._below.T


def _sample(sizes: np.ndarray, quota: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows that stand for a large table, chosen by size, and how many rows each stands for."""
    if len(sizes) <= quota or not sizes.any():
        return np.arange(len(sizes)), np.ones(len(sizes))
    order, step = np.argsort(sizes.round(6), kind="stable"), sizes.sum() / quota
    places = np.searchsorted(sizes[order].cumsum(), (np.arange(quota) + 0.5) * step)
    rows, times = np.unique(order[places], return_counts=True)
    return rows, times * step / sizes[rows]
