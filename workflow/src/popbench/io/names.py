"""When two spellings are one name."""

import unicodedata

# Spaces of all widths, and the invisible marks that exports and web pages leave.
PADDING = " \t\r\n\x00\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


def clean(text: str) -> str:
    """A label without padding, and with each accent spelled one way."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def fold(text: str) -> str:
    """What is left of a name when case, letter width and runs of spaces are ignored."""
    return " ".join(unicodedata.normalize("NFKC", text.strip(PADDING)).casefold().split())
