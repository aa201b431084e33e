"""Errors in declared geographies and the Census's target, against loops over people."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from test_small_counts import scored, table

import popbench
from builders import make_schema
from popbench.data.schema import Geography
from popbench.metrics import area_errors, largest_group
from popbench.study.census_target import target_lines

DISTRICT = np.array([0, 1, 0, -1, 1, 2])


def schema_of(**sizes):
    schema = make_schema(tuple(sizes.values()), (3, 2))
    features = tuple(replace(f, name=n) for f, n in zip(schema.features, sizes, strict=True))
    return replace(schema, features=features, areas=(Geography("ward", (*"abc",), DISTRICT),))


def people_of(schema, seed, size=4000):
    rng = np.random.default_rng(seed)
    codes = [np.minimum(rng.geometric(min(0.5, 8 / n), size), n) - 1 for n in schema.sizes]
    return popbench.Population(schema, np.array(codes), rng.choice(6, size, p=np.arange(1, 7) / 21))


def test_an_areas_error_is_that_of_the_people_in_its_leaves():
    schema = schema_of(sex=2, age=3)
    real, other = people_of(schema, 0), people_of(schema, 1)
    tables = [table(schema, 1), table(schema, 0, depth=1)]
    found = scored(area_errors, real, tables, lambda asked: popbench.count(other, asked))

    def count(people, ward, ages):
        return (np.isin(people.codes[1], ages) & (DISTRICT[people.region] == ward)).sum()

    rows = [(ward, ages) for ward in range(3) for ages in ([0], [1], [2], [0, 1, 2])]
    error = np.mean([abs(count(real, *row) - count(other, *row)) for row in rows])
    assert found[["table", "geography", "counts"]].to_numpy().tolist() == [["1", "ward", 12]]
    assert found["mean_abs_error"][0] == pytest.approx(error)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_target_uses_the_censuss_eight_groups(order):
    schema = schema_of(hispanic=2, cenrace=63)
    places = {("2", ""): np.arange(6), ("0", ""): np.zeros(6, int), ("", "ward"): DISTRICT}
    verdicts = set()

    def groups(people, inside):
        own = people.codes[:, inside[people.region]].T.tolist()
        return Counter("Hispanic" if hispanic else min(race, 6) for hispanic, race in own)

    for seed in range(8):
        real, other = people_of(schema, seed), people_of(schema, seed + 50, 600)
        tables = [table(schema, *order)]
        found = scored(largest_group, real, tables, lambda asked, o=other: popbench.count(o, asked))
        found = found.set_index(["level", "geography"])[["large_areas", "areas_within"]]
        for key, area in places.items():
            within = []
            for inside in (area == code for code in range(area.max() + 1)):
                true, released = groups(real, inside), groups(other, inside)
                group, size = true.most_common(1)[0]
                gap = Fraction(size, true.total()) - Fraction(released[group], released.total())
                within += [abs(gap) <= Fraction(5, 100)] * (true.total() >= 500)
            assert found.loc[key].tolist() == [len(within), sum(within)]
            verdicts.update(within)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("size", "released", "expected"),
    [
        (500, (65, 35), [1, 1]),
        (500, (66, 34), [1, 0]),
        (500, (0, 0), [1, 0]),
        (499, (6, 4), [0, 0]),
    ],
)
def test_the_edges_of_the_target(size, released, expected):
    schema = schema_of(race=2)

    def village(sizes):
        return popbench.Population(schema, np.repeat([[0, 1]], sizes, 1), np.zeros(sum(sizes), int))

    real, other = village((300, size - 300)), village(released)
    found = scored(largest_group, real, [table(schema, 0)], lambda q: popbench.count(other, q))
    assert found.loc[0, ["large_areas", "areas_within"]].tolist() == expected


def test_only_tables_of_everyone_by_race_or_ethnicity_are_judged():
    schema = schema_of(RAC1P=3, terrace=2, ethnic_group=2)
    real = people_of(schema, 0)
    tables = [table(schema, *by) for by in ([0], [1], [0, 1], [0, 2], [])]
    tables.append(table(schema, 2, universe=((1, (0,)),)))
    found = scored(largest_group, real, tables, lambda asked: popbench.count(real, asked))
    assert set(found["table"]) == {"0", "0 by 2"}


def test_the_printed_shares_pool_trials_and_mark_misses():
    columns = ["level", "geography", "large_areas", "areas_within"]
    rows = [("1", "", 10, 10), ("1", "", 10, 9), ("2", "", 0, 0), ("", "ward", 10_000, 9_499)]
    shared = {"dataset": "d", "mechanism": "m", "epsilon": 1.0, "table": "race"}
    scores = pd.DataFrame(rows, columns=columns).assign(**shared, as_released=True)
    lines = "\n".join(target_lines("d", ["county", "block"], scores)).splitlines()
    assert lines[-3].split() == ["county", "ward"]
    assert lines[-1].split() == ["m", "1", "95.0%", "94.9%*"]
    assert not list(target_lines("other", [], scores))
