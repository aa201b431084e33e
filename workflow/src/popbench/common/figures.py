"""How every figure is set up and saved, and cut into pieces for a narrow page."""

import io
import json
import logging
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from popbench.common import fonts
from popbench.io.files import atomic_path

WARNING_COLOUR = "#b00020"

_STYLE = {
    "text.parse_math": False,  # users' text stays text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
_SHEET_STYLE = {"font.size": 9, "axes.titlesize": 10}
_LINE = 0.175  # inches
MISSING_GLYPH = re.compile(r"Glyph (\d+) .* missing")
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


def styled(extra: dict[str, Any]) -> AbstractContextManager[None]:
    """Draw and save inside this, so that a user's matplotlibrc changes nothing."""
    return matplotlib.style.context(["default", _STYLE, extra])


def save_figure(figure: Figure, path: Path, **options: Any) -> None:
    """Writes atomically, in the format of the path's suffix."""
    with atomic_path(path) as scratch:
        render(figure, scratch, **options)


def render(figure: Figure, target: Path | IO[bytes], **options: Any) -> None:
    """`savefig`, with installed fonts for any script that the usual font lacks."""
    # Tick labels have no text until they are drawn, so only drawing shows what is missing.
    if not (missing := _missing_in(figure, target, options)):
        return
    families, left = fonts.families_for(missing)
    if left:
        _warn_once(fonts.advice(left))
    if families:
        # Such a font often has one weight, and matplotlib would remark on each bold word.
        logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
        # Until `styled` ends. An OpenType font embedded as TrueType makes a faulty PDF.
        matplotlib.rcParams["pdf.fonttype"] = 3
        for text in figure.findobj(Text):
            text.set_fontfamily([*text.get_fontfamily(), *families])
        if not isinstance(target, Path):
            target.seek(0)
            target.truncate()
        _missing_in(figure, target, options)


@contextmanager
def sheet(
    path: Path, size: tuple[float, float], title: str, warning: str, notes: Sequence[str] = ()
) -> Iterator[Figure]:
    """A PNG with a title and a warning above `size` inches of plots, and notes below."""
    width = size[0]
    heading = textwrap.wrap(title, int(width * 9), max_lines=2, placeholder=" …")
    lines = [line for note in notes for line in textwrap.wrap(note, int(width * 14))]
    top, bottom = 0.2 + 0.22 * len(heading) + 0.2 * bool(warning), _LINE * len(lines) + 0.08
    height = size[1] + top + bottom
    with styled(_SHEET_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH.pattern)  # `render` sees to it
        figure = Figure(figsize=(width, height), dpi=110)
        figure.set_layout_engine("constrained", rect=(0, bottom / height, 1, size[1] / height))
        left = 0.15 / width
        figure.text(left, 1 - 0.1 / height, "\n".join(heading), va="top", size=12, weight="bold")
        figure.text(left, 1 - (top - 0.12) / height, warning, color=WARNING_COLOUR, weight="bold")
        figure.text(left, 0.08 / height, "\n".join(lines), va="bottom", linespacing=1.3)
        yield figure
        render(figure, drawn := io.BytesIO(), format="png", pil_kwargs={"compress_level": 0})
        pieces = Pieces.of(figure, [text for text in (title, warning, *notes) if text])
        with atomic_path(path) as scratch, Image.open(drawn) as image:
            pieces.write(image, scratch)


def _missing_in(
    figure: Figure, target: Path | IO[bytes], options: dict[str, Any]
) -> frozenset[str]:
    """Saves the figure, and returns the characters that were drawn as boxes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", MISSING_GLYPH.pattern)
        figure.savefig(target, **options)
    missing = set()
    for each in caught:
        if found := MISSING_GLYPH.match(str(each.message)):
            missing.add(chr(int(found[1])))
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return frozenset(character for character in missing if character.isprintable())


@cache
def _warn_once(advice: str) -> None:
    print(
        "popbench: some labels are drawn as boxes, since no installed font has their characters. "
        f"Install {advice}, then draw the figures again.",
        file=sys.stderr,
    )
