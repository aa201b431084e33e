"""A file that is declared public must not be the private one."""

import filecmp
from collections.abc import Iterable, Iterator
from pathlib import Path

from popbench.errors import PopbenchError


class NotPublic(PopbenchError):
    def __init__(self, path: str | Path, role: str) -> None:
        super().__init__(
            f"{path} is given as {role}, which must be public, but it is the private file or a "
            "copy of it. What it holds would be published with no noise. Give a file from a "
            "public source."
        )


def refuse_private(public: str | Path, private: Iterable[str | Path], role: str) -> None:
    """Refuse a private file, a link to it or a copy of it. An edited copy cannot be noticed."""
    secrets = [file for path in private for file in _files_in(path)]
    for file in _files_in(public):
        if any(filecmp.cmp(file, secret, shallow=False) for secret in secrets):
            raise NotPublic(public, role)


def _files_in(path: str | Path) -> Iterator[Path]:
    """A file, or a folder's files. Pipes are passed over, since a look would use them up."""
    for file in Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]:
        if file.is_file() and file.stat().st_size:
            yield file
