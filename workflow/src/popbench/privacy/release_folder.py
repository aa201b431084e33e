"""A stored release's guarantee.json, and the check of the files for which it vouches."""

from pathlib import Path
from typing import Any

from popbench.errors import PopbenchError
from popbench.io.files import read_json, sha256_of
from popbench.progress import with_progress

# Version 2 keeps the noisy measurements in place of margins.npz, names the measured tables and
# means, and prints (blank) for a region without a code. Version 3 lists the regions level by level
# in schema.json, and may have Parquet files, areas, households and measurements in parts.
FORMAT_VERSION = 3
GUARANTEE = "guarantee.json"


def checked_guarantee(folder: Path) -> tuple[dict[str, Any], list[str]]:
    """guarantee.json, and those of its files that are in the folder. None of them has changed."""
    path = folder / GUARANTEE
    if not path.is_file():
        raise PopbenchError(
            f"{folder} is not a release, since it has no {GUARANTEE}. Give the folder that "
            "`popbench release` wrote."
        )
    try:
        stated = read_json(path)
        version, sums = stated["format_version"], dict(stated["files"])
    except (ValueError, KeyError, TypeError):
        raise damaged(path, "it does not list the files of a release of counts") from None
    if type(version) is not int or version < 1 or not all(isinstance(name, str) for name in sums):
        raise damaged(path, "its `format_version` or its list of files makes no sense")
    if version > FORMAT_VERSION:
        raise PopbenchError(f"{path} has format version {version}. Upgrade popbench to read it.")
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in sums):
        raise damaged(path, "it lists a file outside its folder")
    present = [name for name in sums if (folder / name).is_file()]
    for name in with_progress(present, "Checking the release's files"):
        if sha256_of(folder / name) != sums[name]:
            raise PopbenchError(
                f"{folder / name} has changed since the release was made: its checksum differs "
                f"from the one in {GUARANTEE}. Restore the original file."
            )
    return stated, present


def damaged(path: Path, cause: str) -> PopbenchError:
    return PopbenchError(f"{path} is not as popbench wrote it: {cause}. Get a fresh copy.")
