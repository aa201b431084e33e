"""Scales, limits and ticks that suit any values, exact zeros included."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, NullLocator

from popbench.reporting.figures.charts import ChartAxis

_MOST_TICKS = 7
# Ticks within a decade, from the densest.
_STEPS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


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
