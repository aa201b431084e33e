"""How every figure is set up and saved."""

import io
import logging
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from popbench.common import fonts
from popbench.common.pieces import Pieces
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
