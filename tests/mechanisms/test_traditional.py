"""Today's methods, against their definitions, ONS's package and brute force."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import popbench
from builders import count_by_hand, make_population, make_schema, make_table, weighted
from popbench.mechanisms.registry import mechanism_class
from popbench.mechanisms.traditional.cell_key import KEYS, perturbation_table
from popbench.queries.published import Published, with_gaps
from popbench.queries.tables import Axis, Table

NAMES = ["cell_key", "swapping", "rounding", "suppression", "coarsening", "exact"]


def tables_for(schema):
    """They overlap, group a feature's values, stop early and go without totals."""
    grouped = Table("grouped", (Axis(2, ((0, 1), (2, 3)), ("low", "high")),), ((0, (1,)),))
    tables = (
        make_table(schema, (0, 2)),
        replace(make_table(schema, (1, 2)), depth=1),
        replace(make_table(schema, (0, 1)), margins=False),
        grouped,
    )
    cells = dict.fromkeys(cell for table in tables for cell in table.cells)
    return popbench.Workload(schema, tuple(cells), tables)


def printed(name, population, workload=None, seed=0, **options):
    published = Published.of(workload or tables_for(population.schema))
    mechanism, rng = mechanism_class(name)(**options), np.random.default_rng(seed)
    made = popbench.make_release(mechanism, population, published.workload, popbench.Budget(1), rng)
    assert not made.guarantee.holds and made.records is None
    true = popbench.count(population, published.queries)
    return published, with_gaps(made.answer(published.queries)), true


def town(people=400, seed=0, households=1):
    return make_population(make_schema(fanouts=(2, 4), max_household_size=households), people, seed)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("people", [0, 3, 400])
@pytest.mark.parametrize("has_weights", [False, True])
def test_the_truth_lies_in_the_range_that_the_attacker_is_given(name, people, has_weights):
    population = weighted(town(people)) if has_weights else town(people)
    published, counts, true = printed(name, population)
    low, high = mechanism_class(name)().true_range(counts, published.queries)
    slack = has_weights and name == "swapping"  # weighted counts are rounded
    assert (low - slack <= true).all() and (true <= high + slack).all() and not (counts < 0).any()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fanouts", [(), (1,), (3,)])
def test_single_queries_are_answered_and_no_others(name, fanouts):
    population, rng = make_population(make_schema(fanouts=fanouts)), np.random.default_rng(0)
    known, unknown = popbench.random_workloads(population.schema, 2, 9, rng)
    made = popbench.make_release(mechanism_class(name)(), population, known, popbench.Budget(1))
    assert made.answer(known).shape == (9, population.schema.hierarchy.n_nodes)
    assert made.answer(unknown) is None


def test_the_equations_hold_for_the_truth_and_leave_only_the_cells_free():
    population = town()
    table = make_table(population.schema, (0, 1, 2))
    published = Published(popbench.Workload(population.schema, table.cells, (table,)))
    equations = published.equations().toarray()
    assert equations.shape[1] - np.linalg.matrix_rank(equations) == 24 * 8
    published = Published(tables_for(population.schema))
    assert not (published.equations() @ count_by_hand(population, published.queries).ravel()).any()


def test_cell_keys_agree_with_the_package_of_ons():
    ons = pytest.importorskip("cell_key_perturbation.create_perturbed_table")
    population = make_population(make_schema(), 150)
    table = make_table(population.schema, (1, 2))
    workload = popbench.Workload(population.schema, table.cells, (table,))
    published, ours, true = printed("cell_key", population, workload, seed=4)
    people = pd.DataFrame(population.codes.T, columns=["a", "b", "c"]).astype(int)
    people["region"] = population.region
    people["key"] = np.random.default_rng(4).integers(KEYS, size=len(people))
    counts, keys = np.mgrid[1:151, :KEYS].reshape(2, -1)
    changes = perturbation_table(2, 1)[np.minimum(counts, 2), keys]
    ptable = pd.DataFrame({"pcv": counts, "ckey": keys, "pvalue": changes})
    for by, nodes in [((1, 2), np.s_[1:]), ((1,), np.s_[1:]), ((1, 2), np.s_[:1])]:
        regions, columns = ["region"] * bool(nodes.start), ["abc"[feature] for feature in by]
        theirs = ons.create_perturbed_table(people, ptable, regions, columns, "key", threshold=0)
        rows = published.rows_of(make_table(population.schema, by).cells)
        assert theirs["count"].tolist() == ours[rows, nodes].T.ravel().tolist()
    assert (ours != true).mean() > 0.3


@pytest.mark.parametrize(("variance", "reach"), [(1, 2), (3, 5), (10, 9)])
def test_the_changes_are_unbiased_and_have_the_most_entropy(variance, reach):
    assert mechanism_class("cell_key")(variance=variance).reach == reach
    table = perturbation_table(reach, variance)
    assert not table[0].any() and (table + np.arange(reach + 1)[:, None]).min() == 0
    assert abs(table.mean(axis=1)).max() < 0.002 and table.var(axis=1).max() < variance * 1.002
    # With its mean and variance fixed, the law of most entropy is a discrete Gaussian.
    chances, changes = np.bincount(table[-1] + reach) / KEYS, np.arange(-reach, reach + 1)
    gaussian = np.exp(np.polyval(np.polyfit(changes**2, np.log(chances), 1, w=chances), changes**2))
    assert chances == pytest.approx(gaussian, abs=0.0005)
    assert table[-1].var() == pytest.approx(variance, rel=0.002)


