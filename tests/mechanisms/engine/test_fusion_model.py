"""Fusion's model and sketches, and its answers to queries that are in no table."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import popbench
from builders import Silent, count_by_hand, make_population, make_schema
from popbench.mechanisms.engine.model.coarsening import Coarsening
from popbench.mechanisms.engine.model.fitting import Evidence, Fit, NoisyCounts
from popbench.mechanisms.engine.model.mixture import Mixture, independent
from popbench.mechanisms.engine.model.selecting import measure_worst_marginals
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.engine.model.sketches import PairSketch, RegionSketch
from popbench.mechanisms.fusion import Fusion
from popbench.mechanisms.mst import MST
from popbench.queries.incidence import incidence

SCHEMA = make_schema((2, 3, 4), fanouts=(2, 2))
POPULATION = make_population(SCHEMA, 3000)
VALUES = popbench.Workload(SCHEMA, tuple(((f, (v,)),) for f in range(3) for v in range(f + 2)))
KNOWN, UNKNOWN = popbench.random_workloads(SCHEMA, 2, 13, np.random.default_rng(0))
SMALL = Fusion(components=24, fits=2, steps=200, probes=5000)


WITH_EVERYONE = popbench.Workload(SCHEMA, ((), *KNOWN.queries))
SIZES = popbench.count(POPULATION, WITH_EVERYONE)[0].astype(float)


def measured(kind, population, axes=6):
    ledger = popbench.Ledger(popbench.Budget(1), "zcdp", noise := Silent())
    settings = Settings(axes=axes, clipping=100, most_clipped=0.5)
    last = ledger, settings, np.random.default_rng(0)
    if kind is PairSketch:
        sketch = PairSketch(population, VALUES, POPULATION, 3000, ledger.total, *last)
    else:
        costs = ledger.total * np.array([0.2, 0.3, 0.5])
        sketch = RegionSketch(population, WITH_EVERYONE, POPULATION, 3000, costs, "test", *last)
    return sketch, ledger, noise.sent


def test_incidence_equals_the_definition():
    population = make_population(SCHEMA, 20_001)
    blocks = list(incidence(population, KNOWN))
    by_leaf = sum(rows.T @ np.eye(4, dtype=int)[regions] for rows, regions in blocks)
    assert len(blocks) > 1 and np.array_equal(by_leaf, count_by_hand(population, KNOWN)[:, -4:])


@pytest.mark.parametrize("axes", [3, 256])
@pytest.mark.parametrize("kind", [PairSketch, RegionSketch])
def test_no_possible_record_exceeds_the_sensitivity_and_some_reach_it(kind, axes):
    base = POPULATION.take(np.arange(50))
    _, ledger, before = measured(kind, base, axes)
    ratios = []
    for *codes, region in itertools.product(*map(range, SCHEMA.sizes), (0, 3)):
        grown = popbench.Population(
            SCHEMA, np.column_stack([base.codes, codes]), np.append(base.region, region)
        )
        moves = zip(ledger.entries, before, measured(kind, grown, axes)[2], strict=True)
        ratios += [np.linalg.norm(new - old) / entry.sensitivity for entry, old, new in moves]
    assert 0.99 < max(ratios) <= 1


@pytest.mark.parametrize("kind", [PairSketch, RegionSketch])
def test_restoring_from_the_right_model_undoes_the_clipping(kind):
    sketch = measured(kind, POPULATION)[0]
    rows, regions = next(incidence(POPULATION, sketch.workload))
    truth = sketch.add_up(rows, np.ones(len(regions), dtype=int), regions).astype(np.float32)
    truth = sketch.whitening.centred(truth)
    biased = np.abs(sketch.sums - truth).max()
    sketch.restore_clipped(POPULATION, SIZES)
    assert np.abs(sketch.sums - truth).max() < 1e-3 * biased


def random_mixture(rng, components=5):
    chances = np.vstack([rng.dirichlet(np.ones(n), components).T for n in SCHEMA.sizes])
    people = rng.uniform(50, 250, (4, components))
    return Mixture(SCHEMA, chances.astype(np.float32), people.astype(np.float32))


def test_gradients_equal_finite_differences_of_the_loss_over_all_records():
    rng, design = np.random.default_rng(0), Settings(components=5)
    pairs, regions = sketches = [measured(k, POPULATION)[0] for k in (PairSketch, RegionSketch)]
    for sketch in sketches:
        sketch.restore_clipped(POPULATION, SIZES)
    counts = popbench.count(POPULATION, VALUES)[:, :3]
    terms = [NoisyCounts(VALUES, counts, np.array(0.001)), regions]
    coarse = Coarsening.of(SCHEMA, np.split(counts[:, 0], [2, 5]), 100)
    state = Fit(Evidence(coarse, SIZES[-4:], pairs, terms), counts[:, 0] / 3000, design, rng)
    for weights in state.weights.values():
        weights += 0.3 * rng.standard_normal(weights.shape)
    state.learn_tilt_prior()
    cells = np.array(list(itertools.product(range(4), *map(range, SCHEMA.sizes)))).T
    everyone = popbench.Population(SCHEMA, cells[1:], cells[0])

    def loss():
        mixture, w = state.mixture(), state.weights
        factors = mixture.chances[cells[1:] + SCHEMA.offsets[:-1, None]].astype(float)
        mass = (factors.prod(axis=0) * mixture.people[cells[0]]).sum(axis=1)
        values, asked = (next(incidence(everyone, q))[0].toarray() for q in (VALUES, WITH_EVERYONE))
        homes = SCHEMA.hierarchy.aggregate(np.eye(4)[cells[0]]) * mass[:, None]
        total = 0.001 * np.sum((values.T @ homes[:, :3] - counts) ** 2) / 2
        for sketch, s in zip(sketches, [(values.T * mass) @ values, asked.T @ homes], strict=True):
            # A quadratic's value, up to a constant, from its gradient at s and at 0.
            total += np.sum(s * (sketch.gradient(s) + sketch.gradient(0 * s))) / 2
        total += np.sum((w["values"] - state.centre) ** 2) / design.value_spread**2 / 2
        total += np.sum(w["own"] ** 2) / 2 + np.sum(w["free"] ** 2) / design.region_spread**2 / 2
        return total + np.sum(w["tilt"] @ state.tilt_precision * w["tilt"]) / 2

    for name, gradient in state.gradients(terms).items():
        step = (0.003 * np.sign(gradient) * rng.random(gradient.shape)).astype(np.float32)
        state.weights[name] += step
        above = loss()
        state.weights[name] -= 2 * step
        assert (above - loss()) / 2 == pytest.approx(np.sum(gradient * step), rel=0.01), name
        state.weights[name] += step


def release(mechanism, epsilon, population=POPULATION):
    budget, rng = popbench.Budget(epsilon), np.random.default_rng(0)
    return popbench.make_release(mechanism, population, KNOWN, budget, rng)


def test_the_error_on_known_queries_goes_to_zero():
    truth = popbench.count(POPULATION, KNOWN)
    errors = [np.abs(release(SMALL, e).answer(KNOWN) - truth).mean() for e in (0.1, 3, 30, 3000)]
    assert errors == sorted(errors, reverse=True) and errors[-1] == 0


def test_unknown_queries_beat_a_tree_where_the_data_is_not_one():
    population = random_mixture(np.random.default_rng(2)).sample(30_000, np.random.default_rng(0))[
        0
    ]
    truth = popbench.count(population, UNKNOWN)
    ours, tree = (
        np.abs(release(m, 1, population).answer(UNKNOWN) - truth).mean() for m in (SMALL, MST())
    )
    assert ours < 0.6 * tree


def test_a_query_gets_one_answer_however_it_is_asked():
    made = release(SMALL, 10)
    both = made.answer(popbench.Workload(SCHEMA, UNKNOWN.queries + KNOWN.queries))
    assert np.array_equal(both, np.vstack([made.answer(UNKNOWN), made.answer(KNOWN)]))


def test_a_schema_past_the_limit_is_refused():
    with pytest.raises(popbench.PopbenchError, match="past the limit of 3,000"):
        release(SMALL, 1, make_population(make_schema((40,) * 100)))


def error_of(population, epsilon=0.3, workload=UNKNOWN):
    budget, truth = popbench.Budget(epsilon), popbench.count(population, workload)
    runs = (np.random.default_rng(seed) for seed in range(4))
    made = (popbench.make_release(SMALL, population, KNOWN, budget, rng) for rng in runs)
    return np.mean([np.abs(each.answer(workload) - truth).mean() for each in made])


def test_a_true_prior_helps_and_a_false_one_does_little_harm():
    alike = make_population(SCHEMA, 3000, seed=1)
    unlike = random_mixture(np.random.default_rng(3)).sample(3000, np.random.default_rng(0))[0]
    without = error_of(POPULATION)
    assert error_of(replace(POPULATION, prior=alike)) < 0.85 * without
    assert error_of(replace(POPULATION, prior=unlike)) < 1.15 * without


def test_totals_are_unbiased_and_an_empty_region_stays_nearly_empty():
    population = POPULATION.take(POPULATION.region > 0)
    everyone = popbench.Workload(SCHEMA, ((),))
    quick, budget = SMALL.model_copy(update={"steps": 40, "fits": 1}), popbench.Budget(3)
    runs = (np.random.default_rng(seed) for seed in range(20))
    made = [popbench.make_release(quick, population, KNOWN, budget, rng) for rng in runs]
    totals = np.array([each.answer(everyone)[0] for each in made])
    excess = totals[:, 0] - len(population)
    assert abs(excess.mean()) < 3 * excess.std() / np.sqrt(len(excess))
    assert totals[:, -4].mean() < 0.005 * len(population)


def test_values_past_the_models_size_are_merged_and_still_counted():
    schema = make_schema((600, 3), fanouts=(2,))
    population = make_population(schema, 20_000)
    values = popbench.Workload(schema, tuple(((0, (v,)),) for v in range(600)))
    budget, rng = popbench.Budget(100), np.random.default_rng(0)
    quick = SMALL.model_copy(update={"steps": 30, "fits": 1, "probes": 2000})
    made = popbench.make_release(quick, population, values, budget, rng)
    assert np.abs(made.answer(values) - popbench.count(population, values)).mean() < 0.6


def test_margins_on_loose_queries_cover_the_truth():
    quick, truth = (
        SMALL.model_copy(update={"steps": 5, "fits": 1}),
        popbench.count(POPULATION, KNOWN),
    )
    covered = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        made = popbench.make_release(
            quick, POPULATION, KNOWN, popbench.Budget(3), rng, margins=True
        )
        low, high = made.interval(KNOWN)
        covered.append((low <= truth) & (truth <= high))
    assert 0.87 < np.mean(covered) < 0.99


class Scores(Silent):
    def select(self, scores, scale):
        self.sent.append(scores)
        return int(np.argmax(scores))


def test_the_worst_marginal_is_chosen_and_nobody_moves_a_score_by_more_than_one():
    schema, rng = make_schema((2, 2, 2, 3)), np.random.default_rng(0)
    codes = rng.integers(2, size=(4, 2000))
    codes[2] = codes[0] ^ codes[1]  # no pair of features shows this
    people = popbench.Population(schema, codes, np.arange(2000) % schema.hierarchy.n_leaves)
    model = independent(schema, np.array([1, 1, 1, 1, 1, 1, 1, 1, 1e-3]), 2000)

    def first_scores(population):
        ledger = popbench.Ledger(popbench.Budget(1), "zcdp", noise := Scores())
        measure_worst_marginals(population, model, ledger.total, ledger, Settings())
        assert "f0 by f1 by f2" in ledger.entries[1].purpose and ledger.remaining < 1e-12
        return noise.sent[0]

    moves = [
        np.abs(first_scores(people.take(np.arange(2000) != i)) - first_scores(people)).max()
        for i in range(8)
    ]
    assert max(moves) == pytest.approx(1)


def test_queries_that_make_up_a_few_tables_are_measured_as_tables():
    tables, loose = Fusion().to_measure(VALUES)
    assert [one.name for one in tables] == ["f0", "f1", "f2"] and not loose
    assert Fusion().to_measure(KNOWN)[1] == list(KNOWN.queries)
