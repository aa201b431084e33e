"""One entry of the `heatmaps` section, which is also what `popbench heatmap` takes."""

import itertools
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from popbench.config.base import Epsilon, Section
from popbench.config.table_source import ReadingKeys
from popbench.errors import suggestion

# A path that starts with this is under the study's `data_dir`.
DATA_DIR_PREFIX = "data_dir:"
MAX_PERIODS = 400

Finite = Annotated[float, Field(allow_inf_nan=False)]
Floor = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Radius = Annotated[int, Field(ge=1, le=5)]
Bands = Annotated[int, Field(ge=2, le=12)]
Resolution = Annotated[int, Field(ge=0, le=15)]

_PATHS = ("table", "adjacency", "shapes", "cell_list", "baseline", "previous")
_CELL_KEYS = ("cell", "adjacency", "shapes", "cell_list")
_POINT_KEYS = ("lat", "lon", "resolution", "bounds", "sweep_resolution")


class SimulatedMap(Section):
    """A square grid of invented counts, in which neighbours are alike."""

    side: int = Field(40, ge=2, le=1000, description="The side of the square grid, in cells.")
    periods: int = Field(1, ge=1, le=20, description="The number of periods.")
    seed: int = Field(0, description="The seed of the simulation.")


class HeatmapConfig(ReadingKeys):
    label: str | None = Field(None, description="The map's title.")
    table: str | None = Field(None, description="The private file of cells or points.")
    simulated: SimulatedMap | None = Field(
        None, description="Invented counts, in place of `table`."
    )

    # Named cells
    cell: str | None = None
    count: str | None = None  # without it, each row counts once
    adjacency: str | None = None
    shapes: str | None = None
    shape_id: str | None = None  # the property that names a shape; its `id` by default
    cell_list: str | None = None

    # Points
    points: bool = False
    lat: str | None = None
    lon: str | None = None
    resolution: Resolution | None = None
    bounds: tuple[Finite, Finite, Finite, Finite] | None = None  # west, south, east, north

    # People and periods
    person: str | None = None
    max_per_person: int = Field(1, ge=1, le=1_000_000)  # in each period
    counts_people: bool = False  # with no `person`: nobody is counted twice in a period
    period: str | None = None
    periods: list[str] = Field(default_factory=list, max_length=MAX_PERIODS)
    period_edges: list[date] = Field(default_factory=list, max_length=MAX_PERIODS + 1)
    date_format: str | None = None
    window: int = Field(3, ge=2, le=MAX_PERIODS)

    # Rendering
    smoothing: Share = 0.35
    radius: Radius = 1
    floor: Floor = 25.0
    bands: Bands = 6
    legend: list[Finite] = Field(default_factory=list, max_length=11)
    baseline: str | None = None
    previous: str | None = None

    # Scoring
    epsilons: list[Epsilon] = Field([0.125, 0.25, 0.5, 1.0, 2.0], min_length=1, max_length=100)
    top_k: list[Annotated[int, Field(ge=1, le=10**9)]] = Field(
        [10, 50, 100], min_length=1, max_length=50
    )
    draws: int = Field(40, ge=2, le=10_000)
    targets: dict[str, Share] = Field(default_factory=dict)
    target_cost: Literal["noise", "total"] = "noise"
    focus: Epsilon | None = None  # the ε of the pictures, sweeps and periods
    sweeps: bool = True
    sweep_resolution: list[Resolution] | None = None
    sweep_floor: list[Floor] | None = None
    sweep_smoothing: list[Share] | None = None
    sweep_radius: list[Radius] | None = None
    sweep_bands: list[Bands] | None = None

    # Publishing
    publish: Epsilon | None = None  # for each period
    rolling: bool = False

    @property
    def metrics(self) -> list[str]:
        return [*(f"top_{k}" for k in self.top_k), "band", "spearman", "empty"]

    @property
    def unit(self) -> str:
        """What a published map protects."""
        if self.person or self.counts_people:
            return "person"
        return "counted unit" if self.count or self.simulated else "row"

    def located(self, data_dir: str) -> Self:
        """The same settings, with every `data_dir:` path spelled out."""
        paths = {
            key: str(Path(data_dir, path.removeprefix(DATA_DIR_PREFIX).lstrip("/ ")))
            for key in _PATHS
            if (path := getattr(self, key)) and path.startswith(DATA_DIR_PREFIX)
        }
        return self.model_copy(update=paths)

    def input_files(self, data_dir: str) -> list[str]:
        here = self.located(data_dir)
        files = [getattr(here, key) for key in _PATHS if key != "previous"]
        if here.previous:
            files.append(str(Path(here.previous, "map.json")))
        return list(dict.fromkeys(path for path in files if path))

    @field_validator("epsilons", "top_k", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given

    @field_validator("periods", mode="before")
    @classmethod
    def _dates_are_names(cls, given: Any) -> Any:
        if not isinstance(given, list):
            return given
        return [str(name) if isinstance(name, date) else name for name in given]

    @field_validator("epsilons", "top_k")
    @classmethod
    def _in_order(cls, given: list[Any]) -> list[Any]:
        return sorted(set(given))

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if bool(self.table) == (self.simulated is not None):
            raise ValueError("give either `table` or `simulated`.")
        if self.simulated:
            unused = (*_CELL_KEYS, *_POINT_KEYS, "points", "count", "person", "period")
            self._refuse(unused, "does not go with `simulated`")
        elif self.points:
            self._refuse(_CELL_KEYS, "does not go with `points`")
            if not (self.lat and self.lon):
                raise ValueError("`points` needs the columns `lat` and `lon`.")
        else:
            self._refuse(_POINT_KEYS, "needs `points`")
            if not self.cell:
                raise ValueError("name the column `cell`, or give `points` with `lat` and `lon`.")
            has_public_cells = self.shapes or self.cell_list or self.adjacency
            if (self.person or not self.count) and not has_public_cells:
                raise ValueError(
                    "a table of single records does not list the empty cells. Give `shapes`, "
                    "`cell_list` or `adjacency`; or, for a table of totals, the column `count`."
                )
        self._refuse(("ignore_leading_zeros",), "is not for maps, where 7 always finds 007")
        if not self.shapes:
            self._refuse(("shape_id",), "needs `shapes`")
        if self.shapes:
            self._refuse(("cell_list",), "does not go with `shapes`, which list the cells")
        if self.person:
            self._refuse(("counts_people",), "does not go with `person`, who is capped instead")
        else:
            self._refuse(("max_per_person",), "needs the column `person`")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("one column is named for two purposes; give each its own.")
        if self.bounds:
            west, south, east, north = self.bounds
            if not (-90 <= south < north <= 90 and max(abs(west), abs(east)) <= 180):
                raise ValueError("`bounds` are west, south, east and north, in degrees.")
        return self

    @property
    def columns(self) -> list[str]:
        named = (self.cell, self.count, self.lat, self.lon, self.person, self.period)
        return [name for name in named if name]

    @model_validator(mode="after")
    def _check_periods(self) -> Self:
        if not self.period:
            self._refuse(("periods", "period_edges"), "needs the column `period`")
        elif bool(self.periods) == bool(self.period_edges):
            raise ValueError(
                "periods are public, so they cannot be read from the data: "
                "give either `periods` (names) or `period_edges` (dates)."
            )
        if not self.period_edges:
            self._refuse(("date_format",), "needs `period_edges`")
        if len(self.period_edges) == 1 or not _rises(self.period_edges):
            raise ValueError("`period_edges` needs two or more dates in rising order.")
        if len(set(self.periods)) < len(self.periods):
            raise ValueError("`periods` names a period twice.")
        if not (self.publish and (self.period or self.simulated)):
            self._refuse(("rolling",), "needs `publish` and `period`")
        return self

    @model_validator(mode="after")
    def _check_scoring(self) -> Self:
        if sum(map(bool, (self.legend, self.baseline, self.previous))) > 1:
            raise ValueError("give only one of `legend`, `baseline` and `previous`.")
        if self.legend and not _rises([self.floor, *self.legend]):
            raise ValueError("`legend` needs edges in rising order, all above `floor`.")
        for name in self.targets:
            if name not in self.metrics:
                hint = suggestion(name, self.metrics)
                raise ValueError(f"`targets`: '{name}' is not scored; see `top_k`. {hint}")
        return self

    def _refuse(self, keys: tuple[str, ...], why: str) -> None:
        for key in keys:
            if getattr(self, key) != type(self).model_fields[key].get_default(
                call_default_factory=True
            ):
                raise ValueError(f"`{key}` {why}.")


def _rises(values: list[Any]) -> bool:
    return all(a < b for a, b in itertools.pairwise(values))
