"""Share a parent's table among its children. Arrays are (cells, regions).

Family p is the regions from `starts[p]` up to `starts[p + 1]`.
"""

import numpy as np
from numba import njit

from popbench.data.hierarchy import Hierarchy

# How many short regions a region with too many people compares before it gives one up.
_RECEIVERS = 32


def nearest_shares(
    targets: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    variances: np.ndarray | None = None,
    multipliers: np.ndarray | None = None,
) -> np.ndarray:
    """The x ≥ 0 that minimises Σ (x − target)² / variance, and sums over each family to `parents`.

    It is max(target − variance × λ, 0), with one Lagrange multiplier λ for each cell and family.
    `multipliers` keeps them, which speeds up a similar call.
    """
    variances = np.ones(targets.shape) if variances is None else _floats(variances)
    multipliers = np.zeros(parents.shape) if multipliers is None else multipliers
    return _nearest_shares(_floats(targets), variances, _floats(parents), starts, multipliers)


def whole_shares(
    targets: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    totals: np.ndarray | None,
    rng: np.random.Generator,
    margin_of: np.ndarray | None = None,
) -> np.ndarray:
    """Non-negative integers near `targets` that sum to `parents`, and in a region to `totals`.

    `margin_of` is (cells, any number): the margins that a cell is in, to be kept near too.
    """
    real = nearest_shares(targets, parents, starts)
    if margin_of is None:
        margin_of = np.zeros((len(real), 0 if totals is None else 1), dtype=np.int64)
    counts, n_margins = real.astype(np.int64), int(margin_of.max(initial=-1)) + 1
    _round_up(counts, real, _integers(parents), starts, _integers(margin_of), n_margins, rng)
    if totals is not None:
        _meet_totals(counts, real, counts.sum(axis=0) - totals, starts)
    return counts


def whole_root(targets: np.ndarray, total: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(cells, 1) near `targets`, which sum to the one `total`."""
    return whole_shares(targets.T, total[None], np.array([0, len(targets)]), None, rng).T


def whole_table(
    targets: list[np.ndarray],
    totals: list[np.ndarray],
    hierarchy: Hierarchy,
    rng: np.random.Generator,
    margin_of: np.ndarray | None = None,
) -> list[np.ndarray]:
    """`whole_shares` from the root down. `totals` may stop at any level."""
    counts = [whole_root(targets[0], totals[0], rng)]
    for depth in range(1, len(targets)):
        total = totals[depth] if depth < len(totals) else None
        starts = hierarchy.family_starts[depth]
        counts.append(whole_shares(targets[depth], counts[-1], starts, total, rng, margin_of))
    return counts


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, dtype=np.float64)


def _integers(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, dtype=np.int64)


@njit(cache=True)
def _nearest_shares(
    targets: np.ndarray,
    variances: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    multipliers: np.ndarray,
) -> np.ndarray:
    shares = np.zeros(targets.shape)
    for cell in range(len(targets)):
        for family in range(len(starts) - 1):
            goal, multiplier = parents[cell, family], multipliers[cell, family]
            if goal <= 0:
                continue
            first, stop = starts[family], starts[family + 1]
            values, gives = targets[cell, first:stop], variances[cell, first:stop]
            # Newton's method on the convex sum of the clipped values: after one step the number
            # of positive ones only falls, and it is done once that number stays.
            before = -1
            for _ in range(len(values) + 3):
                held, slope, positive = 0.0, 0.0, 0
                for i in range(len(values)):
                    is_positive = values[i] > gives[i] * multiplier
                    held += values[i] * is_positive
                    slope += gives[i] * is_positive
                    positive += is_positive
                if positive == before:
                    break
                if positive:
                    multiplier, before = (held - goal) / slope, positive
                else:
                    multiplier, before = (values[0] - goal) / gives[0], -1
            multipliers[cell, family] = multiplier
            for i in range(len(values)):
                shares[cell, first + i] = max(values[i] - gives[i] * multiplier, 0.0)
    return shares


@njit(cache=True)
def _round_up(
    counts: np.ndarray,
    real: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    margin_of: np.ndarray,
    n_margins: int,
    rng: np.random.Generator,
) -> None:
    """Cell by cell, round up where the cell and its margins so far are furthest short."""
    for family in range(len(starts) - 1):
        first, size = starts[family], starts[family + 1] - starts[family]
        short, claims = np.zeros((n_margins, size)), np.empty(size)
        for cell in range(len(real)):
            if parents[cell, family] == 0:
                continue
            left = parents[cell, family]
            for i in range(size):
                left -= counts[cell, first + i]
                fraction = real[cell, first + i] - counts[cell, first + i]
                claims[i] = fraction + 1e-6 * rng.random() - 1e6 * (fraction == 0)
                for margin in margin_of[cell]:
                    short[margin, i] += fraction
                    claims[i] += short[margin, i]
            # Bisect for a bar that just that many claims pass.
            low, high, bar = -1e7, 1e7, 0.5
            for _ in range(80):
                passing = 0
                for i in range(size):
                    passing += claims[i] > bar
                if passing == left:
                    break
                low, high = (bar, high) if passing > left else (low, bar)
                bar = (low + high) / 2
            else:
                bar = low
            for i in range(size):
                if left > 0 and claims[i] > bar:
                    left -= 1
                    counts[cell, first + i] += 1
                    for margin in margin_of[cell]:
                        short[margin, i] -= 1


@njit(cache=True)
def _meet_totals(
    counts: np.ndarray, real: np.ndarray, excess: np.ndarray, starts: np.ndarray
) -> None:
    """Move people from regions over their total to siblings under theirs, at the least cost."""
    for family in range(len(starts) - 1):
        first, stop = starts[family], starts[family + 1]
        short, n_short = np.zeros(stop - first, dtype=np.int64), 0
        for region in range(first, stop):
            short[n_short] = region
            n_short += excess[region] < 0
        for giver in range(first, stop):
            while excess[giver] > 0 and n_short:
                best, moved, place = -np.inf, 0, 0
                for cell in range(len(counts)):
                    if counts[cell, giver] == 0:
                        continue
                    over = counts[cell, giver] - real[cell, giver]
                    for i in range(max(n_short - _RECEIVERS, 0), n_short):
                        gain = over + real[cell, short[i]] - counts[cell, short[i]]
                        if gain > best:
                            best, moved, place = gain, cell, i
                taker = short[place]
                people = max(min(excess[giver], -excess[taker], counts[moved, giver]) // 8, 1)
                counts[moved, giver] -= people
                counts[moved, taker] += people
                excess[giver] -= people
                excess[taker] += people
                if excess[taker] == 0:
                    n_short -= 1
                    short[place] = short[n_short]
