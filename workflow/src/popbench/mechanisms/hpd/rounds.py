"""HPD's private loop: select a badly answered query, measure it in every region, refit."""

import itertools
import math
from importlib import import_module

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.hpd.model import Evidence, Layout
from popbench.mechanisms.hpd.parameters import Generator, Tables
from popbench.mechanisms.hpd.settings import Settings
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.mechanisms.totals import noisy_total
from popbench.privacy.ledger import Ledger
from popbench.progress import with_progress
from popbench.queries.counting import count_leaves
from popbench.queries.workload import Query, Workload

_TRAINERS = {"native": "popbench.mechanisms.hpd.native", "jax": "popbench.mechanisms.hpd.with_jax"}


def train(
    population: Population,
    workload: Workload,
    ledger: Ledger,
    rng: np.random.Generator,
    settings: Settings,
) -> tuple[np.ndarray, Evidence]:
    """The last round's chances, and all that was measured."""
    schema, layout = population.schema, Layout(population.schema)
    half = ledger.total * settings.totals_share / 2
    regions = ledger.gaussian(population.marginal([schema.region_column]), half, "region totals")
    # One person moves a household from one size to the next. A whole household changes one
    # count by one; the ledger multiplies by the unit's size, so that is divided out.
    moved = math.sqrt(2) if ledger.budget.unit == "person" else 1 / ledger.budget.unit_size
    sizes = ledger.gaussian(population.household_sizes(), half, "household sizes", moved)
    people = noisy_total([regions])

    # ε₀² = 2ρ / T(a² + (1−a)²): selecting at 2aε₀ costs (aε₀)²/2, measuring ((1−a)ε₀)²/2.
    a, per_round = settings.selection_weight, ledger.remaining / settings.rounds
    to_select = per_round * a**2 / (a**2 + (1 - a) ** 2)

    source = (
        Generator(layout.rows, settings.components, settings.network, rng)
        if settings.network
        else Tables(layout.rows, settings.components, rng)
    )
    trainer = import_module(_TRAINERS[settings.engine]).Trainer(
        layout, source, settings.learning_rate
    )
    workload = workload if len(workload) else Workload(schema, ((),))
    candidates, truth = MixtureQueries(workload), count_leaves(population, workload)
    queries: list[Query] = [()]
    answers, sigmas = [regions.counts[None]], [regions.sigma]
    for number in with_progress(range(1, settings.rounds + 1), "HPD rounds"):
        modelled = candidates.answers(trainer.chances, layout.shares(trainer.chances))
        errors = np.abs(truth - people * modelled.astype(np.float64)).sum(axis=1)
        chosen = ledger.select(errors, to_select, f"round {number}: choose a query")
        cells, counts = [workload.queries[chosen]], truth[[chosen]]
        if settings.measure == "table":
            cells, counts = _whole_table(population, workload.queries[chosen])
        noisy = ledger.gaussian(counts, per_round - to_select, f"round {number}: measure it")
        queries += cells
        answers.append(noisy.counts)
        sigmas += [noisy.sigma] * len(cells)
        evidence = Evidence(
            layout,
            people,
            MixtureQueries(Workload(schema, tuple(queries))),
            (np.concatenate(answers) / people).astype(np.float32),
            np.array(sigmas),
            (sizes.counts / people).astype(np.float32),
            sizes.sigma,
        )
        trainer.fit(evidence, settings.steps)
    return trainer.chances, evidence


def _whole_table(population: Population, query: Query) -> tuple[list[Query], np.ndarray]:
    schema, features = population.schema, [feature for feature, _ in query]
    conditions = [[(f, (code,)) for code in range(schema.sizes[f])] for f in features]
    cells: list[Query] = list(itertools.product(*conditions))
    return cells, population.marginal([*features, schema.region_column]).reshape(len(cells), -1)
