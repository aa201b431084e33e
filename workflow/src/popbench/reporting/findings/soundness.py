"""Whether a release adds up, holds only possible people, and has margins that can be trusted."""

from dataclasses import dataclass

import pandas as pd

from popbench.common.intervals import Interval, mean
from popbench.reporting.view import Case, Entrant, StudyView, rows_of

SUMS = ("within_tables", "between_tables", "across_regions", "against_records")
# A 90% interval that holds less often than this misleads.
LEAST_COVERAGE = 0.85


@dataclass(frozen=True)
class Failures:
    """Summed over seeds."""

    failed: int
    checked: int
    worst: int  # the largest gap, in people
    runs: int


@dataclass(frozen=True)
class Soundness:
    rows: pd.DataFrame  # of checks.csv, for one mechanism at one ε

    @classmethod
    def of(cls, view: StudyView, case: Case, entrant: Entrant, epsilon: float) -> "Soundness":
        return cls(rows_of(view.results.checks, case, entrant, epsilon))

    def failures(self, *checks: str) -> Failures | None:
        """None where none of these checks applies."""
        rows = self.rows[self.rows["check"].isin(checks) & (self.rows["checked"] > 0)]
        if rows.empty:
            return None
        failed, checked = (int(rows[column].sum()) for column in ("failed", "checked"))
        return Failures(failed, checked, int(rows["worst"].abs().max()), rows["seed"].nunique())

    @property
    def fails_to_add_up(self) -> bool:
        return bool((sums := self.failures(*SUMS)) and sums.failed)

    @property
    def bias(self) -> Interval | None:
        """The released population less the true one."""
        rows = self.rows[self.rows["check"] == "total"]
        runs = dict(zip(rows["seed"], rows["worst"], strict=True))
        return mean(runs).interval() if runs else None
