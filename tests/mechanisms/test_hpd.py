import math
from dataclasses import replace

import numpy as np
import pytest

import popbench
from builders import make_population, make_schema
from popbench.mechanisms.hpd import HPDFixed, HPDGen
from popbench.mechanisms.hpd.households import sample_households
from popbench.mechanisms.hpd.model import ValueRows
from popbench.mechanisms.hpd.rounds import train
from popbench.mechanisms.mixture.kernels import softmax
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.privacy.noise import SeededNoise

POPULATION = make_population(make_schema(max_household_size=4), people=8000)
WORKLOAD = popbench.random_workloads(POPULATION.schema, 2, 20, np.random.default_rng(0))[0]
VARIANTS = [
    HPDFixed(components=40, rounds=12, steps=60),
    HPDGen(components=40, rounds=12, steps=60, width=64, inputs=32, learning_rate=0.003),
]


def trained(mechanism, epsilon, **changes):
    ledger = popbench.Ledger(
        popbench.Budget(epsilon), "zcdp", SeededNoise(np.random.default_rng(0))
    )
    settings = replace(mechanism.settings(), **changes)
    return *train(POPULATION, WORKLOAD, ledger, np.random.default_rng(1), settings), ledger


@pytest.mark.parametrize("mechanism", VARIANTS)
@pytest.mark.parametrize("measure", ["cell", "table"])
def test_measured_queries_and_household_sizes_are_fitted_at_a_huge_epsilon(mechanism, measure):
    chances, evidence, _ = trained(mechanism, 1e6, measure=measure)
    evidence = evidence.as_cells()
    assert (len(evidence.answers) == 13) == (measure == "cell")
    fitted = evidence.queries.answers(chances, evidence.layout.shares(chances))
    assert np.abs(fitted - evidence.answers).max() < 0.003
    records = sample_households(evidence.layout, chances, evidence.people, np.random.default_rng(0))
    assert records.household_sizes() == pytest.approx(POPULATION.household_sizes(), rel=0.04)


@pytest.mark.parametrize("mechanism", VARIANTS)
@pytest.mark.parametrize("measure", ["cell", "table"])
def test_hand_written_gradients_follow_autodiff(mechanism, measure):
    native, plain = (
        trained(mechanism, 1, rounds=2, steps=4, engine=e, measure=measure)[0]
        for e in ("native", "jax")
    )
    start = trained(mechanism, 1, rounds=1, steps=1, learning_rate=1e-12)[0]
    assert np.abs(native - plain).max() < 1e-3 < 0.05 < np.abs(native - start).max()


def test_limits_are_checked_before_any_work():
    wide = make_schema(sizes=(2000, 2000), fanouts=(3,))
    workload = popbench.Workload(wide, (((0, (0,)), (1, (0,))),))
    HPDFixed().check_limits(wide, workload)
    with pytest.raises(popbench.PopbenchError, match=r"12,000,000 is past.*measure: cell"):
        HPDFixed(measure="table").check_limits(wide, workload)
    with pytest.raises(popbench.PopbenchError, match="HPD's parameters"):
        HPDFixed(components=100_000).check_limits(wide, None)


def test_each_round_spends_as_published():
    ledger = trained(VARIANTS[0], 1, steps=1)[2]
    base = math.sqrt(2 * 0.9 * ledger.total / (12 * (0.5**2 + 0.5**2)))
    select, measure = ledger.entries[2:4]
    assert 2 / select.scale == pytest.approx(2 * 0.5 * base)
    assert measure.scale == pytest.approx(1 / (0.5 * base))


def test_sampled_households_match_the_closed_forms():
    first, *rest = POPULATION.schema.features
    schema = replace(POPULATION.schema, features=(replace(first, per_household=True), *rest))
    layout, rng = ValueRows(schema), np.random.default_rng(0)
    logits = 2 * rng.standard_normal((layout.rows, 5), dtype=np.float32)
    chances = softmax(logits, layout.offsets, np.empty_like(logits))
    records = sample_households(layout, chances, 200_000, rng)
    shares = MixtureQueries(WORKLOAD).answers(chances, layout.shares(chances))
    assert popbench.count(records, WORKLOAD)[:, 1:] / 200_000 == pytest.approx(shares, abs=0.003)
    # The share of households in region 0 with a member whose second feature is 0.
    g, p, sizes = chances[layout.regions][0], chances[2], chances[layout.sizes]
    expected = np.mean(g * (sizes * (1 - (1 - p) ** layout.members[:, None])).sum(axis=0))
    such = np.unique(records.household[(records.region == 0) & (records.codes[1] == 0)])
    homes = records.household.max() + 1
    assert len(such) / homes == pytest.approx(expected, abs=0.003)
    assert len(np.unique([records.household, records.region, records.codes[0]], axis=1).T) == homes
