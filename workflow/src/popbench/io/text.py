"""A file's text, whatever its compression, encoding and line ends."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io.encodings import to_utf8
from popbench.io.names import PADDING, clean, fold
from popbench.io.pins import PUBLIC, Pins

__all__ = ["PADDING", "as_utf8", "clean", "fold", "open_input", "read_bytes", "read_text"]

TABLE_BYTES = 16_000_000_000
TEXT_BYTES = 200_000_000

_BLOCK = 1 << 24
_SAVE_AS_CSV = "Save it as 'CSV UTF-8'."


def read_text(path: str | Path) -> str:
    """A config or another small file, with '\\n' for every line end."""
    return as_utf8(read_bytes(path, TEXT_BYTES), path, PUBLIC).decode()


def as_utf8(data: bytes, path: str | Path, pins: Pins) -> bytes:
    """The same as UTF-8, which spares a large table the trip through `str`."""
    data = to_utf8(data, path, pins)
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _without_code_fence(data)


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


def _without_code_fence(data: bytes) -> bytes:
    """Text copied from a web page may keep its fence. Line numbers stay as they were."""
    if data.startswith(b"```") and data.rstrip().endswith(b"\n```"):
        return data[data.index(b"\n") :].rstrip().removesuffix(b"```")
    return data
