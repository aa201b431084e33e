"""The `datasets` section."""

import itertools
import math
from collections import Counter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from popbench import limits
from popbench.config.base import Conditions, Epsilon, FilePath, Section
from popbench.config.household import GROUP_QUARTERS, HouseholdConfig
from popbench.config.table_source import TableSource
from popbench.data.hierarchy import PATH_JOINER
from popbench.errors import suggestion
from popbench.io.text import clean
from popbench.privacy.budget import Budget

Recipe = Literal["state", "coverage", "nation"]
_CENSUS_URL = "https://www2.census.gov/programs-surveys/acs/data/pums"
_DECENNIAL_URL = "https://www2.census.gov/programs-surveys/decennial"
_RHODE_ISLAND = "blocks/ri_2010.csv"


class PumsSource(Section):
    """Person files in the Census's layout, turned into a dataset by a recipe."""

    recipe: Recipe = Field(
        "state", description="Which people, features and regions: `state`, `coverage` or `nation`."
    )
    year: int = Field(
        2019, ge=2014, description="The survey's year, from 2014. There is no file for 2020."
    )
    states: list[str] | None = Field(
        None, description="Postal or FIPS codes, in place of the recipe's."
    )
    rows_per_state: int | None = Field(
        None, ge=1, description="Take only this many rows of each state. `coverage` takes 10,000."
    )
    sample: Literal["first", "random"] = Field(
        "first", description="With `random`, those rows are households drawn at random."
    )
    without: list[str] = Field(
        default_factory=list, description="Features of the recipe to leave out."
    )
    rules: bool = Field(
        False, description="Add the rules of the Census's dictionary to `impossible`."
    )


class AcsSource(PumsSource):
    kind: Literal["acs"] = "acs"
    base_url: str = Field(_CENSUS_URL, description="Where missing files are downloaded from.")

    @field_validator("year")
    @classmethod
    def _has_a_file(cls, year: int) -> int:
        if year == 2020:
            raise ValueError("the Census has no standard 1-year file for 2020. Take 2019 or 2021.")
        return year


class AcsParquetSource(PumsSource):
    kind: Literal["acs_parquet"] = "acs_parquet"
    folder: str = Field(
        "acs2024", description="The folder under `data_dir` that has p_SS.parquet for each state."
    )
    base_url: str = Field(_CENSUS_URL, description="Where missing files are downloaded from.")

    @property
    def has_year(self) -> bool:
        """The year may be left open, but then a missing file cannot be downloaded."""
        return "year" in self.model_fields_set


# Real records. A file that is missing is downloaded into `cache_dir`.
CensusSource = AcsSource | AcsParquetSource


class SimulatedSource(PumsSource):
    kind: Literal["simulated"] = "simulated"
    people_per_state: int = Field(
        20_000, ge=1, le=limits.ROWS, description="How many people are simulated in each state."
    )
    seed: int = Field(0, description="The seed of the simulation.")


class BlocksSource(Section):
    """The census's redistricting counts: a state's P.L. 94-171 zip, or a table of blocks."""

    kind: Literal["census_blocks"] = "census_blocks"
    file: FilePath = Field(
        _RHODE_ISLAND, description="The Census's zip or a table of blocks, under `data_dir`."
    )
    state: str | None = Field(
        None, description="A postal or FIPS code, in place of `file`. A missing zip is downloaded."
    )
    year: int = Field(2010, description="The year of that state's census: 2010 or 2020.")
    cells: int | None = Field(
        None, description="16 or 252 for each block. A zip gives 252 by default, and a table 16."
    )
    base_url: str = Field(_DECENNIAL_URL, description="Where missing files are downloaded from.")
    recipe: ClassVar[None] = None

    @property
    def names_file(self) -> bool:
        return self.file != _RHODE_ISLAND

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if self.state and self.names_file:
            raise ValueError("give either `file` or `state`.")
        if self.year not in (2010, 2020):
            raise ValueError("`year` is 2010 or 2020.")
        if self.year != 2010 and not (self.state or self.names_file):
            raise ValueError("`year` needs `state`.")
        if self.cells not in (None, 16, 252):
            raise ValueError("`cells` is 16 or 252.")
        return self


Source = TableSource | AcsSource | AcsParquetSource | SimulatedSource | BlocksSource


