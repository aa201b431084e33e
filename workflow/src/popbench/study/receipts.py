"""What each finished job was made from, kept in the results folder.

Snakemake goes by dates, and keeps its own notes in the working directory. So it would miss a file
that was replaced by an older one, and results that a run from another directory has overwritten.
"""

import hashlib
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from popbench.io.files import sha256_of, write_text
from popbench.study.graph import Job
from popbench.study.plan import Plan

_LARGE_BYTES = 2**22
# A file may change again within one tick of a coarse clock, and so keep its dates.
_SETTLED_SECONDS = 3


class Receipts:
    def __init__(self, plan: Plan, state: Path) -> None:
        """`state` is a folder in which the hashes of large files are remembered."""
        self._folder = plan.state / "receipts"
        self._hash = cache(lambda file: content_hash(Path(file), state)[:16])

    def file(self, job: Job) -> Path:
        return self._folder / job.rule / f"{job.key or job.rule}.txt"

    def text(self, job: Job, fingerprint: str) -> str:
        return " ".join([fingerprint, *map(self._hash, job.sources)]) + "\n"

    def is_stale(self, job: Job) -> bool:
        """Whether the job's outputs came from other code, settings or files than today's."""
        if not self.file(job).exists():
            return True
        fingerprint, *hashes = self.file(job).read_text().split()
        # A download that was deleted to free the disk has not changed.
        return fingerprint != job.fingerprint or any(
            Path(file).exists() and self._hash(file) != before
            for file, before in zip(job.sources, hashes, strict=True)
        )


def content_hash(path: Path, state: Path) -> str:
    """Of a file, or of all that is in a folder."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        listing = [(str(file.relative_to(path)), content_hash(file, state)) for file in files]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()
    facts = path.stat()
    if facts.st_size < _LARGE_BYTES or time.time() - facts.st_ctime < _SETTLED_SECONDS:
        return sha256_of(path)
    # Neither a copy, a move nor a restored date keeps a file's time of last change.
    name = (facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    remembered = state / "hashes" / "-".join(map(str, name))
    with suppress(FileNotFoundError):
        return remembered.read_text()
    write_text(remembered, digest := sha256_of(path))
    return digest
