"""The attacks and their control, against closed forms, a linear program and simulation."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.optimize import linprog

import popbench
from builders import make_population, make_schema, make_table, weighted
from popbench.mechanisms.registry import BUILT_IN, mechanism_class
from popbench.metrics import withheld
from popbench.metrics.comparison import Comparison, Truth
from popbench.metrics.risk.attacks import Attacker
from popbench.metrics.risk.control import HoldOut, advantage
from popbench.metrics.risk.rebuilding import rebuilt
from popbench.study.risk_trials import ceiling

SMALL = {"components": 8, "steps": 15}
QUICK = {
    "hpd_fixed": SMALL | {"rounds": 5},
    "hpd_gen": SMALL | {"rounds": 5, "width": 16, "inputs": 8},
    "fusion": SMALL | {"fits": 1},
}
PRIVATE = [name for name in BUILT_IN if mechanism_class(name).accounting != "none"]


@cache
def villages(has_weights=False):
    """300 regions of about eight people, in which the secret follows the region."""
    people = make_population(make_schema(sizes=(4, 3, 4), fanouts=(30, 10)), 2400)
    return weighted(people) if has_weights else people


def tables_of(schema, *features):
    tables = tuple(make_table(schema, by) for by in features or [(0, 1, 2)])
    return popbench.Workload(schema, tuple(c for table in tables for c in table.cells), tables)


def attack(name, people, workload=None, epsilon=1, most_counts=10**6, solve=True):
    """The rows by attack and targets, and the release's guarantee."""
    # Not the people's seed, or the same draws would choose their regions and the hold-out.
    workload, rng = workload or tables_of(people.schema), np.random.default_rng(24)
    hold_out = HoldOut(people, False, 0.3, rng)
    attacker = Attacker(workload, [0, 1, 2], most_counts, rng)
    mechanism = mechanism_class(name)(**QUICK.get(name, {}))
    made = popbench.make_release(mechanism, hold_out.data, workload, popbench.Budget(epsilon), rng)
    comparison = Comparison(Truth(hold_out.data, {"in": workload}), made)
    counts = (
        attacker.rebuild(comparison, mechanism.true_range)
        if solve
        else np.ma.filled(made.answer(workload), 0).astype(float)
    )
    rows = hold_out.rows(attacker, attacker.successes(counts))
    return {(row["attack"], row["targets"]): row for row in rows}, made.guarantee


def test_true_tables_give_a_large_advantage():
    rows, _ = attack("exact", villages())
    assert min(row["low"] for row in rows.values()) > 0.1
    assert rows["inference", "unique"]["success_in"] == 1
    assert rows["inference", "unique"]["success_out"] > 0.3  # so the control matters
    assert rows["reconstruction", "unique"]["advantage"] == 1


def test_zeros_give_none():
    for row in attack("zeros", villages())[0].values():
        assert row["low"] < 0 < row["high"] and abs(row["advantage"]) < 0.05


@pytest.mark.parametrize("name", PRIVATE)
def test_no_private_mechanism_passes_its_proven_ceiling(name):
    people = make_population(make_schema(sizes=(4, 3, 4), fanouts=(100,)), 1500)
    rows, guarantee = attack(name, people)
    assert max(row["low"] for row in rows.values()) < ceiling(guarantee) < 0.47


def test_the_ceiling_would_catch_a_release_with_too_little_noise():
    rows, _ = attack("topdown_tables", villages(), epsilon=300)
    claimed = ceiling(attack("topdown_tables", villages())[1])
    assert min(row["low"] for row in rows.values()) > claimed


def test_exact_totals_leave_no_ceiling():
    people = replace(villages(), schema=replace(villages().schema, exact_depth=1))
    assert ceiling(attack("topdown_tables", people)[1]) is None


@pytest.mark.parametrize("name", ["cell_key", "rounding", "suppression", "coarsening"])
@pytest.mark.parametrize("has_weights", [False, True])
def test_solving_is_never_worse_than_reading_the_table(name, has_weights):
    solved, read = (
        attack(name, villages(has_weights), solve=solve)[0]["reconstruction", "unique"]["advantage"]
        for solve in (True, False)
    )
    assert solved >= read + (-0.02 if has_weights or name == "coarsening" else 0.05)


def test_records_are_rebuilt_from_tables_that_never_show_them_whole():
    people = villages()
    pairs = tables_of(people.schema, (0, 1), (0, 2), (1, 2))
    assert attack("exact", people, pairs)[0]["reconstruction", "unique"]["low"] > 0.85


