"""Fusion from start to end."""

import math
from dataclasses import dataclass

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.fusion.counts.counting import DirectCounts
from popbench.mechanisms.fusion.counts.settling import Settled
from popbench.mechanisms.fusion.counts.sizes import Sizes
from popbench.mechanisms.fusion.counts.tracking import Tracked, track
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.division import divide, is_one_table
from popbench.mechanisms.fusion.model.coarsening import Coarsening, down_to
from popbench.mechanisms.fusion.model.learning import Learner
from popbench.mechanisms.fusion.model.mixture import Mixture
from popbench.mechanisms.fusion.records.drawing import draw_people, into_leaves
from popbench.mechanisms.fusion.records.polish import polish
from popbench.mechanisms.repair.mending import mend_records
from popbench.mechanisms.totals import exact_totals, noisy_total
from popbench.privacy.ledger import Ledger
from popbench.queries.counting import one_way_marginals
from popbench.queries.workload import Workload


@dataclass(frozen=True, eq=False)
class Estimate:
    """All that fusion has learned. Nothing after this reads the private data."""

    model: Mixture
    tracked: Tracked
    sizes: Sizes
    settled: Settled
    # Settled with the draft, which has not heard the direct counts and so shows its errors there.
    checked: Settled | None


def estimate(
    population: Population,
    workload: Workload,
    ledger: Ledger,
    rng: np.random.Generator,
    design: Design,
    check: bool = False,
) -> Estimate:
    schema, unit = population.schema, ledger.budget.unit_size
    exact = exact_totals(population, ledger)
    tracked = track(workload, design.values_importance, rng)
    share = design.columns_share / (3 if is_one_table(workload, design) else 1)
    each = ledger.remaining * share / len(schema.features)
    columns = [
        ledger.gaussian(counts, each, f"column {index}")
        for index, counts in enumerate(one_way_marginals(population)[:-1])
    ]
    total = noisy_total(columns) if exact is None else max(float(exact[0]), 1)
    # No count is trusted to be far below the noise.
    counts = [np.maximum(column.counts, column.sigma / 4 + 1e-3) for column in columns]

    depth, share = divide(workload, tracked, counts, total, ledger.remaining / unit**2, design)
    rho = ledger.remaining * share
    coarse = Coarsening.of(schema, depth, counts, design.most_values)
    learner = Learner(coarse, total, total * math.sqrt(rho) / unit, design, rng)
    draft = learner.draft(population, columns, ledger, rho)
    direct = DirectCounts(population, tracked, draft, rho, ledger, design, rng)
    model = draft
    if not is_one_table(workload, design):
        # A query costs about as much as thirty regions' counts of it.
        work = len(tracked.workload) * (draft.schema.hierarchy.n_nodes + 30)
        model = learner.finish(direct.feedback(draft, rng), work)
    sizes, settled = direct.settle(model, exact, rng)
    checked = None
    if check:
        # With a generator of its own, so that margins leave a seeded release as it is.
        checked = settled if model is draft else direct.settle(draft, exact, rng.spawn(1)[0])[1]
    return Estimate(model, tracked, sizes, settled, checked)


def make_records(found: Estimate, design: Design, rng: np.random.Generator) -> Population:
    tracked, schema = found.tracked, found.tracked.workload.schema
    hierarchy, sizes = schema.hierarchy, found.sizes.people
    coarse = down_to(schema, tracked.depth)
    drawn, component = draw_people(found.model, coarse, sizes[hierarchy.level(tracked.depth)], rng)
    people = polish(drawn, component, found.model, tracked, found.settled, design, rng)
    return into_leaves(mend_records(people, rng), schema, sizes[-hierarchy.n_leaves :], rng)
