"""From households to a release: the engine on households, then on people, then one population."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from popbench.data.households import inside
from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.mechanisms.engine import stages
from popbench.mechanisms.engine.households.members import Members
from popbench.mechanisms.engine.households.outputs import (
    BothMargins,
    BothMeasurements,
    SeparateTables,
)
from popbench.mechanisms.engine.households.placing import place_households
from popbench.mechanisms.engine.households.rows import HouseholdRows, counts_households, one_of_each
from popbench.mechanisms.engine.households.sensitivity import (
    Expected,
    PeopleGauge,
    planned_sensitivity,
)
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.measurements import Gauge, Measurements, measure
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.engine.planning import Allocation, Sensitivity, predicted_error
from popbench.mechanisms.engine.prior import Prior
from popbench.mechanisms.engine.records.annealing import Targets
from popbench.mechanisms.outputs import Output, SyntheticRecords
from popbench.mechanisms.totals import exact_totals
from popbench.privacy.ledger import Ledger, Measurement
from popbench.queries.sensitivity.structure import covered
from popbench.queries.tables import Table
from popbench.queries.tallies import Tally, loose_queries
from popbench.queries.workload import Workload

_LEAST_FOR_THE_MODEL = 0.5  # the share of fusion's run on households, whatever tables there are
# Of the budget, for how members resemble their head: with tables of people, and with none.
_FOR_MEMBERS = 0.08, 0.03
_HOUSEHOLDS_IN_THE_POOL = 5  # for each of the model's probes
_MOST_POOLED_COUNTS = 2e9  # households in the pool × the counts that are published
_CLIPPED = (
    "In tables of people, large households were counted for less, and what a model expects of "
    "them was put back. The margins of error allow for that, but a place with unusually many "
    "large households may have too few people."
)


@dataclass(frozen=True)
class HouseholdPlan:
    rows: HouseholdRows
    runs: tuple[Allocation | None, Allocation | None]  # on households, and on people
    share: float  # of the budget, for the run on households

    @classmethod
    def of(
        cls,
        workload: Workload,
        allocate: Callable[[Workload, Sensitivity], Allocation],
        unit: str,
        has_model: bool,
    ) -> "HouseholdPlan":
        """The objective is a / √x + b / √(1 − x) for a share x, which is least at x ∝ a^⅔."""
        schema = workload.schema
        homes = [t for t in workload.tables if counts_households(schema, covered(schema, t))]
        others = tuple(table for table in workload.tables if table not in homes)
        queries = [workload.queries[i] for i in loose_queries(workload)]
        queries += [cell for table in others for cell in table.cells]
        rows = HouseholdRows.for_tables(schema, homes)
        of_rows = list(map(rows.table, homes))
        if has_model and not homes:
            of_rows.append(Table("households", (), inside(schema)))
        if of_rows and (outside := rows.households.outside):
            # Their rows are known as the rest of any table, but records need them as a count.
            depth = max(table.finest(schema) for table in of_rows)
            of_rows.append(Table("group quarters", (), outside, depth, priority=0.01))
        cells = dict.fromkeys(cell for table in of_rows for cell in table.cells)
        asked = (
            Workload(rows.schema, tuple(cells), tuple(of_rows)),
            Workload(schema, tuple(dict.fromkeys(queries)), others),
        )
        moves: tuple[Sensitivity, Sensitivity] = (
            lambda *_: _of_a_row(unit),
            partial(planned_sensitivity, unit=unit, is_clipped=has_model),
        )
        runs, pulls = [], []
        for own, moved in zip(asked, moves, strict=True):
            runs.append(run := allocate(own, moved) if len(own) else None)
            error = predicted_error(run.design, run.levels, sensitivity=moved)[0] if run else 0
            pulls.append((error * len(own)) ** (2 / 3) + 1e-9 * bool(run))
        share = max(pulls[0] / sum(pulls), _LEAST_FOR_THE_MODEL * has_model)
        return cls(rows, (runs[0], runs[1]), share)


def release(
    population: Population,
    plan: HouseholdPlan,
    settings: Settings | None,
    margins: bool,
    ledger: Ledger,
    rng: np.random.Generator,
) -> Output:
    """`settings` are fusion's. Without them the two kinds of table are rounded apart."""
    if population.household is None:
        raise PopbenchError("The schema has households, but the population has no `household`.")
    totals = exact_totals(population, ledger)
    exact = [] if totals is None else population.schema.in_inhabited_levels(totals)
    people = stages.in_inhabited(population)
    if settings:
        output, measured = _with_model(people, plan, exact, settings, ledger, rng)
    else:
        output, measured = _apart(people, plan, exact, ledger, rng)
    output.measurements = measured
    if margins:
        output.margins = BothMargins(measured, output.answer)
    return output


def _of_a_row(unit: str) -> float:
    """A household's leaving takes its row out of a table. A person's may move it."""
    return 1.0 if unit == "household" else 2**0.5


def _row_gauge(ledger: Ledger) -> Gauge:
    def read(_: Tally, truth: np.ndarray, __: np.ndarray, rho: float, purpose: str) -> Measurement:
        return ledger.gaussian(truth, rho, purpose, _of_a_row(ledger.budget.unit) / ledger.rows)

    return read


