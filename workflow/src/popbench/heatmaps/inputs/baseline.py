"""A legend that is fixed before the private counts are seen."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.rendering import Legend
from popbench.heatmaps.inputs.columns import counts_in
from popbench.io.tables import read_table, read_text

MAP_FORMAT_VERSION = 1
_UNIT_ON_FACE = re.compile(r"for each (person|counted unit|row)(?:, who adds at most ([\d,]+))?")


@dataclass(frozen=True)
class PublicLegend:
    edges: list[float] | None  # None: to be fitted to the first released map
    origin: str
    epsilon_before: float = 0.0
    publishable: bool = True


def tidy_edges(values: np.ndarray, config: HeatmapConfig) -> list[float]:
    """Quantile edges of public values, to three digits so that the legend prints exactly."""
    edges = Legend.fitted(values, config.floor, config.bands).edges
    return Legend(config.floor, [float(f"{e:.3g}") for e in edges]).for_display().edges.tolist()


def baseline_of(config: HeatmapConfig) -> PublicLegend:
    if config.legend:
        return PublicLegend(config.legend, "fixed in advance")
    if config.baseline:
        return _from_table(config.baseline, config)
    if config.previous:
        return _from_release(Path(config.previous, "map.json"), config)
    return PublicLegend(None, "fitted to released values")


def _from_table(path: str, config: HeatmapConfig) -> PublicLegend:
    column = config.count or "count"
    counts = counts_in(read_table(path, [column]), column, path, whole=False)
    edges = tidy_edges(counts, config)
    if not edges:
        raise PopbenchError(
            f"{path}: too few counts are above the floor of {config.floor:g} to make bands. "
            "Lower `floor`, or give the edges as `legend`."
        )
    return PublicLegend(edges, "fixed from a public baseline")


def _from_release(path: Path, config: HeatmapConfig) -> PublicLegend:
    try:
        earlier = json.loads(read_text(path))
        edges = [float(edge) for edge in earlier["legend"]]
        floor, spent = float(earlier["floor"]), float(earlier["total_epsilon"])
        unit, cap = _unit_and_cap(earlier)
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
    if config.publish and (unit, cap) != (config.unit, config.max_per_person):
        raise PopbenchError(
            f"{path} protects each {unit} with a cap of {cap:,}, but this map each {config.unit} "
            f"with a cap of {config.max_per_person:,}, so no one ε describes the series. Keep "
            "`person`, `count`, `counts_people` and `max_per_person` as they were, or start a new "
            "series with the same `legend` in place of `previous`."
        )
    return PublicLegend(edges or None, "kept from an earlier release", spent, publishable)


def _unit_and_cap(earlier: dict[str, Any]) -> tuple[str, int]:
    """A map.json without these keys still states both on its face."""
    if "unit" in earlier:
        return earlier["unit"], int(earlier["max_per_person"])
    if not (stated := _UNIT_ON_FACE.search(" ".join(earlier["face"]))):
        raise ValueError("no unit")
    return stated[1], int((stated[2] or "1").replace(",", ""))
