"""Draw cells in the colours of a legend, and charts of their scores."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patches import Patch
from matplotlib.path import Path as Line
from matplotlib.ticker import NullLocator

from popbench.common.figures import sheet
from popbench.common.wording import in_full
from popbench.heatmaps.geography.cells import Canvas, Outline
from popbench.heatmaps.geography.rendering import Legend
from popbench.heatmaps.scoring.scores import metric_name
from popbench.heatmaps.scoring.sweeps import CURRENT

CONFIDENTIAL = "Confidential: computed from the true counts. Not for publication."
_NO_DATA_COLOUR = (0.88, 0.89, 0.91, 1.0)
COSTS = {"noise": "Cost of the noise", "total": "Total cost, against the raw truth"}


def band_labels(legend: Legend) -> list[str]:
    """No data, then each band from the lowest."""
    starts = [in_full(edge, 4) for edge in (legend.floor, *legend.edges)]
    closed = [f"{start} to under {end}" for start, end in pairwise(starts)]
    return [f"no data (under {starts[0]})", *closed, f"{starts[-1]} or more"]


def draw_maps(
    canvas: Canvas,
    panels: Sequence[tuple[str, np.ndarray]],
    legend: Legend,
    title: str,
    notes: Sequence[str],
    warning: str,
    path: Path,
) -> None:
    """Panels side by side on one legend. Each is a heading and every cell's `Legend.colour`."""
    labels = band_labels(legend)
    ramp = matplotlib.colormaps["YlOrRd"](np.linspace(0.12, 1, len(labels) - 1))
    palette = np.vstack([_NO_DATA_COLOUR, ramp])
    left, bottom, right, top = canvas.extent
    stretch = 1 / max(math.cos(math.radians(bottom + top) / 2), 0.2) if canvas.in_degrees else 1
    width = 10.0 if len(panels) == 1 else 13.0
    shape = stretch * (top - bottom) / max(right - left, 1e-12)
    height = min(max(shape * (width - 2.8) / len(panels), 0.2 * len(labels)), 5.5) + 0.7
    lines = [_line(outline) for outline in canvas.outlines]
    with sheet(path, (width, height), title, warning, [*notes, canvas.remark]) as figure:
        for axes, (heading, colours) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
        ):
            fills = palette[colours + 1]
            cells = PathCollection(lines, facecolors=fills, edgecolors=fills, linewidths=0.2)
            cells.set_in_layout(False)
            axes.add_collection(cells, autolim=False)
            axes.set(xlim=(left, right), ylim=(bottom, top), aspect=stretch, title=heading)
            if canvas.in_degrees:
                axes.xaxis.set_major_formatter(lambda x, _: _degrees((x + 180) % 360 - 180, "WE"))
                axes.yaxis.set_major_formatter(lambda y, _: _degrees(y, "SN"))
                axes.tick_params(labelsize=7)
            else:
                axes.set_axis_off()
        keys = [Patch(color=c, label=label) for c, label in zip(palette, labels, strict=True)]
        axes.legend(handles=keys[::-1], loc="center left", bbox_to_anchor=(1, 0.5))


def _line(outline: Outline) -> Line:
    rings = [Line(ring, closed=True) for ring in outline]
    return rings[0] if len(rings) == 1 else Line.make_compound_path(*rings)


def _degrees(angle: float, sides: str) -> str:
    side = "" if abs(angle) in (0, 180) else sides[int(angle > 0)]
    return f"{abs(round(angle, 6)):.8g}°{side}"


def plot_means(axes: Axes, rows: pd.DataFrame, x: str, shaded: bool = True, **style: Any) -> None:
    (line,) = axes.plot(rows[x], rows["mean"], marker="o", markersize=3, **style)
    if shaded:
        colour = line.get_color()
        axes.fill_between(rows[x], rows["low"], rows["high"], color=colour, alpha=0.2, lw=0)


def log_axis(axes: Axes, values: pd.Series, label: str) -> None:
    ticks = sorted(set(values))
    ticks = ticks[:: len(ticks) // 8 + 1]
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, [in_full(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def draw_scores(utility: pd.DataFrame, overlap: pd.DataFrame, title: str, path: Path) -> None:
    with sheet(path, (10, 6.2), title, CONFIDENTIAL) as figure:
        grid = figure.subplots(2, 2, sharey="row")
        for (by_k, by_epsilon), (cost, heading) in zip(grid.T, COSTS.items(), strict=True):
            curves = overlap[overlap["comparison"] == cost].groupby("epsilon")
            shades = matplotlib.colormaps["viridis"](np.linspace(0.85, 0, len(curves)))
            for place, (epsilon, rows) in enumerate(curves):
                label = f"ε = {in_full(epsilon)}" if place % (len(curves) // 10 + 1) == 0 else None
                plot_means(by_k, rows, "k", color=shades[place], label=label)
            by_k.plot(rows["k"], rows["chance"], color="grey", linestyle="--", label="chance")
            log_axis(by_k, rows["k"], "k, the length of the hotspot list")
            by_k.set(title=heading, ylim=(-0.02, 1.02))
            for metric, rows in utility[utility["comparison"] == cost].groupby(
                "metric", sort=False
            ):
                plot_means(by_epsilon, rows, "epsilon", label=metric_name(metric))
            log_axis(by_epsilon, utility["epsilon"], "ε")
        for (first, last), label in zip(grid, ("top-k overlap", "score"), strict=True):
            first.set_ylabel(label)
            handles, labels = last.get_legend_handles_labels()
            last.legend(handles[-12:], labels[-12:], loc="center left", bbox_to_anchor=(1, 0.5))


def draw_sweeps(sweeps: pd.DataFrame, top: str, title: str, path: Path) -> None:
    settings = sweeps[sweeps["setting"] != CURRENT].groupby("setting", sort=False)
    with sheet(path, (max(10, 2.3 * len(settings)), 3.2), title, CONFIDENTIAL) as figure:
        grid = figure.subplots(1, len(settings), sharey=True, squeeze=False)[0]
        for axes, (setting, rows) in zip(grid, settings, strict=True):
            for place, metric in enumerate((top, "coloured", "spearman", "empty")):
                for cost, dashes in (("noise", "-"), ("total", ":")):
                    chosen = rows[(rows["metric"] == metric) & (rows["comparison"] == cost)]
                    label = f"{metric_name(metric)}, {cost}"
                    plot_means(axes, chosen, "value", color=f"C{place}", ls=dashes, label=label)
            axes.set_xlabel(setting)
            if setting != "floor":
                axes.set_xticks(sorted(set(rows["value"])))
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
