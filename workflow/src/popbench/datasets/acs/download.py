"""Fetch the Census's files into the cache, and verify them. Person files take folktables' layout.

folktables' own downloader takes no timeout, ignores the HTTP status, lacks DC and unpacks straight
into the cache. So requests makes the transfer, and tenacity tries it again.
"""

import contextlib
import csv
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import IO, Any

import requests
import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from popbench.datasets.acs.pums_files import person_file, zip_url
from popbench.datasets.redistricting_files import (
    BadZip,
    cached_zip,
    members_of,
    opened_zip,
    redistricting_url,
)
from popbench.errors import PopbenchError
from popbench.io.files import atomic_path
from popbench.progress import Progress

# The longest wait for a connection, and then for each further piece of the answer.
TIMEOUT_SECONDS = 15.0
_LONGEST_PAUSE_SECONDS = 60.0
_BUSY = (429, 500, 502, 503, 504)
_EDGE_BYTES = 1 << 16
# The first that fits names a failed request.
_CAUSES = {
    requests.exceptions.ChunkedEncodingError: "the transfer broke off",
    requests.exceptions.SSLError: "the connection is not secure; check the proxy and certificates",
    requests.Timeout: "the server did not answer in time",
    requests.ConnectionError: "the server cannot be reached or has stalled; check the network",
}


def fetch_person_file(cache_dir: str, year: int, state: str, base_url: str) -> Path:
    """The verified file, from the cache, from a zip left beside it, or by download."""
    target, url = person_file(cache_dir, year, state), zip_url(base_url, year, state)
    if target.exists():
        verify_person_file(target)
        return target
    if (archive := target.with_name(url.rpartition("/")[2])).is_file():
        # A failed folktables download leaves a bad zip here.
        with contextlib.suppress(BadZip), open(archive, "rb") as handle:
            _unpack(handle, target)
            return target
    print(f"Downloading {url}", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryFile(dir=target.parent) as handle:
            _download(url, handle)
            _unpack(handle, target)
    except (BadZip, requests.RequestException) as error:
        raise PopbenchError(
            f"Cannot get the {year} ACS person file for {state}: {_cause(error)}.\n"
            f"Download {url} elsewhere, unzip it, and put {target.name} at {target.absolute()}.\n"
            "To try popbench without any download, run `popbench demo`."
        ) from None
    return target


def fetch_redistricting_zip(cache_dir: str, year: int, state: str, base_url: str) -> Path:
    """A state's P.L. 94-171 zip, which stays packed. One in the cache is checked as it is read."""
    target, url = cached_zip(cache_dir, year, state), redistricting_url(base_url, year, state)
    if target.exists():
        return target
    print(f"Downloading {url}", file=sys.stderr)
    try:
        with atomic_path(target) as scratch, open(scratch, "w+b") as handle:
            _download(url, handle)
            with opened_zip(handle) as archive:
                if (found := members_of(archive)[:2]) != (state, year):
                    raise BadZip(f"the zip is that of {found[0]} in {found[1]}")
                if damaged := archive.testzip():
                    raise BadZip(f"{damaged} in the zip is damaged")
    except (BadZip, requests.RequestException) as error:
        raise PopbenchError(
            f"Cannot get the {year} redistricting file for {state}: {_cause(error)}.\n"
            f"Download {url} elsewhere, and put it at {target.absolute()}.\n"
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


def _cause(error: Any) -> str:
    if isinstance(error, requests.HTTPError):
        return f"the server answered {error.response.status_code} {error.response.reason}"
    return next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), str(error))


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError):
        return error.response.status_code in _BUSY
    return isinstance(error, requests.exceptions.ChunkedEncodingError)


def _pause(attempt: Any) -> float:
    """What a busy server asks for, or else 2, 4 and 8 seconds."""
    if (response := attempt.outcome.exception().response) is None:
        return 0
    with contextlib.suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    return 2**attempt.attempt_number


def _announce(attempt: Any) -> None:
    cause = _cause(attempt.outcome.exception())
    print(f"Trying again in {attempt.upcoming_sleep:.0f} s: {cause}.", file=sys.stderr)


# urllib3's own Retry ends with the headers, so it would not repeat a transfer that breaks off.
@tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    wait=_pause,
    stop=lambda tried: tried.attempt_number >= 4 or tried.upcoming_sleep > _LONGEST_PAUSE_SECONDS,
    before_sleep=_announce,
    reraise=True,
)
def _download(url: str, handle: IO[bytes]) -> None:
    handle.seek(0)
    handle.truncate()
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        length = response.headers.get("Content-Length", "")
        progress = Progress(url.rpartition("/")[2])
        for block in response.iter_content(1 << 16):
            handle.write(block)
            if length.isdecimal() and int(length):
                progress.update(handle.tell() / int(length))


def _unpack(handle: IO[bytes], target: Path) -> None:
    with opened_zip(handle) as archive:
        names = [n for n in archive.namelist() if Path(n).name.lower() == target.name]
        if not names:
            raise BadZip(f"the zip does not hold {target.name}")
        with atomic_path(target) as scratch:
            with archive.open(names[0]) as source, open(scratch, "wb") as copy:
                shutil.copyfileobj(source, copy)
            if fault := _fault_in(scratch):
                raise BadZip(f"{target.name} in the zip {fault}")
