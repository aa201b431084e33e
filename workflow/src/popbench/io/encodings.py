"""From a text file's bytes to UTF-8."""

import codecs
import re
from pathlib import Path

from popbench.errors import PopbenchError
from popbench.io.pins import Pins

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Bytes that would be nonsense in Windows-1252, but are how other code pages spell words.
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]|[\xc0-\xff]{4}|[\x82\x83][\x40-\xff]"
    rb"|(?<![A-Za-z\x80-\xff])[\xb0-\xff][\xa1-\xff]+(?![A-Za-z\x80-\xff])"
    rb"|[a-z][\x87-\x8a\x8e\xa3\xa5\xb3\xb9\xbf]+[a-z]|[a-z]\x8e"
)


def to_utf8(data: bytes, path: str | Path, pins: Pins) -> bytes:
    """Without byte-order marks, of which files that were joined have several."""
    if encoding := _stated_encoding(data, path, pins):
        try:
            return data.decode(encoding).encode().replace(codecs.BOM_UTF8, b"")
        except UnicodeError:
            if encoding == pins.encoding:
                raise PopbenchError(
                    f"{path} is not {encoding} text throughout. Correct `encoding`, or save the "
                    "file as UTF-8 and leave `encoding` out."
                ) from None
            raise PopbenchError(
                f"{path} starts as {encoding.upper()} text but is damaged or cut off. "
                "Save it again, as UTF-8."
            ) from None
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", data[:2000])) > len(data[:2000]) / 10:
        raise PopbenchError(f"{path} is not a text file. Export it as CSV or Parquet.")
    if data.isascii():
        return data
    data = data.replace(codecs.BOM_UTF8, b"")
    try:
        data.decode()
    except UnicodeDecodeError:
        return _from_windows(data, path, pins)
    return data


def unmarked_utf16(data: bytes) -> str | None:
    """A guess from the zero bytes of the first rows."""
    if data.startswith(tuple(_BYTE_ORDER_MARKS)):
        return None
    start = data[:2000]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) <= len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _stated_encoding(data: bytes, path: str | Path, pins: Pins) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    if pins.encoding:
        return None if data.startswith(codecs.BOM_UTF8) else pins.encoding
    guess = unmarked_utf16(data)
    if not pins.private:
        return guess
    by_first_letter = {(False, True): "utf-16-le", (True, False): "utf-16-be"}.get(
        (data[:1] == b"\0", data[1:2] == b"\0")
    )
    if guess and guess != by_first_letter:
        advice = pins.advice("If it is", "encoding", guess)
        raise PopbenchError(f"{path} looks like UTF-16 without a byte-order mark.{advice}")
    return by_first_letter


def _from_windows(data: bytes, path: str | Path, pins: Pins) -> bytes:
    """Line by line, since a file that was joined from two may mix UTF-8 with Windows-1252."""
    lines = data.splitlines(keepends=True)
    for index, line in enumerate(lines):
        if line.isascii() or line.decode(errors="ignore").encode() == line:
            continue
        if _NOT_WESTERN.search(line):
            advice = pins.advice("If you know it to be Cyrillic, say", "encoding", "cp1251")
            raise PopbenchError(
                f"{path}, line {index + 1}: the encoding is not UTF-8, UTF-16 or Western European "
                f"Windows, and a guess could garble the text. Save the file as UTF-8.{advice}"
            )
        lines[index] = line.decode("cp1252").encode()
    return b"".join(lines)