class FeatureConfig(Section):
    """Codes are the bins, then the listed values, then blank."""

    values: list[str] = Field(
        default_factory=list, description="The values that the column can hold."
    )
    bins: list[float] = Field(
        default_factory=list, description="Rising edges. A bin includes its lower edge."
    )
    missing: bool = Field(False, description="Allow an empty cell, as a value of its own.")
    labels: dict[str, str] = Field(
        default_factory=dict, description="The words that tables print for a value or a bin."
    )
    title: str | None = Field(None, description="What the workbook calls the feature.")

    @field_validator("values", mode="before")
    @classmethod
    def _check_labels(cls, given: Any) -> Any:
        labels = _labels(given)
        if isinstance(labels, list) and "" in labels:
            raise ValueError("blank is not listed as a value; set `missing: true` instead.")
        return labels

    @field_serializer("bins")
    def _open_ends_as_text(self, bins: list[float]) -> list[float | str]:
        """JSON has no infinity."""
        return [str(edge) if math.isinf(edge) else edge for edge in bins]

    @model_validator(mode="after")
    def _check_domain(self) -> Self:
        if not (self.values or self.bins or self.missing):
            raise ValueError("give `values`, `bins` or both.")
        if len(self.bins) == 1 or not all(a < b for a, b in itertools.pairwise(self.bins)):
            raise ValueError("`bins` needs two or more edges in rising order.")
        size = len(self.bins[1:]) + len(self.values) + self.missing
        limits.check("Values", size, limits.VALUES_PER_FEATURE, "Group them, or use `bins`.")
        return self


class LevelConfig(Section):
    """One level's regions: a list, lists by parent, or a public file that has the columns."""

    column: str = Field(description="The column that holds the region.")
    values: list[str] | dict[str, list[str]] | None = Field(
        None, description="A list of the regions, or one list for each parent."
    )
    file: FilePath | None = Field(
        None, description="A public table that lists them, in place of `values`."
    )

    @field_validator("values", mode="before")
    @classmethod
    def _by_parent_path(cls, given: Any) -> Any:
        return _flattened(given) if isinstance(given, dict) else _labels(given)

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.values is None) == (self.file is None):
            raise ValueError("give either `values` or `file`.")
        return self


class AreasConfig(Section):
    column: str = Field(description="The column that names each finest region's area.")
    file: FilePath | None = Field(
        None,
        description="A public table of the finest regions, with that column. Blank is in no area. "
        "The Census's zip of blocks has geographies of its own, which need no file.",
    )


class WeightConfig(Section):
    column: str = Field(description="The column of survey weights.")
    bins: list[float] = Field(description="The edges of public bands of weight.")

    @field_validator("bins")
    @classmethod
    def _check_bins(cls, bins: list[float]) -> list[float]:
        if len(bins) < 2 or not all(0 <= a < b for a, b in itertools.pairwise(bins)):
            raise ValueError("give two or more edges in rising order, none below 0.")
        if not 1 <= bins[-1] <= limits.WEIGHT:
            raise ValueError(
                f"the last edge must be from 1 to {limits.WEIGHT:,}. It is the most people that "
                "one row can stand for, and noise grows with it."
            )
        limits.check("Bands", len(bins) - 1, limits.WEIGHT_BANDS, "Five or six are enough.")
        return bins


class TotalBudgetConfig(Section):
    epsilon: Epsilon = Field(description="The most that all releases may spend together.")
    file: FilePath = Field(description="The account, which records every release.")


