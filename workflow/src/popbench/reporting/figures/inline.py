"""A chart as one small SVG for each panel, which a page can lay out to fit any width."""

import io
import itertools
import re
import warnings

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from popbench.common.figures import MISSING_GLYPH, styled
from popbench.reporting.figures.charts import Chart
from popbench.reporting.figures.drawing import BELOW, LEFT, PLOT_HEIGHT, STYLE
from popbench.reporting.figures.pen import Pen
from popbench.reporting.view import StudyView

# In inches. At this width a panel fits a small phone without shrinking.
_WIDTH, _RIGHT, _ABOVE = 3.35, 0.22, 0.08
_KEY_SIZE = (0.36, 0.18)
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class Inliner:
    """Text stays text, so the browser sets it in a font that has the reader's script."""

    def __init__(self, view: StudyView) -> None:
        self._pen = Pen(view)
        self._serial = itertools.count()

    def panels(self, chart: Chart) -> list[str]:
        found, height = [], _ABOVE + PLOT_HEIGHT + BELOW
        box = (LEFT / _WIDTH, BELOW / height, 1 - (LEFT + _RIGHT) / _WIDTH, PLOT_HEIGHT / height)
        for panel in chart.panels:
            with styled(STYLE):
                figure = Figure(figsize=(_WIDTH, height))
                self._pen.panel(figure.add_axes(box), panel, chart.group_of(panel))
                found.append(self._svg(figure))
        return found

    def keys(self, chart: Chart) -> list[tuple[str, str]]:
        """Each key's label, and a sample of its line."""
        found = []
        for key in [] if chart.key else self._pen.keys(chart):
            figure = Figure(figsize=_KEY_SIZE)
            sample = Line2D([0, 0.5, 1], [0.5] * 3, markevery=[1])
            sample.update_from(key)
            sample.set_transform(figure.transFigure)
            figure.add_artist(sample)
            found.append((str(key.get_label()), self._svg(figure)))
        return found

    def _svg(self, figure: Figure) -> str:
        # Identifiers follow from the salt, and must be unique within the page.
        settings = {"svg.fonttype": "none", "svg.hashsalt": str(next(self._serial))}
        with styled(STYLE | settings), warnings.catch_warnings(), io.StringIO() as text:
            warnings.filterwarnings("ignore", MISSING_GLYPH.pattern)
            figure.savefig(text, format="svg", transparent=True, metadata=_NO_METADATA)
            drawing = text.getvalue()
        start = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', drawing)
        assert start is not None
        body = re.sub(r"<style.*?</style>", "", drawing[start.end() :], flags=re.DOTALL)
        body = re.sub(r'<g id="[^"]*"', "<g", body)
        return f'<svg {start[1]} aria-hidden="true">{" ".join(body.split())}'
