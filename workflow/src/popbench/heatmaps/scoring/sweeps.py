"""Score the map again with one setting changed at a time."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps.geography import hexagons
from popbench.heatmaps.inputs.reading import read_map, resolution_of
from popbench.heatmaps.scoring.scores import RenderedMap, coloured_agreement, mean_score
from popbench.heatmaps.scoring.trials import Scores, Trial

CURRENT = "current"
_MOST_CELLS_UNASKED = 100_000


def sweep_table(trial: Trial, epsilon: float) -> pd.DataFrame:
    """The first rows, under the setting `current`, are the map as configured."""
    floor = trial.config.floor
    current = _scores(trial, epsilon, floor)
    found = [(CURRENT, math.nan, current)]
    for setting, value in _variants(trial, epsilon):
        varied = _varied(trial, setting, value)
        found.append((setting, value, _scores(varied, epsilon, floor) if varied else current))
    rows = [
        (setting, value, epsilon, comparison, metric, *mean_score(metric, draws).columns)
        for setting, value, scores in found
        for (comparison, metric), draws in scores.items()
    ]
    columns = ["setting", "value", "epsilon", "comparison", "metric", "mean", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def _variants(trial: Trial, epsilon: float) -> Iterator[tuple[str, float]]:
    config = trial.config
    usual = _usual_values(trial, epsilon) if config.sweeps else {}
    for setting in ("resolution", "floor", "smoothing", "radius", "bands"):
        asked = getattr(config, f"sweep_{setting}")
        if values := usual.get(setting) if asked is None else asked:
            for value in sorted({*values, _value_of(config, setting)}):
                yield setting, value


def _usual_values(trial: Trial, epsilon: float) -> dict[str, list[float]]:
    config = trial.config
    # Noise alone lifts about half a cell of an empty map past this.
    clear = config.max_per_person / epsilon * math.log(len(trial.bounded))
    floors = [config.floor / 2, config.floor * 2]
    usual: dict[str, list[float]] = {
        "floor": [*floors, math.ceil(clear)] if clear > config.floor else floors,
        "bands": [3, 4, 5, 7, 9],
    }
    if trial.adjacency is not None and trial.adjacency.nnz:
        usual["smoothing"] = [0, 0.15, 0.35, 0.6]
        # Around a cell with hundreds of neighbours, two steps reach too many pairs.
        if config.smoothing and np.diff(trial.adjacency.indptr).max() <= 100:
            usual["radius"] = [1, 2, 3] if len(trial.bounded) <= _MOST_CELLS_UNASKED else [1, 2]
    if config.points:
        now, bounds = resolution_of(config), config.bounds or hexagons.WORLD
        usual["resolution"] = [
            r
            for r in range(max(now - 1, 0), min(now + 1, 15) + 1)
            if r <= now or hexagons.expected_cells(bounds, r) <= _MOST_CELLS_UNASKED
        ]
    return usual


def _value_of(config: HeatmapConfig, setting: str) -> float:
    if setting == "bands" and config.legend:
        return len(config.legend) + 1
    return resolution_of(config) if setting == "resolution" else getattr(config, setting)


def _varied(trial: Trial, setting: str, value: float) -> Trial | None:
    """None for the value that is in use. A fixed legend cannot follow bands or resolution."""
    if value == _value_of(trial.config, setting):
        return None
    legend = [] if setting in ("bands", "resolution") else trial.config.legend
    config = trial.config.model_copy(update={setting: value, "legend": legend})
    if setting == "resolution":
        data = read_map(config)
        return Trial(data.truth[-1], data.bounded[-1], data.geography.adjacency, config, trial.seed)
    return Trial(
        trial.references["total"].values, trial.bounded, trial.adjacency, config, trial.seed
    )


def _scores(trial: Trial, epsilon: float, floor: float) -> Scores:
    """The usual scores and the symptoms. Quiet cells are judged by the configured floor."""
    clean, raw = trial.references["noise"], trial.references["total"]
    level = np.maximum(clean.values, raw.values)
    quiet = (level < floor / 2) | (level == 0)
    one = other = np.zeros(0, dtype=np.int64)
    if trial.adjacency is not None:
        one, other = sparse.triu(trial.adjacency).nonzero()
    is_flat = (clean.colour[one] == clean.colour[other]) & ~clean.empty[one]
    one, other = one[is_flat], other[is_flat]

    def symptoms(release: RenderedMap) -> dict[tuple[str, str], float]:
        split = release.colour[one] != release.colour[other]
        return {
            ("noise", "coloured"): coloured_agreement(clean, release),
            ("total", "coloured"): coloured_agreement(raw, release),
            ("noise", "speckle"): float(split.mean()) if len(split) else math.nan,
            ("noise", "phantoms"): float(np.sum(quiet & ~release.empty & clean.empty)),
        }

    return trial.scores(epsilon, extra=symptoms)
