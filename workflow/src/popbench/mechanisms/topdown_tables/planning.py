"""Shares of ρ for each tally and level, from public facts alone.

The loss is a weighted sum over levels of the mean standard error of the published rows. It is
worked out for a tree whose families at one level are equally large. There the differences between
siblings at each level are estimated independently, so one inverse a level gives all variances.
"""

import math
from collections.abc import Sequence

import numpy as np

from popbench.mechanisms.topdown_tables.design import Design
from popbench.progress import with_progress

_STEPS = 30
# The gradient falls about as a share to the power −3/2, so 2/3 would be Newton's step.
_STEP_POWER = 1.0
_LEAST_SHARE = 1e-7
_HEAVIEST_LEVEL = 3.0


def plan_shares(design: Design, level_weights: Sequence[float] | None = None) -> np.ndarray:
    """(tallies, levels) shares that sum to 1, or all zero if exact totals leave nothing unknown."""
    depths = np.arange(len(design.ranks))
    allowed = np.array([(depths <= tally.depth) & (tally.size > 1) for tally in design.tallies])
    allowed[design.n_published] = [design.free(depth).start == 0 for depth in depths]
    if not allowed.any():
        return np.zeros(allowed.shape)
    needed = np.zeros(allowed.shape, dtype=bool)
    for index in design.finest if design.complete else range(design.n_published):
        needed[index, design.tallies[index].depth] = True
    needed[design.n_published, -1] = not (needed & allowed)[:, -1].any()
    needed &= allowed

    sizes = np.array([[tally.size] for tally in design.tallies])
    shares = allowed * np.sqrt(sizes) / (allowed * np.sqrt(sizes)).sum()
    loss, gains = predicted_error(design, shares, level_weights)
    power = _STEP_POWER
    for step in with_progress(range(_STEPS), "Planning the shares of the budget"):
        worth = np.clip(gains / ((shares * gains).sum() or 1.0), 0.05, 20)
        trial = np.maximum(shares * worth**power, _LEAST_SHARE) * (shares > 0)
        if step >= _STEPS // 2:
            fading = (worth < 0.98) & (trial < 0.1 / allowed.sum())
            trial[fading & ~needed] = 0
        trial /= trial.sum()
        trial_loss, trial_gains = predicted_error(design, trial, level_weights)
        if trial_loss <= loss * (1 + 1e-4):
            shares, loss, gains = trial, trial_loss, trial_gains
        else:
            power /= 2
    return shares


def default_level_weights(n_regions: np.ndarray) -> np.ndarray:
    """A level with more regions has more readers, but may never drown out the root."""
    return np.minimum(n_regions**0.25, _HEAVIEST_LEVEL)


def pooled_precisions(design: Design, precisions: np.ndarray) -> np.ndarray:
    """(tallies, levels): a region's own precision, plus that of the sums of its descendants."""
    sizes = design.levels.sizes[: precisions.shape[1]]
    return precisions @ np.tril(sizes / sizes[:, None])


def predicted_error(
    design: Design, shares: np.ndarray, level_weights: Sequence[float] | None = None
) -> tuple[float, np.ndarray]:
    """The loss at ρ = 1/2, and how fast each share lowers it."""
    n_levels, published = shares.shape[1], design.published
    sizes = design.levels.sizes[:n_levels]
    below = np.tril(sizes / sizes[:, None])
    # [l, j]: how much of the variance of differences at level j reaches a region at level l.
    reach = below**2 * (1 - np.append(0, sizes[:-1]) / sizes)
    pooled = pooled_precisions(design, shares)
    inverse = np.divide(1, pooled, out=np.zeros(pooled.shape), where=pooled > 0)
    spreads = []
    for depth in range(n_levels):
        free = design.free(depth)
        covariance = np.linalg.inv(design.information(pooled[:, depth])[free, free])
        spreads.append([loading[:, free] @ covariance for loading in design.loadings])

    n_rows = sum(math.prod(t.table.row_shape) * (np.arange(n_levels) <= t.depth) for t in published)
    weights = np.array(level_weights or default_level_weights(sizes))[:n_levels]
    weights = weights / np.maximum(n_rows, 1)
    loss, gains = 0.0, np.zeros(shares.shape)
    pulls: list[list[np.ndarray]] = [[] for _ in range(n_levels)]
    for index, (tally, (shared, own)) in enumerate(zip(published, design.row_parts, strict=True)):
        n, loading = tally.depth + 1, design.loadings[index]
        between = np.outer(inverse[index, :n], own)
        for depth in range(n):
            covariance = spreads[depth][index] @ loading[:, design.free(depth)].T
            between[depth] += ((shared @ covariance) * shared).sum(axis=1)
        errors = np.sqrt(np.maximum(reach[:n, :n] @ between, 0))
        weight = tally.table.priority * weights[:n]
        loss += weight @ errors.sum(axis=1)
        slopes = reach[:n, :n].T @ np.where(errors > 1e-6, weight[:, None] / (2 * errors + 1e-9), 0)
        gains[index, :n] += slopes @ own * inverse[index, :n] ** 2
        for depth in range(n):
            pulls[depth].append((shared.T * slopes[depth]) @ shared @ loading)
    ends = np.cumsum([len(loading) for loading in design.loadings])
    for depth, pull in enumerate(pulls):
        if pull:
            free, spread = design.free(depth), np.vstack(spreads[depth])
            deep = [design.loadings[i] for i, t in enumerate(published) if t.depth >= depth]
            curvature = np.vstack(deep)[:, free].T @ np.vstack(pull)[:, free]
            by_sum = ((spread @ curvature) * spread).sum(axis=1)
            gains[:, depth] += np.add.reduceat(by_sum, np.append(0, ends[:-1]))
    return loss, gains @ below.T
