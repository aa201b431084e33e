"""A dataset's `source`, where it is the user's own file."""

from typing import Literal

from popbench.config.base import FilePath, Section


class TableSource(Section):
    kind: Literal["table"] = "table"
    path: FilePath
