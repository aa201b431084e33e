"""The integer problem on Gurobi, as a short series of linear programs.

Gurobi is slow to prove an integer quadratic program optimal. Linear pieces between integers
give the same optimum, and a tree's sums make every vertex whole. The pieces are one unit long
near a guess and longer further out; the guess moves until it is the solution.
"""

from typing import Any

import numpy as np

from popbench.errors import PopbenchError
from popbench.mechanisms.consistency.constraints import sum_constraints
from popbench.mechanisms.consistency.tree import Problem

_OTHERWISE = "or use `solver: exact`, which gives the same optimum without a licence"


def solve(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    try:
        import gurobipy
    except ImportError:
        raise PopbenchError(
            f"`solver: gurobi` needs gurobipy. Run `pip install gurobipy`, {_OTHERWISE}."
        ) from None
    try:
        settings = {"OutputFlag": 0, "Threads": 1, "Method": 1}
        with gurobipy.Env(params=settings) as env, gurobipy.Model(env=env) as model:
            return _solve_all(model, problem, rng)
    except gurobipy.GurobiError as error:
        if error.errno == gurobipy.GRB.Error.SIZE_LIMIT_EXCEEDED:
            raise PopbenchError(
                f"Your Gurobi licence is too small for a tree of {len(problem.tree):,} regions. "
                f"Point GRB_LICENSE_FILE at a full licence, {_OTHERWISE}."
            ) from None
        raise PopbenchError(
            f"Gurobi could not run: {error}. Point GRB_LICENSE_FILE at a valid licence, "
            f"{_OTHERWISE}."
        ) from None


def _solve_all(model: Any, problem: Problem, rng: np.random.Generator) -> np.ndarray:
    tree = problem.tree
    x = model.addMVar(len(tree))
    if len(tree) > 1:
        model.addConstr(sum_constraints(tree) @ x == 0)
    nodes = x.tolist()
    weights = np.broadcast_to(problem.weight_rows, problem.targets.shape)
    counts = np.zeros(problem.targets.shape, dtype=np.int64)
    for query, y in enumerate(problem.targets):
        ceiling = int(np.abs(y).sum()) + 1
        if problem.total is not None:
            ceiling = nodes[0].LB = int(problem.total[query])
        if ceiling == 0:
            continue
        x.UB = ceiling
        tilt = problem.jitter * (rng.random(len(y)) - 0.5) * tree.is_leaf
        strides = 4 ** np.arange(ceiling.bit_length() // 2 + 2)
        offsets = np.concatenate([-strides[::-1], [0], strides])
        guess, best = np.clip(np.rint(y), 0, ceiling), np.inf
        while True:
            points = guess[:, None] + offsets
            costs = weights[query, :, None] * (points - y[:, None]) ** 2 + tilt[:, None] * offsets
            for node, at, cost in zip(nodes, points.tolist(), costs.tolist(), strict=True):
                model.setPWLObj(node, at, cost)
            model.optimize()
            guess = np.rint(x.X)
            objective = weights[query] @ (guess - y) ** 2 + tilt @ guess
            if objective >= best:
                break
            counts[query], best = guess, objective
    return counts
