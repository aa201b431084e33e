"""Sensitivities by brute force, and fusion's households against the truth."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import popbench
from households import TABLES, survey_config, survey_study, write_survey
from popbench.cli import main
from popbench.data.hierarchy import Hierarchy
from popbench.data.households import derive, invalid_households
from popbench.data.schema import Derived, Feature, Households, Schema
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.engine.households.rows import HouseholdRows, one_of_each
from popbench.mechanisms.engine.households.sensitivity import OwnTables, sensitivity
from popbench.mechanisms.fusion import Fusion
from popbench.mechanisms.topdown_tables import TopDownTables
from popbench.metrics.households import relation_error
from popbench.queries.tables import Axis, Table
from popbench.queries.tallies import Tally

QUICK = {"components": 32, "fits": 1, "steps": 120, "probes": 3000}
ROLE, AGE, TENURE, SIZE, HEAD_AGE = range(5)
SMALL = Schema(
    tuple(
        Feature(name, tuple(map(str, range(size))), per_household=place >= TENURE)
        for place, (name, size) in enumerate(zip("ratsh", (3, 2, 2, 3, 2), strict=True))
    ),
    Hierarchy((), [()]),
    "home",
    3,
    households=Households(((ROLE, (0,)),), (Derived(SIZE, (), 3), Derived(HEAD_AGE, of_head=AGE))),
)


def every_household(ages):
    """With these ages, and any head, relations and tenure."""
    for roles, tenure in itertools.product(itertools.product(range(3), repeat=len(ages)), range(2)):
        if roles.count(0) == 1:
            codes, home = np.zeros((5, len(ages)), dtype=int), np.zeros(len(ages), dtype=int)
            codes[:3] = roles, ages, [tenure] * len(ages)
            yield popbench.Population(SMALL, derive(SMALL, codes, home), home, home)


def furthest(measure, unit):
    """The most that a unit moves a measurement, over all households of up to three."""
    moves = []
    for ages in (a for n in (1, 2, 3) for a in itertools.product(range(2), repeat=n)):
        smaller = {ages[:i] + ages[i + 1 :] for i in range(len(ages))} if unit == "person" else {()}
        after = [measure(home) for rest in smaller if rest for home in every_household(rest)] or [0]
        moves += [
            np.linalg.norm(measure(home) - a) for home in every_household(ages) for a in after
        ]
    return max(moves)


def tally_by(features, schema=SMALL, universe=()):
    axes = (Axis(f, tuple((c,) for c in range(schema.sizes[f])), ("",) * 3) for f in features)
    return Tally(schema, Table("t", tuple(axes), universe))


@pytest.mark.parametrize("unit", ["person", "household"])
@pytest.mark.parametrize("features", [[], [AGE], [ROLE], [SIZE], [AGE, TENURE], [HEAD_AGE]])
@pytest.mark.parametrize("limit", [np.inf, 1.5])
def test_no_neighbour_moves_a_table_of_people_by_more_than_is_stated(unit, features, limit):
    tally = tally_by(features)
    stated = sensitivity(tally, unit, limit)

    def measure(home):
        own = OwnTables.of(home.household, tally.slots(home.codes, len(home)))
        return np.bincount(own.cell, own.kept(limit if stated > 1 else np.inf), tally.size)

    found = furthest(measure, unit)
    assert found <= stated + 1e-9
    assert ROLE in features or found == pytest.approx(stated, abs=0.05)


@pytest.mark.parametrize(("unit", "stated"), [("household", 1), ("person", np.sqrt(2))])
def test_a_table_of_households_moves_by_one_row(unit, stated):
    table = tally_by([SIZE, AGE], universe=SMALL.households.head).table
    rows = HouseholdRows.for_tables(SMALL, [table])
    tally = Tally(rows.schema, rows.table(table))

    def measure(home):
        counts = tally.count(one_of_each(rows.extended(home), np.random.default_rng(0)))
        assert (counts == popbench.count(home, popbench.Workload(SMALL, table.cells))).all()
        return counts

    assert furthest(measure, unit) == pytest.approx(stated)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1), st.floats(1, 6))
def test_clipping_keeps_short_tables_and_bounds_long_ones(members, limit):
    home, cell = np.array(members).T
    own = OwnTables.of(home, cell)
    lengths = np.bincount(home[own.member], own.kept(limit) ** 2)[home[own.member]]
    assert (lengths <= limit**2).all()
    assert (own.kept(limit) == own.people)[own.squared_length <= limit**2].all()


def problem(folder, households=3000, **keys):
    write_survey(folder, households, outside=households // 20)
    study = survey_study(folder, **keys)
    people = popbench.load_population(study, "d")
    return people, own_workload(people.schema, study.run.workloads[0])


def release(mechanism, people, workload, epsilon, unit="household", seed=0):
    budget = popbench.Budget(epsilon, unit=unit, unit_size=5 if unit == "household" else 1)
    rng = np.random.default_rng(seed)
    return popbench.make_release(mechanism, people, workload, budget, rng, margins=True)


@pytest.mark.parametrize("unit", ["household", "person"])
@pytest.mark.parametrize(
    ("epsilon", "keys"),
    [
        (0.02, {}),
        (1, {"exact_totals": "region"}),
        (1, {"tables": TABLES[:2], "household": {"head": "first"}}),
        (1, {"tables": ["age"], "household": {"derived": {}}}),
    ],
)
def test_fusion_makes_valid_households_whose_counts_are_the_answers(tmp_path, unit, epsilon, keys):
    people, workload = problem(tmp_path, 300, **keys)
    made = release(Fusion(**QUICK | {"steps": 20}), people, workload, epsilon, unit)
    assert not invalid_households(made.records).any()
    assert (made.answer(workload) == popbench.count(made.records, workload)).all()
    assert made.guarantee.spent == pytest.approx(made.guarantee.budget)
    assert ("household's head" in made.guarantee.statement) == (unit == "person")
    if "exact_totals" in keys:
        assert (np.bincount(made.records.region) == np.bincount(people.region)).all()


@pytest.mark.parametrize("mechanism", [Fusion(**QUICK), TopDownTables()], ids=["fusion", "tables"])
def test_errors_vanish_with_the_noise_and_intervals_hold(tmp_path, mechanism):
    people, workload = problem(tmp_path)
    true = popbench.count(people, workload)
    assert np.abs(release(mechanism, people, workload, 1e5).answer(workload) - true).mean() < 0.5
    bounds = [release(mechanism, people, workload, 2, seed=s).interval(workload) for s in range(3)]
    assert np.mean([((low <= true) & (true <= high))[true >= 10] for low, high in bounds]) >= 0.86


def test_tables_of_households_get_the_noise_of_one_row(tmp_path):
    people, workload = problem(tmp_path, tables=TABLES[:1])
    ledger = release(TopDownTables(), people, workload, 1).guarantee.ledger
    assert {entry.sensitivity for entry in ledger} == {1}


def test_members_resemble_their_head_though_no_table_asks(tmp_path):
    people, workload = problem(tmp_path)
    made = [release(Fusion(**QUICK), people, workload, 4, seed=s).records for s in range(3)]
    shuffled, age = people.codes.copy(), 1
    for role in (1, 2):
        members = np.flatnonzero(people.codes[0] == role)
        shuffled[age, members] = np.random.default_rng(0).permutation(shuffled[age, members])
    unrelated = relation_error(people, replace(people, codes=shuffled), age, 0)
    assert np.mean([relation_error(people, records, age, 0) for records in made]) < unrelated / 3


def test_a_region_of_large_households_keeps_its_people(tmp_path):
    """Clipping takes most from them, so what is put back must follow the region."""
    people, workload = problem(tmp_path, tables=[TABLES[0], "age"])
    size = np.bincount(people.household)[people.household]
    people = replace(people, region=(size >= 4) & (people.household % 3 == 0))
    made = release(Fusion(**QUICK), people, workload, 1)
    assert any("clipped" in entry.purpose for entry in made.guarantee.ledger)
    assert made.records.region.sum() == pytest.approx(people.region.sum(), rel=0.1)


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_pandas_rebuilds_every_table_from_the_records(tmp_path, monkeypatch, capsys, file_format):
    monkeypatch.chdir(tmp_path)
    write_survey(tmp_path)
    config = survey_config(tmp_path) | {"mechanisms": {"fusion": QUICK | {"steps": 20}}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    flags = ["--mechanism", "fusion", "--epsilon", "1", "--margins", "--format", file_format]
    assert main(["release", "c.yaml", *flags, "--out", "out"]) == 0
    assert "Everything adds up." in capsys.readouterr().out

    def read(name):
        if file_format == "parquet":
            return pd.read_parquet(f"out/{name}.parquet").astype(str)
        return pd.read_csv(f"out/{name}.csv", dtype=str, keep_default_na=False)

    people = read("synthetic")
    people = people.loc[
        people.index.repeat(people["count"].astype(int) if "count" in people else 1)
    ]
    inside = people[people["relation"] != "9"]
    homes = inside.groupby(["dwelling", "number"])
    assert (homes["relation"].agg(lambda members: (members == "1").sum()) == 1).all()
    assert (homes[["region", "tenure", "size", "children", "head_age"]].nunique() == 1).all(
        axis=None
    )
    assert (homes.size().clip(upper=4) == homes["size"].first().str[0].astype(int)).all()
    for table in TABLES:
        rows = homes.first() if table.get("counts") else people
        cells = read(f"tables/{table['name']}").query("level == '1' and count != '0'")
        cells = cells[(cells[table["by"]] != "Total").all(axis=1)].replace("(blank)", "")
        theirs = cells.set_index(["region", *table["by"]])["count"].astype(int)
        assert sorted(theirs) == sorted(rows.groupby(["region", *table["by"]]).size())

    asked = ["query", "out", "--out", "q.csv", "--table"]
    assert (
        main([*asked, "homes", "--share"]) == 0 and pd.read_csv("q.csv")["share_low"].notna().all()
    )
    assert main([*asked, "homes", "--unbiased"]) == 0
    assert main([*asked, "people", "--unbiased"]) != 0
    assert "counted large households for less" in capsys.readouterr().err
