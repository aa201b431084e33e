"""How alike two maps look: hotspots, colour bands, ranks and empty cells."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from popbench.common.intervals import Interval, mean_within
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.rendering import NO_DATA, Legend, snap

_METRICS = {
    "band": "band agreement",
    "spearman": "rank correlation",
    "empty": "empty-cell agreement",
    "coloured": "coloured-cell agreement",
}


class RenderedMap:
    """What a viewer reads off one rendered map. One sort serves every score."""

    def __init__(self, values: np.ndarray, legend: Legend) -> None:
        self.values = values
        self.has_bands = len(legend.edges) > 0
        self.band = legend.band(values)
        self.empty = legend.is_empty(values)
        self.colour = np.where(self.empty, NO_DATA, self.band)

        cells = len(values)
        self.order = np.argsort(-values)
        falling = values[self.order]
        starts = np.flatnonzero(np.concatenate([[True], falling[1:] != falling[:-1]]))
        sizes = np.diff(starts, append=cells)
        # By place in `order`: how many cells are higher, and how many tie.
        self.above, self.tied = np.repeat(starts, sizes), np.repeat(sizes, sizes)
        self.place = np.empty(cells, dtype=np.int64)
        self.place[self.order] = np.arange(cells)
        self.rank = (self.above + (self.tied - cells) / 2)[self.place]  # mid-ranks, centred
        self.spread = float(self.rank @ self.rank)

    def listed(self, places: np.ndarray | slice, k: int) -> np.ndarray:
        """The chance of being in the top k when ties are broken at random."""
        return np.clip((k - self.above[places]) / self.tied[places], 0, 1)


def top_overlap(truth: RenderedMap, release: RenderedMap, k: int) -> float:
    """The expected share of common cells when each map breaks its ties at random."""
    k = min(k, len(truth.order))
    contenders = slice(truth.above[k - 1] + truth.tied[k - 1])
    in_release = release.listed(release.place[truth.order[contenders]], k)
    return float(truth.listed(contenders, k) @ in_release) / k


def chance_overlap(k: int, cells: int) -> float:
    return min(k, cells) / cells


def spearman(truth: RenderedMap, release: RenderedMap) -> float:
    """Undefined for a constant truth; 0 for a constant release, which orders nothing."""
    if not truth.spread:
        return math.nan
    if not release.spread:
        return 0.0
    return float(
        np.clip(truth.rank @ release.rank / math.sqrt(truth.spread * release.spread), -1, 1)
    )


def coloured_agreement(truth: RenderedMap, release: RenderedMap) -> float:
    """Among cells that either map colours, the share with one colour in both."""
    either = ~(truth.empty & release.empty)
    return _share((truth.colour == release.colour) & either, np.count_nonzero(either))


def compare(truth: RenderedMap, release: RenderedMap, top_k: Sequence[int]) -> dict[str, float]:
    cells = len(truth.order)
    return {
        **{f"top_{k}": top_overlap(truth, release, k) for k in top_k},
        "band": _share(truth.band == release.band, cells) if truth.has_bands else math.nan,
        "spearman": spearman(truth, release),
        "empty": _share(truth.empty == release.empty, cells),
    }


def _share(hits: np.ndarray, among: int | np.integer) -> float:
    return float(np.count_nonzero(hits) / among) if among else math.nan


def mean_score(metric: str, draws: Iterable[float]) -> Interval:
    """With its 95% interval, cut to the metric's range."""
    return mean_within(
        draws, -1 if metric == "spearman" else 0, math.inf if metric == "phantoms" else 1
    )


def as_cells(values: ArrayLike, what: str) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if array.ndim != 1 or not len(array) or not np.isfinite(array).all():
        raise PopbenchError(f"The {what} must be a list with one finite number for each cell.")
    return array


def score_map(
    truth: ArrayLike,
    release: ArrayLike,
    *,
    top_k: Sequence[int] = (10, 50, 100),
    floor: float = 25.0,
    bands: int = 6,
) -> dict[str, float]:
    """Score any release, clamped at 0 and unsmoothed, against the truth. Undefined is NaN."""
    true, released = as_cells(truth, "truth"), as_cells(release, "release")
    if len(true) != len(released):
        raise PopbenchError(f"The truth has {len(true)} cells, the release {len(released)}.")
    if min(top_k, default=1) < 1 or bands < 2:
        raise PopbenchError("Each k must be at least 1, and `bands` at least 2.")
    legend = Legend.fitted(true, floor, bands)
    return compare(
        RenderedMap(snap(true), legend), RenderedMap(snap(np.maximum(released, 0)), legend), top_k
    )


def metric_name(metric: str) -> str:
    return _METRICS.get(metric) or f"top-{metric.removeprefix('top_')} overlap"
