"""HPD where households have heads: its rounds, its fit, and the households that it draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popbench import limits
from popbench.data.households import derive, implies, meets
from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query, Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.hpd.native import Trainer
from popbench.mechanisms.hpd.roles import (
    HEAD,
    OTHER,
    OUTSIDE,
    ExpectedCounts,
    Polynomials,
    RoleRows,
)
from popbench.mechanisms.hpd.rounds import RULE_SLACK, first_weights, measure_regions, round_costs
from popbench.mechanisms.hpd.settings import Settings
from popbench.mechanisms.mixture.kernels import f32
from popbench.mechanisms.rounding import draw
from popbench.mechanisms.totals import measure_possible
from popbench.privacy.ledger import Ledger, Measurement
from popbench.progress import with_progress
from popbench.queries.counting import count_leaves
from popbench.queries.workload import Workload

_MOST_STATES = 256
_QUERIES_AT_ONCE = 2048


def check_limits(schema: Schema, settings: Settings) -> None:
    assert schema.households is not None
    if settings.engine != "native":
        raise PopbenchError("HPD's `engine: jax` knows no heads of households. Remove the option.")
    counts = [each for each in schema.households.derived if each.members]
    for each in counts:
        if any(schema.features[f].per_household for f, _ in each.members or ()):
            raise PopbenchError(
                "HPD counts members by their own features, but "
                f"'{schema.features[each.feature].name}' names one that they share. Take it out "
                "of `members`, and cross the two in a table."
            )
    states = math.prod(each.at_most + 1 for each in counts)
    what = "Combinations of the derived counts of members, for HPD"
    limits.check(what, states, _MOST_STATES, "Lower their `at_most`.")


@dataclass(frozen=True)
class Evidence:
    """All measurements so far, as shares of the noisy number of people."""

    model: ExpectedCounts
    queries: Polynomials
    answers: np.ndarray  # (queries, regions)
    weights: np.ndarray  # (queries, 1): inverse variances, scaled to suit float32
    households: np.ndarray  # (sizes,)
    household_weight: np.float32

    def gradient(self, chances: np.ndarray, out: np.ndarray) -> None:
        """The gradient in the chances of half the weighted squared residuals."""
        layout = self.model.layout
        regions, sizes = chances[layout.regions], chances[layout.sizes].sum(axis=1)
        everyone = layout.members @ sizes
        expected = self.queries.values(self.model.stacked(chances))
        answers, households = expected @ regions.T / everyone, sizes / everyone
        residual = self.weights * (answers - self.answers) / everyone
        by_sizes = self.household_weight * (households - self.households) / everyone
        by_everyone = -np.vdot(residual, answers) - by_sizes @ households
        out[:] = self.model.gradient(self.queries.gradient(residual @ regions))
        out[layout.regions] = residual.T @ expected
        out[layout.sizes] += (by_sizes + by_everyone * layout.members)[:, None]


def train(
    population: Population,
    workload: Workload,
    ledger: Ledger,
    rng: np.random.Generator,
    settings: Settings,
) -> tuple[RoleRows, np.ndarray, float]:
    """The layout, the last round's chances, and the noisy number of people."""
    schema, layout = population.schema, RoleRows(population.schema)
    model, half = ExpectedCounts(layout), ledger.total * settings.totals_share / 2
    with ledger.part(half, rows=ledger.relation.size):  # those who stay keep their region
        regions, people = measure_regions(population, ledger, half)
    sizes = _measure_sizes(population, layout, ledger, half)
    to_select, to_measure = round_costs(ledger, settings)
    trainer = Trainer(layout, first_weights(layout.rows, settings, rng), settings.learning_rate)

    asked = tuple(filter(rules_of(schema).allows, workload.queries)) or ((),)
    candidates = Workload(schema, asked)
    truth = count_leaves(population, candidates)
    starts = range(0, len(asked), _QUERIES_AT_ONCE)
    blocks = [model.polynomials(asked[start : start + _QUERIES_AT_ONCE]) for start in starts]
    moved = np.array([_sensitivity(schema, ledger, [query]) for query in asked])
    table_of = {
        cell: [candidates.position[each] for each in table.cells if each in candidates.position]
        for table in sorted(workload.tables, key=lambda table: table.size)
        for cell in table.cells[: table.size * (settings.measure == "table")]
    }
    # By query: the sum of its measurements over their variances, and that of their precisions.
    sums: dict[Query, np.ndarray] = {}
    precisions: dict[Query, float] = {}

    def add(query: Query, counts: np.ndarray, sigma: float) -> None:
        sums[query] = sums.get(query, 0) + counts / sigma**2
        precisions[query] = precisions.get(query, 0) + sigma**-2

    add((), regions.counts, regions.sigma)
    for rule in schema.impossible:
        if not rule.implied:
            add(
                rule.query,
                0 * regions.counts,
                RULE_SLACK * ledger.sigma_for(to_measure, moved.min()),
            )
    for number in with_progress(range(1, settings.rounds + 1), "HPD rounds"):
        chances, stacked = trainer.chances, model.stacked(trainer.chances)
        homes = chances[layout.regions].T * (
            people / (layout.members @ chances[layout.sizes]).sum()
        )
        modelled = np.concatenate([block.values(stacked) @ homes for block in blocks])
        errors = np.abs(truth - modelled.astype(np.float64)).sum(axis=1)
        # Counts of households are small and cheap to measure, and would else seldom be chosen.
        scores, most = errors / np.sqrt(moved), math.sqrt(moved.max())
        chosen = ledger.select(scores, to_select, f"round {number}: choose a query", most)
        rows = table_of.get(asked[chosen], [chosen])
        noisy = measure_possible(
            ledger,
            truth[rows],
            np.broadcast_to(schema.inhabited, truth[rows].shape),
            to_measure,
            f"round {number}: measure it",
            _sensitivity(schema, ledger, [asked[row] for row in rows]),
        )
        for row, counts in zip(rows, noisy.counts, strict=True):
            add(asked[row], counts, noisy.sigma)
        precision = np.array(list(precisions.values()))[:, None]
        unit = 1e3 / precision.min()
        evidence = Evidence(
            model,
            model.polynomials(list(sums)),
            (np.array(list(sums.values())) / precision / people).astype(f32),
            (unit * precision).astype(f32),
            (sizes.counts / people).astype(f32),
            f32(unit / sizes.sigma**2),
        )
        trainer.fit(evidence, settings.steps)
    return layout, trainer.chances, people


