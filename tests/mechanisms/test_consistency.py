import itertools
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popbench import PopbenchError, consistent_counts
from popbench.mechanisms.consistency import exact, nearest_consistent


def random_tree(rng, levels, most_children, shuffled=True):
    """Ragged: some branches stop early."""
    parents, frontier = [-1], [0]
    for _ in range(levels - 1):
        grown = []
        for node in frontier:
            for _ in range(rng.integers(node == frontier[0], most_children + 1)):
                grown.append(len(parents))
                parents.append(node)
        frontier = grown
    name = rng.permutation(len(parents)) if shuffled else np.arange(len(parents))
    renamed = np.empty(len(parents), dtype=int)
    renamed[name] = [-1 if parent < 0 else name[parent] for parent in parents]
    return renamed


def leaf_matrix(parents):
    """(leaves, nodes): 1 where the node holds the leaf."""
    leaves = [node for node in range(len(parents)) if node not in parents]
    holds = np.zeros((len(leaves), len(parents)), dtype=int)
    for row, node in enumerate(leaves):
        while node >= 0:
            holds[row, node], node = 1, parents[node]
    return leaves, holds


def assert_feasible(counts, parents, total):
    leaves, holds = leaf_matrix(parents)
    assert counts.dtype.kind == "i" and counts.min() >= 0
    assert np.array_equal(counts[:, leaves] @ holds, counts)
    if total is not None:
        assert np.array_equal(counts[:, np.argmin(parents)], total)


def brute_force(noisy, parents, total, weights=1):
    leaves, holds = leaf_matrix(parents)
    candidates = np.array(list(itertools.product(range(8), repeat=len(leaves)))) @ holds
    if total is not None:
        candidates = candidates[candidates[:, np.argmin(parents)] == total]
    return (weights * (candidates - noisy) ** 2).sum(axis=1).min()


def small_tree(rng, levels):
    while len(leaf_matrix(parents := random_tree(rng, levels, 3))[0]) > 5:
        pass
    return parents


@given(st.integers(0, 10**6), st.integers(1, 4), st.booleans())
def test_objective_equals_brute_force(seed, levels, fixed):
    rng = np.random.default_rng(seed)
    parents = small_tree(rng, levels)
    noisy = rng.integers(-6, 8, (4, len(parents)))
    total = rng.integers(0, 8, 4) if fixed else None
    counts = consistent_counts(noisy, parents, total=total, rng=rng)
    assert_feasible(counts, parents, total)
    for query, row in enumerate(noisy):
        best = brute_force(row, parents, total[query] if fixed else None)
        assert ((counts[query] - row) ** 2).sum() == best


@pytest.mark.parametrize("solver", ["exact", "gurobi"])
@given(seed=st.integers(0, 10**6), levels=st.integers(2, 4))
def test_weighted_real_targets_equal_brute_force(solver, seed, levels):
    rng = np.random.default_rng(seed)
    parents = small_tree(rng, levels)
    targets, weights = rng.uniform(-4, 7, (1, len(parents))), rng.lognormal(0, 2, len(parents))
    counts = nearest_consistent(targets, parents, weights, None, solver, rng)
    assert_feasible(counts, parents, None)
    best = brute_force(targets[0], parents, None, weights)
    assert (weights * (counts - targets) ** 2).sum() == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("levels", [2, 3, 4])
@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("size", [5, 3000])
def test_exact_equals_gurobi_and_osqp_is_near(levels, fixed, size):
    rng = np.random.default_rng([levels, size])
    for _ in range(3):
        parents = random_tree(rng, levels, {2: 40, 3: 7, 4: 4}[levels])
        leaves, holds = leaf_matrix(parents)
        truth = rng.poisson(size * rng.random((6, len(leaves))) ** 4) @ holds
        noisy = truth + rng.integers(-25, 26, truth.shape)
        total = truth[:, np.argmin(parents)] if fixed else None
        cost = {}
        for solver in ("exact", "gurobi", "osqp"):
            counts = consistent_counts(noisy, parents, total=total, solver=solver, rng=rng)
            assert_feasible(counts, parents, total)
            cost[solver] = ((counts - noisy) ** 2).sum(axis=1)
        assert np.array_equal(cost["exact"], cost["gurobi"])
        assert (cost["exact"] <= cost["osqp"]).all()
        assert (cost["osqp"] <= 1.05 * cost["exact"] + len(parents)).all()


