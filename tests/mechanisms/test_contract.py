"""What every mechanism must do."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import popbench
from builders import constrained, make_population, make_schema, make_table, weighted
from popbench.data.rules import rules_of
from popbench.data.schema import Feature
from popbench.mechanisms.outputs import counts_its_records
from popbench.mechanisms.registry import BUILT_IN, mechanism_class
from popbench.privacy.noise import SeededNoise
from popbench.queries.workload import make_query

SMALL = {
    "hpd_fixed": {"components": 20, "rounds": 12, "steps": 15},
    "hpd_gen": {
        **{"components": 20, "rounds": 12, "steps": 15},
        **{"width": 32, "inputs": 16, "learning_rate": 0.01},
    },
    "fusion": {"components": 16, "fits": 2, "steps": 150},
    "sample": {"percent": 50},
}
# `file` reads its records from disk, and today's methods spend nothing. They have their own tests.
NAMES = [name for name in BUILT_IN if name != "file" and mechanism_class(name).uses_epsilon]
PRIVATE = [name for name in NAMES if mechanism_class(name).accounting != "none"]


def with_empty_region():
    population = make_population(make_schema(fanouts=(4,)))
    return population.take(np.flatnonzero(population.region != 1))


def with_blank_column():
    population = make_population(make_schema())
    features = (Feature("blank", ("x", "")), *population.schema.features[1:])
    codes = np.vstack([np.ones(len(population)), population.codes[1:]])
    return popbench.Population(
        replace(population.schema, features=features), codes, population.region
    )


CASES = {
    "households": lambda: make_population(make_schema(fanouts=(2, 3), max_household_size=4)),
    "one feature": lambda: make_population(make_schema(sizes=(3,))),
    "one value": lambda: make_population(make_schema(sizes=(1, 1, 3))),
    "one region": lambda: make_population(make_schema(fanouts=(1,))),
    "no hierarchy": lambda: make_population(make_schema(fanouts=())),
    "an empty region": with_empty_region,
    "ten rows": lambda: make_population(make_schema(), people=10),
    "no rows": lambda: make_population(make_schema(), people=0),
    "an all-blank column": with_blank_column,
}


def workload_for(schema, tables=False):
    k = min(len(schema.sizes), 2)
    drawn = popbench.random_workloads(schema, k, 12, np.random.default_rng(0))[0].queries
    last = len(schema.sizes) - 1
    loose = (*drawn, make_query({last: [0, 2]}))
    if not tables:
        return popbench.Workload(schema, (*loose, ()))
    made = tuple(make_table(schema, by) for by in itertools.combinations(range(last + 1), k))
    cells = (cell for table in made for cell in table.cells)
    return popbench.Workload(schema, (*dict.fromkeys([*cells, *loose]), ()), made)


def release(name, population, epsilon=1.0, seed=0, **options):
    mechanism = mechanism_class(name)(**SMALL.get(name, {}))
    tables = options.pop("tables", mechanism.needs_tables)
    workload, budget = workload_for(population.schema, tables), options.pop("budget", None)
    rng = None if seed is None else np.random.default_rng(seed)
    made = popbench.make_release(
        mechanism, population, workload, budget or popbench.Budget(epsilon), rng, **options
    )
    return made, made.answer(workload), popbench.count(population, workload)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("epsilon", [0.01, 1, 1000])
def test_answers_are_valid_and_spending_is_within_the_budget(name, case, epsilon):
    population = CASES[case]()
    made, answers, truth = release(name, population, epsilon)
    hierarchy = population.schema.hierarchy
    assert answers.shape == truth.shape and answers.dtype.kind == "i" and answers.min() >= 0
    assert np.array_equal(hierarchy.aggregate(answers[:, -hierarchy.n_leaves :]), answers)
    guarantee = made.guarantee
    assert sum(entry.cost for entry in guarantee.ledger) <= guarantee.budget * (1 + 1e-9)
    if name not in ("zeros", "sample"):
        assert guarantee.spent == pytest.approx(guarantee.budget)
    if made.records is not None:
        assert made.records.schema == population.schema
    if epsilon == 1000 and name not in ("zeros", "sample"):
        # The last query counts everyone, so an empty region stays nearly empty too.
        assert np.abs(answers[-1] - truth[-1]).max() <= 3 + 0.04 * len(population)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("zeros", "topdown")])
@pytest.mark.parametrize(
    ("exact_depth", "people", "epsilon", "has_weights"),
    [
        (None, 500, 0.1, False),
        (0, 500, 100, False),
        (1, 10, 0.01, False),
        (2, 500, 1, False),
        (2, 0, 1, False),
        (None, 500, 1, True),
        (1, 30, 0.1, True),
    ],
)
def test_constraints_are_kept(name, exact_depth, people, epsilon, has_weights):
    schema = make_schema(fanouts=(2, 3), max_household_size=3)
    population = constrained(make_population(schema, people), exact_depth)
    population = weighted(population) if has_weights else population
    made, answers, truth = release(name, population, epsilon, tables=True)
    schema, workload = population.schema, workload_for(population.schema, tables=True)
    hierarchy, rules = schema.hierarchy, rules_of(schema)
    assert np.array_equal(hierarchy.aggregate(answers[:, -hierarchy.n_leaves :]), answers)
    impossible = [not rules.allows(query) for query in workload.queries]
    assert any(impossible) and not answers[impossible].any()
    assert not answers[:, -hierarchy.n_leaves :][:, schema.uninhabited].any()
    if exact_depth is not None:
        exact = slice(hierarchy.level(exact_depth).stop)
        assert np.array_equal(answers[-1, exact], truth[-1, exact])
        assert made.guarantee.exact_totals or not made.guarantee.holds
    if (records := made.records) is not None:
        assert (rules.first_broken(records.codes) < 0).all()
        assert schema.inhabited[records.region].all()
        if answers_by_counting(name):
            assert np.array_equal(answers, popbench.count(records, workload))


@cache
def answers_by_counting(name):
    """Without constraints. A sample, for one, scales its counts up."""
    population = CASES["households"]()
    made = release(name, population, tables=True)[0]
    return counts_its_records(made.output, workload_for(population.schema, tables=True))


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_alone_decides_the_output(name):
    first, again, other = (release(name, CASES["households"](), seed=s) for s in (1, 1, 2))
    assert np.array_equal(first[1], again[1])
    assert np.array_equal(first[1], other[1]) == (name == "zeros")
    if first[0].records is not None:
        assert np.array_equal(first[0].records.codes, again[0].records.codes)


@pytest.mark.parametrize("name", [n for n in NAMES if not mechanism_class(n).baseline])
def test_a_large_budget_beats_a_small_one_and_independence(name):
    population = make_population(make_schema(), people=3000)
    small, large, independent = (
        np.abs(np.subtract(*release(n, population, epsilon)[1:])).mean()
        for n, epsilon in [(name, 0.01), (name, 1000), ("independent", 1000)]
    )
    assert large < small and large < independent / 2


class Replay(SeededNoise):
    """Records one run's measurements, then hands them to another run whatever its data."""

    def __init__(self, script=None):
        super().__init__(np.random.default_rng(0))
        self.script, self.heard = script, []

    def _next(self, fresh):
        self.heard.append(fresh if self.script is None else self.script[len(self.heard)])
        return self.heard[-1]

    def laplace(self, counts, scale):
        return self._next(super().laplace(counts, scale))

    def gaussian(self, counts, sigma):
        return self._next(super().gaussian(counts, sigma))

    def select(self, scores, scale):
        return self._next(super().select(scores, scale))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("epsilon", [1, 100])
