"""What a figure shows, as plain values that need no plotting library."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from popbench.common.intervals import BySeed, average
from popbench.common.wording import shortened
from popbench.reporting.view import Case, Entrant, StudyView

MOST_PANELS = 24


@dataclass(frozen=True)
class Spread:
    """At each point, the mean over seeds and the lowest and highest seed."""

    mean: list[float]
    low: list[float]
    high: list[float]

    @classmethod
    def of(cls, points: Iterable[BySeed]) -> "Spread":
        points = list(points)
        return cls(
            [average(runs) for runs in points],
            [min(runs.values()) for runs in points],
            [max(runs.values()) for runs in points],
        )

    @classmethod
    def exact(cls, values: Iterable[float]) -> "Spread":
        values = list(values)
        return cls(values, values, values)


@dataclass(frozen=True)
class Series:
    entrant: Entrant
    x: Spread
    y: Spread
    epsilons: Sequence[float] = ()  # where a marker's size shows ε
    labels: Sequence[str] = ()  # beside the points of a curve
    stressed: Sequence[bool] = ()  # those of its points that get a large marker


@dataclass(frozen=True)
class ChartAxis:
    label: str
    scale: Literal["linear", "log", "counts"] = "linear"
    ticks: Mapping[float, str] | None = None


@dataclass(frozen=True)
class Panel:
    title: tuple[str, str]  # a heading and a line below it
    x: ChartAxis
    y: ChartAxis
    series: list[Series]
    kind: Literal["lines", "steps", "difference", "points", "dots", "curves"] = "lines"
    remark: str = ""  # inside the panel; says why, where it has no series
    marks: list[tuple[Entrant, float, str]] = field(default_factory=list)  # upright lines
    group: object = None  # panels of one group share their limits
    target: float | None = None  # a level line


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    panels: list[Panel]
    columns: int
    datasets: list[str]
    notes: list[str] = field(default_factory=list)
    key: str = ""  # in place of a legend

    def group_of(self, panel: Panel) -> list[Panel]:
        same = [other for other in self.panels if other.group == panel.group]
        return [panel] if panel.group is None else same


ERROR = ChartAxis("Mean absolute error (people)", "log")


def curve(entrant: Entrant, points: Mapping[float, BySeed]) -> list[Series]:
    """One series, or none where the mechanism has no scores."""
    return [Series(entrant, Spread.exact(points), Spread.of(points.values()))] if points else []


def epsilon_axis(view: StudyView) -> ChartAxis:
    shown = view.epsilons[:: 1 + (len(view.epsilons) - 1) // 7]
    return ChartAxis("ε (larger is less private)", "log", {e: f"{e:g}" for e in shown})


def against_epsilon(
    view: StudyView, case: Case, entrants: Iterable[Entrant], metric: str, split: str = "in"
) -> list[Series]:
    return [s for e in entrants for s in curve(e, view.scores(case, e, metric, split))]


def heading(view: StudyView, case: Case, side: str = "") -> tuple[str, str]:
    return shortened(view.label(case.dataset), 40) + (f": {side}" if side else ""), view.subject(
        case
    )


def cells_only(view: StudyView, cases: Iterable[Case]) -> list[str]:
    """The note for a chart whose stored scores leave out what the typical error includes."""
    return ["A table's totals are left out here."] * any(map(view.has_tables, cases))


def datasets_of(cases: Iterable[Case]) -> list[str]:
    return list(dict.fromkeys(case.dataset for case in cases))


def columns_for(cases: Sequence[Case]) -> int:
    """A row for each dataset where they have the same few cases; otherwise what fits."""
    each, rest = divmod(len(cases), len(datasets_of(cases)))
    return each if 2 <= each <= 4 and not rest else min(len(cases), 3)
