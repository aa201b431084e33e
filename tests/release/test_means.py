"""Means come from amounts that were measured and paid for, or else show their range."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from offices import query, release, stated, write_study

import popbench
from popbench.config.dataset import DatasetConfig
from popbench.config.tables import TableConfig
from popbench.datasets.sources import population_from_frame
from popbench.datasets.tables import build_table
from popbench.mechanisms.topdown import StrictTopDown, ZcdpTopDown
from popbench.privacy.noise import SeededNoise
from popbench.queries.workload import Workload

INF = float("inf")
MEAN = {"name": "m", "by": ["sex"], "mean": "pay"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def earners(size):
    rng = np.random.default_rng(0)
    sex, region = rng.integers(1, 3, size), rng.choice(["a", "b"], size)
    pay = rng.lognormal(10 + 0.4 * sex, 0.9) * (rng.random(size) < 0.8)
    pay = np.where(rng.random(size) < 0.05, -8, pay.round().clip(0, 1.9e6))
    return pd.DataFrame({"r": region, "sex": sex, "pay": pay, "w": rng.integers(1, 40, size)})


def dataset(top):
    pay = {"bins": [1, 25_000, 50_000, 100_000, top], "values": [0, -8]}
    return {
        "hierarchy": [{"column": "r", "values": ["a", "b"]}],
        "features": {"sex": {"values": [1, 2]}, "pay": pay},
    }


@pytest.mark.parametrize("top", [2e6, INF])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("mechanism", ["topdown_zcdp", "topdown_strict", "independent"])
def test_a_mean_is_near_the_truth_however_wide_the_top_bin(mechanism, weighted, top):
    people, config = earners(150_000), {**dataset(top), "tables": [MEAN]}
    config |= {"weight": {"column": "w", "bins": [1, 20, 40]}} if weighted else {}
    made = popbench.publish(people, config, epsilon=1, mechanism=mechanism, seed=0)
    paid = people[people.pay >= 0].assign(w=people.w if weighted else 1)
    groups = [paid[paid.sex == 1], paid[paid.sex == 2], paid]
    truth = [np.average(group.pay, weights=group.w) for group in groups]
    rows = made.tables["m"].query("level == 0")
    assert list(rows.mean_pay) == pytest.approx(truth, rel=0.03)
    assert rows.mean_pay.between(rows.mean_pay_from, rows.mean_pay_to.fillna(INF)).all()
    assert made.guarantee["spent"] == pytest.approx(made.guarantee["budget"])


class Listener(SeededNoise):
    """Keeps what it is asked to measure, and answers with another's results if it has them."""

    def __init__(self, results=None):
        super().__init__(np.random.default_rng(0))
        self.heard, self.results, self._given = [], [], results

    def gaussian(self, counts, scale):
        self.heard.append(np.array(counts))
        given = self._given and self._given[len(self.results)]
        self.results.append(super().gaussian(counts, scale) if given is None else given)
        return self.results[-1].copy()

    laplace = gaussian


@pytest.mark.parametrize(("mechanism", "norm"), [(ZcdpTopDown(), 2), (StrictTopDown(), 1)])
@pytest.mark.parametrize("weight", [None, {"column": "w", "bins": [1, 20, 40]}])
@pytest.mark.parametrize("pay", [0, -8, 1, 24_999, 130_000, 1e30])
def test_one_more_person_adds_no_more_than_was_paid_for(pay, weight, mechanism, norm):
    """Nor does any number fall, on which 2ρ rests, and the means show nothing but the noise."""
    config = DatasetConfig(source="none.csv", weight=weight, **dataset(INF))
    fewer = earners(2000)
    more = pd.concat([fewer, fewer[:1].assign(pay=pay)], ignore_index=True)

    def run(frame, noise):
        people = population_from_frame(frame, config)
        table = build_table(people.schema, TableConfig(**MEAN))
        workload = Workload(people.schema, table.cells, (table,))
        rng = np.random.default_rng(0)
        made = popbench.make_release(
            mechanism, people, workload, popbench.Budget(5), rng, noise=noise
        )
        return made.guarantee.ledger, made.amounts[table]

    first = Listener()
    ledger, before = run(fewer, first)
    second = Listener(first.results)
    after = run(more, second)[1]
    for entry, a, b in zip(ledger, first.heard, second.heard, strict=True):
        assert (b >= a).all()
        assert np.linalg.norm((b - a).ravel(), norm) <= entry.sensitivity * (1 + 1e-12)
    assert np.array_equal(before.means, after.means)
    assert np.array_equal(before.people, after.people)


def test_a_query_repeats_a_measured_mean_and_owns_up_to_middles(capsys):
    write_study([MEAN], earners(3000), **dataset(2e6))
    assert release("topdown_zcdp") == 0
    assert stated()["measured_means"] == ["m"]
    published = pd.read_csv("out/tables/m.csv")
    capsys.readouterr()
    query("sex", "--mean", "pay")
    assert pd.read_csv("asked.csv").equals(published) and "middle" not in capsys.readouterr().out
    total = query("total", "--mean", "pay").iloc[0]
    assert "between mean_pay_from and mean_pay_to" in capsys.readouterr().out
    least, greatest = float(total.mean_pay_from), float(total.mean_pay_to)
    assert float(total.mean_pay) == pytest.approx((least + greatest) / 2, abs=1)


def test_the_workbook_prints_a_range_beside_a_mean_from_middles():
    people = pd.DataFrame({"r": "a", "sex": 1, "pay": [10, 200_000]})
    write_study([MEAN], people, **dataset(2e6))
    assert release("truth") == 0
    rows = list(openpyxl.load_workbook("out/tables.xlsx")["m"].values)
    assert any("Range of the mean" in row for row in rows)
    assert any("50,000 to 1,012,500" in row for row in rows)


def test_new_york_by_sex(real_data):
    columns = ["SEX", "AGEP", "PINCP", "WAGP"]
    people = pd.read_parquet(real_data / "acs2024" / "p_36.parquet", columns=columns)
    people = people.apply(pd.to_numeric).query("AGEP >= 18").astype(int)
    edges = [1, 10_000, 25_000, 50_000, 75_000, 100_000, INF]
    features = {"PINCP": {"bins": [-20_000, *edges]}, "WAGP": {"bins": edges, "values": [0]}}
    tables = [{"name": name, "by": ["SEX"], "mean": name} for name in features]
    config = {"features": {"SEX": {"values": [1, 2]}, **features}, "tables": tables}
    made = popbench.publish(people, config, epsilon=1, mechanism="topdown_zcdp", seed=0)
    for name in features:
        truth = list(people.groupby("SEX")[name].mean())
        assert list(made.tables[name][f"mean_{name}"][:2]) == pytest.approx(truth, rel=0.03)
