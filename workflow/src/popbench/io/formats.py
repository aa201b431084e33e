"""Tell a table's format by its first bytes, and list the files that it consists of."""

import importlib
import os
import re
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from types import ModuleType

from packaging.version import Version

from popbench.errors import PopbenchError
from popbench.io.text import open_input

# Before these, pyreadstat hides an error type, and calamine garbles text in some .xls files.
OLDEST_EXTRAS = {"pyreadstat": "1.3.4", "python-calamine": "0.11"}

_STARTS = {
    "parquet": rb"PAR1\x15",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]",
    "por": rb".{40}ASCII SPSS PORT FILE",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "workbook": rb"\xd0\xcf\x11\xe0",
}
# A zip with one of these is an office document. Its reader finds the sheets, wherever they are.
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def format_of(path: str | Path) -> str:
    """A key of `_STARTS`, or 'text'."""
    if Path(path).is_dir():
        return "parquet"
    # A look into a pipe would use up its first bytes.
    if not Path(path).is_file():
        return "text"
    with open_input(path) as handle:
        start = handle.read(64)
    if start.startswith(b"PK\x03\x04") and _is_zipped_workbook(path):
        return "workbook"
    return next((k for k, first in _STARTS.items() if re.match(first, start, re.DOTALL)), "text")


def table_files(path: str | Path) -> list[Path]:
    """A folder's files, without the bookkeeping that starts with '.' or '_'; or the one file."""
    if not Path(path).is_dir():
        return [Path(path)]
    files = []
    for folder, inner, names in os.walk(path, onerror=_raise, followlinks=True):
        inner[:] = [name for name in inner if name[0] not in "._" or "=" in name]
        files += [Path(folder, name) for name in names if name[0] not in "._"]
    return sorted(files)


def import_extra(module: str, path: str | Path, kind: str) -> ModuleType:
    """An older version may be there for another program, since the extra is optional."""
    package = module.replace("_", "-")
    with suppress(ImportError):
        if Version(metadata.version(package)) >= Version(OLDEST_EXTRAS[package]):
            return importlib.import_module(module)
    raise PopbenchError(
        f"{path} is {kind}, which needs the package {package}, version {OLDEST_EXTRAS[package]} or "
        'later. In your clone of popbench, run: pip install ".[formats]"'
    )


def _is_zipped_workbook(path: str | Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    except zipfile.BadZipFile:
        return False


def _raise(error: OSError) -> None:
    """A folder that cannot be listed would otherwise lose its people in silence."""
    raise error
