"""One part's job. Its noise is stored before it is used, so that it may be run again."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.io.files import write_arrays, write_json
from popbench.io.tables import write_parquet
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.intervals import bounds
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.measurements import Measurements, measure
from popbench.mechanisms.engine.prior import Prior
from popbench.mechanisms.engine.stages import estimate
from popbench.mechanisms.engine.whole_tables import round_tables
from popbench.mechanisms.threads import one_thread
from popbench.mechanisms.totals import exact_totals
from popbench.privacy.ledger import Ledger
from popbench.privacy.noise import SecureNoise, SeededNoise
from popbench.queries.tallies import summing
from popbench.release import stored
from popbench.release.frames import counted_records_frame, entries_frame
from popbench.release.in_parts.work import Order, Work
from popbench.seeding import generator

GIVEN, SHEETS, AREAS = "given.npz", "sheets.npz", "areas.npz"


def make_piece(work: Work, number: int) -> None:
    order, folder = work.order, work.part(number)
    public = Population.load(folder / "public.npz")
    with one_thread():
        measurements = _measured_once(work, number, public.schema)
        unbiased, design = LeastSquares(measurements), measurements.design
        prior = Prior(public.schema, public=public.prior) if order.has_prior else None
        given = _load(folder / GIVEN)["released"] if number else None
        rng = _generator(order, number)
        estimates = estimate(unbiased, prior, rng, given)
        (released,) = round_tables(design, estimates, rng).values()
        guessed = estimates.guessed
        del estimates
        _hand_down(work, number, measurements, released)
        writer = _Writer(order, folder, unbiased, sparse.csr_array(released))
        writer.write(is_last=order.parts[number].bottom == order.parts[-1].bottom)
    write_json(work.finding(number), {"guessed": guessed, **writer.check()})


def _generator(order: Order, number: int) -> np.random.Generator:
    """The first part's is that of a release that is not split."""
    return generator(*(order.seed or [order.run]), *[number] * bool(number))


def _measured_once(work: Work, number: int, schema: Schema) -> Measurements:
    """The true counts are deleted as soon as their noise is stored, so none is ever drawn twice."""
    folder = work.part(number)
    noisy, true = folder / stored.MEASUREMENTS, folder / "people.npz"
    if not noisy.exists():
        with suppress(FileNotFoundError):  # another try of this job may have just stored it
            arrays = _measure(work, number, Population.load(true)).arrays()
            write_arrays(draft := folder / f"drawn-{os.urandom(8).hex()}.npz", arrays, durable=True)
            with suppress(FileExistsError):
                os.link(draft, noisy)
            draft.unlink()
    if not noisy.exists():
        raise PopbenchError(
            f"{noisy} is lost, and its noise cannot be drawn again without paying again. Restore "
            "it, or delete the folder of the unfinished release and make a new one."
        )
    true.unlink(missing_ok=True)
    return Measurements.from_arrays(schema, _load(noisy))


def _measure(work: Work, number: int, people: Population) -> Measurements:
    """The part's own levels, with the measurements that the part above took of its top level."""
    order, part, schema = work.order, work.order.parts[number], people.schema
    noise = SeededNoise(_generator(order, number).spawn(1)[0]) if order.seed else SecureNoise()
    ledger = Ledger(order.budget, "zcdp", noise)
    totals = exact_totals(people, ledger)
    costs = np.array(order.level_shares)[:, : part.bottom + 1] * ledger.total
    costs[:, : part.given + 1] = 0
    found = measure(
        people,
        Design.from_json(schema, order.design),
        costs,
        [] if totals is None else schema.in_inhabited_levels(totals),
        ledger,
        np.array(order.area_shares) * ledger.total,
    )
    if number:
        above = _load(work.part(number) / GIVEN)
        found.precisions[:, part.given] = above["precisions"]
        for index in np.flatnonzero(above["precisions"]).tolist():
            found.counts[index, part.given] = above[str(index)]
    return replace(found, given=part.given)


def _hand_down(work: Work, number: int, measurements: Measurements, released: np.ndarray) -> None:
    bottom = work.order.parts[number].bottom
    below = {child: part for child, part in enumerate(work.order.parts) if part.above == number}
    tables = {str(i): noisy for (i, depth), noisy in measurements.counts.items() if depth == bottom}
    first = min((part.first for part in below.values()), default=0)
    for child, part in below.items():
        run = slice(part.first - first, part.stop - first)
        arrays = {name: table[:, run] for name, table in (tables | {"released": released}).items()}
        arrays["precisions"] = measurements.precisions[:, bottom]
        write_arrays(work.part(child) / GIVEN, arrays)


