"""The colour and marker of each mechanism, the same in every figure."""

import zlib
from collections.abc import Mapping, Sequence

# The Okabe-Ito palette and Paul Tol's muted one, both made for colour-blind readers.
# Noisy tables are warm, synthesizers cool, baselines grey.
BUILT_IN_LOOKS = {
    "topdown": ("#D55E00", "o"),
    "topdown_strict": ("#882255", "s"),
    "topdown_zcdp": ("#E69F00", "D"),
    "topdown_census": ("#A68A64", "H"),
    "topdown_tables": ("#7A4B00", "p"),
    "mst": ("#0072B2", "^"),
    "aim": ("#56B4E9", "v"),
    "hpd_fixed": ("#009E73", "P"),
    "hpd_gen": ("#CC79A7", "X"),
    "fusion": ("#332288", "*"),
    "cell_key": ("#CC3311", "o"),
    "swapping": ("#EE7733", "s"),
    "rounding": ("#0F7B6C", "D"),
    "suppression": ("#B5179E", "v"),
    "coarsening": ("#6B8E23", "^"),
    "exact": ("#000000", "d"),
    "zeros": ("#222222", "x"),
    "independent": ("#777777", "+"),
    "sample": ("#A0A0A0", "1"),
}
SPARE_COLOURS = ("#999933", "#44AA99", "#AA4499", "#8C510A", "#117733", "#CC6677", "#6699CC")
SPARE_GREYS = ("#4D4D4D", "#8C8C8C", "#B8B8B8", "#626262")
SPARE_MARKERS = ("<", ">", "p", "h", "d", "H", "8")
BASELINES = ("exact", "zeros", "independent", "sample")


def mechanism_colours(names: list[str], kinds: Mapping[str, str] | None = None) -> dict[str, str]:
    return {name: colour for name, (colour, _) in mechanism_looks(names, kinds).items()}


def dashes(*, baseline: bool, guaranteed: bool) -> str:
    return ":" if baseline else "-" if guaranteed else "--"


def mechanism_looks(
    names: Sequence[str], kinds: Mapping[str, str] | None = None
) -> dict[str, tuple[str, str]]:
    """A (colour, marker) pair for each name. `kinds` says what each variant is a variant of.

    A name that extends a built-in one, such as `mst_small`, gets a shade of its colour. Others get
    a spare one by a checksum of the name, so they keep it from study to study unless two collide.
    """
    looks = {name: BUILT_IN_LOOKS[name] for name in names if name in BUILT_IN_LOOKS}
    for name in sorted(set(names) - set(looks)):
        parent = max((n for n in BUILT_IN_LOOKS if name.startswith(f"{n}_")), key=len, default="")
        colours = _rotated(SPARE_COLOURS, name)
        if (kinds or {}).get(name, parent) in BASELINES:
            colours = _rotated(SPARE_GREYS, name)
        elif parent and parent not in BASELINES:
            colours = [*_shades(BUILT_IN_LOOKS[parent][0]), *colours]
        used = [part for look in looks.values() for part in look]
        markers = _rotated(SPARE_MARKERS, name)
        looks[name] = min(colours, key=used.count), min(markers, key=used.count)
    return {name: looks[name] for name in names}


def _rotated(choices: Sequence[str], name: str) -> list[str]:
    first = zlib.crc32(name.encode()) % len(choices)
    return [*choices[first:], *choices[:first]]


def _shades(colour: str) -> list[str]:
    """A darker and a lighter one; lightness is a difference that every reader sees."""
    channels = bytes.fromhex(colour[1:])
    darker = bytes(round(0.6 * value) for value in channels)
    lighter = bytes(round(0.55 * value + 0.45 * 255) for value in channels)
    return [f"#{shade.hex().upper()}" for shade in (darker, lighter)]
