"""Fetch the Census's person files into folktables' cache layout, and verify them.

folktables' own downloader cannot be given a timeout, ignores the HTTP status and unpacks straight
into the cache. So folktables names the address and the file, and the transfer is made here.
"""

import contextlib
import csv
import os
import queue
import shutil
import sys
import tempfile
import threading
import time
import zipfile
import zlib
from pathlib import Path
from typing import IO

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from popbench.datasets.acs.addresses import census_address
from popbench.datasets.acs.pums_files import person_file
from popbench.errors import PopbenchError
from popbench.io.files import atomic_path
from popbench.progress import Progress, duration

# The longest wait for an answer, and then for each further piece of it.
TIMEOUT_SECONDS = 15.0
# The first wait for a busy server that names none. It doubles with each attempt.
PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 60.0
_BUSY = (429, 500, 502, 503, 504)
_ATTEMPTS = 4
_EDGE_BYTES = 1 << 16


class _Failed(Exception):
    """Why a file could not be had."""


class _BrokenOff(_Failed):
    """A transfer that began, and so is worth another try."""


class _Busy(_Failed):
    """A server that asks to be tried later, perhaps after so many `seconds`."""

    seconds: float | None = None


def fetch_person_file(cache_dir: str, year: int, state: str, base_url: str) -> Path:
    """The verified file, from the cache, from a zip left beside it, or by download."""
    target = person_file(cache_dir, year, state)
    if target.exists():
        verify_person_file(target)
        return target
    census_url, name = census_address(target.parent, year, state)
    *_, year_folder, horizon, zip_name = census_url.split("/")
    url = "/".join([base_url.rstrip("/"), year_folder, horizon, zip_name])
    target, archive = target.with_name(name), target.with_name(zip_name)
    if archive.is_file():
        # A failed folktables download leaves a bad zip here.
        with contextlib.suppress(_Failed), open(archive, "rb") as handle:
            _unpack(handle, target)
            return target
    print(f"Downloading {url}", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryFile(dir=target.parent) as handle:
            _download(url, handle)
            _unpack(handle, target)
    except _Failed as cause:
        raise PopbenchError(
            f"Cannot get the {year} ACS person file for {state}: {cause}.\n"
            f"Download {url} elsewhere, unzip it, and put {target.name} at {target.absolute()}.\n"
            "To try popbench without any download, run `popbench demo`."
        ) from None
    return target


def verify_person_file(path: str | Path) -> None:
    """Look at both ends of a cached file. A cut exactly at a line's end cannot be seen."""
    if fault := _fault_in(path):
        raise PopbenchError(
            f"{path} {fault}. Delete it and run again to download it, or put the Census's whole "
            "person file there."
        )


def _fault_in(path: str | Path) -> str | None:
    with open(path, "rb") as handle:
        start = handle.read(_EDGE_BYTES)
        handle.seek(max(handle.seek(0, os.SEEK_END) - _EDGE_BYTES, 0))
        end = handle.read()
    if not start.strip():
        return "is empty"
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "is a web page, not a CSV file"
    if start.startswith(b"PK\x03\x04"):
        return "is still a zip archive"
    header, *rows = start.strip().splitlines()
    if b"SERIALNO" not in header.upper():
        return "is not a person file: its header has no SERIALNO"
    if not rows:
        return "has no records"
    last = (end.rstrip().splitlines() or [b""])[-1]
    names, fields = (next(csv.reader([line.decode("latin-1")]), []) for line in (header, last))
    if len(fields) != len(names) or not end.endswith((b"\n", b"\r")):
        return "is cut off in the middle of a record"
    return None


def _download(url: str, handle: IO[bytes]) -> None:
    for attempt in range(_ATTEMPTS - 1):
        try:
            return _transfer(url, handle)
        except _BrokenOff:
            continue
        except _Busy as busy:
            pause = PAUSE_SECONDS * 2**attempt if busy.seconds is None else busy.seconds
            if pause > _LONGEST_PAUSE_SECONDS:
                raise _Failed(f"{busy}, and asks for a wait of {duration(pause)}") from None
            print(f"{url}: {busy}. Trying again in {duration(pause)}.", file=sys.stderr)
            time.sleep(pause)
    _transfer(url, handle)


def _transfer(url: str, handle: IO[bytes]) -> None:
    handle.seek(0)
    handle.truncate()
    with _answer_from(url) as response:
        if not response.ok:
            raise _refusal(response)
        length = response.headers.get("Content-Length", "")
        progress = Progress(url.rpartition("/")[2])
        try:
            for block in response.iter_content(1 << 16):
                handle.write(block)
                if length.isdecimal() and int(length):
                    progress.update(handle.tell() / int(length))
        except requests.ConnectionError:
            raise _Failed(f"the transfer stalled after {handle.tell():,} bytes") from None
        except requests.RequestException:
            raise _BrokenOff(f"the transfer broke off after {handle.tell():,} bytes") from None


def _refusal(response: requests.Response) -> _Failed:
    cause = f"the server answered {response.status_code} {response.reason}"
    if response.status_code not in _BUSY:
        return _Failed(cause)
    busy = _Busy(cause)
    with contextlib.suppress(InvalidHeader):
        busy.seconds = Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    return busy


def _answer_from(url: str) -> requests.Response:
    """Asked on a thread, as requests' timeout omits name look-ups and restarts for each address."""
    outcome: queue.SimpleQueue[requests.Response | Exception] = queue.SimpleQueue()

    def ask() -> None:
        try:
            outcome.put(requests.get(url, stream=True, timeout=TIMEOUT_SECONDS))
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        answer = outcome.get(timeout=TIMEOUT_SECONDS)
    except queue.Empty:
        answer = requests.Timeout()
    if isinstance(answer, requests.Response):
        return answer
    if isinstance(answer, requests.Timeout):
        raise _Failed(f"the server did not answer within {TIMEOUT_SECONDS:g} s")
    if isinstance(answer, requests.exceptions.SSLError):
        raise _Failed("no secure connection could be made; check the proxy and certificates")
    if isinstance(answer, requests.ConnectionError):
        raise _Failed("the server cannot be reached; check the network")
    raise _Failed(f"the request failed ({answer})")


def _unpack(handle: IO[bytes], target: Path) -> None:
    handle.seek(0)
    if handle.read(200).lstrip().startswith(b"<"):
        raise _Failed("the server sent a web page, not a zip")
    try:
        with zipfile.ZipFile(handle) as archive:
            names = [n for n in archive.namelist() if Path(n).name.lower() == target.name]
            if not names:
                raise _Failed(f"the zip does not hold {target.name}")
            # Reading a member to its end checks its CRC.
            with atomic_path(target) as scratch:
                with archive.open(names[0]) as source, open(scratch, "wb") as copy:
                    shutil.copyfileobj(source, copy)
                if fault := _fault_in(scratch):
                    raise _Failed(f"{target.name} in the zip {fault}")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise _Failed(f"the zip is damaged or cut off ({error})") from None
