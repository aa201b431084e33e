"""Charts of a map's scores."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from popbench.common.figures import sheet
from popbench.common.wording import in_full
from popbench.heatmaps.scoring.sweeps import CURRENT
from popbench.heatmaps.wording import CONFIDENTIAL, metric_name

COSTS = {"noise": "Cost of the noise", "total": "Total cost, against the raw truth"}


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
