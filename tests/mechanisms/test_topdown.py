import itertools

import numpy as np
import pytest

import popbench
from builders import make_population, make_schema
from popbench.mechanisms.topdown import PaperTopDown, StrictTopDown, ZcdpTopDown

POPULATION = make_population(make_schema(fanouts=(2, 3)))
# All cells of two tables, so every record satisfies exactly two queries.
TABLES = popbench.Workload(
    POPULATION.schema,
    tuple(
        ((f, (a,)), (2, (b,))) for f in (0, 1) for a, b in itertools.product(range(f + 2), range(4))
    ),
)


def release(mechanism, epsilon=0.5):
    budget = popbench.Budget(epsilon)
    return popbench.make_release(mechanism, POPULATION, TABLES, budget, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("mechanism", "scale"),
    [
        (PaperTopDown(), 2 * 3 / 0.5),
        (StrictTopDown(), 3 * 2 / 0.5),
        (ZcdpTopDown(), (3 * 2 / (2 * popbench.Budget(0.5).rho)) ** 0.5),
    ],
)
def test_noise_has_the_defined_scale_at_each_level(mechanism, scale):
    assert [entry.scale for entry in release(mechanism).guarantee.ledger] == pytest.approx(
        [scale] * 3
    )


def test_only_the_papers_version_has_exact_totals():
    totals = popbench.count(POPULATION, TABLES)[:, 0]
    assert np.array_equal(release(PaperTopDown()).answer(TABLES)[:, 0], totals)
    assert not np.array_equal(release(ZcdpTopDown()).answer(TABLES)[:, 0], totals)


@pytest.mark.parametrize("solver", ["exact", "gurobi", "osqp"])
def test_the_level_split_moves_accuracy_to_the_favoured_level(solver):
    truth = popbench.count(POPULATION, TABLES)
    made = [release(ZcdpTopDown(level_split=s, solver=solver)) for s in ([98, 1, 1], [1, 1, 98])]
    costs = [entry.cost / made[0].guarantee.rho for entry in made[0].guarantee.ledger]
    assert costs == pytest.approx([0.98, 0.01, 0.01])
    for_root, for_leaves = (np.abs(one.answer(TABLES) - truth) for one in made)
    assert for_root[:, 0].mean() < for_leaves[:, 0].mean()
    assert for_leaves[:, -6:].mean() < for_root[:, -6:].mean()


def test_a_split_of_the_wrong_length_is_refused():
    with pytest.raises(popbench.PopbenchError, match="2 shares, but the hierarchy has 3"):
        release(ZcdpTopDown(level_split=[1, 2]))


def test_tables_answer_their_own_queries_and_no_others():
    made = release(PaperTopDown())
    some = popbench.Workload(POPULATION.schema, TABLES.queries[5:2:-1])
    assert np.array_equal(made.answer(some), made.answer(TABLES)[5:2:-1])
    assert made.answer(popbench.Workload(POPULATION.schema, (((0, (0,)),),))) is None
