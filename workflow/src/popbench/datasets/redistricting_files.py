"""Public facts about the Census's P.L. 94-171 zips: their names, addresses and members."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from popbench.datasets.states import STATE_NAMES

_HEADER = re.compile(r"([a-z]{2})geo(\d{4})\w*\.pl", re.IGNORECASE)
# Also as a browser numbers a second copy, and the national file, which has no blocks.
_ZIP_NAME = re.compile(r"[a-z]{2}\d{4}\.n?pl(\W*\d+\W*)?\.zip", re.IGNORECASE)


class BadZip(Exception):
    """Why a zip does not give the Census's file."""


def zip_name(year: int, state: str) -> str:
    return f"{state.lower()}{year}.pl.zip"


def cached_zip(cache_dir: str | Path, year: int, state: str) -> Path:
    return Path(cache_dir, str(year), "PL", zip_name(year, state))


def redistricting_url(base_url: str, year: int, state: str) -> str:
    folder = f"{year}/data/01-Redistricting_File--PL_94-171/{STATE_NAMES[state].replace(' ', '_')}"
    return f"{base_url.rstrip('/')}/{folder}/{zip_name(year, state)}"


def is_redistricting_zip(path: str | Path) -> bool:
    """By its name, so that a broken one gets the right message, or else by its members."""
    if _ZIP_NAME.fullmatch(Path(path).name):
        return True
    if not Path(path).is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return any(_HEADER.fullmatch(Path(name).name) for name in archive.namelist())
    except (zipfile.BadZipFile, OSError):
        return False


@contextmanager
def opened_zip(handle: IO[bytes], origin: str = "the server sent") -> Iterator[zipfile.ZipFile]:
    """Reading a member to its end checks its CRC, so faults inside the block are named too."""
    handle.seek(0)
    if handle.read(200).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise BadZip(f"{origin} a web page, not a zip")
    try:
        with zipfile.ZipFile(handle) as archive:
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise BadZip("the zip needs a password")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadZip(f"the zip is damaged or cut off ({error})") from None


def members_of(archive: zipfile.ZipFile) -> tuple[str, int, list[str]]:
    """The state, the year, and the names of the geographic header and the first two segments."""
    names = {Path(name).name.lower(): name for name in archive.namelist()}
    headers = [found for name in names if (found := _HEADER.fullmatch(name))]
    if len(headers) != 1:
        held = "more than one" if headers else "no"
        raise BadZip(
            f"the zip holds {held} geographic header such as rigeo2010.pl, so it is not one "
            "state's P.L. 94-171 file of 2010 or 2020"
        )
    header, state, year = headers[0].group(0, 1, 2)
    wanted = [state + part + header[5:] for part in ("geo", "00001", "00002")]
    if missing := [name for name in wanted if name not in names]:
        raise BadZip(f"the zip does not hold {missing[0]}")
    return state.upper(), int(year), [names[name] for name in wanted]
