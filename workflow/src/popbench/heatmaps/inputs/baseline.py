"""A legend that is fixed before the private counts are seen."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.rendering import Legend
from popbench.heatmaps.inputs.columns import counts_in
from popbench.io.tables import read_table, read_text

MAP_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Baseline:
    edges: list[float] | None  # None: to be fitted to the first released map
    origin: str
    epsilon_before: float = 0.0
    publishable: bool = True


def tidy_edges(values: np.ndarray, config: HeatmapConfig) -> list[float]:
    """Quantile edges of public values, to three digits so that the legend prints exactly."""
    edges = Legend.fitted(values, config.floor, config.bands).edges
    return Legend(config.floor, [float(f"{e:.3g}") for e in edges]).for_display().edges.tolist()


def baseline_of(config: HeatmapConfig) -> Baseline:
    if config.legend:
        return Baseline(config.legend, "fixed in advance")
    if config.baseline:
        return _from_table(config.baseline, config)
    if config.previous:
        return _from_release(Path(config.previous, "map.json"), config)
    return Baseline(None, "fitted to released values")


def _from_table(path: str, config: HeatmapConfig) -> Baseline:
    column = config.count or "count"
    counts = counts_in(read_table(path, [column]), column, path, whole=False)
    if config.table and Path(path).samefile(config.table):
        raise PopbenchError(
            f"{path} is the private table, so a legend fitted to it would leak. "
            "Give a public table as `baseline`, or leave it out."
        )
    edges = tidy_edges(counts, config)
    if not edges:
        raise PopbenchError(
            f"{path}: too few counts are above the floor of {config.floor:g} to make bands. "
            "Lower `floor`, or give the edges as `legend`."
        )
    return Baseline(edges, "fixed from a public baseline")


def _from_release(path: Path, config: HeatmapConfig) -> Baseline:
    try:
        earlier = json.loads(read_text(path))
        edges = [float(edge) for edge in earlier["legend"]]
        floor, spent = float(earlier["floor"]), float(earlier["total_epsilon"])
        publishable = earlier["for_publication"] is True
        sound = earlier["format_version"] == MAP_FORMAT_VERSION and 0 < spent < math.inf
    except PopbenchError:
        raise
    except (ValueError, KeyError, TypeError):
        sound = False
    if not sound:
        raise PopbenchError(
            f"{path} is not a map.json of format version {MAP_FORMAT_VERSION}. "
            "Give the `release` folder of an earlier run as `previous`."
        )
    if floor != config.floor:
        raise PopbenchError(
            f"{path} has a floor of {floor:g}, not {config.floor:g}. Keep its `floor`, so that "
            "the two maps can be compared."
        )
    return Baseline(edges or None, "kept from an earlier release", spent, publishable)
