"""Draw many trial releases of one map and score each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from popbench.config.heatmap import HeatmapConfig
from popbench.config.messages import validated
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.rendering import Legend, Renderer, snap
from popbench.heatmaps.scoring.noise import unit_noise, with_noise
from popbench.heatmaps.scoring.scores import RenderedMap, as_cells, compare, mean_score
from popbench.progress import with_progress
from popbench.seeding import generator

COMPARISONS = ("noise", "total")
UTILITY_COLUMNS = ["epsilon", "comparison", "metric", "mean", "low", "high"]

# Each draw's score, by comparison and metric.
Scores = dict[tuple[str, str], np.ndarray]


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
