"""The workload size at which noisy tables lose to synthetic data."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from popbench.common.intervals import BySeed, average
from popbench.common.wording import number, ways
from popbench.reporting.view import DRAWS, Case, Entrant, StudyView


@dataclass(frozen=True)
class Sweep:
    """Random workloads on one dataset that differ only in size, from the smallest."""

    cases: list[Case]

    @property
    def queries(self) -> str:
        return f"{ways(self.cases[0].k)} queries {DRAWS[self.cases[0].draw]}"

    def errors(self, view: StudyView, entrant: Entrant, epsilon: float) -> dict[float, BySeed]:
        found = {float(case.known): view.scores(case, entrant).get(epsilon) for case in self.cases}
        return {size: runs for size, runs in found.items() if runs}

    def entrants(self, view: StudyView) -> list[Entrant]:
        """Those that were run at more than one size."""
        return [e for e in view.entrants if sum(bool(view.scores(c, e)) for c in self.cases) > 1]


@dataclass(frozen=True)
class Crossing:
    """Sizes are 0 where tables lose at every size tried, and infinite where they never do."""

    size: float
    low: float  # the smallest and largest crossing of any one seed
    high: float
    tried: tuple[float, float]

    def __str__(self) -> str:
        ends = self.text(self.low), self.text(self.high)
        text = self.text(self.size)
        return text if set(ends) == {text} else f"{text} (seeds: {ends[0]} – {ends[1]})"

    def text(self, size: float) -> str:
        if size == 0:
            return f"{number(self.tried[0])} or fewer"
        if math.isinf(size):
            return f"none up to {number(self.tried[1])}"
        return number(float(f"{size:.2g}"))


def sweeps(view: StudyView) -> list[Sweep]:
    groups: dict[tuple[str, str, int], dict[int, Case]] = defaultdict(dict)
    main = view.main_cases()
    for case in sorted(view.cases, key=lambda case: case not in main):
        if case.draw in DRAWS:
            groups[case.dataset, case.draw, case.k].setdefault(case.known, case)
    found = [Sweep([g[size] for size in sorted(g)]) for g in groups.values() if len(g) > 1]
    return sorted(found, key=lambda sweep: list(view.datasets).index(sweep.cases[0].dataset))


def contenders(view: StudyView, sweep: Sweep) -> tuple[list[Entrant], list[Entrant]]:
    """Noisy tables and synthesizers with a guarantee. Those blind to the workload come first."""
    eligible = [entrant for entrant in sweep.entrants(view) if entrant.eligible]
    eligible.sort(key=lambda entrant: entrant.uses_workload)
    return [e for e in eligible if e.tables_only], [e for e in eligible if not e.tables_only]


def crossing(tables: Mapping[float, BySeed], rival: Mapping[float, BySeed]) -> Crossing | None:
    """From each side's errors by workload size. None unless they share two sizes."""
    sizes = sorted(tables.keys() & rival.keys())
    if len(sizes) < 2:
        return None
    size = _last_crossing({n: (average(tables[n]), average(rival[n])) for n in sizes})
    seeds = set.intersection(*(set(side[n]) for side in (tables, rival) for n in sizes))
    each = [_last_crossing({n: (tables[n][s], rival[n][s]) for n in sizes}) for s in seeds]
    return Crossing(size, min([size, *each]), max([size, *each]), (sizes[0], sizes[-1]))


def _last_crossing(errors: dict[float, tuple[float, float]]) -> float:
    """The size beyond which the first error stays the larger, by straight lines on log axes."""
    holding = [size for size, (tables, rival) in errors.items() if tables <= rival]
    if not holding:
        return 0.0
    before = max(holding)
    after = min((size for size in errors if size > before), default=None)
    if after is None:
        return math.inf
    (a, b), (c, d) = errors[before], errors[after]
    lead, deficit = (math.log(b / a), math.log(c / d)) if a and d else (b - a, c - d)
    return float(before * (after / before) ** (lead / (lead + deficit)))
