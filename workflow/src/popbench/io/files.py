"""Atomic writing, checksums and safe file names."""

import errno
import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from popbench.errors import PopbenchError

_SCRATCH = ".partial-"
_LONGEST_STEM = 160  # bytes; file systems allow 255


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path (for a file or a folder) that becomes `path` only on success.

    A file or an empty folder that is there already keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise PopbenchError(f"{path} is not an ordinary file or folder. Give another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # An empty folder may be a mount point, or have its own owner, so it is filled in place.
    in_place = is_empty_folder(target)
    home = target if in_place else target.parent
    try:
        with (
            _claimed(target, path) if in_place else nullcontext(),
            TemporaryDirectory(_ending(target), _SCRATCH, home, ignore_cleanup_errors=True) as own,
        ):
            # The name stays, since writers choose a format by it.
            yield (scratch := Path(own, target.name))
            if in_place and scratch.is_dir():
                _move_into(target, scratch)
            else:
                _replace(scratch, target)
    except OSError as error:
        if error.filename is None or str(home / _SCRATCH) in str(error.filename):
            error.filename, error.filename2 = str(path), None
        raise


def is_empty_folder(path: Path) -> bool:
    """Apart from what a file system puts on a new volume, and what a killed run left."""
    return path.is_dir() and all(
        entry.name == "lost+found" or entry.name.startswith(_SCRATCH) for entry in path.iterdir()
    )


def _ending(target: Path) -> str:
    return f"-{target.name[-40:]}"


@contextmanager
def _claimed(folder: Path, shown: str | Path) -> Iterator[None]:
    """One writer at a time. The lock is on the folder itself, so it leaves no file behind."""
    from filelock import lock_descriptor

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            if not lock_descriptor(handle, blocking=False):
                raise PopbenchError(f"Another run is writing {shown}. Give a new name.")
            for stale in folder.glob(f"{_SCRATCH}*"):
                if stale.name.endswith(_ending(folder)):  # any other is bound for a place inside
                    shutil.rmtree(stale, ignore_errors=True)
        yield
    finally:
        os.close(handle)


def _move_into(folder: Path, scratch: Path) -> None:
    """All of the entries or none. A guarantee, which marks a whole release, goes last."""
    if not is_empty_folder(folder):
        raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
    names = sorted(os.listdir(scratch), key=lambda name: name == "guarantee.json")
    try:
        for name in names:
            os.rename(scratch / name, folder / name)
    except BaseException:
        for name in names:
            with suppress(OSError):
                os.rename(folder / name, scratch / name)
        raise


def _replace(scratch: Path, target: Path) -> None:
    if target.is_file() and scratch.is_file():
        shutil.copymode(target, scratch)
    try:
        os.replace(scratch, target)
    except OSError as error:
        if error.errno != errno.EBUSY or not target.is_file():
            raise
        shutil.copyfile(scratch, target)  # a file that is mounted into a container


def write_text(path: str | Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: str | Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def write_arrays(path: str | Path, arrays: Mapping[str, Any], durable: bool = False) -> None:
    """A compressed .npz file. If `durable`, it is on the disk before this returns."""
    import numpy as np

    with atomic_path(path) as scratch, open(scratch, "wb") as handle:
        # `np.savez_compressed` has no level, and its own takes several times as long on noise.
        with zipfile.ZipFile(handle, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        if durable:
            handle.flush()
            os.fsync(handle.fileno())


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
