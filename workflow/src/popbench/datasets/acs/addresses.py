"""Ask folktables where the Census keeps a person file."""

import contextlib
import importlib
import io
from pathlib import Path
from unittest import mock

from popbench.datasets.acs.pums_files import STATE_CODES


def census_address(folder: Path, year: int, state: str) -> tuple[str, str]:
    """The URL of the zip, and the name of the file in it, for a file that is not in `folder`.

    folktables works these out only on its way to a transfer, so its transfer is swapped for a
    stand-in that notes them.
    """
    loader = importlib.import_module("folktables.load_acs")
    transfer = mock.Mock()
    codes = {"DC": STATE_CODES["DC"], **loader._STATE_CODES}  # folktables lacks DC
    swapped = {"download_and_extract": transfer, "state_list": list(codes), "_STATE_CODES": codes}
    with mock.patch.dict(vars(loader), swapped), contextlib.redirect_stdout(io.StringIO()):
        loader.initialize_and_download(str(folder), state, year, "1-Year", "person", download=True)
    url, _, _, name = transfer.call_args.args
    return url, name