def _sensitivity(schema: Schema, ledger: Ledger, cells: Sequence[Query]) -> float:
    """Of disjoint cells in every region, as a multiple of what the ledger assumes."""
    assert schema.households is not None
    counts_heads = all(implies(cell, schema.households.head) for cell in cells)
    most = 1 if counts_heads else schema.max_household_size
    if ledger.budget.unit == "household":
        return most / ledger.rows
    return most * math.sqrt(min(len(cells), 2)) / ledger.rows


def _measure_sizes(
    population: Population, layout: RoleRows, ledger: Ledger, rho: float
) -> Measurement:
    outside = meets(population.schema, population.codes, layout.households.outside)
    counts = population.take(np.flatnonzero(~outside)).household_sizes()[: layout.largest]
    counts = np.append(counts, outside.sum())[: len(layout.members)]
    moved = (math.sqrt(2) if ledger.budget.unit == "person" else 1) / ledger.rows
    return ledger.gaussian(counts, rho, "household sizes", moved)


def sample_households(
    layout: RoleRows, chances: np.ndarray, people: float, rng: np.random.Generator
) -> Population:
    schema, mean_size = layout.schema, float((layout.members @ chances[layout.sizes]).mean())
    households = max(round(people / mean_size), 1)
    component = draw(np.zeros(households), np.ones((1, chances.shape[1])), rng)
    size = draw(component, chances[layout.sizes].T, rng)
    home = np.repeat(np.arange(households), layout.members[size].astype(int))
    region = draw(component, chances[layout.regions].T * schema.inhabited, rng)[home]
    first = np.searchsorted(home, home)
    role = np.where(first == np.arange(len(home)), HEAD, OTHER)
    role[size[home] == layout.largest] = OUTSIDE
    codes = np.zeros((len(schema.features), len(home)), dtype=np.uint16)
    for (own, feature), block in layout.blocks.items():
        table = chances[layout.starts[own, feature] :][: len(block)].T
        codes[feature, role == own] = np.array(block)[
            draw(component[home[role == own]], table, rng)
        ]
        if schema.features[feature].per_household:
            codes[feature] = codes[feature, first]
    return Population(schema, derive(schema, codes, home), region, home)
