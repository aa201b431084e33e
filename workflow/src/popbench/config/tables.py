"""One entry of a workload's `tables`."""

from pydantic import Field

from popbench.config.base import Conditions, Section


class TableConfig(Section):
    by: list[str] = Field(default_factory=list)  # none: the universe's total alone
    name: str | None = None
    universe: Conditions = Field(default_factory=dict)
    groups: dict[str, Conditions] = Field(default_factory=dict)  # by feature, then by label
    down_to: str | None = None  # a level of the hierarchy, or `all` for the root alone
    priority: float = Field(1, gt=0, allow_inf_nan=False)
    margins: bool = True
    mean: str | None = None  # a feature that holds amounts
    median: str | None = None
