"""Draw a chart as a PDF and a PNG."""

import math
import textwrap
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from popbench.files import atomic_path
from popbench.reporting.axes import set_axis
from popbench.reporting.charts import Chart, Panel, Series
from popbench.reporting.style import mechanism_looks
from popbench.reporting.view import ZEROS, Entrant, View
from popbench.reporting.wording import listed

NO_GUARANTEE = "† No workload-level privacy guarantee: shown for scale only."

_STYLE = {
    "text.parse_math": False,  # users' text stays text
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
# In inches. The layout is computed, since matplotlib's own takes longer than the drawing.
_LEFT, _RIGHT, _BELOW, _PLOT_HEIGHT, _LINE, _MARGIN = 0.68, 0.17, 0.62, 2.15, 0.165, 0.15
_CHARACTERS_PER_INCH = 14.5
_DPI = 160


def save(view: View, chart: Chart, folder: Path, name: str) -> None:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw(view, chart)
        with atomic_path(folder / f"{name}.pdf") as scratch:
            figure.savefig(scratch, metadata={"Title": chart.title, "CreationDate": None})
        with atomic_path(folder / f"{name}.png") as scratch:
            figure.savefig(scratch, dpi=_DPI, metadata={"Title": chart.title})


def draw(view: View, chart: Chart) -> Figure:
    pen, columns = _Pen(view), chart.columns
    width = {1: 6.4, 2: 7.8}.get(columns, 3.4 * columns)
    cell = (width - _MARGIN) / columns
    titles = [_title_lines(panel, cell) for panel in chart.panels]
    row_height = _LINE * max(map(len, titles), default=0) + 0.12 + _PLOT_HEIGHT + _BELOW
    title = _wrapped([chart.title], width * 0.64, 3)
    warning = _wrapped(_simulated(view, chart), width * 0.85, 3)
    keys = pen.keys(chart)
    longest = max((len(key.get_label()) for key in keys), default=0)  # type: ignore[arg-type]
    across = max(1, min(len(keys), int((width - 0.2) / (0.6 + longest / _CHARACTERS_PER_INCH))))
    notes = _wrapped(_notes(view, chart), width, 12)
    legend_top = _MARGIN + 0.22 * len(title) + _LINE * len(warning) + 0.04
    top = legend_top + 0.185 * math.ceil(len(keys) / across) + 0.14
    rows = math.ceil(len(chart.panels) / columns)
    height = top + rows * row_height + _LINE * len(notes) + _MARGIN
    figure = Figure(figsize=(width, height))

    def write(lines: list[str], down: float, **style: Any) -> None:
        figure.text(_MARGIN / width, 1 - down / height, "\n".join(lines), va="top", **style)

    write(title, _MARGIN, size=11.5, weight="bold")
    write(warning, _MARGIN + 0.22 * len(title), color="#b00020", weight="bold")
    write(notes, top + rows * row_height, color="#444444", linespacing=1.35)
    if keys:
        corner = (_MARGIN / width, 1 - legend_top / height)
        legend = figure.legend(
            keys,
            ["key"] * len(keys),  # some versions drop a label that starts with an underscore
            loc="upper left",
            bbox_to_anchor=corner,
            ncols=across,
            borderaxespad=0,
            handlelength=2.6,
            columnspacing=1.3,
        )
        for text, key in zip(legend.get_texts(), keys, strict=True):
            text.set_text(key.get_label())
    for index, (panel, lines) in enumerate(zip(chart.panels, titles, strict=True)):
        row, column = divmod(index, columns)
        left = column * cell + _LEFT + (0.35 if columns == 1 else 0.06)
        right = (column + 1) * cell + _MARGIN - _RIGHT
        bottom = height - top - (row + 1) * row_height + _BELOW
        box = (left / width, bottom / height, (right - left) / width, _PLOT_HEIGHT / height)
        axes = figure.add_axes(box)
        axes.set_title("\n".join(lines), size=8.5, y=1.0, linespacing=1.3)
        group = [p for p in chart.panels if p.y_group is not None and p.y_group == panel.y_group]
        pen.panel(axes, panel, group or [panel])
    return figure


class _Pen:
    """Draws each mechanism the same way in every panel and legend."""

    def __init__(self, view: View) -> None:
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
            "linestyle": ":" if entrant.baseline else "-" if entrant.guaranteed else "--",
            "linewidth": 1.1 if entrant.baseline else 1.4,
            "zorder": 2 if entrant.baseline else 3,
        }

    def size(self, epsilon: float) -> float:
        """A factor on the marker's size, by the rank of ε."""
        epsilons = self.view.epsilons
        return 0.75 + 1.5 * (epsilons.index(epsilon) + 0.5) / len(epsilons)

    def keys(self, chart: Chart) -> list[Line2D]:
        keys = []
        for entrant in _shown(self.view, chart):
            label = _shortened(entrant.label, 44) + ("" if entrant.guaranteed else " †")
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
        xs = [value for series in panel.series for value in (*series.x.low, *series.x.high)]
        ys = [v for each in group for s in each.series for v in (*s.y.low, *s.y.high)]
        set_axis(axes, "x", panel.x, xs)
        set_axis(axes, "y", panel.y, ys)
        for series in panel.series:
            {"lines": self.line, "steps": self.steps, "points": self.points}[panel.kind](
                axes, series
            )
        if panel.kind == "steps" and min(xs) < 0:
            axes.axvline(0, color="#888888", linewidth=0.7)
        for entrant, place in panel.marks:
            axes.axvline(place, color=self.looks[entrant.name][0], linewidth=0.9, alpha=0.8)
        if panel.remark:
            box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1.5}
            axes.text(0.03, 0.97, panel.remark, va="top", transform=axes.transAxes, bbox=box)

    def line(self, axes: Axes, series: Series) -> None:
        style, x, y = self.style(series.entrant), series.x.mean, series.y
        axes.plot(x, y.mean, **style)
        if y.low != y.high:
            axes.vlines(x, y.low, y.high, color=style["color"], linewidth=0.9)

    def steps(self, axes: Axes, series: Series) -> None:
        style, y = self.style(series.entrant), series.y
        x = [series.x.mean[0], *series.x.mean, axes.get_xlim()[1]]
        low, mean, high = ([0, *values, 1] for values in (y.low, y.mean, y.high))
        marked = [1, *(i for i in (4, 11, 31, 51) if i < len(x) - 1)]
        axes.plot(x, mean, drawstyle="steps-post", markevery=marked, **style)
        axes.fill_between(x, low, high, step="post", color=style["color"], alpha=0.2, linewidth=0)

    def points(self, axes: Axes, series: Series) -> None:
        style, x, y = self.style(series.entrant), series.x, series.y
        axes.plot(x.mean, y.mean, **style | {"marker": "", "linewidth": 0.6})
        axes.vlines(x.mean, y.low, y.high, color=style["color"], linewidth=0.8)
        axes.hlines(y.mean, x.low, x.high, color=style["color"], linewidth=0.8)
        factors = [self.size(epsilon) for epsilon in series.epsilons] or [1.8]
        on_top = {"zorder": 4, "markeredgewidth": 1.3} if not series.epsilons else {"alpha": 0.75}
        for across, up, factor in zip(x.mean, y.mean, factors, strict=True):
            axes.plot(across, up, **style | on_top | {"markersize": style["markersize"] * factor})


