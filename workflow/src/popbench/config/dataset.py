"""The `datasets` section."""

import itertools
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from popbench import limits
from popbench.config.base import Section
from popbench.privacy.budget import Budget

Recipe = Literal["state", "coverage", "nation"]


class TableSource(Section):
    kind: Literal["table"] = "table"
    path: str


class PumsSource(Section):
    """Person files in the Census's layout, turned into a dataset by a recipe."""

    recipe: Recipe = "state"
    year: int = Field(2019, ge=2014)
    states: list[str] | None = None  # postal or FIPS codes; the recipe's own by default
    rows_per_state: int | None = Field(None, ge=1)  # `coverage` takes 10,000 by default
    sample: Literal["first", "random"] = "first"
    without: list[str] = Field(default_factory=list)  # recipe features to leave out


class AcsSource(PumsSource):
    kind: Literal["acs"] = "acs"
    base_url: str = "https://www2.census.gov/programs-surveys/acs/data/pums"


class AcsParquetSource(PumsSource):
    kind: Literal["acs_parquet"] = "acs_parquet"
    folder: str = "acs2024"  # under `data_dir`; holds p_SS.parquet for each state


class SimulatedSource(PumsSource):
    kind: Literal["simulated"] = "simulated"
    people_per_state: int = Field(20_000, ge=1, le=limits.ROWS)
    seed: int = 0


Source = TableSource | AcsSource | AcsParquetSource | SimulatedSource


class FeatureConfig(Section):
    """Codes are the bins, then the listed values, then blank."""

    values: list[str] = Field(default_factory=list)
    bins: list[float] = Field(default_factory=list)
    missing: bool = False

    @model_validator(mode="after")
    def _check_domain(self) -> Self:
        if not (self.values or self.bins or self.missing):
            raise ValueError("give `values`, `bins` or both.")
        if len(self.bins) == 1 or not all(a < b for a, b in itertools.pairwise(self.bins)):
            raise ValueError("`bins` needs two or more edges in rising order.")
        return self


class LevelConfig(Section):
    """One level's regions: a list, lists by parent, or a public file that has the columns."""

    column: str
    values: list[str] | dict[str, list[str]] | None = None
    file: str | None = None

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.values is None) == (self.file is None):
            raise ValueError("give either `values` or `file`.")
        return self


class HouseholdConfig(Section):
    column: str
    max_size: int = Field(10, ge=1, le=limits.HOUSEHOLD_SIZE)
    features: list[str] = Field(default_factory=list)  # shared by all members


class DatasetConfig(Section):
    source: Annotated[Source, Field(discriminator="kind")]
    label: str | None = None
    size: int | None = Field(None, ge=2)
    delta: float | None = Field(None, gt=0, lt=1)
    unit: Literal["person", "household"] = "person"
    # `from_data` until the user confirms that the values, bins and regions are public.
    domains: Literal["public", "from_data"] = "public"
    hierarchy: list[LevelConfig] = Field(default_factory=list)
    household: HouseholdConfig | None = None
    features: dict[str, FeatureConfig] = Field(default_factory=dict)
    map_query: dict[str, str | list[str]] | None = None

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if isinstance(self.source, TableSource):
            if not self.features:
                raise ValueError("a table needs at least one entry under `features`.")
            if self.unit == "household" and self.household is None:
                raise ValueError("`unit: household` needs `household: {column, max_size}`.")
        return self

    def budget(self, epsilon: float, max_household_size: int) -> Budget:
        delta = self.delta or (1 / self.size**2 if self.size else 1e-9)
        unit_size = max_household_size if self.unit == "household" else 1
        return Budget(epsilon, delta, self.unit, unit_size)