def test_rounding_goes_up_as_often_as_the_remainder_says():
    population = town()
    workload = tables_for(population.schema)
    runs = np.array([printed("rounding", population, workload, seed)[1:] for seed in range(30)])
    rounded, true = runs[:, 0], runs[:, 1]
    assert not (rounded % 5).any() and abs(rounded - true).max() == 4
    ups = [(rounded > true)[true % 5 == remainder].mean() for remainder in range(5)]
    assert ups == pytest.approx([0, 0.2, 0.4, 0.6, 0.8], abs=0.03)


def test_swapping_moves_whole_households_nearby_and_the_rare_ones_first():
    population, rng = town(6000, households=3), np.random.default_rng(0)
    codes = population.codes.copy()
    codes[2] = np.where(rng.random(6000) < 0.01, 3, codes[2] % 3)
    population = replace(population, codes=codes)
    swapping = mechanism_class("swapping")(rate=0.1)
    after = swapping.swapped(population, tables_for(population.schema), rng)
    moved = after.region != population.region
    homes = pd.DataFrame({"before": population.region, "after": after.region, "moved": moved})
    homes = homes.groupby(population.household)
    assert homes["after"].nunique().max() == 1
    assert homes["moved"].first().mean() == pytest.approx(0.1, abs=0.01)
    before, now = (pd.crosstab(homes[when].first(), homes.size()) for when in ("before", "after"))
    assert np.array_equal(before, now)
    assert moved[codes[2] == 3].mean() > 3 * moved.mean()
    assert (after.region // 4 == population.region // 4)[moved].mean() > 0.8


def sums_by_brute_force(published):
    """Each (total, parts) as (row, node) pairs, from the records that the counts could hold."""
    schema, parents = published.schema, published.schema.hierarchy.parents
    everyone = list(itertools.product(*map(range, schema.sizes)))
    holds = [
        {p for p in everyone if all(p[f] in codes for f, codes in query)}
        for query in published.queries.queries
    ]
    for row, people in enumerate(holds):
        for node in set(parents[1:]):
            yield (row, node), [(row, child) for child in np.flatnonzero(parents == node)]
        for table in published.workload.tables:
            inside = [r for r in published.rows_of(table.rows) if holds[r] < people]
            for _, same in itertools.groupby(
                sorted(inside, key=lambda r: len(holds[r])), _size(holds)
            ):
                parts = list(same)
                if sorted(p for r in parts for p in holds[r]) == sorted(people):
                    yield from (((row, n), [(r, n) for r in parts]) for n in range(len(parents)))


def _size(holds):
    return lambda row: len(holds[row])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("threshold", [2, 3, 10])
def test_no_subtraction_gives_a_suppressed_count(seed, threshold):
    published, counts, true = printed("suppression", town(500, seed), threshold=threshold)
    withheld = np.isnan(counts)
    assert withheld[(true > 0) & (true < threshold)].all() and not withheld[true == 0].any()
    assert np.array_equal(counts[~withheld], true[~withheld]) and not withheld.all(where=true > 0)
    checked = 0
    for total, parts in sums_by_brute_force(published):
        if all(published.in_print[place] for place in [total, *parts]):
            hidden = [true[place] for place in parts if withheld[place]]
            assert len(hidden) + withheld[total] != 1
            if hidden and not withheld[total]:
                assert sum(hidden) >= threshold and max(hidden) > 1
                checked += 1
    assert checked > 10


@pytest.mark.parametrize("seed", range(4))
def test_coarsening_leaves_no_small_count_in_a_region_or_in_the_rest_of_one(seed):
    population = town(1500, seed)
    published, counts, true = printed("coarsening", population, threshold=4)
    kept = ~np.isnan(counts)
    assert np.array_equal(counts[kept], true[kept]) and 0.3 < kept.mean() < 1
    hierarchy = population.schema.hierarchy
    for depth in (1, 2):
        parts = hierarchy.sum_up(np.nan_to_num(counts[:, hierarchy.level(depth)]), depth)
        rest = counts[:, hierarchy.level(depth - 1)] - parts
        assert not any(((each > 0) & (each < 4)).any() for each in (counts, rest))
    table = kept[published.rows_of(published.workload.tables[0].cells)]
    assert (table.all(axis=0) == table.any(axis=0)).all()


def test_coarsening_merges_a_rare_value_with_the_next_rarest_and_keeps_the_others():
    schema = make_schema(sizes=(4,), fanouts=())
    people = popbench.Population(schema, [np.repeat(range(4), [9, 1, 20, 5])], np.zeros(35, int))
    table = make_table(schema, (0,))
    published, counts, _ = printed(
        "coarsening", people, popbench.Workload(schema, table.cells, (table,))
    )
    assert np.array_equal(
        counts[published.rows_of(table.rows), 0], [9, np.nan, 20, np.nan, 35], True
    )
