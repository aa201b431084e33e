"""The colour and marker of each mechanism, the same in every figure."""

import zlib
from collections.abc import Mapping, Sequence

# The Okabe-Ito palette and Paul Tol's muted one, both made for colour-blind readers.
# Noisy tables are warm, synthesizers cool, baselines grey.
BUILT_IN_LOOKS = {
    "topdown": ("#D55E00", "o"),
    "topdown_strict": ("#882255", "s"),
    "topdown_zcdp": ("#E69F00", "D"),
    "mst": ("#0072B2", "^"),
    "aim": ("#56B4E9", "v"),
    "hpd_fixed": ("#009E73", "P"),
    "hpd_gen": ("#CC79A7", "X"),
    "fusion": ("#332288", "*"),
    "zeros": ("#222222", "x"),
    "independent": ("#777777", "+"),
    "sample": ("#A0A0A0", "1"),
}
SPARE_COLOURS = ("#999933", "#44AA99", "#AA4499", "#8C510A", "#117733", "#CC6677", "#6699CC")
SPARE_GREYS = ("#4D4D4D", "#8C8C8C", "#B8B8B8", "#626262")
SPARE_MARKERS = ("<", ">", "p", "h", "d", "H", "8")
BASELINES = ("zeros", "independent", "sample")


def mechanism_colours(names: list[str]) -> dict[str, str]:
    return {name: colour for name, (colour, _) in mechanism_looks(names).items()}


def mechanism_looks(
    names: Sequence[str], kinds: Mapping[str, str] | None = None
) -> dict[str, tuple[str, str]]:
    """A (colour, marker) pair for each name. `kinds` says what each variant is a variant of.

    Other names take a spare colour picked by a checksum of the name, so they keep it from one
    study to the next unless two of them pick the same one.
    """
    looks = {name: BUILT_IN_LOOKS[name] for name in names if name in BUILT_IN_LOOKS}
    for name in sorted(set(names) - set(looks)):
        is_baseline = (kinds or {}).get(name) in BASELINES
        colours = [colour for colour, _ in looks.values()]
        colour = _least_used(SPARE_GREYS if is_baseline else SPARE_COLOURS, colours, name)
        markers = [marker for _, marker in looks.values()]
        looks[name] = colour, _least_used(SPARE_MARKERS, markers, name)
    return {name: looks[name] for name in names}


def _least_used(choices: Sequence[str], used: list[str], name: str) -> str:
    first = zlib.crc32(name.encode()) % len(choices)
    return min([*choices[first:], *choices[:first]], key=used.count)
