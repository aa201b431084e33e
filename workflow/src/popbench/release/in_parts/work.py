"""The folder of an unfinished release. It holds private counts, so only its owner may read it."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from scipy import sparse

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.io.files import atomic_path, read_json, write_json
from popbench.mechanisms.base import Mechanism, Output, Release, guarantee_notes
from popbench.mechanisms.engine.design import Design, room_to_share
from popbench.mechanisms.engine.measurements import measure
from popbench.mechanisms.engine.parts import Part, cuts_of, split
from popbench.mechanisms.engine.planning import Allocation
from popbench.mechanisms.engine.presets import Preset
from popbench.mechanisms.engine.stages import in_inhabited
from popbench.mechanisms.totals import exact_totals
from popbench.mechanisms.vetting import measures_only_counts
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import Guarantee, guarantee_of
from popbench.privacy.ledger import Ledger
from popbench.privacy.noise import SecureNoise, SeededNoise
from popbench.progress import with_progress
from popbench.queries.tallies import Tally, loose_queries
from popbench.queries.workload import Workload
from popbench.release import stored
from popbench.release.contents import MadeContents
from popbench.release.notes import on_records
from popbench.release.publication import statement
from popbench.release.workbook.layout import sheet_depths

_ORDER = "order.json"
_ROWS_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Order:
    """All that is public about the release."""

    settings: str  # a digest, which a command must match to resume
    run: str  # tells this release's charge from any other, and seeds the rounding
    seed: list[Any] | None  # the names that seed the noise too, if it is not for publication
    title: str
    stated: dict[str, Any]  # guarantee.json, but for what the jobs find
    on_records: list[str]  # some of its notes
    guarantee: Guarantee
    budget: Budget
    exact_regions: list[list[str]]
    has_prior: bool
    design: dict[str, Any]
    level_shares: list[list[float]]
    area_shares: list[float]
    parts: list[Part]
    sheet_depths: list[int]  # by table


class Work:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.schema_file, self.result = self.folder / stored.SCHEMA, self.folder / "release"

    @cached_property
    def order(self) -> Order:
        return TypeAdapter(Order).validate_json((self.folder / _ORDER).read_bytes())

    def exists(self) -> bool:
        return (self.folder / _ORDER).is_file()

    def part(self, number: int) -> Path:
        return self.folder / "parts" / str(number)

    def finding(self, number: int) -> Path:
        """Written last, so it marks a part as done."""
        return self.part(number) / "done.json"

    def findings(self) -> Iterator[dict[str, Any]]:
        return (read_json(self.finding(number)) for number in range(len(self.order.parts)))

    def prepare(
        self,
        mechanism: Mechanism,
        population: Population,
        workload: Workload,
        budget: Budget,
        *,
        part_size: int | None,
        caveats: Sequence[str],
        about: dict[str, Any],
        **order: Any,
    ) -> None:
        """Plan, and share the people out among the parts. No noise is drawn."""
        assert isinstance(mechanism, Preset)
        whole, schema = population.schema, population.schema.only_inhabited
        parts = split(schema.hierarchy, sum(table.size for table in workload.tables), part_size)
        allocation = _allocation(mechanism, schema, workload, parts)
        notes = guarantee_notes(mechanism, population, caveats)
        guarantee = _guarantee(mechanism, allocation, budget, order["seed"] is not None, notes)
        nobody = Population(whole, np.zeros((len(whole.sizes), 0)), np.zeros(0))
        names = tuple(table.name for table in workload.tables)
        release = Release(_Unfinished(nobody), guarantee, measured=names)
        contents = MadeContents(workload, release, "parquet")
        depths = sheet_depths(whole, workload.tables, about["margins"], brief=True)
        exact = () if whole.exact_depth is None else whole.hierarchy.paths_at(whole.exact_depth)
        made = Order(
            **order,
            run=secrets.token_hex(8),
            stated=statement(contents, about),
            on_records=on_records(contents),
            guarantee=guarantee,
            budget=budget,
            exact_regions=list(map(list, exact)),
            has_prior=mechanism.uses_prior,
            design=allocation.design.to_json(),
            level_shares=allocation.levels.tolist(),
            area_shares=allocation.areas.tolist(),
            parts=parts,
            sheet_depths=[min(depths[name], parts[0].bottom) for name in names],
        )
        with atomic_path(self.folder) as scratch:
            scratch.mkdir(mode=0o700)
            _share_out(population, allocation.design, parts, Work(scratch))
            described = {"schema": whole.to_json(), "workload": workload.to_json()}
            write_json(scratch / stored.SCHEMA, described, indent=None)
            (scratch / _ORDER).write_bytes(TypeAdapter(Order).dump_json(made))


def can_be_split(mechanism: Mechanism, workload: Workload) -> bool:
    """Whether the engine is asked for one complete table at the leaves, and for sums of it."""
    schema, tables = workload.schema, workload.tables
    is_ours = isinstance(mechanism, Preset) and type(mechanism).__module__.startswith("popbench.")
    is_plain = not (schema.weight or schema.household_column or any(t.summary for t in tables))
    last = schema.hierarchy.n_levels - 1
    has_all = any(t.finest(schema) == last and Tally(schema, t).is_complete for t in tables)
    return is_ours and is_plain and has_all and not loose_queries(workload)


class _Unfinished(Output):
    """Stands for the release while its notes are written."""

    def __init__(self, records: Population) -> None:
        self.records = records

    def answer(self, workload: Workload) -> None:
        return None


def _allocation(
    mechanism: Preset, schema: Schema, workload: Workload, parts: list[Part]
) -> Allocation:
    def parents(part: Part) -> int:
        runs = (part.run(schema.hierarchy, d) for d in range(max(part.given, 0), part.bottom))
        return sum(run.stop - run.start for run in runs)

    return mechanism.allocation(
        workload, None, cuts_of(parts), room_to_share(max(map(parents, parts)))
    )


def _guarantee(
    mechanism: Preset, allocation: Allocation, budget: Budget, is_seeded: bool, notes: list[str]
) -> Guarantee:
    """From the ledger of one empty region.

    A level costs the same however many regions it has, and each region is measured by one part.
    """
    schema = allocation.design.schema.of_leaves(np.zeros(1, dtype=int))
    nobody = Population(schema, np.zeros((len(schema.sizes), 0)), np.zeros(0))
    noise = SeededNoise(np.random.default_rng()) if is_seeded else SecureNoise()
    ledger = Ledger(budget, "zcdp", noise, only_counts=measures_only_counts(mechanism))
    exact_totals(nobody, ledger)
    costs, area_costs = (shares * ledger.total for shares in allocation[1:])
    measure(nobody, allocation.design.within(schema), costs, [], ledger, area_costs)
    return guarantee_of(ledger, noise, notes)


def _share_out(population: Population, design: Design, parts: list[Part], work: Work) -> None:
    """Each part gets its regions' true counts, and apart from them its schema and prior."""
    tally, regions = design.tallies[design.finest[0]], design.regions
    place = np.cumsum(population.schema.inhabited, dtype=np.int32) - 1
    by_leaf = sparse.csr_array((regions.n_leaves, tally.size), dtype=np.int32)
    for first in range(0, len(population), _ROWS_AT_ONCE):
        rows = population.take(np.arange(first, min(first + _ROWS_AT_ONCE, len(population))))
        count = np.ones(len(rows)) if rows.count is None else rows.count
        at = place[rows.region], tally.slots(rows.codes, len(rows)).astype(np.int32)
        by_leaf += sparse.csr_array((count.astype(np.int32), at), by_leaf.shape)
    public = in_inhabited(population.take(np.zeros(0, dtype=int)))
    for number, part in enumerate(with_progress(parts, "Sharing the people out among the jobs")):
        schema, run = part.schema_in(design.schema), part.run(regions, part.bottom)
        leaves = part.run(regions, regions.n_levels - 1)
        region = regions.ancestors(part.bottom, leaves) - run.start
        summing = sparse.csr_array((np.ones(len(region), np.int32), (region, range(len(region)))))
        people = tally.people_in((summing @ by_leaf[leaves]).T, schema)
        people.save(work.part(number) / "people.npz")
        prior = public.prior and _prior_of(part, public.prior, design.schema, schema)
        replace(people.take(np.zeros(0, dtype=int)), prior=prior).save(
            work.part(number) / "public.npz"
        )


def _prior_of(part: Part, prior: Population, whole: Schema, own: Schema) -> Population | None:
    depth = min(prior.schema.hierarchy.n_levels - 1, part.bottom)
    if depth <= part.given:
        return None
    run = part.run(whole.hierarchy, depth)
    return prior.down_to(depth).of_leaves(np.arange(run.start, run.stop), own.down_to(depth))