def test_data_reaches_the_output_only_through_the_ledger(name, epsilon):
    schema = make_schema(fanouts=(2, 3), max_household_size=4)
    recorded = Replay()
    first = release(name, make_population(schema, 900, seed=1), epsilon, noise=recorded)
    other = release(name, make_population(schema, 300, 2), epsilon, noise=Replay(recorded.heard))
    assert np.array_equal(first[1], other[1]) == (name in PRIVATE)
    if name in PRIVATE and first[0].records is not None:
        assert np.array_equal(first[0].records.codes, other[0].records.codes)


@pytest.mark.parametrize("name", PRIVATE)
def test_constraints_and_weights_let_no_more_through(name):
    schema, recorded = make_schema(fanouts=(2, 3)), Replay()
    first = weighted(constrained(make_population(schema, 400), exact_depth=1))
    # The same totals, but other people with other weights.
    other = replace(first, codes=np.roll(first.codes, 7, axis=1))
    moved = np.lexsort([np.random.default_rng(0).random(len(first)), first.region])
    weight = np.empty(len(first))
    weight[np.argsort(first.region, kind="stable")] = first.weight[moved]
    ours = release(name, first, noise=recorded)[1]
    theirs = release(name, replace(other, weight=weight), noise=Replay(recorded.heard))[1]
    assert np.array_equal(ours, theirs)


class Listener(Replay):
    """A replay that notes how far each input lies from the recorded run's."""

    def __init__(self, script=None):
        super().__init__(script)
        self.inputs = []

    def laplace(self, counts, scale):
        self.inputs.append((counts, 1))
        return super().laplace(counts, scale)

    def gaussian(self, counts, sigma):
        self.inputs.append((counts, 2))
        return super().gaussian(counts, sigma)

    def select(self, scores, scale):
        self.inputs.append((scores, np.inf))
        return super().select(scores, scale)


@pytest.mark.parametrize("name", [name for name in PRIVATE if name != "zeros"])
@pytest.mark.parametrize("unit", ["person", "household"])
@pytest.mark.parametrize("epsilon", [1, 100])
def test_no_neighbour_moves_a_measurement_by_more_than_its_sensitivity(name, unit, epsilon):
    population = make_population(make_schema(fanouts=(2, 2), max_household_size=3), 600)
    check_sensitivities(name, population, unit, epsilon)


@pytest.mark.parametrize("name", ["mst", "topdown_strict", "hpd_fixed"])
def test_nor_does_a_weighted_household_under_rules(name):
    population = make_population(make_schema(fanouts=(2, 2), max_household_size=3), 600)
    check_sensitivities(name, weighted(constrained(population)), "household", 1)


def check_sensitivities(name, population, unit, epsilon):
    budget = popbench.Budget(epsilon, unit=unit, unit_size=3 if unit == "household" else 1)
    recorded = Listener()
    ledger = release(name, population, budget=budget, noise=recorded)[0].guarantee.ledger
    units = population.household if unit == "household" else np.arange(len(population))
    for removed in range(6):
        neighbour, replay = (
            population.take(np.flatnonzero(units != removed)),
            Listener(recorded.heard),
        )
        release(name, neighbour, budget=budget, noise=replay)
        for entry, (ours, norm), (theirs, _) in zip(
            ledger, recorded.inputs, replay.inputs, strict=True
        ):
            moved = np.linalg.norm(np.ravel(ours - theirs), norm)
            assert moved <= entry.sensitivity * (1 + 1e-9), entry.purpose


@pytest.mark.parametrize("name", NAMES)
def test_only_unseeded_private_releases_are_for_publication(name):
    population = CASES["households"]()
    seeded, secure = (release(name, population, seed=s)[0].guarantee for s in (0, None))
    assert not seeded.for_publication
    assert (name in PRIVATE) == (secure.epsilon is not None)
    assert secure.for_publication == (name in PRIVATE and bool(secure.ledger))
