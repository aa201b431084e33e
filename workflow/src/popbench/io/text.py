"""A file's text, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io.names import PADDING, clean, fold
from popbench.io.pins import PUBLIC, Pins

__all__ = ["PADDING", "clean", "decoded", "fold", "open_input", "read_bytes", "read_text"]

TABLE_BYTES = 16_000_000_000
TEXT_BYTES = 200_000_000

_BLOCK = 1 << 24
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_CODE_PAGES = [f"cp{number}" for number in (874, 932, 949, *range(1250, 1259))]
_CODE_PAGES += ["gb18030", "big5", "mac-roman"]
# Another code page is suspected if chardet's score for it is this high, and this many times that
# for Windows-1252. benchmarks/code_pages.py counts the misses and the false alarms.
_LEAST_SCORE, _LEAST_RATIO = 0.005, 3


class Decoded(NamedTuple):
    utf8: bytes  # with '\n' for every line end; bytes spare a large table the trip through `str`
    encoding: str | None  # None where each line is UTF-8 or else Windows-1252
    doubt: str  # a sentence, if the lines that were read as Windows-1252 do not look like it


def read_text(path: str | Path) -> str:
    """A config or another small file, with '\\n' for every line end."""
    text = decoded(read_bytes(path, TEXT_BYTES), path, PUBLIC)
    if text.doubt:
        raise PopbenchError(text.doubt)
    return text.utf8.decode()


def open_input(path: str | Path) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise PopbenchError(
            f"{path}: there is no such file. Paths start from the working directory, {Path.cwd()}."
        ) from None
    except IsADirectoryError:
        raise PopbenchError(f"{path} is a folder. Name one file.") from None


def read_bytes(path: str | Path, most_bytes: int = TABLE_BYTES) -> bytes:
    """The content of a file or a pipe, unpacked."""
    content, lines = io.BytesIO(), 0
    fix = "Use a part of it."
    try:
        with open_input(path) as raw, _unpacked(raw, path) as stream:
            size = Path(path).stat().st_size
            limits.check(f"Bytes in {path}", size, most_bytes, fix)
            while block := stream.read(_BLOCK):
                content.write(block)
                limits.check(f"Bytes so far in {path}", content.tell(), most_bytes, fix)
                if stream is not raw or size > limits.ROWS:
                    lines += block.count(b"\n")
                    limits.check(f"Rows so far in {path}", lines - 1, limits.ROWS, fix)
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):
            raise
        raise PopbenchError(
            f"{path} is a damaged or cut-off archive ({error}). Copy or compress it again."
        ) from None
    return content.getvalue()


def _unpacked(raw: io.BufferedReader, path: str | Path) -> IO[bytes]:
    start = raw.peek(10)
    workbook = PopbenchError(f"{path} is a spreadsheet workbook. Save it as 'CSV UTF-8'.")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise workbook
    if not start.startswith(b"PK\x03\x04"):
        return next((u(raw) for first, u in _UNPACKERS.items() if re.match(first, start)), raw)
    archive = zipfile.ZipFile(raw)
    names = [n for n in archive.namelist() if not (n.endswith("/") or n.startswith("__MACOSX"))]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise workbook
    names = [name for name in names if name.lower().endswith((".csv", ".tsv"))] or names
    if len(names) != 1:
        raise PopbenchError(f"{path} holds {len(names)} files. Unzip it and name one of them.")
    try:
        return archive.open(names[0])
    except RuntimeError:
        raise PopbenchError(f"{path} is encrypted or packed in a rare way. Unzip it.") from None


def decoded(data: bytes, path: str | Path, pins: Pins) -> Decoded:
    encoding, doubt = _encoding(data[:2000], path, pins), ""
    if encoding or not data.isascii():
        try:
            # Files that were joined have several byte-order marks.
            data = data.decode(encoding or "utf-8").encode().replace(codecs.BOM_UTF8, b"")
        except UnicodeError:
            if encoding:
                fault = f"starts as {encoding.upper()} text but is damaged or cut off"
                if encoding == pins.encoding:
                    fault = f"is not {encoding} text throughout, as `encoding` says"
                raise PopbenchError(f"{path} {fault}. Save it again, as UTF-8.") from None
            data, doubt = _from_windows(data.replace(codecs.BOM_UTF8, b""), path, pins)
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Text copied from a web page may keep its code fence. Line numbers stay as they were.
    if data.startswith(b"```") and data.rstrip().endswith(b"\n```"):
        data = data[data.index(b"\n") :].rstrip().removesuffix(b"```")
    return Decoded(data, encoding, doubt)


def _encoding(start: bytes, path: str | Path, pins: Pins) -> str | None:
    # As in JSON, a byte-order mark or the zeros of the first letter tell UTF-16 and UTF-32.
    by_first_letter = json.detect_encoding(start[:4])
    if by_first_letter in ("utf-16", "utf-32", "utf-8-sig"):
        return None if by_first_letter == "utf-8-sig" else by_first_letter
    if pins.encoding:
        return pins.encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) <= len(start) / 50:
        by_rows = "utf-16-le" if odd > even else "utf-16-be"
        if pins.private and by_rows != by_first_letter:
            advice = pins.advice("If it is", "encoding", by_rows)
            raise PopbenchError(f"{path} looks like UTF-16 without a byte-order mark.{advice}")
        return by_rows
    if pins.private and by_first_letter.startswith("utf-16"):
        return by_first_letter
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", start)) > len(start) / 10:
        raise PopbenchError(f"{path} is not a text file. Export it as CSV or Parquet.")
    return None


def _from_windows(data: bytes, path: str | Path, pins: Pins) -> tuple[bytes, str]:
    """Line by line, so that no row decides how another is read. A guess can only raise a doubt."""
    import chardet

    lines = data.splitlines(keepends=True)
    others = [at for at, line in enumerate(lines) if line.decode(errors="ignore").encode() != line]
    sample = b"".join(lines[at] for at in others[:: len(others) // 1000 + 1])
    ranked = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    scores = {codecs.lookup(r["encoding"]).name: r["confidence"] for r in ranked if r["encoding"]}
    western = sample.decode("cp1252", "replace")
    guess = next((name for name in scores if sample.decode(name, "replace") != western), "cp1251")
    doubt = (
        f"{path}, line {others[0] + 1}: the encoding does not seem to be UTF-8, UTF-16 or Western "
        "European Windows (cp1252), and a guess could garble the text. Save the file as UTF-8."
        + pins.advice(f"If you know it to be {guess}", "encoding", guess)
    )
    try:
        for at in others:
            lines[at] = lines[at].decode("cp1252").encode()
    except UnicodeError:
        raise PopbenchError(doubt) from None
    is_likelier = scores.get(guess, 0) > max(_LEAST_SCORE, _LEAST_RATIO * scores.get("cp1252", 0))
    return b"".join(lines), doubt if is_likelier else ""
