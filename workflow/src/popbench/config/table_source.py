"""A dataset's `source`, where it is the user's own file."""

from typing import Literal, Self

from pydantic import Field, model_validator

from popbench.config.base import FilePath, Section
from popbench.io.pins import Pins


class ReadingKeys(Section):
    """How a private file is read, where its rows must not decide."""

    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    decimal: str | dict[str, str] | None = None  # for the file, or by column
    row_names: bool | None = None
    multiline: bool = False
    sheet: str | None = Field(None, min_length=1)
    ignore_leading_zeros: bool = False

    @property
    def pins(self) -> Pins:
        return Pins(**{key: getattr(self, key) for key in ReadingKeys.model_fields})

    @model_validator(mode="after")
    def _check_pins(self) -> Self:
        _ = self.pins
        return self


class TableSource(ReadingKeys):
    kind: Literal["table"] = "table"
    path: FilePath
    count: str | None = Field(None, min_length=1)  # each row stands for this column's people
