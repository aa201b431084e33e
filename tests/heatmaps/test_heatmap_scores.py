import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse.csgraph import shortest_path

from popbench.errors import PopbenchError
from popbench.heatmaps import adjacency_of, heatmap_utility, score_map
from popbench.heatmaps.geography.rendering import Legend, Renderer
from popbench.heatmaps.inputs.reading import grid_adjacency
from popbench.heatmaps.scoring.scores import mean_score


def two_maps(most):
    return st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=most).map(
        lambda rows: np.array(rows).T
    )


def test_a_case_worked_by_hand():
    # The median of 30, 40, 50 and 60 is 45. Ranks differ by 0, 1, 1, 1, 1, 0.
    scores = score_map([0, 10, 30, 40, 50, 60], [-3, 28, 20, 47, 44, 70], top_k=[1, 2, 3], bands=2)
    assert scores == pytest.approx(
        {
            "top_1": 1,
            "top_2": 1 / 2,
            "top_3": 1,
            "band": 4 / 6,
            "spearman": 1 - 6 * 4 / (6 * 35),
            "empty": 4 / 6,
        }
    )


@given(two_maps(5), st.integers(1, 5))
def test_overlap_is_the_mean_over_every_way_to_break_ties(maps, k):
    def lists(values):
        orders = itertools.permutations(range(len(values)))
        return {frozenset(sorted(order, key=lambda i: -values[i])[:k]) for order in orders}

    shares = [len(a & b) / len(a) for a in lists(maps[0]) for b in lists(maps[1])]
    assert score_map(*maps, top_k=[k])[f"top_{k}"] == pytest.approx(np.mean(shares))


@given(two_maps(40), st.randoms())
def test_row_order_changes_no_score(maps, random):
    order = random.sample(range(maps.shape[1]), maps.shape[1])
    shuffled = score_map(*maps[:, order], top_k=[1, 3], floor=1)
    assert shuffled == pytest.approx(score_map(*maps, top_k=[1, 3], floor=1), nan_ok=True)


@given(two_maps(40).filter(lambda maps: np.ptp(maps, axis=1).all()))
def test_ranks_agree_with_scipy_and_bands_with_numpy(maps):
    truth, release = maps
    scores = score_map(truth, release, floor=1, bands=4)
    assert scores["spearman"] == pytest.approx(stats.spearmanr(truth, release).statistic)
    edges = np.quantile(truth[truth >= 1], [0.25, 0.5, 0.75])
    assert scores["band"] == np.mean(np.digitize(truth, edges) == np.digitize(release, edges))


def test_k_above_the_number_of_cells_lists_them_all():
    assert score_map([3, 2, 1], [1, 2, 3], top_k=[50])["top_50"] == 1


def test_a_constant_truth_scores_chance_and_has_no_rank_correlation():
    scores = score_map(np.full(20, 30), np.full(20, 30), top_k=[5])
    assert scores["top_5"] == pytest.approx(5 / 20)
    assert math.isnan(scores["spearman"])


def test_a_constant_release_orders_nothing():
    scores = score_map(np.arange(20)[::-1], np.zeros(20), top_k=[5])
    assert (scores["top_5"], scores["spearman"]) == (pytest.approx(5 / 20), 0)


def test_with_no_cell_above_the_floor_there_are_no_bands():
    scores = score_map([1, 2, 3, 4], [1, 2, 3, 40])
    assert math.isnan(scores["band"])
    assert (scores["empty"], scores["spearman"]) == (0.75, pytest.approx(1))


def test_a_value_on_the_floor_or_an_edge_belongs_above_it():
    assert Legend(25, [40]).colour(np.array([24.9, 25, 39.9, 40])).tolist() == [-1, 0, 0, 1]


@pytest.mark.parametrize("level", [0.1, 25, 1e7 / 3])
def test_smoothing_leaves_a_constant_field_tied(level):
    assert np.ptp(Renderer(grid_adjacency(5, 7), 0.35, 2)(np.full(35, level))) == 0


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=14),
    st.lists(st.integers(-20, 99), min_size=8, max_size=8),
    st.floats(0, 1),
    st.integers(1, 3),
)
def test_smoothing_agrees_with_a_loop(pairs, counts, weight, radius):
    graph = np.zeros((8, 8))
    for one, other in pairs:
        graph[one, other] = 1
    clamped = np.maximum(counts, 0)
    expected = []
    for own, steps in zip(clamped, shortest_path(graph, directed=False), strict=True):
        around = clamped[(steps > 0) & (steps <= radius)]
        expected.append((1 - weight) * own + weight * around.mean() if len(around) else own)
    render = Renderer(adjacency_of(pairs, 8), weight, radius)
    assert render(np.array(counts)) == pytest.approx(expected, abs=1e-9)


def test_intervals_agree_with_scipy():
    draws = np.random.default_rng(0).uniform(0.3, 0.7, 12)
    interval = stats.t.interval(0.95, 11, draws.mean(), stats.sem(draws))
    assert mean_score("band", draws).columns == pytest.approx((draws.mean(), *interval))
    assert mean_score("band", [0.9] * 40).columns == (0.9, 0.9, 0.9)
    assert math.isnan(mean_score("band", [0.5]).low)


def test_the_noise_is_laplace_of_scale_one_over_epsilon():
    table = heatmap_utility(np.full(5000, 22), epsilons=[0.25, 1], draws=20)
    empty = table.query("metric == 'empty' and comparison == 'noise'")
    expected = [stats.laplace.cdf(25 - 22, scale=1 / epsilon) for epsilon in (0.25, 1)]
    assert empty["mean"].tolist() == pytest.approx(expected, abs=0.005)


def test_one_more_epsilon_changes_no_other_row():
    alone, among = (heatmap_utility(np.arange(200), epsilons=e, draws=3) for e in ([1], [0.5, 1]))
    assert among[among["epsilon"] == 1].reset_index(drop=True).equals(alone)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score_map([1, 2], [1]), "2 cells"),
        (lambda: score_map([1, math.nan], [1, 2]), "finite"),
        (lambda: heatmap_utility([-1], epsilons=[1]), "negative"),
        (lambda: heatmap_utility([1], epsilons=[0]), "epsilons"),
        (lambda: heatmap_utility([1], grid_adjacency(2, 2), epsilons=[1]), "adjacency_of"),
        (lambda: adjacency_of([(0, 3)], 3), "0 to 2"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(PopbenchError, match=message):
        call()
