"""Keep text from running as a formula in a spreadsheet, and undo that on reading."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"'*[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_QUOTED_CODE = re.compile(r'="([^"]*)"')
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^0\d|^\s|\s$')


def csv_field(text: str) -> str:
    """Only text that would run is changed: it gains a leading apostrophe.

    A code with leading zeros is quoted, which is all that CSV can do for it: ="01" would keep
    the zeros in a spreadsheet, but would reach every other reader as another label.
    """
    if _would_run(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def unguarded(text: str) -> str:
    """The text behind `csv_field`'s apostrophe, or inside another program's ="01"."""
    if text.startswith("'") and _would_run(text):
        return text[1:]
    code = _QUOTED_CODE.fullmatch(text)
    return code[1] if code else text


def _would_run(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)