def _shown(view: View, chart: Chart) -> list[Entrant]:
    names = {series.entrant.name for panel in chart.panels for series in panel.series}
    return [entrant for entrant in view.entrants if entrant.name in names]


def _simulated(view: View, chart: Chart) -> list[str]:
    labels = [view.label(name) for name in chart.datasets if view.datasets[name]["simulated"]]
    if len(labels) == len(chart.datasets):
        return ["Simulated data: not real people."]
    return [f"Partly simulated data: {listed(labels)}."] if labels else []


def _notes(view: View, chart: Chart) -> list[str]:
    if not chart.panels:
        return [f"Not drawn. {chart.caption}"]
    shown, errors = _shown(view, chart), view.results.errors
    rows = errors[errors["mechanism"].isin([entrant.name for entrant in shown])]
    seeds = rows.groupby("mechanism")["seed"].nunique()
    count = f"{seeds.min()} to {seeds.max()}" if seeds.min() < seeds.max() else f"{seeds.max()}"
    marks = "bands" if chart.panels[0].kind == "steps" else "bars"
    spread = f"Means of {count} seeds; {marks} run from the lowest seed to the highest."
    notes = [*chart.notes, "One seed, so no spread is shown." if seeds.max() == 1 else spread]
    if view.of_kind(ZEROS) is None:
        notes.append("The all-zeros baseline was not run.")
    if any(
        panel.y.scale == "log" and min(series.y.low) == 0
        for panel in chart.panels
        for series in panel.series
    ):
        notes.append("Where a score is exactly 0, the axis is linear up to its next tick.")
    unguaranteed = any(not entrant.guaranteed for entrant in shown) or "†" in chart.title
    return [" ".join(notes), *[NO_GUARANTEE] * unguaranteed]


def _title_lines(panel: Panel, cell: float) -> list[str]:
    return _wrapped(panel.title, cell - 0.15, 2)


def _wrapped(paragraphs: Iterable[str], inches: float, most_lines: int) -> list[str]:
    room = int((inches - _MARGIN) * _CHARACTERS_PER_INCH)
    return [
        line
        for paragraph in paragraphs
        for line in textwrap.wrap(paragraph, room, max_lines=most_lines, placeholder=" …")
    ]


def _shortened(text: str, room: int) -> str:
    """Keeps both ends, since variants' names tend to differ at the last."""
    text = " ".join(text.split())
    return text if len(text) <= room else f"{text[: room // 2]}…{text[-(room // 2 - 1) :]}"
