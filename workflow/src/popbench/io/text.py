"""A file's text, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from popbench import limits
from popbench.errors import PopbenchError

TABLE_BYTES = 16_000_000_000
TEXT_BYTES = 200_000_000

# Spaces of all widths, and the invisible marks that exports and web pages leave.
PADDING = " \t\r\n\x00\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"

_BLOCK = 1 << 24
_SAVE_AS_CSV = "Save it as 'CSV UTF-8'."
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


def read_text(path: str | Path) -> str:
    """A config or another small file, with '\\n' for every line end."""
    return read_utf8(path, TEXT_BYTES).decode()


def read_utf8(path: str | Path, most_bytes: int = TABLE_BYTES) -> bytes:
    """The same as UTF-8, which spares a large table the trip through `str`."""
    data = _to_utf8(_read_bytes(path, most_bytes), path)
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _without_code_fence(data)


def clean(text: str) -> str:
    """A label without padding, and with each accent spelled one way."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def fold(text: str) -> str:
    """What is left of a name when case, letter width and runs of spaces are ignored."""
    return " ".join(unicodedata.normalize("NFKC", text.strip(PADDING)).casefold().split())


def open_input(path: str | Path) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise PopbenchError(
            f"{path}: there is no such file. Paths start from the working directory, {Path.cwd()}."
        ) from None
    except IsADirectoryError:
        raise PopbenchError(f"{path} is a folder. Name one file.") from None


def _read_bytes(path: str | Path, most_bytes: int) -> bytes:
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


@contextmanager
def _unpacked(raw: io.BufferedReader, path: str | Path) -> Iterator[Any]:
    start = raw.peek(10)
    if start.startswith(b"\x1f\x8b"):
        yield gzip.GzipFile(fileobj=raw)
    elif re.match(rb"BZh\d1AY&SY", start):
        yield bz2.BZ2File(raw)
    elif start.startswith(b"\xfd7zXZ"):
        with lzma.open(raw) as stream:
            yield stream
    elif start.startswith(b"PK\x03\x04"):
        yield _only_member(zipfile.ZipFile(raw), path)
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        raise PopbenchError(f"{path} is a spreadsheet workbook. {_SAVE_AS_CSV}")
    else:
        yield raw


def _only_member(archive: zipfile.ZipFile, path: str | Path) -> IO[bytes]:
    names = [n for n in archive.namelist() if not (n.endswith("/") or n.startswith("__MACOSX"))]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise PopbenchError(f"{path} is a spreadsheet workbook. {_SAVE_AS_CSV}")
    names = [name for name in names if name.lower().endswith((".csv", ".tsv"))] or names
    if len(names) != 1:
        raise PopbenchError(f"{path} holds {len(names)} files. Unzip it and name one of them.")
    try:
        return archive.open(names[0])
    except RuntimeError:
        raise PopbenchError(f"{path} is encrypted or packed in a rare way. Unzip it.") from None


def _to_utf8(data: bytes, path: str | Path) -> bytes:
    if encoding := _wide_encoding(data[:2000]):
        try:
            return data.decode(encoding).encode()
        except UnicodeDecodeError:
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
        return _from_windows(data, path)
    return data


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) <= len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _from_windows(data: bytes, path: str | Path) -> bytes:
    """Line by line, since a file that was joined from two may mix UTF-8 with Windows-1252."""
    lines = data.splitlines(keepends=True)
    for index, line in enumerate(lines):
        if line.isascii() or line.decode(errors="ignore").encode() == line:
            continue
        if _NOT_WESTERN.search(line):
            raise PopbenchError(
                f"{path}, line {index + 1}: the encoding is not UTF-8, UTF-16 or Western European "
                "Windows, and a guess could garble the text. Save the file as UTF-8."
            )
        lines[index] = line.decode("cp1252").encode()
    return b"".join(lines)


def _without_code_fence(data: bytes) -> bytes:
    """Text copied from a web page may keep its fence. Line numbers stay as they were."""
    if data.startswith(b"```") and data.rstrip().endswith(b"\n```"):
        return data[data.index(b"\n") :].rstrip().removesuffix(b"```")
    return data
