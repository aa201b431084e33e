"""The exact solver. docs/methods.md has the argument for its optimality."""

import numpy as np
from numba import njit

from popbench.mechanisms.consistency.tree import Problem

_MOST_ACTIVE_SET_PASSES = 40


def solve(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    if problem.tree.is_star and problem.total is not None and problem.has_integer_costs:
        return _solve_stars(problem.targets, np.ascontiguousarray(problem.total), rng)
    total = np.full(len(problem.targets), -1) if problem.total is None else problem.total
    return _solve_trees(
        problem.targets.astype(np.float64),
        problem.weight_rows,
        np.ascontiguousarray(total),
        problem.tree.starts,
        problem.jitter,
        rng,
        _MOST_ACTIVE_SET_PASSES,
    )


@njit(cache=True)
def _solve_stars(noisy: np.ndarray, total: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two levels, fixed root: shift all leaves by the largest integer that fits the total."""
    counts = np.zeros(noisy.shape, dtype=np.int64)
    eligible = np.empty(noisy.shape[1], dtype=np.int64)
    for query in range(len(noisy)):
        goal = total[query]
        if goal == 0:
            continue
        leaves, out = noisy[query, 1:], counts[query, 1:]
        counts[query, 0] = goal
        # Newton's method from above, on the convex sum of the clipped leaves.
        shift, placed, positive = 0, leaves.sum(), len(leaves)
        while True:
            shift += (goal - placed) // positive
            placed = positive = 0
            for i in range(len(leaves)):
                out[i] = max(leaves[i] + shift, 0)
                placed += out[i]
                positive += out[i] > 0
            if placed <= goal:
                break
        n_eligible = 0
        for i in range(len(leaves)):
            eligible[n_eligible] = i
            n_eligible += leaves[i] + shift >= 0
        for _ in range(goal - placed):
            pick = int(rng.random() * n_eligible)
            out[eligible[pick]] += 1
            n_eligible -= 1
            eligible[pick] = eligible[n_eligible]
    return counts


@njit(cache=True)
def _solve_trees(
    targets: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
    starts: np.ndarray,
    jitter: float,
    rng: np.random.Generator,
    passes: int,
) -> np.ndarray:
    """Round the real-valued optimum, then make unit moves until none helps. −1 frees a root."""
    n = targets.shape[1]
    counts = np.zeros(targets.shape, dtype=np.int64)
    relaxed, tilt, halves = np.empty(n), np.zeros(n), np.full(n, 0.5)
    for query in range(len(targets)):
        if total[query] == 0:
            continue
        y, w, x = targets[query], weights[min(query, len(weights) - 1)], counts[query]
        converged = _relax(y, w, total[query], starts, relaxed, passes)
        round_down_the_tree(relaxed, total[query], starts, halves, x)
        for v in range(n):
            if starts[v] == starts[v + 1]:
                tilt[v] = jitter * (rng.random() - 0.5)
        # Should the start be poor, long moves come first, so time still grows as a logarithm.
        stride = 1 if converged else max(x[0], int(np.abs(y).max()), 1)
        while stride:
            if not _improve(y, w, tilt, total[query] < 0, starts, stride, x):
                stride //= 2
    return counts


@njit(cache=True)
def _relax(
    y: np.ndarray, w: np.ndarray, total: int, starts: np.ndarray, x: np.ndarray, passes: int
) -> bool:
    """The real-valued optimum, by an active set of leaves. Leaves end up non-negative.

    With the set fixed, the sum under a node is `base + slope × price`, where the price is half
    the marginal cost of a unit there.
    """
    n = len(y)
    base, slope, price = np.empty(n), np.empty(n), np.zeros(n)
    for v in range(n):
        x[v] = 1.0
    for _ in range(passes):
        for v in range(n - 1, -1, -1):
            if starts[v] == starts[v + 1]:
                base[v], slope[v] = (y[v], 1 / w[v]) if x[v] > 0 else (0.0, 0.0)
                continue
            below = give = 0.0
            for child in range(starts[v], starts[v + 1]):
                below += base[child]
                give += slope[child]
            slope[v] = give / (1 + w[v] * give)
            base[v] = below - slope[v] * w[v] * (below - y[v])
        price[0] = (total - base[0]) / slope[0] if total >= 0 and slope[0] > 0 else 0.0
        settled = True
        for v in range(n):
            if starts[v] == starts[v + 1]:
                value = max(y[v] + price[v] / w[v], 0.0)
                settled &= (value > 0) == (x[v] > 0) or max(value, x[v]) < 1e-6
                x[v] = value
                continue
            passed_on = price[v] - w[v] * (base[v] + slope[v] * price[v] - y[v])
            for child in range(starts[v], starts[v + 1]):
                price[child] = passed_on
        if settled:
            return True
    return False


@njit(cache=True)
def round_down_the_tree(
    relaxed: np.ndarray, total: int, starts: np.ndarray, offsets: np.ndarray, x: np.ndarray
) -> None:
    """Share each node's integer among its children in proportion to their leaves' values.

    Independent uniform `offsets`, one for each node, make the rounding unbiased.
    """
    for v in range(len(x) - 1, -1, -1):
        if starts[v] < starts[v + 1]:
            relaxed[v] = 0.0
            for child in range(starts[v], starts[v + 1]):
                relaxed[v] += relaxed[child]
    x[0] = total if total >= 0 else int(relaxed[0] + 0.5)
    for v in range(len(x)):
        running, given = 0.0, 0
        for child in range(starts[v], starts[v + 1]):
            running += relaxed[child]
            so_far = x[v]
            if child + 1 < starts[v + 1] and relaxed[v] > 0:
                so_far = min(int(running / relaxed[v] * x[v] + offsets[v]), x[v])
            x[child] = so_far - given
            given = so_far


@njit(cache=True)
def _improve(
    y: np.ndarray,
    w: np.ndarray,
    tilt: np.ndarray,
    free_root: bool,
    starts: np.ndarray,
    stride: int,
    x: np.ndarray,
) -> bool:
    """Make the best change in which every node moves by −stride, 0 or +stride, if one helps."""
    n = len(x)
    # [2v] and [2v + 1]: what the subtree's last stride costs, and what one more would.
    costs = np.empty(2 * n)
    cheapest = np.empty(2 * n, dtype=np.int64)
    for v in range(n - 1, -1, -1):
        first, m = 2 * starts[v], starts[v + 1] - starts[v]
        last_stride, next_stride = (tilt[v] if x[v] >= stride else -np.inf), tilt[v]
        if m:
            order = np.argsort(costs[first : first + 2 * m])
            for i in range(2 * m):
                cheapest[first + i] = first + order[i]
            last_stride, next_stride = costs[first + order[m - 1]], costs[first + order[m]]
        costs[2 * v] = last_stride + w[v] * (2 * (x[v] - y[v]) - stride)
        costs[2 * v + 1] = next_stride + w[v] * (2 * (x[v] - y[v]) + stride)
    move = np.full(n, -1, dtype=np.int64)
    move[0] = int(costs[1] < 0) - int(costs[0] > 0) if free_root else 0
    change = size = 0.0
    for v in range(n):
        first, m = 2 * starts[v], starts[v + 1] - starts[v]
        if m:
            for i in range(first, first + m + move[v]):
                move[cheapest[i] >> 1] += 1
        term = move[v] * (w[v] * (2 * (x[v] - y[v]) + move[v] * stride) + tilt[v])
        change += term
        size += abs(term)
    # A gain within rounding error is a tie, and chasing it could go round in circles.
    if change >= -1e-16 * size:
        return False
    for v in range(n):
        x[v] += stride * move[v]
    return True
