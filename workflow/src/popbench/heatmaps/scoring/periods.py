"""Repeated releases: how much the map flickers, and what a rolling mean buys."""

from collections import defaultdict

import numpy as np
import pandas as pd

from popbench.heatmaps.geography.map_data import MapData
from popbench.heatmaps.geography.rendering import Legend
from popbench.heatmaps.scoring.noise import unit_noise, with_noise
from popbench.heatmaps.scoring.scores import RenderedMap, coloured_agreement, compare, mean_score
from popbench.heatmaps.scoring.trials import Trial
from popbench.progress import with_progress
from popbench.seeding import generator


def rolling_mean(noisy: np.ndarray, window: int) -> np.ndarray:
    """Each period's mean with those before it. It comes before the clamp, so noise cancels."""
    return np.array([noisy[max(t + 1 - window, 0) : t + 1].mean(axis=0) for t in range(len(noisy))])


def period_table(trial: Trial, data: MapData, epsilon: float) -> pd.DataFrame:
    """Each way of releasing, against its own map of the period before and the noise-free map."""
    config, rng = trial.config, generator("heatmap periods", trial.seed)
    scale = config.max_per_person / epsilon
    found: dict[tuple[str, str, str], list[float]] = defaultdict(list)

    def record(release: str, against: str, pairs: list[dict[str, float]]) -> None:
        for metric, mean in pd.DataFrame(pairs).mean().items():
            found[release, against, str(metric)].append(mean)

    def agreement(first: RenderedMap, second: RenderedMap) -> dict[str, float]:
        return {
            **compare(first, second, config.top_k),
            "coloured": coloured_agreement(first, second),
        }

    def refitted(view: RenderedMap) -> RenderedMap:
        return RenderedMap(view.values, Legend.fitted(view.values, config.floor, config.bands))

    clean = [trial.view(counts) for counts in data.bounded]
    record("no_noise", "previous", list(map(agreement, clean, clean[1:])))
    for _ in with_progress(range(config.draws), "Scoring the periods"):
        noisy = np.array([with_noise(c, unit_noise(rng, len(c)), scale) for c in data.bounded])
        for release in ("independent", "rolling"):
            series = rolling_mean(noisy, config.window) if release == "rolling" else noisy
            views = [trial.view(counts) for counts in series]
            record(release, "previous", list(map(agreement, views, views[1:])))
            record(release, "no_noise", list(map(agreement, clean[1:], views[1:])))
            if release == "independent":
                moved = [refitted(view) for view in views]
                record("moving_legend", "previous", list(map(agreement, moved, moved[1:])))
    rows = [
        (epsilon, epsilon * len(data.periods), *key, *mean_score(key[2], draws).columns)
        for key, draws in found.items()
    ]
    columns = ["epsilon", "total_epsilon", "release", "against", "metric", "mean", "low", "high"]
    return pd.DataFrame(rows, columns=columns)
