"""The engine from start to end."""

import math
from collections.abc import Iterable

import numpy as np

from popbench.common.wording import counted, listed
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.engine.areas import fit_areas
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.intervals import MeasuredMargins
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.measurements import Gauge, measure, place_name
from popbench.mechanisms.engine.model.learning import Learner, make_room
from popbench.mechanisms.engine.model.selecting import share_for_marginals
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.engine.planning import Allocation, typical_overlap
from popbench.mechanisms.engine.prior import Prior
from popbench.mechanisms.engine.records.annealing import make_records
from popbench.mechanisms.engine.top_down import LOOSE, Estimates, top_down
from popbench.mechanisms.engine.whole_tables import WholeTables, round_tables
from popbench.mechanisms.outputs import Output, SyntheticRecords
from popbench.mechanisms.totals import exact_totals
from popbench.privacy.ledger import Ledger

_SHARE_FOR_SIZE = 0.001
_NO_NOISE = 0.3  # with a smaller σ, clipping has nothing to gain
_MOST_RECORDS = 20_000_000
_MOST_CELLS_FOR_RECORDS = 50_000
_LOOSE_NAME = "the queries in no table"


def release(
    population: Population,
    allocation: Allocation,
    settings: Settings | None,
    margins: bool,
    ledger: Ledger,
    rng: np.random.Generator,
) -> Output:
    """`settings` are fusion's. Without them there is no prior."""
    schema, design = population.schema, allocation.design
    people = in_inhabited(population)
    totals = exact_totals(population, ledger)
    exact = [] if totals is None else schema.in_inhabited_levels(totals)
    has_complete_table = not len(design.loose) and any(
        tally.is_complete for tally in design.published
    )
    prior: Prior | None
    if settings and not has_complete_table:
        unbiased, prior = measure_with_model(
            people.one_row_each(), allocation, exact, settings, margins, ledger, rng
        )
    else:
        costs, area_costs = (shares * ledger.remaining for shares in allocation[1:])
        people = people.one_row_each() if len(design.loose) else people
        unbiased = LeastSquares(measure(people, design, costs, exact, ledger, area_costs))
        prior = Prior(design.schema, public=people.prior) if settings else None
    estimates = estimate(unbiased, prior, rng)
    output = rounded(schema, design, estimates, prior, rng)
    output.measurements = unbiased.measurements
    output.cautions, output.measured = (
        cautions(design, estimates.guessed),
        measured_names(design, prior),
    )
    if margins:
        output.margins = MeasuredMargins(schema, unbiased, output.answer)
    return output


def estimate(
    unbiased: LeastSquares,
    prior: Prior | None,
    rng: np.random.Generator,
    given: np.ndarray | None = None,
) -> Estimates:
    estimates = top_down(unbiased, prior, rng, given)
    if unbiased.measurements.area_counts:
        fit_areas(unbiased, estimates, rng)
    return estimates


def measure_with_model(
    people: Population,
    allocation: Allocation,
    exact: list[np.ndarray],
    settings: Settings,
    margins: bool,
    ledger: Ledger,
    rng: np.random.Generator,
    gauge: Gauge | None = None,
) -> tuple[LeastSquares, Prior]:
    """The population, then the tables, then the sketches, then the worst-fitted marginals."""
    if exact:
        size = int(exact[0][0])
    else:
        rho = ledger.remaining * _SHARE_FOR_SIZE
        size = int(ledger.gaussian(np.array([len(people)]), rho, "the population").counts[0])
    size, unit, for_marginals = max(size, 1), ledger.rows, 0.0
    design, area_costs = allocation.design, allocation.areas * ledger.remaining
    costs, depth = make_room(design, allocation.levels * ledger.remaining, size, unit, settings)
    rho = ledger.remaining - area_costs.sum() * len(design.schema.areas)
    if all(tally.size == 1 for tally in design.published):
        signal = size * rho / unit**2
        share = share_for_marginals(design.schema, depth, signal, settings)
        for_marginals, costs = share * rho, costs * (1 - share)
    for_model = rho - costs.sum() - for_marginals
    to_sketch = np.zeros(costs.shape[1])
    # Only counts that are not clipped have margins that hold for everyone.
    if costs[-1].any() and not margins:
        sigma = ledger.sigma_for(costs[-1].max(), math.sqrt(typical_overlap(design.loose)))
        if sigma > _NO_NOISE:
            to_sketch, costs[-1] = costs[-1].copy(), 0
    unbiased = LeastSquares(measure(people, design, costs, exact, ledger, area_costs, gauge))
    learner = Learner(people, unbiased, depth, for_model, ledger, settings, rng)
    sketches = learner.sketch_loose(to_sketch) if to_sketch.any() else []
    if for_marginals:
        learner.measure_marginals(for_marginals)
    return unbiased, Prior(design.schema, learner.finish(), sketches=sketches)


