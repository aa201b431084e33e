"""What `init` is asked, what it makes of a file, and the workloads of a first study."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from popbench.datasets.codebooks import Codebook
from popbench.datasets.drafting import names
from popbench.io.files import file_stem

_TABLES = 5
_QUERIES = 300
_READABLE = 30  # values along one side of a table
_ANSWERS = 1_000_000  # queries × regions in a drafted workload, to keep the first run short


@dataclass(frozen=True)
class Choices:
    """What the user said. Names are those of the file's columns."""

    regions: Sequence[str]
    household: Sequence[str] = ()
    unit: str = "person"
    count: str | None = None
    weight: str | None = None
    features: Sequence[str] = ()  # keep these and no others
    codebook: Codebook | None = None
    region_list: str | None = None
    household_file: dict[str, Any] | None = None  # its path and pins
    head: tuple[str, list[str]] | None = None  # a column and values
    group_quarters: tuple[str, list[str]] | None = None
    # Found once the household file is joined: its own columns, and who has no row in it.
    of_households: Sequence[str] = ()
    without_row: np.ndarray | None = None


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
    columns: Sequence[str]
    max_size: int
    features: list[str]
    unit: str
    keys: dict[str, Any] = field(default_factory=dict)  # further ones, where it has heads
    derived: dict[str, Any] = field(default_factory=dict)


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
    age: str | None = None  # where households have heads
    remarks: Remarks = field(default_factory=Remarks)


def draft_tables(draft: Draft) -> list[list[str]]:
    """Age by sex if the file has them, then other features by the smallest of those two."""
    sizes = {name: feature.size for name, feature in draft.features.items()}
    age, shared = (
        draft.age,
        draft.household.features if draft.household and draft.household.derived else [],
    )
    ranked = sorted(
        sizes,
        key=lambda n: (
            sizes[n] > _READABLE,
            n not in names.SEX,
            n != age and n not in names.AGE,
            n in shared,
        ),
    )
    across, *others = ranked[: _TABLES + 1]
    tables: dict[str, list[str]] = {}
    for name in others:
        fits = sizes[name] * sizes[across] * draft.regions.n_leaves * _TABLES <= 10 * _ANSWERS
        table = [name, across] if fits else [name]
        tables.setdefault(file_stem(" by ".join(table)).casefold(), table)
    return list(tables.values()) or [[across]]


def draft_household_tables(draft: Draft) -> list[dict[str, Any]]:
    """Households by size and by their own features, and the people in them by the same."""
    if draft.household is None or not draft.household.derived:
        return []
    size, *others = draft.household.derived
    sizes = {name: feature.size for name, feature in draft.features.items()}
    shared = [name for name in draft.household.features if sizes.get(name, math.inf) <= _READABLE]
    shared.sort(key=lambda name: (bool(draft.features[name].bins), sizes[name]))
    first, *further = [[name] for name in shared[:2]] or [[]]
    tables = [
        {"by": by, "counts": "households"} for by in ([*first, size], others[::-1], *further) if by
    ]
    return [*tables, {"by": [*first, size], "name": " by ".join(["people", *first, size])}]


def draft_random_cells(draft: Draft) -> tuple[int, int]:
    """The number of conditions in each query, and the number of queries."""
    sizes = [feature.size for feature in draft.features.values()]
    k = min(len(sizes), 3)
    by_k = [1] + [0] * k
    for size in sizes:
        by_k = [1, *(by_k[j] + size * by_k[j - 1] for j in range(1, k + 1))]
    # Half of the cells stay free for queries that no mechanism is told about.
    return k, max(min(_QUERIES, by_k[k] // 2, _ANSWERS // draft.regions.n_leaves), 1)
