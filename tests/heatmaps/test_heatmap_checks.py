"""Four rules of thumb about private maps, each where it holds and where it does not."""

import numpy as np
import pytest

from popbench.config.heatmap import SimulatedMap
from popbench.heatmaps import adjacency_of, heatmap_utility
from popbench.heatmaps.inputs.reading import simulated_map

CELLS = 900
RING = adjacency_of([(i, (i + 1) % CELLS) for i in range(CELLS)], CELLS)
UNCORRELATED = np.random.default_rng(19).lognormal(4.6, 1.0, CELLS)


def means(truth, adjacency, **settings):
    table = heatmap_utility(truth, adjacency, **settings)
    return table.set_index(["comparison", "metric", "epsilon"])["mean"].sort_index()


@pytest.mark.parametrize("metric", ["top_10", "top_50", "top_100", "band", "spearman", "empty"])
def test_the_cost_of_the_noise_falls_as_epsilon_rises(metric):
    scores = means(UNCORRELATED, RING, epsilons=[0.01, 0.05, 0.25, 4])["noise", metric]
    assert scores.is_monotonic_increasing
    assert scores[4] > scores[0.01]


def test_short_lists_are_fragile_where_the_peak_is_crowded():
    crowded = np.random.default_rng(19).uniform(0, 200, CELLS)
    scores = means(crowded, RING, epsilons=[0.25], smoothing=0)["noise"]
    assert scores["top_50", 0.25] > scores["top_10", 0.25] + 0.1


def test_short_lists_are_the_safer_where_the_peak_stands_out():
    scores = means(3000 / np.arange(1, CELLS + 1), RING, epsilons=[0.25], smoothing=0)["noise"]
    assert scores["top_10", 0.25] > scores["top_50", 0.25]


def test_smoothing_helps_where_neighbours_are_alike_and_harms_elsewhere():
    def gain(truth, adjacency, epsilon):
        plain, smooth = (
            means(truth, adjacency, epsilons=[epsilon], smoothing=w)["total", "spearman", epsilon]
            for w in (0, 0.35)
        )
        return smooth - plain

    field = simulated_map(SimulatedMap(side=30))
    assert gain(field.truth[0], field.geography.adjacency, 1) > -0.02
    assert gain(field.truth[0], field.geography.adjacency, 0.1) > 0.03
    assert gain(UNCORRELATED, RING, 1) < -0.1


def test_a_generous_budget_keeps_the_order_but_cannot_undo_smoothing():
    scores = means(UNCORRELATED, RING, epsilons=[4, 1e9])
    assert scores["noise", "spearman", 4] > 0.98
    assert scores["noise"].xs(1e9, level="epsilon").tolist() == pytest.approx([1] * 6)
    assert scores["total", "spearman", 1e9] == pytest.approx(0.82, abs=0.01)
    assert scores["total", "band", 1e9] == pytest.approx(0.48, abs=0.01)
