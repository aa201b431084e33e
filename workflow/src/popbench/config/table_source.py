"""A dataset's `source`, where it is the user's own file."""

from typing import Literal, Self

from pydantic import Field, model_validator

from popbench.config.base import FilePath, Section
from popbench.io.pins import Pins


class ReadingKeys(Section):
    """How a private file is read, where its rows must not decide."""

    encoding: str | None = Field(
        None, description="A code page, such as `cp1251`. A byte-order mark wins over it."
    )
    separator: str | None = Field(None, description='Such as `";"`, `tab` or `space`.')
    header_line: int | None = Field(
        None, description="The line that names the columns, if not the first that names them all."
    )
    decimal: str | dict[str, str] | None = Field(
        None, description="The decimal mark, for the file or by column."
    )
    row_names: bool | None = Field(
        None, description="Whether each row starts with a name that the header lacks."
    )
    multiline: bool = Field(
        False, description="Let a quoted cell run over lines that could pass for rows."
    )
    sheet: str | None = Field(
        None, min_length=1, description="The sheet of a workbook, if several have your columns."
    )
    ignore_leading_zeros: bool = Field(
        False, description="Read `01` and `1` as one value. It is refused for maps."
    )

    @property
    def pins(self) -> Pins:
        return Pins(**{key: getattr(self, key) for key in ReadingKeys.model_fields})

    @model_validator(mode="after")
    def _check_pins(self) -> Self:
        _ = self.pins
        return self


class TableSource(ReadingKeys):
    kind: Literal["table"] = "table"
    path: FilePath = Field(description="The file, or a folder of Parquet files.")
    count: str | None = Field(
        None, min_length=1, description="The column that says how many people a row stands for."
    )
