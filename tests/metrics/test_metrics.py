import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import popbench
from builders import make_population, make_schema
from popbench.metrics import breakdown, errors
from popbench.metrics.quality import cramers_v, quality


@given(st.integers(0, 10**6))
def test_cramers_v_follows_from_scipys_chi_squared(seed):
    rng = np.random.default_rng(seed)
    r, c = rng.integers(2, 6, 2)
    table = 1 + rng.poisson(rng.lognormal(2, rng.random(), (r, c)))
    n = table.sum()
    phi = chi2_contingency(table, correction=False).statistic / n - (r - 1) * (c - 1) / (n - 1)
    rows, columns = r - (r - 1) ** 2 / (n - 1), c - (c - 1) ** 2 / (n - 1)
    expected = np.sqrt(max(phi, 0) / min(rows - 1, columns - 1))
    assert cramers_v(np.pad(table, 1)) == pytest.approx(expected, abs=1e-6)


def test_cramers_v_at_its_ends():
    assert cramers_v(np.diag([50, 50])) == pytest.approx(1)
    assert cramers_v(np.array([[5, 9], [0, 0]])) == cramers_v(np.zeros((2, 2), int)) == 0


def test_quality_by_hand_with_the_region_as_a_column():
    schema = make_schema((2, 2), (2,))
    halves, alternating = np.repeat([0, 1], 50), np.tile([0, 1], 50)
    real = popbench.Population(schema, [halves, halves], alternating)
    synthetic = popbench.Population(schema, [halves, np.zeros(100)], alternating)
    assert quality(real, synthetic) == pytest.approx({"ind": 1 / 6, "pair": 1 / 3, "corr": 2 / 3})
    assert quality(real, real) == {"ind": 0, "pair": 0, "corr": 1}


def test_sparse_tables_give_the_same_quality(monkeypatch):
    def measured():
        return quality(*(make_population(make_schema(fanouts=(9,)), 60, seed) for seed in (0, 1)))

    dense = measured()
    monkeypatch.setattr("popbench.metrics.quality._MOST_DENSE_CELLS", 0)
    assert measured() == pytest.approx(dense) and 0 < dense["corr"] < 1


def test_errors_by_level_and_group_by_hand():
    hierarchy = make_schema(fanouts=(2,)).hierarchy
    truth, wrong = np.array([[0, 0, 0], [9, 6, 3]]), np.array([[0, 0, 0], [3, 1, 2]])
    levels = {row["level"]: row for row in errors.by_level(wrong, hierarchy)}
    assert levels["all"] == {"level": "all", "mean_abs_error": 1, "accuracy": 0.5}
    assert (levels["0"]["mean_abs_error"], levels["1"]["mean_abs_error"]) == (1.5, 0.75)
    groups = breakdown.by_group(wrong, truth, leaf_sizes=np.array([60, 30]))
    found = {row["group"]: row["mean_abs_error"] for row in groups}
    assert found == {"zero_total": 0, "positive_total": 2, "size_q1": 1, "size_q2": 0.5}


@given(st.lists(st.integers(-(10**12), 10**12) | st.integers(-30, 30), min_size=1))
def test_histograms_give_the_exact_cdf_at_their_edges(values):
    running = 0
    for row in errors.histogram(np.array(values), errors.DIFFERENCE_EDGES):
        running += row["count"]
        assert running == sum(value <= row["at_most"] for value in values)
    assert running == len(values)
