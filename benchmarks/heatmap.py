"""Scoring a large map, beside a plain loop over draws and cells."""

from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from benchmarks.harness import Row, measure
from popbench.config.heatmap import SimulatedMap
from popbench.heatmaps import heatmap_utility
from popbench.heatmaps.inputs.reading import grid_adjacency, simulated_map

ROWS, COLUMNS = 250, 400
EPSILONS = (0.125, 0.25, 0.5, 1.0, 2.0)
TOP_K = (10, 50, 100)
DRAWS, LOOP_DRAWS = 40, 2
# The loop has its own noise. Short lists move in steps of 1/k, so they vary the most.
TOLERANCE = {"top_10": 0.3, "top_50": 0.15, "top_100": 0.1}


def plain_loop(truth: np.ndarray, neighbours: list[np.ndarray]) -> dict[tuple[float, str], float]:
    """The total cost alone, which is half of what `heatmap_utility` scores."""
    rng = np.random.default_rng(1)
    edges = np.quantile(truth[truth >= 25], np.arange(1, 6) / 6)
    true_order, true_bands = np.argsort(-truth), np.digitize(truth, edges)
    means: dict[tuple[float, str], float] = {}
    for epsilon in EPSILONS:
        for _ in range(LOOP_DRAWS):
            noisy = np.maximum(truth + rng.laplace(scale=1 / epsilon, size=len(truth)), 0)
            shown = np.empty(len(truth))
            for cell, around in enumerate(neighbours):
                shown[cell] = 0.65 * noisy[cell] + 0.35 * noisy[around].mean()
            order = np.argsort(-shown)
            scores = {f"top_{k}": len({*order[:k]} & {*true_order[:k]}) / k for k in TOP_K}
            scores["band"] = np.mean(np.digitize(shown, edges) == true_bands)
            scores["spearman"] = spearmanr(truth, shown).statistic
            scores["empty"] = np.mean((shown < 25) == (truth < 25))
            for metric, value in scores.items():
                means[epsilon, metric] = means.get((epsilon, metric), 0) + value / LOOP_DRAWS
    return means


def run(data: Path) -> list[Row]:
    square = simulated_map(SimulatedMap(side=COLUMNS)).truth[0]
    truth, adjacency = square[: ROWS * COLUMNS], grid_adjacency(ROWS, COLUMNS)
    neighbours = np.split(adjacency.indices, adjacency.indptr[1:-1])
    ours = measure(lambda: heatmap_utility(truth, adjacency, epsilons=EPSILONS, draws=DRAWS))
    loop = measure(lambda: plain_loop(truth, neighbours))
    total = ours.result.query("comparison == 'total'").set_index(["epsilon", "metric"])["mean"]
    agrees = all(
        abs(total[key] - value) <= TOLERANCE.get(key[1], 0.005)
        for key, value in loop.result.items()
    )
    return [
        Row(
            part=f"Heatmap: {len(truth):,} simulated cells × {DRAWS} draws × {len(EPSILONS)} ε",
            ours=ours,
            peer_name="a loop over draws and cells",
            peer=loop.scaled(DRAWS / LOOP_DRAWS),
            target="10× faster",
            check="band, ρ and empty agree within 0.005, and top-k within sampling error; "
            f"the loop is projected from {LOOP_DRAWS} draws at each ε",
            agrees=agrees,
        )
    ]
