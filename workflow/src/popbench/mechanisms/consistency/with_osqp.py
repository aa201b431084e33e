"""The real-valued relaxation on OSQP, then a rounding that keeps the sums."""

import numpy as np
import osqp
from scipy import sparse

from popbench.mechanisms.consistency.constraints import sum_constraints
from popbench.mechanisms.consistency.exact import round_down_the_tree
from popbench.mechanisms.consistency.tree import Problem


def solve(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    tree, n = problem.tree, len(problem.tree)
    sums = sum_constraints(tree)
    bounded = np.flatnonzero(tree.is_leaf | (np.arange(n) == 0))
    rows = sparse.vstack([sums, sparse.identity(n, format="csr")[bounded]], format="csc")
    # The unknowns are the changes to the targets, so tolerances do not grow with the counts.
    lower = -(rows @ problem.targets.T.astype(float)).T.copy()
    upper = np.where(np.arange(rows.shape[0]) < sums.shape[0], lower, np.inf)
    total = np.full(len(lower), -1) if problem.total is None else problem.total
    if problem.total is not None:
        lower[:, sums.shape[0]] += total
        upper[:, sums.shape[0]] = lower[:, sums.shape[0]]
    weights = problem.weight_rows / problem.weight_rows.mean()
    model = osqp.OSQP()
    model.setup(
        sparse.diags(weights[0], format="csc"),
        np.zeros(n),
        rows,
        lower[0],
        upper[0],
        verbose=False,
        eps_abs=1e-2,
        eps_rel=1e-4,
        adaptive_rho_interval=25,  # by default it depends on the clock
    )
    counts = np.zeros(problem.targets.shape, dtype=np.int64)
    for query in np.flatnonzero(total):
        model.update(l=lower[query], u=upper[query])
        if len(weights) > 1:
            model.update(Px=weights[query])
        relaxed = np.maximum(problem.targets[query] + model.solve(raise_error=False).x, 0)
        round_down_the_tree(relaxed, total[query], tree.starts, rng.random(n), counts[query])
    return counts