def _measured(
    people: Population, run: Allocation, exact: list[np.ndarray], ledger: Ledger, gauge: Gauge
) -> LeastSquares:
    costs, area_costs = run.levels * ledger.remaining, run.areas * ledger.remaining
    return LeastSquares(measure(people, run.design, costs, exact, ledger, area_costs, gauge))


def _apart(
    people: Population,
    plan: HouseholdPlan,
    exact: list[np.ndarray],
    ledger: Ledger,
    rng: np.random.Generator,
) -> tuple[Output, BothMeasurements]:
    """Each table is measured directly, as the Census's PHSafe does."""
    rows, solved = plan.rows, []
    if plan.runs[0]:
        # Any member will do, since only what they share is counted.
        homes = one_of_each(rows.extended(people))
        with ledger.part(plan.share * ledger.remaining):
            solved.append((0, _measured(homes, plan.runs[0], [], ledger, _row_gauge(ledger))))
    if plan.runs[1]:
        gauge = PeopleGauge(people, ledger)
        solved.append((1, _measured(people, plan.runs[1], exact, ledger, gauge)))
    outputs, measured = {}, {}
    for number, unbiased in solved:
        schema, estimates = (rows.schema, rows.people)[number], stages.estimate(unbiased, None, rng)
        outputs[number] = stages.rounded(schema, unbiased.design, estimates, None, rng)
        measured[number] = unbiased.measurements
    output = SeparateTables(rows, [outputs.get(0), outputs.get(1)])
    output.measured = tuple(t.table.name for _, run in solved for t in run.design.published)
    return output, BothMeasurements(rows, [measured.get(0), measured.get(1)], is_clipped=False)


def _with_model(
    people: Population,
    plan: HouseholdPlan,
    exact: list[np.ndarray],
    settings: Settings,
    ledger: Ledger,
    rng: np.random.Generator,
) -> tuple[Output, BothMeasurements]:
    """The model learns from one member of each household, so it costs what one row does."""
    rows, (on_homes, on_people) = plan.rows, plan.runs
    assert on_homes is not None
    for_members, whole = _FOR_MEMBERS[on_people is None] * ledger.remaining, rows.extended(people)
    # Its own generator, since how much of it is used depends on the data.
    homes = one_of_each(whole, rng.spawn(1)[0])
    moved = 1 if ledger.budget.unit == "household" else 2
    with ledger.part(plan.share * (ledger.remaining - for_members), rows=moved):
        unbiased, prior = stages.measure_with_model(
            homes, on_homes, [], settings, True, ledger, rng, _row_gauge(ledger)
        )
    assert prior.model is not None
    model, estimates = prior.model, stages.estimate(unbiased, prior, rng)
    households, members = estimates.totals[-1], Members(rows, model, rng)
    members.learn(whole, max(households.sum(), 1), for_members, ledger, settings.probes // 2 + 1)
    counts = sum(tally.size for run in plan.runs if run for tally in run.design.published)
    wanted = min(_HOUSEHOLDS_IN_THE_POOL * settings.probes, _MOST_POOLED_COUNTS / counts)
    pool = members.pool(int(min(wanted, 2000 + 20 * households.sum())))

    cautions = stages.cautions(unbiased.design, estimates.guessed)
    names = [*stages.measured_names(unbiased.design, None)]
    of_rows, of_members = Targets(unbiased.design, estimates, unbiased), None
    runs: list[Measurements | None] = [unbiased.measurements, None]
    some = pool.people.take(np.flatnonzero(pool.household < settings.probes))
    zone = people.schema.hierarchy.ancestors(model.schema.hierarchy.n_levels - 1)
    component = pool.component[pool.household[: len(some)]]
    gauge = PeopleGauge(people, ledger, Expected(some, component, model.people, zone, households))
    if on_people:
        of_people = _measured(people, on_people, exact, ledger, gauge)
        prior = Prior(people.schema, _of_people(model, rows), people.prior)
        estimates = stages.estimate(of_people, prior, rng)
        of_members, runs[1] = (
            Targets(on_people.design, estimates, of_people),
            of_people.measurements,
        )
        cautions += stages.cautions(on_people.design, estimates.guessed)
        names += stages.measured_names(on_people.design, None)

    targets, effort = (of_rows, of_members), min(settings.steps / Settings.steps, 1)
    made = place_households(whole.schema, pool, model, households, targets, exact, effort, rng)
    region = np.flatnonzero(rows.people.inhabited)[made.region]
    codes = made.codes[: len(rows.people.sizes)]
    output = SyntheticRecords(Population(rows.people, codes, region, made.household))
    output.cautions = (*cautions, *[_CLIPPED] * gauge.has_clipped)
    features = [feature.name for feature in rows.people.features if not feature.hidden]
    output.measured = (*dict.fromkeys([*names, "members by their head's values", *features]),)
    return output, BothMeasurements(rows, runs, gauge.has_clipped)


def _of_people(model: Mixture, rows: HouseholdRows) -> Mixture:
    """A component stands for as many people as its households have members."""
    first, size = model.schema.offsets[rows.size.feature], rows.size.at_most
    chances = model.chances[first : model.schema.offsets[rows.size.feature + 1]]
    members = np.where(np.arange(len(chances)) < size, np.arange(len(chances)) + 1, 1) @ chances
    schema = replace(model.schema, features=rows.people.features)
    people = (model.people * members).astype(np.float32)
    return Mixture(schema, model.chances[: schema.offsets[-1]], people)
