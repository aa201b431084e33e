"""Draw many trial releases of one map, or of a series of periods, and score each."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from popbench.config.heatmap import HeatmapConfig
from popbench.config.messages import validated
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.cells import MapData
from popbench.heatmaps.geography.rendering import Legend, Renderer, snap
from popbench.heatmaps.scoring.scores import (
    RenderedMap,
    as_cells,
    coloured_agreement,
    compare,
    mean_score,
)
from popbench.progress import with_progress
from popbench.seeding import generator

# The noise is Laplace, in thousandths of a count so that it can be drawn exactly.
STEPS_PER_COUNT = 1000
COMPARISONS = ("noise", "total")
UTILITY_COLUMNS = ["epsilon", "comparison", "metric", "mean", "low", "high"]
# Each draw's score, by comparison and metric.
Scores = dict[tuple[str, str], np.ndarray]


def unit_noise(rng: np.random.Generator, cells: int) -> np.ndarray:
    up, down = rng.standard_exponential((2, cells))
    return up - down


def with_noise(counts: np.ndarray, unit: np.ndarray, scale: float) -> np.ndarray:
    """A trial release, for scoring only."""
    return counts + np.rint(unit * (scale * STEPS_PER_COUNT)) / STEPS_PER_COUNT


def noise_interval(scale: float) -> float:
    """The noise is within ± this much 95% of the time."""
    return scale * math.log(20)


class Trial:
    """One map under one way of rendering it. `bounded` is the truth after each person's cap."""

    def __init__(
        self,
        truth: np.ndarray,
        bounded: np.ndarray,
        adjacency: sparse.csr_array | None,
        config: HeatmapConfig,
        seed: int,
    ) -> None:
        self.config, self.seed, self.bounded, self.adjacency = config, seed, bounded, adjacency
        self.render = Renderer(adjacency, config.smoothing, config.radius)
        self.legend = (
            Legend(config.floor, config.legend)
            if config.legend
            else Legend.fitted(truth, config.floor, config.bands)
        )
        self.references = {
            "noise": self.view(bounded),
            "total": RenderedMap(snap(truth), self.legend),
        }

    def view(self, counts: np.ndarray) -> RenderedMap:
        return RenderedMap(self.render(counts), self.legend)

    def releases(self, epsilon: float) -> Iterator[RenderedMap]:
        """Every ε and setting scales the same draws, so their differences are not luck."""
        rng = generator("heatmap", self.seed)
        scale = self.config.max_per_person / epsilon
        for _ in with_progress(range(self.config.draws), f"Scoring ε = {epsilon:g}"):
            yield self.view(with_noise(self.bounded, unit_noise(rng, len(self.bounded)), scale))

    def scores(
        self,
        epsilon: float,
        top_k: Sequence[int] | None = None,
        extra: Callable[[RenderedMap], Mapping[tuple[str, str], float]] | None = None,
    ) -> Scores:
        found = defaultdict(list)
        for release in self.releases(epsilon):
            for comparison, reference in self.references.items():
                for metric, value in compare(
                    reference, release, top_k or self.config.top_k
                ).items():
                    found[comparison, metric].append(value)
            for key, value in (extra(release) if extra else {}).items():
                found[key].append(value)
        return {key: np.array(values) for key, values in found.items()}

    def without_noise(self, comparison: str) -> dict[str, float]:
        return compare(self.references[comparison], self.references["noise"], self.config.top_k)


def utility_table(by_epsilon: Mapping[float, Scores], metrics: Sequence[str]) -> pd.DataFrame:
    rows = [
        (epsilon, comparison, metric, *mean_score(metric, scores[comparison, metric]).columns)
        for epsilon, scores in by_epsilon.items()
        for comparison in COMPARISONS
        for metric in metrics
    ]
    return pd.DataFrame(rows, columns=UTILITY_COLUMNS)


def heatmap_utility(
    truth: ArrayLike,
    adjacency: sparse.csr_array | None = None,
    *,
    epsilons: Sequence[float],
    top_k: Sequence[int] = (10, 50, 100),
    smoothing: float = 0.35,
    radius: int = 1,
    floor: float = 25.0,
    bands: int = 6,
    draws: int = 40,
    seed: int = 0,
) -> pd.DataFrame:
    """The rows of `utility.csv` for an array of counts. `adjacency_of` makes the adjacency."""
    counts = as_cells(truth, "truth")
    if counts.min() < 0:
        raise PopbenchError("True counts cannot be negative.")
    if adjacency is not None and np.shape(adjacency) != (len(counts), len(counts)):
        raise PopbenchError(f"The adjacency must be `adjacency_of(pairs, {len(counts)})`.")
    settings = {"epsilons": list(epsilons), "top_k": list(top_k), "draws": draws}
    rendering = {"smoothing": smoothing, "radius": radius, "floor": floor, "bands": bands}
    # The config checks the settings; its source is never read.
    config = validated(HeatmapConfig, {"simulated": {}, **settings, **rendering})
    trial = Trial(counts, counts, adjacency, config, seed)
    return utility_table({e: trial.scores(e) for e in config.epsilons}, config.metrics)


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
