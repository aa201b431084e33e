"""Stored pictures for the page, and charts as one small SVG a panel, to fit any width."""

import base64
import io
import itertools
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from popbench.common.figures import MISSING_GLYPH, Pieces, styled
from popbench.errors import PopbenchError
from popbench.reporting.figures.charts import Chart
from popbench.reporting.figures.drawing import (
    BELOW,
    LEFT,
    PLOT_HEIGHT,
    STYLE,
    notes_on,
    simulated_warning,
)
from popbench.reporting.figures.pen import Pen
from popbench.reporting.view import StudyView

# In inches. At this width a panel fits a small phone without shrinking.
_WIDTH, _RIGHT, _ABOVE = 3.35, 0.22, 0.08
_KEY_SIZE = (0.36, 0.18)
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_STYLE = STYLE | {"svg.fonttype": "none", "svg.hashsalt": "popbench"}
_IDENTIFIER = re.compile(r'(?: id="|href="#|="url\(#)[^")]+(?=[^<>]*>)')  # only inside a tag


@dataclass(frozen=True)
class Drawing:
    """Without panels, the caption says why the study cannot support it."""

    chart: Chart
    panels: list[Markup]
    keys: list[tuple[str, Markup]]
    warning: str
    notes: str


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str
    size: tuple[int, int]
    pieces: Pieces


class Draughtsman:
    def __init__(self, view: StudyView) -> None:
        self._view, self._inliner = view, Inliner(view)

    def draw(self, chart: Chart) -> Drawing:
        if not chart.panels:
            return Drawing(chart, [], [], "", "")
        # matplotlib has escaped every text in its SVG.
        panels = [Markup(svg) for svg in self._inliner.panels(chart)]
        keys = [(label, Markup(svg)) for label, svg in self._inliner.keys(chart)]
        texts = simulated_warning(self._view, chart), notes_on(self._view, chart)
        return Drawing(chart, panels, keys, *map(" ".join, texts))


def picture(path: Path, caption: str) -> Picture:
    data = path.read_bytes() if path.is_file() else b""
    if not data.startswith(b"\x89PNG"):
        raise PopbenchError(f"{path} is missing or is not a PNG file. Delete it and rerun.")
    source = "data:image/png;base64," + base64.b64encode(data).decode()
    size = int.from_bytes(data[16:20]), int.from_bytes(data[20:24])
    return Picture(caption, source, size, Pieces.read(path))


class Inliner:
    """Text stays text, so the browser sets it in a font that has the reader's script.

    Making axes and their ticks costs more than drawing them, so all panels share one pair.
    """

    def __init__(self, view: StudyView) -> None:
        self._pen = Pen(view)
        self._serial = itertools.count()
        self._samples: dict[str, str] = {}
        height = _ABOVE + PLOT_HEIGHT + BELOW
        box = (LEFT / _WIDTH, BELOW / height, 1 - (LEFT + _RIGHT) / _WIDTH, PLOT_HEIGHT / height)
        with styled(_STYLE):
            self._figure = Figure(figsize=(_WIDTH, height), frameon=False)
            self._axes = self._figure.add_axes(box, facecolor="none")

    def panels(self, chart: Chart) -> list[str]:
        found, axes = [], self._axes
        with styled(_STYLE):
            for panel in chart.panels:
                for artist in [*axes.lines, *axes.collections, *axes.texts]:
                    artist.remove()
                axes.set_axis_on()
                self._pen.panel(axes, panel, chart.group_of(panel))
                found.append(self._with_own_ids(_svg(self._figure)))
        return found

    def keys(self, chart: Chart) -> list[tuple[str, str]]:
        """Each key's label, and a sample of its line."""
        found = []
        for key in [] if chart.key else self._pen.keys(chart):
            label = str(key.get_label())
            look = f"{label} {key.get_color()} {key.get_marker()}"
            if look not in self._samples:
                with styled(_STYLE):
                    figure = Figure(figsize=_KEY_SIZE, frameon=False)
                    sample = Line2D([0, 0.5, 1], [0.5] * 3, markevery=[1])
                    sample.update_from(key)
                    sample.set_transform(figure.transFigure)
                    figure.add_artist(sample)
                    self._samples[look] = _svg(figure)
            found.append((label, self._with_own_ids(self._samples[look])))
        return found

    def _with_own_ids(self, svg: str) -> str:
        """Identifiers must be unique within the page."""
        return _IDENTIFIER.sub(rf"\g<0>-{next(self._serial)}", svg)


def _svg(figure: Figure) -> str:
    with warnings.catch_warnings(), io.StringIO() as text:
        warnings.filterwarnings("ignore", MISSING_GLYPH.pattern)
        figure.savefig(text, format="svg", metadata=_NO_METADATA)
        drawing = text.getvalue()
    start = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', drawing)
    assert start is not None
    body = re.sub(r"<style.*?</style>", "", drawing[start.end() :], flags=re.DOTALL)
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    return f'<svg {start[1]} aria-hidden="true">{" ".join(body.split())}'