def rounded(
    schema: Schema,
    design: Design,
    estimates: Estimates,
    prior: Prior | None,
    rng: np.random.Generator,
) -> Output:
    """One table is rounded as it is. Several are made counts of one set of records, if possible."""
    first, *others = (design.tallies[index] for index in design.finest)
    is_at_leaves = len(design.ranks) == design.regions.n_levels
    if prior:
        needs_records = bool(others or prior.model) or first.depth < design.regions.n_levels - 1
    else:
        is_small = math.prod(_kinds(design)) <= _MOST_CELLS_FOR_RECORDS
        needs_records = bool(others) and is_small and estimates.totals[0][0] <= _MOST_RECORDS
    if not needs_records:
        tables = round_tables(design, estimates, rng)
        return WholeTables(schema, design, tables, estimates.totals, rng)
    records = make_records(design, estimates, prior.model if prior else None, rng)
    # Without a model, records are shown only where no value or region has to be made up.
    if prior or (is_at_leaves and _kinds(design) == schema.sizes):
        region = np.flatnonzero(schema.inhabited)[records.region]
        return SyntheticRecords(Population(schema, records.codes, region))
    tables = {index: design.tallies[index].count(records) for index in design.finest}
    return WholeTables(schema, design, tables, estimates.totals, rng)


def _kinds(design: Design) -> tuple[int, ...]:
    """For each feature, how many kinds of value the published tables tell apart."""
    features = range(len(design.schema.sizes))
    labels = ([tally.group_of(feature) for tally in design.published] for feature in features)
    return tuple(np.unique(each, axis=1).shape[1] for each in labels)


def measured_names(design: Design, prior: Prior | None) -> tuple[str, ...]:
    names = [tally.table.name for tally in design.published]
    if len(design.loose):
        names.append(f"{counted(len(design.loose), 'query', 'queries')} of the workload")
    if prior and prior.model:
        names += [feature.name for feature in design.schema.features]
    return tuple(dict.fromkeys(names))


def cautions(design: Design, mostly_guessed: Iterable[tuple[int, int]]) -> tuple[str, ...]:
    """Which tables and levels rest mostly on the prior."""
    guessed: dict[int, list[str]] = {}
    for source, depth in mostly_guessed:
        name = _LOOSE_NAME if source == LOOSE else f"'{design.tallies[source].table.name}'"
        guessed.setdefault(depth, []).append(name)
    for depth in range(design.loose_levels, design.regions.n_levels if len(design.loose) else 0):
        guessed.setdefault(depth, []).append(_LOOSE_NAME)
    return tuple(
        f"For {place_name(design.schema, depth)}, most counts of {listed(names)} rest more on a "
        "model than on their own measurement. They look more like those of other regions than "
        "the true counts do."
        for depth, names in sorted(guessed.items())
    )


def in_inhabited(population: Population) -> Population:
    """The people, and their prior, in the regions of `schema.only_inhabited`."""
    if not (schema := population.schema).uninhabited:
        return population
    return population.of_leaves(np.flatnonzero(schema.inhabited), schema.only_inhabited)