def _load(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


class _Writer:
    """A part's files, from its complete table's (slots, leaves). The tables' rows are stacked."""

    def __init__(
        self, order: Order, folder: Path, unbiased: LeastSquares, released: sparse.csr_array
    ) -> None:
        self._order, self._folder, self._unbiased, self._released = (
            order,
            folder,
            unbiased,
            released,
        )
        self._design = design = unbiased.design
        self._finest, self._top = design.finest[0], max(unbiased.measurements.given, 0)
        each = [
            tally.summing @ summing(slots[:, None], tally.size).T  # type: ignore[arg-type]
            for tally, (_, slots) in zip(design.published, design.sources, strict=True)
        ]
        self._sums = sparse.vstack(each, format="csr")
        self._firsts = np.cumsum([0, *(rows.shape[0] for rows in each)])

    def write(self, is_last: bool) -> None:
        design, regions = self._design, self._design.regions
        levels = [sparse.csc_array(level) for level in self._rows_by_level(self._released)]
        entries = pd.concat(self._entries(levels))
        table_of = np.searchsorted(self._firsts, entries["row"], "right") - 1
        for index, tally in enumerate(design.published):
            own = entries[(table_of == index) & (entries["node"] < regions.level(tally.depth).stop)]
            numbers = {name: own[name].to_numpy() for name in own.columns[2:]}
            at = own["row"].to_numpy() - self._firsts[index], own["node"].to_numpy()
            frame = entries_frame(design.schema, tally.table, *at, numbers)
            write_parquet([frame], self._folder / stored.table_file(tally.table, "parquet"))
        if is_last:
            people = design.tallies[self._finest].people_in(self._released, design.schema)
            write_parquet([counted_records_frame(people)], self._folder / stored.RECORDS_PARQUET)
        if self._unbiased.measurements.given < 0:
            self._write_sheets(levels)
        self._write_areas(levels[-1])

    def check(self) -> dict[str, object]:
        """Whether the files, read back, are all sums of one table.

        The digests let the last job compare the levels that two parts share.
        """
        design, schema, regions = self._design, self._design.schema, self._design.regions
        tally, faults, digests = design.tallies[self._finest], [], {}
        expected = sparse.hstack(self._rows_by_level(self._released), format="csr")
        for index, table in enumerate(each.table for each in design.published):
            path = self._folder / stored.table_file(table, "parquet")
            written = stored.read_entries(path, schema, table)
            rows = expected[self._firsts[index] : self._firsts[index + 1], : written.shape[1]]
            if (written != rows).nnz:
                faults.append(f"Counts differ from the sums of the finest ones in '{table.name}'.")
            if index == self._finest:
                ends = {"top": self._top, "bottom": regions.n_levels - 1}
                digests = {end: _digests(written[:, regions.level(d)]) for end, d in ends.items()}
        if (path := self._folder / stored.RECORDS_PARQUET).exists():
            people = stored.read_records(path, schema)
            at = tally.slots(people.codes, len(people)), people.region
            if (sparse.csr_array((people.count, at), self._released.shape) != self._released).nnz:
                faults.append("Counts differ from those of the synthetic records.")
        return {"faults": faults, "top": digests["top"], "bottom": digests["bottom"]}

    def _rows_by_level(self, leaves: sparse.csr_array) -> list[sparse.csr_array]:
        """(rows, regions). Above the part's top level they are empty."""
        regions, levels = self._design.regions, [self._sums @ leaves]
        for depth in range(regions.n_levels - 1, 0, -1):
            parents = regions.parent_places[depth]
            ones = np.full(len(parents), int(depth > self._top)), (range(len(parents)), parents)
            levels.append(levels[-1] @ sparse.csr_array(ones))
        return levels[::-1]

    def _entries(self, levels: list[sparse.csc_array]) -> list[pd.DataFrame]:
        frames = []
        for depth, level in enumerate(levels):
            level.sort_indices()
            found = level.tocoo()
            node = found.col + self._design.regions.level(depth).start
            frames.append(pd.DataFrame({"row": found.row, "node": node, "count": found.data}))
        if self._order.stated["margins"]:
            estimates = self._unbiased.sums_at(self._finest, self._sums, levels)
            for frame, both in zip(frames, estimates, strict=True):
                frame["low"], frame["high"] = bounds(*both, frame["count"].to_numpy())
        return frames

    def _write_sheets(self, levels: list[sparse.csc_array]) -> None:
        """The workbook shows zeros too, with their intervals."""
        shown = [level.toarray() for level in levels[: max(*self._order.sheet_depths, 0) + 1]]
        is_wanted = np.repeat(self._order.sheet_depths, np.diff(self._firsts))[:, None]
        wanted = [sparse.csc_array(np.broadcast_to(is_wanted >= depth, counts.shape))
                  for depth, counts in enumerate(shown)]  # fmt: skip
        arrays = {"count": np.hstack(shown)}
        if self._order.stated["margins"]:
            both = np.zeros((2, *arrays["count"].shape))
            estimates = self._unbiased.sums_at(self._finest, self._sums, wanted)
            for depth, (entries, found) in enumerate(zip(wanted, estimates, strict=True)):
                at = entries.tocoo()
                both[:, at.row, at.col + self._design.regions.level(depth).start] = found
            arrays["low"], arrays["high"] = bounds(both[0], both[1], arrays["count"])
        write_arrays(self._folder / SHEETS, arrays)

    def _write_areas(self, leaves: sparse.csc_array) -> None:
        """For the last job to add up: each geography's (count, estimate, variance) by row."""
        arrays = {}
        for number, geography in enumerate(self._design.schema.areas):
            found = [(leaves @ geography.members.T).toarray()]
            if self._order.stated["margins"]:
                found += self._unbiased.in_areas(self._finest, self._sums, geography.members)
            arrays[f"names_{number}"] = np.array(geography.names, dtype=str)
            arrays[f"figures_{number}"] = np.array(found)
        write_arrays(self._folder / AREAS, arrays)


def _digests(counts: sparse.csr_array) -> list[int]:
    """A number for each region, which differs if its counts do."""
    keys = generator("digest").integers(2**31, size=counts.shape[0])
    return (keys @ counts).tolist()
