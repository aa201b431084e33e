"""A dataset's `household` section."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from popbench import limits
from popbench.config.base import Conditions, FilePath, Section
from popbench.config.table_source import ReadingKeys

GROUP_QUARTERS = "group_quarters"  # the feature that `group_quarters: no_row` adds


class DerivedConfig(Section):
    """A feature of the household that follows from its members."""

    members: Conditions | None = Field(
        None, description="Count the members who meet these conditions. `{}` gives the size."
    )
    at_most: int | None = Field(
        None, ge=1, description="The top value of that count, which stands for so many or more."
    )
    of_head: str | None = Field(None, description="Take the head's value of this feature.")
    labels: dict[str, str] = Field(
        default_factory=dict, description="The words that tables print for a value."
    )
    title: str | None = Field(None, description="What the workbook calls the feature.")

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.members is None) == (self.of_head is None):
            raise ValueError("give either `members` or `of_head`. The size is `members: {}`.")
        if self.of_head is not None and self.at_most is not None:
            raise ValueError("`at_most` caps a count of `members`. Remove it beside `of_head`.")
        return self


class HouseholdFile(ReadingKeys):
    path: FilePath = Field(description="The file, or a folder of Parquet files.")


class HouseholdConfig(Section):
    column: str | list[str] = Field(
        min_length=1, description="The column that names a household, or several that do together."
    )
    max_size: int = Field(
        10,
        ge=1,
        le=limits.HOUSEHOLD_SIZE,
        description="The most members that a household may have.",
    )
    oversize: Literal["refuse", "trim", "drop"] = Field(
        "refuse",
        description="For a household above `max_size`: `refuse` the file, `trim` the household to "
        "its head and the next members in the file, or `drop` it.",
    )
    file: HouseholdFile | None = Field(
        None,
        description="A private file with one row for each household: its path, or a block with "
        "`path` and the keys that say how it is read. For the Census's files, it is under "
        "`data_dir`.",
    )
    features: list[str] = Field(
        default_factory=list,
        description="Features that are the same for all members, and the weight if it is. They "
        "may come from `file`.",
    )
    head: Conditions | Literal["first"] | None = Field(
        None,
        description="The conditions that exactly one member meets. By default, or with `first`, "
        "the head is the first member in the file.",
    )
    derived: dict[str, DerivedConfig] = Field(
        default_factory=dict, description="Features that follow from the members, by name."
    )
    group_quarters: Conditions | Literal["no_row"] | None = Field(
        None,
        description="Who is in no household: a condition on one feature, or `no_row` for those "
        "who have no row in `file`.",
    )

    @property
    def columns(self) -> list[str]:
        return [self.column] if isinstance(self.column, str) else self.column

    @property
    def has_heads(self) -> bool:
        """If not, a household is only a group of rows that is protected as one."""
        return bool(self.head or self.derived or self.file or self.group_quarters)

    @field_validator("file", mode="before")
    @classmethod
    def _a_path_is_enough(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @field_validator("head", "group_quarters", mode="before")
    @classmethod
    def _check_conditions(cls, given: Any, info: Any) -> Any:
        word = "first" if info.field_name == "head" else "no_row"
        if given not in (None, word) and not (given and isinstance(given, dict)):
            raise ValueError(f"give a condition, such as {{relation: 1}}, or the word {word}.")
        return given

    @model_validator(mode="after")
    def _check_group_quarters(self) -> Self:
        if self.group_quarters == "no_row" and self.file is None:
            raise ValueError("`group_quarters: no_row` needs a household `file`.")
        if isinstance(self.group_quarters, dict) and len(self.group_quarters) > 1:
            raise ValueError(
                "`group_quarters` takes a condition on one feature, such as {relation: [37, 38]}."
            )
        return self
