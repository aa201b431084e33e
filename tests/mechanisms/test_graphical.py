import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

import popbench
from builders import constrained, make_population, make_schema, make_table
from popbench import limits
from popbench.data.rules import rules_of
from popbench.mechanisms.aim import AIM
from popbench.mechanisms.aim.demand import demand
from popbench.mechanisms.aim.rounds import Candidates, measure_adaptively
from popbench.mechanisms.baselines import Independent
from popbench.mechanisms.graphical.contracted import ContractedModel
from popbench.mechanisms.graphical.elimination import model_cells
from popbench.mechanisms.graphical.engines import estimate
from popbench.mechanisms.graphical.marginals import NoisyMarginal, fitting_loss
from popbench.mechanisms.graphical.merging import Merging
from popbench.mechanisms.graphical.native import NativeModel
from popbench.mechanisms.mst import MST, measure_tree
from popbench.mechanisms.rounding import draw
from popbench.privacy.noise import SeededNoise

POPULATION = make_population(make_schema(sizes=(2, 3, 4)), people=5000)
NO_QUERIES = popbench.Workload(POPULATION.schema, ())


def ledger_for(epsilon):
    return popbench.Ledger(popbench.Budget(epsilon), "zcdp", SeededNoise(np.random.default_rng(0)))


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_fit_equals_least_squares_over_the_whole_table(seed):
    """On any graph, loops and repeated cliques included."""
    rng, sizes, total = np.random.default_rng(seed), (2, 3, 2, 3, 2), 1000
    joint = total * rng.dirichlet(np.full(math.prod(sizes), 0.5)).reshape(sizes)
    cells = np.eye(joint.size).reshape(*sizes, -1)
    measured, rows = [], []
    for _ in range(6):
        clique = tuple(sorted(rng.choice(5, rng.integers(1, 4), replace=False).tolist()))
        others, sigma = tuple(set(range(5)) - set(clique)), rng.uniform(10, 30)
        measured.append(NoisyMarginal(clique, rng.normal(joint.sum(others), sigma), sigma))
        rows.append(cells.sum(others).reshape(-1, joint.size) / sigma)
    observed = np.concatenate([m.counts.ravel() / m.sigma for m in measured])
    best = nnls(np.vstack([*rows, np.full(joint.size, 1e3)]), np.append(observed, 1e3 * total))[1]
    for engine in (NativeModel, ContractedModel):
        loss = fitting_loss(engine(sizes, measured, total).fit(2500), measured)
        assert loss == pytest.approx(best**2 / 2, rel=5e-3, abs=5e-3)


def test_both_ways_of_inference_agree_and_records_follow_the_model():
    """Rows long enough to be split into blocks, a loop, and a column of one value."""
    rng, sizes = np.random.default_rng(0), (3, 4, 20, 1, 17, 5)
    cliques = [(0, 1, 2, 4), (2, 4, 5), (0, 5), (1, 3), (1, 5), (3,)]
    tables = [rng.random([sizes[c] for c in clique]) for clique in cliques]
    measured = [
        NoisyMarginal(c, 1e5 * t / t.sum(), 1.0) for c, t in zip(cliques, tables, strict=True)
    ]
    flat, tree = (kind(sizes, measured, 1e5).fit(30) for kind in (NativeModel, ContractedModel))
    columns = tree.generate(100_000, rng)
    for clique in cliques:
        assert tree.marginal(clique) == pytest.approx(flat.marginal(clique), rel=1e-6)
    drawn = np.bincount(columns[0] * 5 + columns[5]).reshape(3, 5)
    assert drawn == pytest.approx(tree.marginal((0, 5)), rel=0.03)


def test_a_models_size_is_that_of_its_maximal_cliques():
    assert model_cells((2, 3, 5, 7), [(0, 1, 2), (1, 2), (2, 3)]) == 2 * 3 * 5 + 5 * 7


@pytest.mark.parametrize("mechanism", [MST(), AIM(), Independent()])
def test_the_models_themselves_hold_the_zeros_and_measure_none(mechanism):
    population, sizes = constrained(POPULATION), []

    class Watched(SeededNoise):
        def gaussian(self, counts, sigma):
            sizes.append(counts.size)
            return super().gaussian(counts, sigma)

    rng, rules = np.random.default_rng(0), rules_of(population.schema)
    ledger = popbench.Ledger(popbench.Budget(1), "zcdp", Watched(rng))
    workload = popbench.random_workloads(population.schema, 2, 20, rng)[0]
    records = mechanism.run(population, workload, ledger, rng).records
    assert (rules.first_broken(records.codes) < 0).all() and 1 not in records.region
    assert sizes[:4] == [2, 3, 4, 2]
    assert np.abs(records.marginal([1]) - population.marginal([1])).max() < 60


def test_mst_passes_over_pairs_too_large_to_measure(monkeypatch):
    monkeypatch.setattr(limits, "MODEL_CELLS", 6)
    ledger = ledger_for(100)
    tree = measure_tree(POPULATION, ledger)
    assert sorted(m.clique for m in tree.measured[4:]) == [(0, 1), (0, 3)]
    assert all(np.abs(m.counts - POPULATION.marginal(m.clique)).max() < 5 for m in tree.measured)
    assert ledger.spent == pytest.approx(ledger.total)


def test_aim_refuses_a_workload_with_too_many_marginals():
    schema = make_schema(sizes=(2,) * 60)
    with pytest.raises(popbench.PopbenchError, match="Marginals for AIM"):
        AIM().check_limits(
            schema, popbench.Workload(schema, (tuple((f, (0,)) for f in range(60)),))
        )


