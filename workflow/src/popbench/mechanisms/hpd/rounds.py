"""HPD's private loop: select a badly answered query, measure it in every region, refit."""

import math
from importlib import import_module

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.mechanisms.hpd.model import Evidence, MeasuredTable, ValueRows
from popbench.mechanisms.hpd.parameters import Generator, Tables
from popbench.mechanisms.hpd.settings import Settings
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.mechanisms.totals import adding_up_to, exact_totals, measure_possible, noisy_total
from popbench.privacy.ledger import Ledger, Measurement
from popbench.progress import with_progress
from popbench.queries.counting import count_leaves
from popbench.queries.workload import Query, Workload

_TRAINERS = {"native": "popbench.mechanisms.hpd.native", "jax": "popbench.mechanisms.hpd.with_jax"}
# A rule's σ, in those of a measurement. The random start breaks rules so badly that at full
# weight they would take up all of the few steps.
RULE_SLACK = 10


def train(
    population: Population,
    workload: Workload,
    ledger: Ledger,
    rng: np.random.Generator,
    settings: Settings,
) -> tuple[np.ndarray, Evidence]:
    """The last round's chances, and all that was measured."""
    schema, layout = population.schema, ValueRows(population.schema)
    half = ledger.total * settings.totals_share / 2
    regions, people = measure_regions(population, ledger, half)
    # One person moves a household from one size to the next. A whole household changes one
    # count by one; the ledger multiplies by the unit's size, so that is divided out.
    moved = math.sqrt(2) if ledger.budget.unit == "person" else 1 / ledger.budget.unit_size
    sizes = ledger.gaussian(population.household_sizes(), half, "household sizes", moved)

    to_select, to_measure = round_costs(ledger, settings)
    source = first_weights(layout.rows, settings, rng)
    trainer = import_module(_TRAINERS[settings.engine]).Trainer(
        layout, source, settings.learning_rate
    )
    rules = rules_of(schema)
    workload = Workload(schema, tuple(filter(rules.allows, workload.queries)) or ((),))
    candidates, truth = MixtureQueries(workload), count_leaves(population, workload)
    # A product of independent columns cannot hold a rule, so each is evidence of a zero.
    queries: list[Query] = [(), *rules.queries]
    answers = [regions.counts, *np.zeros((len(rules.queries), len(regions.counts)))]
    sigmas = [
        regions.sigma,
        *[RULE_SLACK * ledger.sigma_for(to_measure)] * len(rules.queries),
    ]
    tables: dict[tuple[int, ...], MeasuredTable] = {}
    for number in with_progress(range(1, settings.rounds + 1), "HPD rounds"):
        modelled = candidates.answers(trainer.chances, layout.shares(trainer.chances))
        errors = np.abs(truth - people * modelled.astype(np.float64)).sum(axis=1)
        chosen = ledger.select(errors, to_select, f"round {number}: choose a query")
        query, cost = (
            workload.queries[chosen],
            (to_measure, f"round {number}: measure it"),
        )
        if settings.measure == "table" and (features := tuple(dict(query))):
            counts = population.marginal([*features, schema.region_column])
            possible = np.logical_and.outer(rules.possible_cells(features), schema.inhabited)
            noisy = measure_possible(ledger, counts, possible, *cost)
            if features not in tables:
                tables[features] = MeasuredTable(features, layout.offsets, schema.region_column)
            tables[features].add(noisy.counts / people, noisy.sigma)
        else:
            noisy = measure_possible(ledger, truth[chosen], schema.inhabited, *cost)
            queries.append(query)
            answers.append(noisy.counts)
            sigmas.append(noisy.sigma)
        evidence = Evidence(
            layout,
            people,
            Workload(schema, tuple(queries)),
            (np.array(answers) / people).astype(np.float32),
            np.array(sigmas),
            (sizes.counts / people).astype(np.float32),
            sizes.sigma,
            tuple(tables.values()),
        )
        trainer.fit(evidence, settings.steps)
    return trainer.chances, evidence


def round_costs(ledger: Ledger, settings: Settings) -> tuple[float, float]:
    """ε₀² = 2ρ / T(a² + (1−a)²): selecting at 2aε₀ costs (aε₀)²/2, measuring ((1−a)ε₀)²/2."""
    a, per_round = settings.selection_weight, ledger.remaining / settings.rounds
    to_select = per_round * a**2 / (a**2 + (1 - a) ** 2)
    return to_select, per_round - to_select


def first_weights(rows: int, settings: Settings, rng: np.random.Generator) -> Tables | Generator:
    if settings.network:
        return Generator(rows, settings.components, settings.network, rng)
    return Tables(rows, settings.components, rng)


def measure_regions(
    population: Population, ledger: Ledger, rho: float
) -> tuple[Measurement, float]:
    """Each leaf's population, and everyone's. Exact ones cost nothing."""
    schema, totals = population.schema, exact_totals(population, ledger)
    counts = population.marginal([schema.region_column])
    if schema.exact_depth == schema.hierarchy.n_levels - 1:
        noisy = Measurement(np.zeros_like(counts), ledger.sigma_for(rho))
    else:
        noisy = measure_possible(ledger, counts, schema.inhabited, rho, "region totals")
    if totals is None:
        return noisy, noisy_total([noisy])
    leaves = adding_up_to(totals, noisy.counts, schema)
    return Measurement(leaves, noisy.sigma), max(float(totals[0]), 1.0)
