import numpy as np
import pandas as pd
import pytest
from offices import make_people, release, write_study

from popbench.release.summaries import summarise

INF = np.inf


def of(statistic, counts, edges):
    return tuple(map(float, summarise(statistic, np.array(counts), np.array(edges, dtype=float))))


@pytest.mark.parametrize(
    ("statistic", "counts", "edges", "expected"),
    [
        # The middle of 100 people is 20 into the 40 of the second bin.
        ("median", [30, 40, 30], [(0, 10), (10, 30), (30, INF)], (20, 10, 30)),
        ("median", [10, 10, 80], [(0, 10), (10, 30), (30, INF)], (np.nan, 30, np.nan)),
        ("median", [80, 20], [(-INF, 1), (1, 5)], (np.nan, np.nan, 1)),
        ("median", [40, 60], [(1, 101), (0, 0)], (0, 0, 0)),
        ("median", [0, 0], [(0, 1), (1, 2)], (np.nan,) * 3),
        ("mean", [1, 3, 0], [(0, 10), (10, 30), (30, INF)], (16.25, 7.5, 25)),
        ("mean", [1, 2, 1], [(0, 10), (10, 30), (30, INF)], (np.nan, 12.5, np.nan)),
        ("mean", [0, 0], [(0, 1), (1, 2)], (np.nan,) * 3),
    ],
)
def test_worked_examples(statistic, counts, edges, expected):
    assert of(statistic, counts, edges) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("seed", range(30))
def test_the_true_statistic_lies_in_the_range(seed):
    rng = np.random.default_rng(seed)
    cuts = np.unique([-50, *rng.integers(-50, 50, 5), 50])
    amounts = rng.uniform(-50, 50, rng.integers(1, 12))
    zeros = rng.integers(0, 4)
    counts = [*np.histogram(amounts, cuts)[0], zeros]
    edges = [*zip(cuts[:-1], cuts[1:], strict=True), (0, 0)]  # noqa: RUF007
    for statistic in ("mean", "median"):
        value, least, greatest = of(statistic, counts, edges)
        assert least - 0.01 <= getattr(np, statistic)([*amounts, *[0] * zeros]) <= greatest + 0.01
        assert least <= value <= greatest


def test_a_table_counts_zero_and_leaves_out_codes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(
        [
            {"name": "hidden", "by": ["sex"], "median": "pay", "mean": "pay"},
            {"name": "shown", "by": ["pay", "sex"], "median": "pay"},
        ]
    )
    assert release("truth") == 0
    women = make_people().query("sex == 2")
    pay = women.pay[women.pay != -8]
    expected = 100 + 200 * (len(pay) / 2 - (pay < 100).sum()) / pay.between(100, 299).sum()
    row = pd.read_csv("out/tables/hidden.csv").iloc[1]
    assert (row.sex, row["count"]) == ("Female", len(women))
    assert row.median_pay == pytest.approx(expected, abs=0.01)
    assert np.isnan(row.mean_pay) and np.isnan(row.mean_pay_to) and row.mean_pay_from < pay.mean()
    shown = pd.read_csv("out/tables/shown.csv").query("level == 0 and sex == 'Female'")
    assert shown.set_index("pay").median_pay.dropna().to_dict() == {"Total": row.median_pay}
