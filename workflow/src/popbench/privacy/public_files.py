"""A file that is declared public must not be the private one."""

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path

from popbench.errors import PopbenchError


def refuse_private(public: str | Path, private: Iterable[str | Path], role: str) -> None:
    """Refuse a private file, a link to it or a copy of it. An edited copy cannot be noticed."""
    for path in private:
        if not (os.path.exists(public) and os.path.exists(path)):
            continue  # whoever reads it has the better message
        if os.path.samefile(public, path) or filecmp.cmp(public, path, shallow=False):
            raise PopbenchError(
                f"{public} is given as {role}, which must be public, but it is the private file "
                f"{path} or a copy of it. What it lists would be published with no noise. Give a "
                "file from a public source."
            )