class DatasetConfig(Section):
    source: Annotated[Source, Field(discriminator="kind")] = Field(
        description="The path of your file, or a block with a `kind`."
    )
    label: str | None = Field(None, description="The dataset's name for readers.")
    size: int | None = Field(
        None, ge=2, description="A public figure n for the number of people. It makes δ = 1/n²."
    )
    delta: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The δ of every release. It wins over `size`; with neither, δ is 10⁻⁹.",
    )
    unit: Literal["person", "household"] = Field(
        "person", description="Who is protected: a `person` or a `household`."
    )
    domains: Literal["public", "from_data"] = Field(
        "public", description="`from_data` if the values or regions came from the private rows."
    )
    hierarchy: list[LevelConfig] = Field(
        default_factory=list, description="The levels of regions, from coarse to fine."
    )
    areas: list[AreasConfig] = Field(
        default_factory=list,
        max_length=limits.GEOGRAPHIES,
        description="Geographies that do not nest in the hierarchy, such as districts.",
    )
    household: HouseholdConfig | None = Field(None, description="How rows form households.")
    features: dict[str, FeatureConfig] = Field(
        default_factory=dict, description="The columns to count by, each under its name."
    )
    map_query: Conditions | None = Field(
        None,
        description="The conditions of the count that a study scores as a map. By default it is "
        "the known query that counts nearest to 5% of people.",
    )
    impossible: list[Conditions] = Field(
        default_factory=list, description="Combinations that nobody can have."
    )
    exact_totals: str | None = Field(
        None, description="The finest level whose populations have no noise, or `all`."
    )
    inhabited: FilePath | None = Field(
        None, description="A public table of the regions where anyone can live."
    )
    prior: FilePath | None = Field(
        None,
        description="Public records, or an earlier release's folder, for fusion to start from.",
    )
    weight: WeightConfig | None = Field(None, description="The survey weight.")
    total_budget: TotalBudgetConfig | None = Field(
        None, description="A limit on all releases together."
    )

    @field_validator("source", mode="before")
    @classmethod
    def _a_path_is_a_table(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = {"path": given}
        return {"kind": "table", **given} if isinstance(given, dict) and "path" in given else given

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if isinstance(self.source, TableSource):
            if not self.features:
                raise ValueError("a table needs at least one entry under `features`.")
            if self.unit == "household" and self.household is None:
                raise ValueError("`unit: household` needs `household: {column, max_size}`.")
            for name in self.household.features if self.household else []:
                if name not in self.features and not (self.weight and name == self.weight.column):
                    hint = suggestion(name, self.features)
                    raise ValueError(f"household.features: '{name}' is not a feature. {hint}")
            columns = [*(level.column for level in self.hierarchy), *self.features]
            if household := self.household:
                # A region may be one of several columns that name a household.
                levels = columns[: len(self.hierarchy)] if len(household.columns) > 1 else []
                own = [column for column in household.columns if column not in levels]
                columns += [*(own or household.columns), *household.derived]
                columns += [GROUP_QUARTERS] * (household.group_quarters == "no_row")
            columns += [self.weight.column] if self.weight else []
            if twice := _repeated([clean(column) for column in columns]):
                raise ValueError(
                    f"the column '{twice[0]}' has two roles. Keep it as one of a feature, "
                    "a level of the hierarchy, the household and the weight."
                )
        if not isinstance(self.source, BlocksSource):
            for column in (each.column for each in self.areas if not each.file):
                raise ValueError(f"areas: '{column}' needs a `file` that gives each region's area.")
        if self.weight and isinstance(self.source, BlocksSource):
            raise ValueError("census blocks count everyone, so they take no `weight`. Remove it.")
        limits.check("Features", len(self.features), limits.FEATURES, "Leave some out.")
        return self

    def budget(self, epsilon: float, max_household_size: int) -> Budget:
        delta = self.delta or (1 / self.size**2 if self.size else 1e-9)
        unit_size = max_household_size if self.unit == "household" else 1
        return Budget(epsilon, delta, self.unit, unit_size)


def _labels(given: Any) -> Any:
    """A list of labels as tidy text. Anything else is left for pydantic to refuse."""
    if not isinstance(given, list | tuple):
        return given
    for label in given:
        # Snakemake's own YAML reader has lost the spelling of these by now.
        if isinstance(label, bool) or not isinstance(label, str | int | float):
            raise ValueError(
                f"one label was read as {str(label)[:60]}. Put quotes around it, as around "
                '"no", "true", "null", a date, or text with a colon or brackets.'
            )
    labels = [clean(str(label)) for label in given]
    if twice := _repeated(labels):
        raise ValueError(f"'{twice[0]}' is listed twice. Keep one.")
    return labels


def _flattened(by_parent: dict[Any, Any], above: str = "") -> dict[str, Any]:
    """{n: {a: [1]}} as {'n/a': ['1']}."""
    flat = {}
    for parent, below in by_parent.items():
        key = above + clean(str(parent))
        if isinstance(below, dict):
            flat.update(_flattened(below, key + PATH_JOINER))
        elif isinstance(below, list | tuple):
            flat[key] = _labels(below)
        else:
            raise ValueError(f"the regions of '{key}' need to be a list, such as [a, b].")
    return flat


def _repeated(names: list[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if times > 1]