def test_a_poor_start_still_reaches_the_optimum(monkeypatch):
    rng = np.random.default_rng(3)
    parents = random_tree(rng, 4, 5)
    noisy = rng.integers(-(10**6), 10**6, (10, len(parents)))
    best = ((consistent_counts(noisy, parents) - noisy) ** 2).sum(axis=1)
    monkeypatch.setattr(exact, "_MOST_ACTIVE_SET_PASSES", 1)
    assert np.array_equal(((consistent_counts(noisy, parents) - noisy) ** 2).sum(axis=1), best)


@pytest.mark.parametrize("parents", [[-1, 0, 0, 0, 0], [-1, 0, 0, 1, 1, 2, 2]])
@pytest.mark.parametrize("solver", ["exact", "gurobi", "osqp"])
def test_ties_favour_no_region(parents, solver):
    noisy, total = np.zeros((1200, len(parents)), dtype=int), np.ones(1200, dtype=int)
    rng = np.random.default_rng(0)
    counts = consistent_counts(noisy, parents, total=total, solver=solver, rng=rng)
    assert counts[:, -4:].mean(axis=0) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("parents", [[-1, 0, 0, 0], [-1, 0, 0, 1, 1, 2, 2]])
def test_huge_consistent_counts_come_back_unchanged(parents):
    leaves, holds = leaf_matrix(np.array(parents))
    truth = np.random.default_rng(0).integers(0, 10**13, (5, len(leaves))) @ holds
    assert np.array_equal(consistent_counts(truth, parents), truth)
    assert np.array_equal(consistent_counts(truth, parents, total=truth[:, 0]), truth)


@pytest.mark.parametrize(
    ("noisy", "parents", "options", "cause"),
    [
        ([[1, 2]], [-1, -1], {}, "one −1"),
        ([[1, 2]], [-1, 5], {}, "one −1"),
        ([[1, 2, 3]], [-1, 2, 1], {}, "cycle"),
        ([[1, 2]], [-1, 0, 0], {}, "shape"),
        ([[1.5, 2]], [-1, 0], {}, "whole numbers"),
        ([[np.nan, 2]], [-1, 0], {}, "whole numbers"),
        ([[2**55, 2]], [-1, 0], {}, "too large"),
        ([[1, 2]], [-1, 0], {"total": [-1]}, "non-negative"),
        ([[1, 2]], [-1, 0], {"solver": "gurobbi"}, "Did you mean 'gurobi'"),
    ],
)
def test_bad_arguments_name_the_cause(noisy, parents, options, cause):
    with pytest.raises(PopbenchError, match=cause):
        consistent_counts(noisy, parents, **options)


def test_gurobi_missing_or_unlicensed_says_what_to_do(monkeypatch):
    import gurobipy

    for code, cause in [(10010, "too small for a tree of 2 regions"), (10009, "valid licence")]:

        def refuse(code=code, **_):
            raise gurobipy.GurobiError(code, "refused")

        monkeypatch.setattr(gurobipy, "Env", refuse)
        with pytest.raises(PopbenchError, match=f"{cause}.*solver: exact"):
            consistent_counts([[1, 2]], [-1, 0], solver="gurobi")
    monkeypatch.setitem(sys.modules, "gurobipy", None)
    with pytest.raises(PopbenchError, match="pip install gurobipy"):
        consistent_counts([[1, 2]], [-1, 0], solver="gurobi")
