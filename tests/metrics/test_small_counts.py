"""Scores by true size, enclaves and majorities, against loops that follow their definitions."""

from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import popbench
from builders import count_by_hand, make_population, make_schema
from popbench.config.loading import parse_config
from popbench.metrics import by_true_size, small_groups
from popbench.metrics.comparison import Comparison, Truth
from popbench.queries.tables import Axis, Table


def table(schema, *features, **options):
    codes = [range(schema.sizes[f]) for f in features]
    axes = (
        Axis(f, tuple((c,) for c in own), schema.features[f].labels)
        for f, own in zip(features, codes, strict=True)
    )
    return Table(" by ".join(map(str, features)), tuple(axes), **options)


def scored(metric, people, tables, answer, reach=None):
    cells = dict.fromkeys(cell for each in tables for cell in each.cells)
    known = popbench.Workload(people.schema, tuple(cells), tuple(tables))

    def interval(asked):
        return None if reach is None else (answer(asked) - reach, answer(asked) + reach)

    release = SimpleNamespace(records=None, answer=answer, interval=interval)
    return pd.DataFrame(metric.rows(Comparison(Truth(people, {"in": known}), release)))


def test_scores_by_true_size_are_those_of_the_published_counts():
    schema = make_schema((2, 3, 4), (3, 6))
    real, other = (make_population(schema, 700, seed) for seed in (0, 1))
    tables = [table(schema, 0, 2), table(schema, 1, depth=1)]
    found = scored(by_true_size, real, tables, lambda asked: popbench.count(other, asked), 3)
    pairs = []
    for each in tables:
        rows = popbench.Workload(schema, each.rows)
        true, released = count_by_hand(real, rows), count_by_hand(other, rows)
        for row, node in np.ndindex(len(rows), each.n_nodes(schema)):
            size = max(s for s in (0, 1, 5, 10, 25, 100) if s <= true[row, node])
            pairs.append(
                (schema.hierarchy.depths[node], size, released[row, node] - true[row, node])
            )
    expected = [
        [level, size, len(e), e.mean(), e.abs().mean(), (e**2).mean() ** 0.5, (e.abs() <= 3).mean()]
        for (level, size), e in pd.DataFrame(pairs).groupby([0, 1])[2]
    ]
    assert list(found) == [
        "level",
        "size_from",
        "counts",
        "bias",
        "mean_abs_error",
        "rms_error",
        "coverage",
    ]
    assert found.to_numpy(float) == pytest.approx(np.array(expected))
    assert set(found["size_from"]) == {0, 1, 5, 10, 25, 100}


def test_an_erased_count_stays_in_the_class_of_its_true_size():
    found = by_true_size.by_true_size(np.array([0, 0, 259]), np.zeros(3, int))
    assert {size: sums.scores()["bias"] for size, sums in found.items()} == {0: 0, 100: -259}
    assert found[0].scores()["coverage"] is None


@given(st.integers(0, 10**6))
def test_enclaves_and_majorities_follow_their_definitions(seed):
    rng, hierarchy = np.random.default_rng(seed), make_schema(fanouts=(3, 3)).hierarchy
    true, released = hierarchy.aggregate(rng.choice([0, 0, 0, 2, 9, 10, 20, 50], (2, 3, 9)))
    enclaves, majorities, kept = np.zeros((3, *true.shape), bool)
    for group, node in np.ndindex(true.shape):
        if node and true[group, 0] < true[:, 0].sum() / 2:
            here, parent = true[:, node].tolist(), true[:, hierarchy.parents[node]]
            rest = (parent - here).tolist()
            if here[group] >= 10 and sum(rest):
                share, around = Fraction(here[group], sum(here)), Fraction(rest[group], sum(rest))
                enclaves[group, node] = share >= 5 * around
            if sum(here) >= 20 and here[group] / sum(here) > 0.5:
                majorities[group, node] = True
                kept[group, node] = released[group, node] > released[:, node].sum() / 2
    assert np.array_equal(small_groups.enclaves(true, hierarchy.parents), enclaves)
    assert np.array_equal(small_groups.majorities(true), majorities)
    assert np.array_equal(small_groups.majorities_kept(true, released), kept)


def village(minority):
    """Region 0 has 40 people, and three more regions have 100 each, of whom 2 are in group 1."""
    group = np.repeat([1, 0] * 4, [minority, 40 - minority] + [2, 98] * 3)
    region = np.repeat(range(4), [40, 100, 100, 100])
    return popbench.Population(make_schema((2, 2), (4,)), [np.arange(340) % 2, group], region)


@pytest.mark.parametrize(("reach", "coverage"), [(18, 1), (17, 0)])
def test_a_group_is_scored_once_however_many_tables_have_it(reach, coverage):
    real, flat = village(30), village(12)
    tables = [table(real.schema, 0, 1), table(real.schema, 1, 0), table(real.schema, 1, depth=0)]
    found = scored(small_groups, real, tables, lambda asked: popbench.count(flat, asked), reach)
    (row,) = found.itertuples()
    assert (row.table, row.level, row.overall_share) == ("0 by 1", "1", 36 / 340)
    assert (row.enclaves, row.mean_count, row.bias, row.rms_error) == (1, 30, -18, 18)
    assert (row.coverage, row.majorities, row.majorities_kept) == (coverage, 1, 0)


def test_a_group_whose_total_is_not_published_has_no_coverage():
    real = village(30)
    tables = [replace(table(real.schema, 0, 1), margins=False)]
    found = scored(small_groups, real, tables, lambda asked: popbench.count(real, asked), 1)
    assert found[["bias", "coverage", "majorities_kept"]].to_numpy().tolist() == [[0, None, 1]]


def test_rhode_islands_enclaves_and_majorities(real_data):
    people = popbench.load_population(parse_config({"data_dir": str(real_data)}, "test"), "ri10")
    tables = [table(people.schema, 0), table(people.schema, 0, 1)]
    found = scored(small_groups, people, tables, lambda asked: popbench.count(people, asked))
    blocks = found.query("level == '4' and feature == 'race'").set_index("group")
    assert (len(blocks), blocks["enclaves"].sum()) == (7, 469)
    assert blocks.loc["black", ["majorities", "majorities_kept"]].tolist() == [48, 48]
