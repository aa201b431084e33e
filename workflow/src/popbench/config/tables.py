"""One entry of a workload's `tables`."""

from typing import Literal

from pydantic import Field

from popbench.config.base import Conditions, Section


class TableConfig(Section):
    by: list[str] = Field(
        default_factory=list, description="Its features. With none, it is the total alone."
    )
    name: str | None = Field(None, description="The name of its file and sheet.")
    counts: Literal["people", "households"] = Field(
        "people", description="What it counts: `people` or `households`."
    )
    universe: Conditions = Field(default_factory=dict, description="Conditions on who is counted.")
    groups: dict[str, Conditions] = Field(
        default_factory=dict, description="For a feature, a label and a condition for each group."
    )
    down_to: str | None = Field(
        None, description="The finest level at which it is published, or `all`."
    )
    priority: float = Field(
        1, gt=0, allow_inf_nan=False, description="How many times its error counts."
    )
    margins: bool = Field(
        True, description="Whether it has `Total` rows. These are not margins of error."
    )
    mean: str | None = Field(None, description="A feature of amounts, whose mean is given.")
    median: str | None = Field(None, description="A feature of amounts, whose median is given.")
