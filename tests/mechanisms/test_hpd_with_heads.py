"""HPD, and the other mechanisms, where households have heads."""

from dataclasses import replace

import numpy as np
import pytest

import popbench
from builders import Silent
from households import survey_study, write_survey
from popbench.data.households import derive, household_faults, invalid_households
from popbench.datasets.schemas import build_schema
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.hpd import HPDFixed, HPDGen
from popbench.mechanisms.hpd.roles import ExpectedCounts, RoleRows
from popbench.mechanisms.hpd.with_heads import Evidence, sample_households, train
from popbench.mechanisms.mixture.kernels import softmax

DERIVED = {
    "size": {"members": {}, "at_most": 4},
    "young": {"members": {"age": "<40"}, "at_most": 2},
    "minors": {"members": {"age": "<18", "relation": 3}, "at_most": 1},
    "head_age": {"of_head": "age"},
}


def random_mixture(household, components):
    schema = build_schema(survey_study("", {"derived": DERIVED, **household}).dataset("d"))
    layout, rng = RoleRows(schema), np.random.default_rng(0)
    logits = rng.standard_normal((layout.rows, components), dtype=np.float32)
    workload = popbench.random_workloads(schema, 3, 300, rng, "feature_sets")[0]
    return layout, softmax(logits, layout.offsets, np.empty_like(logits)), workload


@pytest.mark.parametrize("household", [{}, {"head": "first", "group_quarters": None}])
def test_expected_counts_are_those_of_sampled_households(household):
    layout, chances, workload = random_mixture(household, 3)
    model, people = ExpectedCounts(layout), 300_000
    expected = model.polynomials(workload.queries).values(model.stacked(chances)).sum(axis=1)
    expected *= people / (layout.members @ chances[layout.sizes]).sum()
    records = sample_households(layout, chances, people, np.random.default_rng(1))
    counted = popbench.count(records, workload)[:, 0]
    # People come in households of up to 5, which widens a count's spread.
    assert (np.abs(counted - expected) <= 4 * np.sqrt(5 * expected) + 1e-3).all()
    assert np.count_nonzero(expected > 3000) > 50 and (expected == 0).any()
    faults = household_faults(records)
    assert {fault for fault in faults if faults[fault].any()} == {"broken rule"}  # of spouses' ages


def test_the_gradient_follows_finite_differences():
    layout, chances, workload = random_mixture({}, 2)
    model, rng = ExpectedCounts(layout), np.random.default_rng(2)
    queries = model.polynomials(workload.queries)
    answers, sizes = (rng.random(n, np.float32) / 50 for n in [(300, 2), len(layout.members)])
    evidence = Evidence(model, queries, answers, np.ones((300, 1), "f4"), sizes, np.float32(3))

    def loss(chances):
        everyone = (layout.members @ chances[layout.sizes]).sum()
        fitted = queries.values(model.stacked(chances)) @ chances[layout.regions].T / everyone
        homes = chances[layout.sizes].sum(axis=1) / everyone
        return np.sum((fitted - answers) ** 2, dtype=float) / 2 + 1.5 * np.sum((homes - sizes) ** 2)

    evidence.gradient(chances, gradient := np.empty_like(chances))
    for _ in range(5):
        step = 3e-3 * rng.standard_normal(chances.shape, dtype=np.float32)
        slope = (loss(chances + step) - loss(chances - step)) / 2
        assert np.vdot(gradient, step) == pytest.approx(slope, rel=0.02, abs=2e-7)


@pytest.mark.parametrize(
    "mechanism",
    [
        HPDFixed(components=60, rounds=12, steps=25, measure="table"),
        HPDGen(
            components=60,
            rounds=12,
            steps=25,
            measure="table",
            width=32,
            inputs=16,
            learning_rate=0.01,
        ),
    ],
)
def test_both_kinds_of_table_are_fitted_by_valid_households(mechanism, tmp_path):
    write_survey(tmp_path, households=1500, outside=100)
    rule = {"tenure": "own", "size": 4, "head_age": ">=65"}
    study = survey_study(tmp_path, impossible=[rule], exact_totals="region")
    people = popbench.load_population(study, "d")
    workload = own_workload(people.schema, study.run.workloads[0])
    budget = study.dataset("d").budget(1000, 5)
    made = popbench.make_release(mechanism, people, workload, budget, np.random.default_rng(0))
    true = popbench.count(people, workload)[:, 0]
    assert np.abs(made.answer(workload)[:, 0] - true).sum() < 0.1 * true.sum()
    assert not invalid_households(made.records).any()
    assert np.array_equal(np.bincount(made.records.region), np.bincount(people.region))


def test_what_hpd_cannot_model_is_refused():
    def schema(**derived):
        return build_schema(survey_study("", {"derived": derived, "max_size": 20}).dataset("d"))

    with pytest.raises(popbench.PopbenchError, match="'n' names one that they share"):
        HPDFixed().check_limits(schema(n={"members": {"tenure": "own"}}), None)
    with pytest.raises(popbench.PopbenchError, match=r"441 is past .* Lower their `at_most`"):
        HPDFixed().check_limits(
            schema(a={"members": {"age": "<18"}}, b={"members": {"relation": 2}}), None
        )
    with pytest.raises(popbench.PopbenchError, match="engine: jax"):
        HPDFixed(engine="jax").check_limits(schema(), None)


@pytest.mark.parametrize("measure", ["cell", "table"])
@pytest.mark.parametrize("unit", ["household", "person"])
def test_no_neighbour_moves_a_measurement_by_more_than_was_paid_for(unit, measure, tmp_path):
    write_survey(tmp_path, households=12, outside=1, seed=3)
    study = survey_study(tmp_path, unit=unit)
    people = popbench.load_population(study, "d")
    workload = own_workload(people.schema, study.run.workloads[0])
    settings = HPDFixed(components=2, rounds=8, steps=1, measure=measure).settings()

    class Scripted(Silent):
        def select(self, scores, scale):
            return 7 * len(self.sent) % len(scores)

    def sent(population):
        ledger = popbench.Ledger(study.dataset("d").budget(1, 5), "zcdp", noise := Scripted())
        train(population, workload, ledger, np.random.default_rng(0), settings)
        return noise.sent, [e.sensitivity for e in ledger.entries if "Gaussian" in e.noise]

    leavers = [people.household == home for home in range(13)]
    if unit == "person":
        leavers = [np.arange(len(people)) == p for p in np.flatnonzero(people.codes[0] != 0)]
    (counts, paid), moves = sent(people), []
    for gone in leavers:
        rest = people.take(np.flatnonzero(~gone))
        rest = replace(rest, codes=derive(rest.schema, rest.codes, rest.household))
        moves.append([np.linalg.norm(a - b) for a, b in zip(counts, sent(rest)[0], strict=True)])
    assert (np.max(moves, axis=0) <= np.array(paid) + 1e-9).all() and min(paid[2:]) < 2
