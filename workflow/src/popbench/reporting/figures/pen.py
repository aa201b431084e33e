"""One panel of a chart: its marks, their keys in the legend, and axes that suit any values."""

import math
import textwrap
from collections.abc import Sequence
from itertools import compress
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, NullLocator

from popbench.common.style import dashes, mechanism_looks
from popbench.common.wording import shortened
from popbench.reporting.figures.charts import Chart, ChartAxis, Panel, Series
from popbench.reporting.view import Entrant, StudyView

_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
_MOST_TICKS = 7
# Ticks within a decade, from the densest.
_STEPS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


class Pen:
    """Draws each mechanism the same way in every panel and legend."""

    def __init__(self, view: StudyView) -> None:
        self.view = view
        kinds = {entrant.name: entrant.kind for entrant in view.entrants}
        self.looks = mechanism_looks(list(kinds), kinds)

    def style(self, entrant: Entrant) -> dict[str, Any]:
        colour, marker = self.looks[entrant.name]
        return {
            "color": colour,
            "marker": marker,
            "markersize": 7 if marker in "*1+" else 4.5,
            "markerfacecolor": colour if entrant.guaranteed else "none",
            "markeredgewidth": 0.9,
            "linestyle": dashes(baseline=entrant.baseline, guaranteed=entrant.guaranteed),
            "linewidth": 1.1 if entrant.baseline else 1.4,
            "zorder": 2 if entrant.baseline else 3,
        }

    def size(self, epsilon: float) -> float:
        """A factor on the marker's size, by the rank of ε."""
        epsilons = self.view.epsilons
        return 0.9 + 1.8 * (epsilons.index(epsilon) + 0.5) / len(epsilons)

    def keys(self, chart: Chart) -> list[Line2D]:
        keys = []
        for entrant in shown_in(self.view, chart):
            label = shortened(entrant.label, 44) + ("" if entrant.guaranteed else " †")
            keys.append(Line2D([], [], label=label, **self.style(entrant)))
        if any(panel.kind == "points" for panel in chart.panels):
            for epsilon in sorted({self.view.epsilons[0], self.view.epsilons[-1]}):
                dot: dict[str, Any] = {"marker": "o", "markersize": 4.5 * self.size(epsilon)}
                keys.append(Line2D([], [], label=f"ε = {epsilon:g}", ls="", color="#555", **dot))
        return keys

    def panel(self, axes: Axes, panel: Panel, group: list[Panel]) -> None:
        if not panel.series:
            axes.set_axis_off()
            remark = panel.remark or "No mechanism has answers here."
            axes.text(0.5, 0.5, remark, ha="center", transform=axes.transAxes)
            return
        xs = [v for each in group for s in each.series for v in (*s.x.low, *s.x.high)]
        ys = [v for each in group for s in each.series for v in (*s.y.low, *s.y.high)]
        if panel.marks and min(ys) > 0:  # room for their labels
            ys.append(min(ys) * (min(ys) / max(ys)) ** (0.07 * len(panel.marks)))
        if panel.kind == "curves":  # and for theirs
            ys.append(max(ys) + 0.08 * (max(ys) - min(ys)))
            xs.append(min(xs) * (min(xs) / (max(xs) or 1)) ** 0.05)
        if panel.target is not None:
            ys += [panel.target - 5, min(panel.target + 5, 100)]
            axes.axhline(panel.target, color="#444444", linewidth=0.9, linestyle="--", zorder=1)
            across = axes.get_yaxis_transform()
            axes.text(0.2, panel.target, "target", va="bottom", color="#444444", transform=across)
        set_axis(axes, "x", panel.x, xs)
        set_axis(axes, "y", panel.y, [0, 1] if panel.kind == "difference" else ys)
        for series in panel.series:
            if panel.kind == "lines":
                self.line(axes, series)
            elif panel.kind == "points":
                self.points(axes, series)
            elif panel.kind == "curves":
                self.curve(axes, series)
            elif panel.kind == "dots":
                colour = self.looks[series.entrant.name][0]
                axes.plot(series.x.mean, series.y.mean, "o", ms=4, mew=0, color=colour, alpha=0.6)
            else:
                self.steps(axes, series, plain=panel.kind == "difference")
        for row, (entrant, place, text) in enumerate(reversed(panel.marks)):
            colour = self.looks[entrant.name][0]
            if 0 < place < math.inf:
                axes.axvline(place, color=colour, linewidth=0.9, alpha=0.7, zorder=1)
            corner: dict[str, Any] = {"ha": "right", "transform": axes.transAxes, "bbox": _BACKING}
            axes.text(0.98, 0.03 + 0.075 * row, text, color=colour, size=7.5, **corner)
        if panel.remark:
            corner = {"va": "top", "transform": axes.transAxes, "bbox": _BACKING}
            axes.text(0.03, 0.97, panel.remark, size=7.5, zorder=2, **corner)

    def line(self, axes: Axes, series: Series) -> None:
        style, x, y = self.style(series.entrant), series.x.mean, series.y
        axes.plot(x, y.mean, **style)
        if y.low != y.high:
            axes.vlines(x, y.low, y.high, color=style["color"], linewidth=0.9)

    def curve(self, axes: Axes, series: Series) -> None:
        style, x, y = self.style(series.entrant), series.x.mean, series.y
        axes.plot(x, y.mean, **style | {"markersize": 0.75 * style["markersize"]})
        axes.vlines(x, y.low, y.high, color=style["color"], linewidth=0.7, alpha=0.45)
        large: dict[str, Any] = style | {
            "markersize": 7,
            "markerfacecolor": style["color"],
            "zorder": 4,
        }
        for across, up in compress(zip(x, y.mean, strict=True), series.stressed):
            axes.plot(across, up, **large)
        # Along the top, where no curve hides them. One that would touch the last is left out.
        free, top = -math.inf, axes.get_xaxis_transform()
        for across, up, label in sorted(zip(x, y.mean, series.labels, strict=False)):
            place = axes.transData.transform((across, up))[0] * 72 / axes.figure.dpi
            if place - 2.2 * len(label) > free:
                free = place + 2.2 * len(label) + 2
                axes.axvline(across, ymax=0.93, color=style["color"], linewidth=0.4, alpha=0.3)
                axes.text(
                    across, 0.95, label, size=7, ha="center", color=style["color"], transform=top
                )

    def steps(self, axes: Axes, series: Series, *, plain: bool) -> None:
        style, y, (left, right) = self.style(series.entrant), series.y, axes.get_xlim()
        if plain:
            style.update(marker="", linestyle="-")
            axes.axvline(0, color="#888888", linewidth=0.7)
        x = [*[left] * plain, *series.x.mean, right]
        low, mean, high = ([*[0] * plain, *values, 1] for values in (y.low, y.mean, y.high))
        marked = [index for index in (0, 3, 10, 30, 50) if index < len(x) - 1]
        axes.plot(x, mean, drawstyle="steps-post", markevery=marked, **style)
        axes.fill_between(x, low, high, step="post", color=style["color"], alpha=0.2, linewidth=0)

    def points(self, axes: Axes, series: Series) -> None:
        style, x, y = self.style(series.entrant), series.x, series.y
        axes.plot(x.mean, y.mean, color=style["color"], ls=style["linestyle"], linewidth=0.6)
        axes.vlines(x.mean, y.low, y.high, color=style["color"], linewidth=0.8)
        axes.hlines(y.mean, x.low, x.high, color=style["color"], linewidth=0.8)
        factors = [self.size(epsilon) for epsilon in series.epsilons] or [1.8]
        on_top: dict[str, Any] = {"zorder": 4, "markeredgewidth": 1.3}
        if series.epsilons:
            outline: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0.5}
            on_top = outline if series.entrant.eligible else {}
        # The largest first, so that it hides none of the others.
        for across, up, factor in reversed(list(zip(x.mean, y.mean, factors, strict=True))):
            axes.plot(across, up, **style | on_top | {"markersize": style["markersize"] * factor})


