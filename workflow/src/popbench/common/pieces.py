"""Where a picture's panels and keys are, so that a narrow page can show them one below another."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Box = list[int]  # left, top, width and height, in pixels
_KEYWORD = "Pieces"


@dataclass(frozen=True)
class Pieces:
    panels: list[list[Box]] = field(default_factory=list)  # each from boxes set side by side
    keys: list[Box] = field(default_factory=list)
    text: list[str] = field(default_factory=list)  # what is written above and below them

    @classmethod
    def of(cls, figure: "Figure", text: list[str]) -> "Pieces":
        """The figure must have been drawn, at its own resolution."""
        height = figure.bbox.height
        legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
        keys = {}
        for legend in legends:
            size = legend.prop.get_size_in_points() * figure.dpi / 72
            handle = (legend.handlelength + legend.handletextpad) * size
            for label in legend.get_texts():
                x0, y0, x1, y1 = label.get_window_extent().extents
                keys[label.get_text()] = _box(x0 - handle, y0, x1, y1, height)
        shown = [axes for axes in figure.axes if axes.has_data()]
        return cls([_panel(axes, shown, height) for axes in shown], list(keys.values()), text)

    @classmethod
    def read(cls, path: Path) -> "Pieces":
        """Empty for a picture that records none."""
        with Image.open(path) as image:
            return cls(**json.loads(image.info.get(_KEYWORD, "{}")))

    def write(self, image: Image.Image, path: Path) -> None:
        info = PngInfo()
        info.add_text(_KEYWORD, json.dumps(asdict(self)))
        image.save(path, pnginfo=info, dpi=image.info["dpi"])


def _panel(axes: "Axes", every: list["Axes"], height: float) -> list[Box]:
    """With the vertical axis of its row's first panel, where it has none of its own."""
    x0, y0, x1, y1 = _extent(axes)
    first = min((a for a in every if abs(a.bbox.y0 - axes.bbox.y0) < 1), key=lambda a: a.bbox.x0)
    own = [_box(x0, y0, x1, y1, height)]
    if first is axes or axes.get_ylabel() or not axes.axison:
        return own
    if first.get_yticklabels() and not axes.get_yticklabels():
        return [_box(_extent(first)[0], y0, first.bbox.x0 - 8, y1, height), *own]
    if first.get_ylabel():
        label = first.yaxis.label.get_window_extent()
        return [_box(label.x0, y0, label.x1, y1, height), *own]
    return own


def _extent(axes: "Axes") -> Any:
    found = axes.get_tightbbox(bbox_extra_artists=[])  # which leaves out its legend
    return (found or axes.bbox).extents


def _box(x0: float, y0: float, x1: float, y1: float, height: float) -> Box:
    return [round(x0) - 2, round(height - y1) - 2, round(x1 - x0) + 4, round(y1 - y0) + 4]