def test_aim_weighs_a_table_by_its_priority_whatever_its_size():
    schema = POPULATION.schema
    small = replace(make_table(schema, [0]), priority=3, depth=0)
    large = make_table(schema, [1, 2])
    workload = popbench.Workload(schema, (*small.cells, *large.cells), (small, large))
    assert demand(workload) == {(0,): 3, (1, 2, 3): 1}


def test_the_tuned_engine_is_held_to_private_pgm():
    tree = measure_tree(POPULATION, ledger_for(0.1))
    ours, stock = (
        estimate(engine, tree.sizes, tree.measured, tree.total, 2500)
        for engine in ("native", "private-pgm")
    )
    assert fitting_loss(ours, tree.measured) <= fitting_loss(stock, tree.measured) * (1 + 1e-6)
    for marginal in tree.measured:
        assert ours.marginal(marginal.clique) == pytest.approx(
            stock.marginal(marginal.clique), abs=2
        )
    state = np.random.get_state()[1].copy()
    first, again = (stock.generate(500, np.random.default_rng(1)) for _ in range(2))
    assert np.array_equal(first, again) and np.array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize("engine", ["native", "private-pgm"])
def test_mst_recovers_its_measured_marginals_at_a_huge_epsilon(engine):
    budget, rng = popbench.Budget(1e6), np.random.default_rng(0)
    made = popbench.make_release(MST(engine=engine), POPULATION, NO_QUERIES, budget, rng)
    # The test population is a chain: region, then each feature in turn.
    edges = [entry.purpose for entry in made.guarantee.ledger if "×" in entry.purpose]
    assert sorted(edges) == ["columns 0 × 1", "columns 0 × 3", "columns 1 × 2"]
    for pair in [(0, 1), (0, 3), (1, 2)]:
        assert np.abs(made.records.marginal(pair) - POPULATION.marginal(pair)).max() <= 3


def test_mst_spends_as_published():
    ledger, d = ledger_for(1), 4
    measure_tree(POPULATION, ledger)
    rho = ledger.total
    expected = [math.sqrt(3 * d / (2 * rho))] * d
    expected += [2 / math.sqrt(8 * (rho / 3) / (d - 1))] * (d - 1)
    expected += [math.sqrt(3 * (d - 1) / (2 * rho))] * (d - 1)
    assert [entry.scale for entry in ledger.entries] == pytest.approx(expected)


def test_rare_values_merge_and_come_back_evenly():
    merging = Merging(NoisyMarginal((0,), np.array([100, 5, 50, -3, 29]), sigma=10))
    marginal = merging.marginal()
    assert marginal.counts.tolist() == [100, 50, 31]
    assert marginal.sigma == pytest.approx([10, 10, 10 * 3**0.5])
    values = merging.undo(np.repeat([0, 1, 2], [4, 2, 9]), np.random.default_rng(0))
    assert np.bincount(values).tolist() == [4, 3, 2, 3, 3]


def test_rounding_is_tight_unbiased_and_invents_no_correlation():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [7, 20_000])
    chances = np.array([[0.1, 0.0, 0.9], [2.0, 1.0, 1.0]])
    draws = np.array([draw(group, chances, rng) for _ in range(300)])
    assert set((draws[:, :7] == 0).sum(axis=1)) == {0, 1} and not (draws[:, :7] == 1).any()
    assert (draws[:, :7] == 0).sum(axis=1).mean() == pytest.approx(0.7, abs=0.1)
    assert np.bincount(draws[0, 7:]).tolist() == [10_000, 5000, 5000]
    assert abs(np.corrcoef(draws[0, 7:], draws[1, 7:])[0, 1]) < 0.03


def parity_population():
    """The third feature is the sum of the others, which no pair of them shows."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2, (2, 4000))
    return popbench.Population(make_schema((2, 2, 2)), [a, b, a ^ b], rng.integers(0, 3, 4000))


@pytest.mark.parametrize("engine", ["native", "private-pgm"])
def test_aim_finds_a_three_way_relation(engine):
    population, rng = parity_population(), np.random.default_rng(0)
    workload = popbench.random_workloads(population.schema, 3, 8, rng)[0]
    made = popbench.make_release(AIM(engine=engine), population, workload, popbench.Budget(3), rng)
    a, b, c = made.records.codes
    assert (a ^ b == c).mean() > 0.98


def test_aim_keeps_to_its_cap():
    population, rng = make_population(make_schema((5, 5, 5, 5)), 20_000), np.random.default_rng(0)
    workload = popbench.random_workloads(population.schema, 3, 50, rng)[0]
    capped, free = (
        measure_adaptively(population, workload, ledger_for(100), rng, cap, 4, 20)[1]
        for cap in (120, 10**5)
    )
    sizes = population.schema.column_sizes
    capped, free = (model_cells(sizes, [m.clique for m in made]) for made in (capped, free))
    assert capped <= 120 < free


def test_aims_candidate_errors_equal_plain_counting():
    workload = popbench.random_workloads(POPULATION.schema, 2, 26, np.random.default_rng(0))[0]
    candidates, other = (
        Candidates(POPULATION, workload, 10**6),
        make_population(POPULATION.schema, 9000, 1),
    )
    subsets = {c for n in (1, 2, 3) for c in itertools.combinations(range(4), n)} - {(0, 1, 2)}
    assert set(candidates.cliques) == subsets
    chosen = np.array([0, 1, 2, 4, 7, 8, 12])
    found = candidates.errors(np.vstack([other.codes, other.region], dtype=np.int32), chosen)
    cliques = [candidates.cliques[index] for index in chosen]
    assert found.tolist() == [
        np.abs(other.marginal(c) - POPULATION.marginal(c)).sum() for c in cliques
    ]
