"""Draw cells in the colours of a legend."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.patches import Patch
from matplotlib.path import Path as Line

from popbench.common.figures import sheet
from popbench.common.wording import in_full
from popbench.heatmaps.geography.map_data import Canvas, Outline
from popbench.heatmaps.geography.rendering import Legend

_NO_DATA_COLOUR = (0.88, 0.89, 0.91, 1.0)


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
