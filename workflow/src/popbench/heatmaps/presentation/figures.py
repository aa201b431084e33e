"""What all the pictures of maps share."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from popbench.io.files import atomic_path

_STYLE = {
    "text.parse_math": False,  # users' text stays text
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_LINE = 0.175  # inches


@contextmanager
def sheet(
    path: Path, size: tuple[float, float], title: str, warning: str, notes: Sequence[str] = ()
) -> Iterator[Figure]:
    """A figure with a title and a warning above `size` inches of plots, and notes below."""
    width = size[0]
    heading = textwrap.wrap(title, int(width * 9), max_lines=2, placeholder=" …")
    lines = [line for note in notes for line in textwrap.wrap(note, int(width * 14))]
    top, bottom = 0.2 + 0.22 * len(heading) + 0.2 * bool(warning), _LINE * len(lines) + 0.08
    height = size[1] + top + bottom
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, height))
        figure.set_layout_engine("constrained", rect=(0, bottom / height, 1, size[1] / height))
        left = 0.15 / width
        figure.text(left, 1 - 0.1 / height, "\n".join(heading), va="top", size=12, weight="bold")
        figure.text(left, 1 - (top - 0.12) / height, warning, color="#b00020", weight="bold")
        figure.text(left, 0.08 / height, "\n".join(lines), va="bottom", linespacing=1.3)
        yield figure
        with atomic_path(path) as scratch:
            figure.savefig(scratch, dpi=110)
