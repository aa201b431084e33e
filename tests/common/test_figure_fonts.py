import io

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.image import imread

from popbench.common import figures, fonts


@pytest.fixture
def installed(monkeypatch):
    """The machine's font files: none, until a test adds one."""
    paths, manager = [], font_manager.fontManager
    bundled = [font for font in manager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(manager, "ttflist", bundled)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    figures._warn_once.cache_clear()
    yield paths
    fonts.families_for.cache_clear()


def font_of_black_squares(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in [(0, 1000), (1000, 1000), (1000, 0)]:
        pen.lineTo(corner)
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "square"))
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "square"], (1000, 0)))
    builder.setupHorizontalHeader(ascent=1000, descent=0)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def black_pixels(label):
    with figures.styled({}):
        figure = Figure(figsize=(3, 2))
        axes = figure.add_axes((0.1, 0.6, 0.8, 0.3), frame_on=False, yticks=[])
        axes.set_xticks([0.5], [label], size=36)
        figures.render(figure, saved := io.BytesIO(), dpi=100)
    saved.seek(0)
    return int(np.sum(imread(saved)[..., 0] < 0.5))


def test_fonts_installed_since_matplotlib_looked_draw_each_script(installed, tmp_path, capsys):
    installed.append(font_of_black_squares(tmp_path / "Han.ttf", "北"))
    installed.append(font_of_black_squares(tmp_path / "Nagari.ttf", "क"))
    assert black_pixels("北क") == pytest.approx(2 * 50 * 50, rel=0.05)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("label", "font"),
    [("北京", "Noto Sans CJK"), ("दिल्ली", "Noto Sans Devanagari"), ("சென்னை", "Noto Sans Tamil")],
)
def test_without_a_font_one_warning_names_one(installed, capsys, label, font):
    black_pixels(label)
    black_pixels(label)
    assert capsys.readouterr().err.count(f"Install {font} (") == 1


def test_characters_of_the_usual_font_need_no_warning(installed, capsys):
    assert black_pixels("ε Київ") > 0
    assert capsys.readouterr().err == ""
