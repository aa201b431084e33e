"""Fonts for figures: a quick one to embed, and installed ones for what matplotlib's lacks."""

import atexit
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "FULLWIDTH")
_USUAL, _QUICK = "DejaVu Sans", "DejaVu Sans for popbench"
_QUICK_CHARACTERS = [*range(0x20, 0x7F), *map(ord, "εδρ†−–…÷×±“”·")]


@cache
def quick_families() -> list[str]:
    """The usual font cut down to our own characters, and then the whole of it for any others.

    matplotlib cuts a font down anew for every PDF, which takes longer than the drawing.
    """
    from fontTools import subset

    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    options = subset.Options(legacy_kern=True, notdef_outline=True, glyph_names=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    for weight in (400, 700):
        source = font_manager.findfont(font_manager.FontProperties(family=[_USUAL], weight=weight))
        with subset.load_font(str(source), options, dontLoadGlyphNames=False) as font:
            cutter = subset.Subsetter(options)
            cutter.populate(unicodes=_QUICK_CHARACTERS)
            cutter.subset(font)
            subset.save_font(font, path := f"{folder}/{weight}.ttf", options)
        entry = font_manager.FontEntry(path, name=_QUICK, weight=weight, size="scalable")
        font_manager.fontManager.ttflist.append(entry)
    return [_QUICK, _USUAL]


@cache
def families_for(characters: frozenset[str]) -> tuple[list[str], set[str]]:
    """Font families that have these characters, and the characters that no font has."""
    covered = {name: found for name, found in _coverage(characters).items() if found}
    families, left = [], set(characters)
    while any(found & left for found in covered.values()):
        best = min(covered, key=lambda name: (-len(covered[name] & left), "Sans" not in name, name))
        families.append(best)
        left -= covered[best]
    return families, left


def advice(characters: Iterable[str]) -> str:
    """Which font to install."""
    return "; ".join(sorted({_font_for(character) for character in characters}))


def _font_for(character: str) -> str:
    script = unicodedata.name(character, "UNNAMED").split()[0]
    if script.startswith(_CJK):
        return "Noto Sans CJK (the package fonts-noto-cjk on Debian and Ubuntu)"
    is_writing = unicodedata.category(character)[0] in "LMN"
    name = script.title() if is_writing else "Symbols"
    return f"Noto Sans {name} (the package fonts-noto-core on Debian and Ubuntu)"


def _coverage(characters: frozenset[str]) -> dict[str, set[str]]:
    manager = font_manager.fontManager
    # matplotlib remembers the fonts of its first run, and would miss one installed since.
    for path in sorted({*font_manager.findSystemFonts()} - {f.fname for f in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    coverage: dict[str, set[str]] = {}
    for entry in manager.ttflist:
        # Last Resort has every character, drawn as a box.
        if entry.name not in coverage and "lastresort" not in entry.name.lower().replace(" ", ""):
            with suppress(OSError, RuntimeError):
                font = FT2Font(entry.fname)
                coverage[entry.name] = {c for c in characters if font.get_char_index(ord(c))}
    return coverage
