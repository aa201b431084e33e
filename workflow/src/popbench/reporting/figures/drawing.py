"""Draw a chart as a PDF and a PNG."""

import math
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from popbench.common.figures import WARNING_COLOUR, save_figure, styled
from popbench.common.fonts import quick_families
from popbench.common.wording import listed
from popbench.reporting.figures.charts import ERROR, Chart
from popbench.reporting.figures.pen import Pen, shown_in
from popbench.reporting.view import ZEROS, StudyView

NO_GUARANTEE = "† No workload-level privacy guarantee: shown for scale only."

STYLE = {
    "font.size": 8.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "grid.linewidth": 0.6,
}
# In inches. The layout is computed, since matplotlib's own takes longer than the drawing.
_RIGHT, BELOW, PLOT_HEIGHT, _LINE, _MARGIN = 0.17, 0.6, 2.15, 0.165, 0.15
LEFT = 0.82  # room for the axis's label beside the longest tick, such as 0.00015
_CHARACTERS_PER_INCH = 14.5
_DPI = 160


def save(view: StudyView, chart: Chart, folder: Path, name: str) -> None:
    with styled(STYLE | {"font.family": quick_families()}):
        figure, about = draw(view, chart), {"Title": chart.title}
        save_figure(figure, folder / f"{name}.png", dpi=_DPI, metadata=about)
        save_figure(figure, folder / f"{name}.pdf", metadata=about | {"CreationDate": None})


def draw(view: StudyView, chart: Chart) -> Figure:
    pen, columns = Pen(view), chart.columns
    width = {1: 6.4, 2: 7.8}.get(columns, 3.5 * columns)
    cell = (width - _MARGIN) / columns
    titles = [
        (_wrapped([head], (cell - 0.25) * 0.85, 3), _wrapped([below], cell, 2))
        for head, below in (panel.title for panel in chart.panels)
    ]
    title_lines = max((len(head) + len(below) for head, below in titles), default=0)
    row_height = _LINE * title_lines + 0.12 + PLOT_HEIGHT + BELOW
    title = _wrapped([chart.title], width * 0.64, 3)
    warning = _wrapped(simulated_warning(view, chart), width * 0.85, 3)
    keys, key_text = [] if chart.key else pen.keys(chart), _wrapped([chart.key], width, 3)
    key_widths = [0.6 + len(str(key.get_label())) / _CHARACTERS_PER_INCH for key in keys] or [1]
    fits = sum(key_widths) <= width - 0.2
    across = len(key_widths) if fits else max(1, int((width - 0.2) / max(key_widths)))
    notes = _wrapped(notes_on(view, chart), width, 12)
    legend_top = _MARGIN + 0.22 * len(title) + _LINE * len(warning) + 0.04
    top = legend_top + 0.185 * (math.ceil(len(keys) / across) + len(key_text)) + 0.12
    rows = math.ceil(len(chart.panels) / columns)
    height = top + rows * row_height + _LINE * len(notes) + _MARGIN
    figure = Figure(figsize=(width, height))

    def write(lines: list[str], down: float, **style: Any) -> None:
        figure.text(_MARGIN / width, 1 - down / height, "\n".join(lines), va="top", **style)

    write(title, _MARGIN, size=11.5, weight="bold")
    write(warning, _MARGIN + 0.22 * len(title), color=WARNING_COLOUR, weight="bold")
    write(notes, top + rows * row_height, color="#444444", linespacing=1.35)
    write(key_text, legend_top + 0.04)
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
    for index, (panel, (head, below)) in enumerate(zip(chart.panels, titles, strict=True)):
        row, column = divmod(index, columns)
        left = column * cell + LEFT
        right = (column + 1) * cell + _MARGIN - _RIGHT
        bottom = height - top - (row + 1) * row_height + BELOW
        box = (left / width, bottom / height, (right - left) / width, PLOT_HEIGHT / height)
        axes = figure.add_axes(box)
        axes.set_title("\n".join(head), size=8.5, weight="bold", y=1, pad=6 + 11 * len(below))
        axes.text(
            0.5,
            1.02,
            "\n".join(below),
            size=7.5,
            ha="center",
            va="bottom",
            transform=axes.transAxes,
        )
        pen.panel(axes, panel, chart.group_of(panel))
    return figure


def simulated_warning(view: StudyView, chart: Chart) -> list[str]:
    labels = [view.label(name) for name in chart.datasets if view.datasets[name]["simulated"]]
    if len(labels) == len(chart.datasets):
        return ["Simulated data: not real people."]
    return [f"Partly simulated data: {listed(labels)}."] if labels else []


def notes_on(view: StudyView, chart: Chart) -> list[str]:
    if not chart.panels:
        return [f"Not drawn. {chart.caption}"]
    shown, errors = shown_in(view, chart), view.results.errors
    rows = errors[errors["mechanism"].isin([entrant.name for entrant in shown])]
    seeds = rows.groupby("mechanism")["seed"].nunique()
    count = f"{seeds.min()} to {seeds.max()}" if seeds.min() < seeds.max() else f"{seeds.max()}"
    marks = "bars" if chart.panels[0].kind in ("lines", "points") else "bands"
    spread = f"Means of {count} seeds; {marks} run from the lowest seed to the highest."
    if chart.panels[0].kind == "dots":
        spread = f"Means of {count} seeds."
    if chart.panels[0].kind == "curves":
        spread = "Bars are 95% intervals."
    elif seeds.max() == 1:
        spread = "One seed, so no spread is shown."
    notes = [*chart.notes, spread]
    if chart.panels[0].y == ERROR and not any(entrant.kind == ZEROS for entrant in shown):
        notes.append("The all-zeros baseline was not run on these workloads.")
    if any(
        panel.y.scale == "log" and min(series.y.low) == 0
        for panel in chart.panels
        for series in panel.series
    ):
        notes.append("Where a score is exactly 0, the axis is linear up to its next tick.")
    unguaranteed = any(not entrant.guaranteed for entrant in shown) or "†" in chart.key
    return [" ".join(notes), *[NO_GUARANTEE] * unguaranteed]


def _wrapped(paragraphs: Iterable[str], inches: float, most_lines: int) -> list[str]:
    room = int((inches - _MARGIN) * _CHARACTERS_PER_INCH)
    return [
        line.replace("\xa0", " ")
        for paragraph in paragraphs
        for unbroken in [paragraph.replace("ε = ", "ε\xa0=\xa0")]
        for line in textwrap.wrap(unbroken, room, max_lines=most_lines, placeholder=" …")
    ]
