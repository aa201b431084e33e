"""The nearest counts that are non-negative integers and sum to their parents."""

from importlib import import_module
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from popbench.errors import PopbenchError, suggestion
from popbench.mechanisms.consistency.tree import Problem, Tree

Solver = Literal["exact", "gurobi", "osqp"]

_MODULES = {
    "exact": "popbench.mechanisms.consistency.exact",
    "gurobi": "popbench.mechanisms.consistency.with_gurobi",
    "osqp": "popbench.mechanisms.consistency.with_osqp",
}
# Costs are compared as doubles, which hold integers exactly up to 2**53.
_LARGEST_SUM = 2**50


def consistent_counts(
    noisy: ArrayLike,
    parents: ArrayLike,
    *,
    total: ArrayLike | None = None,
    solver: str = "exact",
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """The non-negative, consistent integer array nearest to `noisy` in L2.

    `noisy` is (queries, nodes) and `parents[i]` is node i's parent, −1 for the root. `total`
    (queries,) fixes the root; None leaves it free. `rng` breaks ties. `"gurobi"` is exact too;
    `"osqp"` is feasible but only near the optimum.
    """
    fixed = None if total is None else _whole(total, "total")
    return nearest_consistent(_whole(noisy, "noisy"), parents, None, fixed, solver, rng)


def nearest_consistent(
    targets: np.ndarray,
    parents: ArrayLike,
    weights: np.ndarray | None,
    total: np.ndarray | None,
    solver: str,
    rng: np.random.Generator | None,
) -> np.ndarray:
    """As `consistent_counts`, for real targets and positive weights on the squared errors."""
    if solver not in _MODULES:
        raise PopbenchError(f"No solver '{solver}'. {suggestion(solver, get_args(Solver))}")
    tree = Tree.from_parents(_whole(parents, "parents"))
    if targets.ndim != 2 or targets.shape[1] != len(tree):
        raise PopbenchError(f"noisy must have shape (queries, {len(tree)}), not {targets.shape}.")
    if total is not None and (total.shape != targets.shape[:1] or (total < 0).any()):
        raise PopbenchError("total must hold one non-negative count for each query.")
    if not len(targets):
        return np.zeros(targets.shape, dtype=np.int64)
    largest = max(float(targets.max()), -float(targets.min()))
    if (total is not None and total.max() > _LARGEST_SUM) or (
        largest * len(tree) > _LARGEST_SUM
        and np.abs(targets, dtype=float).sum(axis=1).max() > _LARGEST_SUM
    ):
        raise PopbenchError("A query's counts add up to more than 2**50, too large to be exact.")
    if weights is not None:
        weights = tree.to_sorted(np.atleast_2d(weights).astype(np.float64))
    problem = Problem(tree, tree.to_sorted(targets), weights, total)
    solve = import_module(_MODULES[solver]).solve
    return tree.to_given(solve(problem, np.random.default_rng(rng)))


def _whole(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    whole = array.dtype.kind == "i" or (
        array.dtype.kind in "uf" and bool(np.all((np.abs(array) < 2.0**62) & (array // 1 == array)))
    )
    if not whole:
        raise PopbenchError(f"{name} must hold whole numbers.")
    return array.astype(np.int64, copy=False)