def shown_in(view: StudyView, chart: Chart) -> list[Entrant]:
    names = {series.entrant.name for panel in chart.panels for series in panel.series}
    return [entrant for entrant in view.entrants if entrant.name in names]


def set_axis(axes: Axes, side: Literal["x", "y"], axis: ChartAxis, values: Sequence[float]) -> None:
    line = axes.xaxis if side == "x" else axes.yaxis
    values = [*values, *(axis.ticks or ())]
    fit = {"log": _log, "counts": _counts, "linear": _linear}[axis.scale]
    scale, limits, ticks = fit(values)
    if axis.ticks and axis.scale == "linear":
        limits = min(values) - 0.3, max(values) + 0.3
    (axes.set_xscale if side == "x" else axes.set_yscale)(**scale)
    (axes.set_xlim if side == "x" else axes.set_ylim)(*limits)
    shown = [tick for tick in ticks if limits[0] <= tick <= limits[1]] or values[:1]
    labels = axis.ticks or {tick: _tick(tick) for tick in shown}
    room = max(40 // len(labels), 6)
    texts = [textwrap.fill(text, room, max_lines=2, placeholder="…") for text in labels.values()]
    if not axis.ticks or axis.scale == "log":
        texts = list(labels.values())
    line.set_major_locator(FixedLocator(list(labels)))
    line.set_major_formatter(FixedFormatter(texts))
    line.set_minor_locator(NullLocator())
    line.set_label_text(axis.label)
    # A fixed place saves measuring every tick label, which is most of the cost of a panel.
    width, height = (pixels / axes.figure.dpi for pixels in axes.bbox.size)
    if side == "x":
        line.set_label_coords(0.5, -(0.15 + 0.13 * max(t.count("\n") + 1 for t in texts)) / height)
    else:
        line.set_label_coords(-(0.15 + 0.07 * max(map(len, texts))) / width, 0.5)


_Fit = tuple[dict[str, Any], tuple[float, float], list[float]]


def _log(values: Sequence[float]) -> _Fit:
    positive = [value for value in values if value > 0] or [1.0]
    low, high = min(positive), max(positive)
    margin = max((high / low) ** 0.06, 1.25 if high < 2 * low else 1)
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1)
    if min(values) <= 0:
        # A logarithm has no place for 0, so the axis is linear below the least positive decade.
        decades = [10.0**power for power in powers[1:]]
        step = 1 + len(decades) // _MOST_TICKS
        scale = {"value": "symlog", "linthresh": decades[0], "linscale": 0.5 * step}
        return scale, (-0.3 * decades[0], high * margin), [0, *decades[::step]]
    limits = low / margin, high * margin
    for steps in _STEPS:
        ticks = [
            s * 10.0**p for p in powers for s in steps if limits[0] <= s * 10.0**p <= limits[1]
        ]
        if len(ticks) <= _MOST_TICKS:
            break
    return {"value": "log"}, limits, ticks[:: 1 + (len(ticks) - 1) // _MOST_TICKS]


def _counts(values: Sequence[float]) -> _Fit:
    """Whole numbers of either sign: linear within ±1, logarithmic beyond."""
    low, high = min(*values, 0), max(*values, 1)
    decades = [10.0**power for power in range(math.ceil(math.log10(max(-low, high))) + 1)]
    ticks = [t for d in decades for t in (-d, d) if low <= t <= high]
    if len(ticks) >= _MOST_TICKS:
        ticks = [t for d in decades[1::2] for t in (-d, d)]
    limits = min(low * 1.5, -0.25), high * 1.5
    return {"value": "symlog", "linthresh": 1, "linscale": 0.5}, limits, sorted([0, *ticks])


def _linear(values: Sequence[float]) -> _Fit:
    low, high = min(values), max(values)
    margin = max(0.07 * (high - low), 0.005)
    limits = low - margin, high + margin
    return (
        {"value": "linear"},
        limits,
        list(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(*limits)),
    )


def _tick(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k"), (0, "")):
        if abs(value) >= size:
            text = f"{round(value / (size or 1), 12) + 0.0:g}{suffix}"
            return text.replace("-", "−")
    return ""
