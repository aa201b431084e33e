"""The run on households and the run on people, behind one interface."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from popbench.data.schema import Query, Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.engine.households.rows import HouseholdRows
from popbench.mechanisms.engine.intervals import MeasuredMargins
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.measurements import Measurements
from popbench.mechanisms.outputs import Margins, Output
from popbench.queries.workload import Workload

_PREFIXES = "households_", "people_"


def _shared_out(
    rows: HouseholdRows, workload: Workload
) -> Iterator[tuple[int, list[int], Workload]]:
    """For each run that has any: its number, its queries' positions, and them in its own terms."""
    own = list(map(rows.query, workload.queries))
    if at := [i for i, query in enumerate(own) if query is not None]:
        yield 0, at, Workload(rows.schema, tuple(query for query in own if query is not None))
    if at := [i for i, query in enumerate(own) if query is None]:
        yield 1, at, Workload(rows.people, tuple(workload.queries[i] for i in at))


class SeparateTables(Output):
    """Tables of households and tables of people, which need not agree."""

    def __init__(self, rows: HouseholdRows, runs: Sequence[Output | None]) -> None:
        self._rows, self._runs = rows, runs

    def answer(self, workload: Workload) -> np.ndarray | None:
        answers = np.zeros((len(workload), workload.schema.hierarchy.n_nodes), dtype=np.int64)
        for number, at, own in _shared_out(self._rows, workload):
            if (run := self._runs[number]) is None or (found := run.answer(own)) is None:
                return None
            answers[at] = found
        return answers


@dataclass(frozen=True)
class BothMeasurements:
    rows: HouseholdRows
    runs: Sequence[Measurements | None]
    is_clipped: bool  # if so, the tables of people are not quite unbiased

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "copied": np.array(self.rows.copied, int),
            "is_clipped": np.array(self.is_clipped),
        }
        for prefix, run in zip(_PREFIXES, self.runs, strict=True):
            arrays |= {prefix + name: each for name, each in run.arrays().items()} if run else {}
        return arrays

    @classmethod
    def from_arrays(cls, schema: Schema, arrays: Mapping[str, np.ndarray]) -> "BothMeasurements":
        rows, runs = HouseholdRows(schema, tuple(arrays["copied"].tolist())), []
        for prefix, its in zip(_PREFIXES, (rows.schema, schema), strict=True):
            own = {
                name.removeprefix(prefix): arrays[name]
                for name in arrays
                if name.startswith(prefix)
            }
            runs.append(Measurements.from_arrays(its, own) if own else None)
        return cls(rows, runs, bool(arrays["is_clipped"]))


class BothMargins(Margins):
    """As `MeasuredMargins`, with each query sent to the run that measured it."""

    def __init__(
        self,
        measured: BothMeasurements,
        released: Callable[[Workload], np.ndarray | None] | None = None,
    ) -> None:
        self._rows, self._is_clipped, self._released = measured.rows, measured.is_clipped, released
        self._runs = [
            run and MeasuredMargins(schema, LeastSquares(run))
            for run, schema in zip(
                measured.runs, (self._rows.schema, self._rows.people), strict=True
            )
        ]

    def unbiased(self, workload: Workload) -> tuple[np.ndarray, np.ndarray]:
        both = np.full((2, len(workload), workload.schema.hierarchy.n_nodes), np.nan)
        for number, at, own in _shared_out(self._rows, workload):
            if number and self._is_clipped:
                raise PopbenchError(
                    "This release's tables of people have no unbiased estimates and no changes, "
                    "since fusion counted large households for less and put back what a model "
                    "expects. Its tables of households have them, as do all of topdown_tables."
                )
            if run := self._runs[number]:
                both[:, at] = run.unbiased(own)
        return both[0], both[1]

    def interval(self, workload: Workload) -> tuple[np.ndarray, np.ndarray] | None:
        low, high = both = np.zeros((2, len(workload), workload.schema.hierarchy.n_nodes), np.int64)
        for number, at, own in _shared_out(self._rows, workload):
            if not (run := self._runs[number]):
                return None
            both[:, at] = run.interval(own)
        if self._released and (released := self._released(workload)) is not None:
            return np.minimum(low, released), np.maximum(high, released)
        return low, high

    def parts_of(
        self, whole: Query, parts: Sequence[Query], areas: sparse.csr_array | None = None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        (number, _, own), *others = _shared_out(
            self._rows, Workload(self._rows.people, (whole, *parts))
        )
        if others:  # a table of people that has rows of heads
            number, own = 1, Workload(self._rows.people, (whole, *parts))
        run = self._runs[number]
        return run.parts_of(own.queries[0], own.queries[1:], areas) if run else None
