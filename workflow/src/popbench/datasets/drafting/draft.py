"""What `init` is asked, and what it makes of a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from popbench.datasets.codebooks import Codebook


@dataclass(frozen=True)
class Choices:
    """What the user said. Names are those of the file's columns."""

    regions: Sequence[str]
    household: str | None = None
    unit: str = "person"
    count: str | None = None
    weight: str | None = None
    features: Sequence[str] = ()  # keep these and no others
    codebook: Codebook | None = None
    region_list: str | None = None


@dataclass(frozen=True)
class Drafted:
    bins: list[float] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    missing: bool = False
    note: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    description: str = ""

    @property
    def size(self) -> int:
        return len(self.bins[1:]) + len(self.values) + self.missing


@dataclass(frozen=True)
class LeftOut:
    reason: str


@dataclass(frozen=True)
class DraftedHousehold:
    column: str
    max_size: int
    features: list[str]
    unit: str


@dataclass(frozen=True)
class DraftedWeight:
    column: str
    bins: list[float]


@dataclass(frozen=True)
class Regions:
    # Each column's regions: a list inside one mapping for each ancestor, or a file's name.
    levels: dict[str, Any]
    n_leaves: int


@dataclass
class Remarks:
    """What the user should know. Only a draft that is not public repeats it in the config."""

    warnings: list[str] = field(default_factory=list)  # the draft is wrong if these are true
    checks: list[str] = field(default_factory=list)
    from_rows: list[str] = field(default_factory=list)  # why a codebook's draft is not public


@dataclass(frozen=True)
class Draft:
    name: str
    source: dict[str, Any]
    regions: Regions
    features: dict[str, Drafted]
    left_out: dict[str, str] = field(default_factory=dict)
    household: DraftedHousehold | None = None
    weight: DraftedWeight | None = None
    is_public: bool = False
    remarks: Remarks = field(default_factory=Remarks)
