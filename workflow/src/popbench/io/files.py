"""Atomic writing, checksums and safe file names."""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_LONGEST_STEM = 160  # bytes; file systems allow 255, and a scratch name is longer


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path (for a file or a folder) that becomes `path` only on success."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays, since writers choose a format by it.
    scratch = target.with_name(f".partial-{secrets.token_hex(4)}-{target.name}")
    try:
        yield scratch
        os.replace(scratch, target)
    except OSError as error:
        if error.filename is None or str(scratch) in str(error.filename):
            error.filename, error.filename2 = str(target), None
        raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: str | Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def sha256_of(path: str | Path) -> str:
    with open(path, "rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def file_stem(name: str) -> str:
    """A name as a reader would look for it in a folder, and legal on every system."""
    stem = re.sub(r'[\s/\\:*?"<>|\x00-\x1f\x7f]+', "_", name).strip("._") or "_"
    if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", stem.split(".")[0], re.IGNORECASE):
        stem = "_" + stem
    if len(stem.encode()) > _LONGEST_STEM:
        start = stem.encode()[: _LONGEST_STEM - 9].decode(errors="ignore")
        stem = f"{start}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return stem


def slug(name: str) -> str:
    """A file name for a user's name. Different names give different slugs, even without case."""
    safe = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:40]
    if safe == name:
        return name
    return f"{safe or 'x'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