@pytest.mark.parametrize("name", ["cell_key", "suppression"])
def test_levels_that_are_not_published_are_not_read(name):
    schema = villages().schema
    table = replace(make_table(schema, (0, 1, 2)), depth=0)
    rows, _ = attack(name, villages(), popbench.Workload(schema, table.cells, (table,)))
    assert all(row["low"] < 0.02 for row in rows.values())


def test_a_sample_of_regions_is_of_whole_families():
    people = make_population(make_schema(fanouts=(120, 3)), 100)
    attacker = Attacker(tables_of(people.schema), [0, 1], 60 * 160, np.random.default_rng(0))
    assert np.bincount(np.bincount(attacker.leaves // 3, minlength=120)).tolist() == [80, 0, 0, 40]


@pytest.mark.parametrize("name", ["rounding", "suppression"])
def test_every_count_that_a_linear_program_pins_down_is_found(name):
    people, rng = make_population(make_schema(sizes=(2, 3)), 24, 3), np.random.default_rng(0)
    workload, pinned = tables_of(people.schema, (0, 1)), 0
    mechanism = mechanism_class(name)(**{"base": 2} if name == "rounding" else {})
    made = popbench.make_release(mechanism, people, workload, popbench.Budget(1), rng)
    truth = Truth(people, {"in": workload})
    printed, equations = Comparison(truth, made).printed, truth.published.equations()
    low, high = mechanism.true_range(printed, truth.published.queries)
    found = rebuilt(printed, low, high, equations).ravel()
    assert abs(equations @ found).max() < 0.05
    rules = {"A_eq": equations, "b_eq": np.zeros(equations.shape[0])}
    rules["bounds"] = np.column_stack([low.ravel(), high.ravel()])
    for cell, aim in enumerate(np.eye(len(found))):
        least, most = linprog(aim, **rules).fun, -(linprog(-aim, **rules).fun or -math.inf)
        assert least - 0.05 <= found[cell] <= most + 0.05
        pinned += most - least < np.ptp(rules["bounds"][cell])
    assert pinned


def test_a_household_is_held_out_whole():
    people = make_population(make_schema(max_household_size=5), 3000)
    hold_out = HoldOut(people, True, 0.2, np.random.default_rng(0))
    inside, outside = people.household[hold_out.is_in], people.household[~hold_out.is_in]
    assert np.array_equal(hold_out.data.household, inside) and not set(inside) & set(outside)
    assert len(outside) / len(people) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("regions", [1, 8, 60])
def test_the_interval_covers_where_regions_differ(regions):
    """Each region has its own advantage, around 0.2, which an interval over people would miss."""
    rng, covered = np.random.default_rng(0), []
    region = np.arange(6000) % regions
    for _ in range(300):
        gain = 0.2 + (regions > 1) * rng.uniform(-0.3, 0.3, regions)
        is_in = rng.random(6000) > 0.3
        success = rng.random(6000) < 0.4 + is_in * gain[region]
        row = advantage(success, is_in, region, np.arange(6000))
        covered.append(row["low"] < 0.2 < row["high"])
    assert 0.92 < np.mean(covered) < 0.99


def test_withholding_everything_does_not_score_well():
    people = villages()
    workload, rng = tables_of(people.schema, (0, 1)), np.random.default_rng(0)
    truth, scores = Truth(people, {"in": workload}), {}
    for threshold in (3, 10**6):
        mechanism = mechanism_class("suppression")(threshold=threshold)
        made = popbench.make_release(mechanism, people, workload, popbench.Budget(1), rng)
        scores[threshold] = row = next(withheld.rows(Comparison(truth, made)))
        hidden = made.answer(truth.sheets[0].rows).mask
        assert row["counts_withheld"] == hidden.mean() and row["error_of_rest"] == 0
        cells = truth.counts["in"]
        assert row["people_withheld"] == cells[made.answer(workload).mask].sum() / cells.sum()
    all_zeros = truth.sheets[0].published(truth.counts["in"]).mean()
    assert scores[3]["mean_abs_error"] < all_zeros / 10 and scores[10**6]["people_withheld"] == 1
    assert scores[10**6]["mean_abs_error"] > all_zeros / 2


def test_a_plug_in_withholds_by_masking_its_answers():
    people = villages()
    workload = tables_of(people.schema, (0, 1))
    true = popbench.count(people, workload)
    made = popbench.NoisyTables(workload, np.ma.masked_less(true, 3))
    row = next(withheld.rows(Comparison(Truth(people, {"in": workload}), made)))
    assert row["people_withheld"] == true[true < 3].sum() / true.sum()
    assert row["error_of_rest"] == 0 < row["mean_abs_error"]
