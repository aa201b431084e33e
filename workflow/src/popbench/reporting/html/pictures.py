"""Charts and stored pictures, ready for the page."""

import base64
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from popbench.common.pieces import Pieces
from popbench.errors import PopbenchError
from popbench.reporting.figures.charts import Chart
from popbench.reporting.figures.drawing import notes_on, simulated_warning
from popbench.reporting.figures.inline import Inliner
from popbench.reporting.view import StudyView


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
