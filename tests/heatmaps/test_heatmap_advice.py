import math

import numpy as np
import pytest

from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps.geography.cells import Geography, MapData
from popbench.heatmaps.inputs.reading import grid_adjacency
from popbench.heatmaps.presentation.findings import findings
from popbench.heatmaps.scoring.analysis import analyse
from popbench.heatmaps.scoring.trials import rolling_mean


def analysed(truth, **settings):
    truth = np.atleast_2d(truth).astype(float)
    cells = truth.shape[1]
    geography = Geography([""] * cells, grid_adjacency(cells // 20, 20), "", "", None)
    data = MapData(geography, [str(n) for n in range(len(truth))], truth, truth, [])
    defaults = {"simulated": {}, "draws": 10, "smoothing": 0, "epsilons": [1], "sweeps": False}
    return analyse(data, HeatmapConfig(**defaults | settings), seed=0)


def faults(analysis):
    return {fault.name: fault.remedy for fault in analysis.diagnoses if fault.found}


@pytest.mark.parametrize(
    ("epsilons", "swept"), [([0.1, 0.3, 2, 4], 2), ([0.01], None), ([7, 9], 7)]
)
def test_the_smallest_epsilon_matches_the_closed_form(epsilons, swept):
    # A count 5 below the floor stays hidden with chance 1 − exp(−5ε)/2: 0.95 at ε = 0.46.
    decision = analysed(np.full(2000, 20), epsilons=epsilons, targets={"empty": 0.95}).decision
    assert (decision.smallest, decision.smallest_swept) == (0.5, swept)


def test_a_target_that_smoothing_rules_out_is_explained():
    truth = np.random.default_rng(0).lognormal(4, 1, 400)
    analysis = analysed(truth, smoothing=0.35, targets={"band": 0.9}, target_cost="total")
    assert analysis.decision.smallest is None
    assert "Even with no noise, band agreement is 0." in findings(analysis)[0]


def test_targets_that_say_nothing_recommend_nothing():
    analysis = analysed(np.ones(20), targets={"top_50": 0.9, "band": 0.9, "spearman": 0.9})
    assert findings(analysis)[0].startswith("No ε can be recommended")


def test_overlap_under_overwhelming_noise_is_chance():
    table = analysed(np.arange(400), epsilons=[1e-6], draws=60).overlap.query("k >= 50")
    assert table["chance"].tolist() == (table["k"] / 400).tolist()
    assert table["mean"].tolist() == pytest.approx(table["chance"].tolist(), abs=0.03)


def test_a_sound_map_has_no_faults():
    assert faults(analysed(np.arange(400) * 100, sweeps=True)) == {}


def test_speckle_is_found_and_smoothing_offered():
    analysis = analysed(np.full(400, 100), legend=[90, 110], epsilons=[0.2], sweeps=True)
    assert faults(analysis)["Speckle"].startswith("With smoothing 0.")
    # Two neighbours agree if both stay in the band, or both leave it on the same side.
    out = math.exp(-10 * 0.2) / 2
    found = analysis.sweeps.query("setting == 'current' and metric == 'speckle'")["mean"].item()
    assert found == pytest.approx(1 - (1 - 2 * out) ** 2 - 2 * out**2, abs=0.03)


def test_phantoms_are_counted_and_a_floor_offered():
    analysis = analysed(np.zeros(2000), epsilons=[0.1], sweep_floor=[50, 90, 200])
    found = analysis.sweeps.query("setting == 'current' and metric == 'phantoms'")["mean"].item()
    assert found == pytest.approx(2000 * math.exp(-2.5) / 2, rel=0.1)
    assert faults(analysis)["Phantom hotspots"].startswith("A floor of 90 ")


def test_a_legend_too_fine_is_found_and_a_coarser_one_offered():
    analysis = analysed(np.linspace(100, 220, 400), bands=12, epsilons=[0.25], sweep_bands=[3, 10])
    assert faults(analysis)["Legend too fine"].startswith("With 3 bands")


def test_a_sweep_row_is_the_map_scored_with_that_setting():
    truth = np.random.default_rng(0).poisson(30, 400)
    swept = analysed(truth, smoothing=0.35, sweep_radius=[2]).sweeps.query("value == 2")
    direct = analysed(truth, smoothing=0.35, radius=2).utility
    both = direct.merge(swept, on=["comparison", "metric"])
    assert len(both) == 12
    assert both["mean_x"].tolist() == both["mean_y"].tolist()


def test_rolling_means_look_back_only():
    assert rolling_mean(np.array([[3.0], [-9], [0], [3]]), 3).ravel().tolist() == [3, -3, -2, -2]


def period_means(truth):
    table = analysed(truth, epsilons=[0.1]).periods
    assert table["total_epsilon"].tolist() == pytest.approx([0.1 * len(truth)] * len(table))
    return table.query("metric == 'band'").set_index(["release", "against"])["mean"]


def test_rolling_steadies_a_still_map():
    band = period_means(np.tile(np.linspace(30, 200, 400), (4, 1)))
    assert band["no_noise", "previous"] == 1
    assert band["independent", "previous"] < band["independent", "no_noise"]
    assert band["rolling", "previous"] > band["independent", "previous"] + 0.1
    assert band["rolling", "no_noise"] > band["independent", "no_noise"]


def test_rolling_lags_behind_growth_and_a_moving_legend_hides_it():
    band = period_means(np.outer([1, 2, 4], np.linspace(1000, 4000, 400)))
    assert band["rolling", "no_noise"] < band["independent", "no_noise"] - 0.1
    assert band["moving_legend", "previous"] > 0.95 > band["independent", "previous"] + 0.2
