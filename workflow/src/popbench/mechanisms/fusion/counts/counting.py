"""Plan the direct measurements, take them, and settle the counts."""

import numpy as np
from scipy import sparse

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.mechanisms.fusion.counts.feedback import Feedback
from popbench.mechanisms.fusion.counts.measuring import (
    ONE,
    clipped_sums,
    measure_sizes,
    measure_sums,
)
from popbench.mechanisms.fusion.counts.planning import Plan, plan_counts
from popbench.mechanisms.fusion.counts.settling import Settled, settle
from popbench.mechanisms.fusion.counts.shares import Outlook, level_weights
from popbench.mechanisms.fusion.counts.sizes import Sizes
from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.incidence import incidence
from popbench.mechanisms.fusion.model.mixture import Mixture, independent
from popbench.privacy.ledger import Ledger
from popbench.queries.counting import count

# Some probes are drawn with all values equally likely, for the people whom the model misses.
_UNUSUAL_PROBES, _UNUSUAL_PEOPLE = 0.1, 1e-3


class DirectCounts:
    def __init__(
        self,
        population: Population,
        tracked: Tracked,
        draft: Mixture,
        model_rho: float,
        ledger: Ledger,
        design: Design,
        rng: np.random.Generator,
    ) -> None:
        """Spend the rest of the budget, aimed by a draft of the model."""
        self._tracked, self._design = tracked, design
        unit = ledger.budget.unit_size**2
        self._outlook = outlook_for(tracked, draft, model_rho / unit, design)
        self._plan = plan_for(tracked, draft, self._outlook, ledger.remaining / unit, design, rng)
        self._populations = measure_sizes(population, self._plan.totals * unit * (1 - 1e-9), ledger)
        self._sums = measure_sums(population, tracked, self._plan, ledger)

    def feedback(self, draft: Mixture, rng: np.random.Generator) -> Feedback:
        people = draft.schema.hierarchy.aggregate(draft.people.sum(axis=1))
        bias = _clipping_bias(self._tracked, draft, self._plan, self._design, rng)
        heard = (self._populations, self._sums)
        return Feedback(self._tracked, self._plan, *heard, people, bias, self._design.luck)

    def settle(
        self, model: Mixture, exact: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[Sizes, Settled]:
        tracked, plan, outlook = self._tracked, self._plan, self._outlook
        modelled = model.schema.hierarchy.aggregate(model.expected(tracked.workload)).T
        schema, doubt = tracked.workload.schema, outlook.doubt(plan.spread)
        sizes = Sizes(schema, self._populations, exact, modelled[:, 0], outlook.size_doubt)
        bias = _clipping_bias(tracked, model, plan, self._design, rng)
        shares = modelled / modelled[:, :1]
        return sizes, settle(tracked, plan, self._sums, sizes, shares, bias, doubt)


def outlook_for(tracked: Tracked, model: Mixture, model_rho: float, design: Design) -> Outlook:
    schema = tracked.workload.schema
    nodes = np.bincount(schema.hierarchy.depths).astype(np.float64)
    people, depths = model.total / nodes, np.arange(len(nodes))
    is_modelled = depths < model.schema.hierarchy.n_levels
    chance = people * np.where(is_modelled, design.chance, design.unmodelled_chance)
    unlike = (people * np.where(is_modelled, design.difference, design.unmodelled_difference)) ** 2
    noise = np.where(is_modelled, design.model_noise / model_rho, np.inf)
    # The root has no parent to differ from, and its counts are heard by chance or not.
    chance[0], unlike[0], noise[0] = 0.2 * people[0], people[0] ** 2, design.root_noise * noise[0]
    # The model has heard each of its regions once, and its errors add up above them.
    zones = model.schema.hierarchy.n_leaves
    size_doubt = np.where(
        is_modelled, design.size_doubt / model_rho * zones / nodes, people**2 + people
    )
    size_doubt[0] = model.total**2 + 1 / model_rho
    if schema.exact_depth is not None:
        size_doubt[: schema.exact_depth + 1] = 0
    published = tracked.importance.sum(axis=1) / tracked.importance[0].sum()
    return Outlook(
        nodes, people, published * level_weights(nodes), chance, unlike, noise, size_doubt, tracked.depth
    )


def plan_for(
    tracked: Tracked,
    model: Mixture,
    outlook: Outlook,
    rho: float,
    design: Design,
    rng: np.random.Generator,
) -> Plan:
    schema, probes = model.schema, max(design.probes // 4, 1)
    anyone = independent(schema, np.ones(schema.offsets[-1]), 1)
    rules, rows, shares = rules_of(schema), [], []
    unusual = (anyone, int(probes * _UNUSUAL_PROBES) + 1, _UNUSUAL_PEOPLE)
    for source, number, share in [(model, probes, 1), unusual]:
        drawn = source.sample(number, rng)[0]
        drawn = drawn.take(rules.first_broken(drawn.codes) < 0) if source is anyone else drawn
        distinct, times = np.unique(drawn.codes, axis=1, return_counts=True)
        people = Population(schema, distinct, np.zeros(len(times), dtype=np.int32))
        rows += [block for block, _ in incidence(people, tracked.workload)]
        shares.append(times * share / number)
    weights = np.concatenate(shares)
    importance = outlook.matters @ tracked.importance / outlook.matters.sum()
    stacked = sparse.vstack(rows, format="csr")
    return plan_counts(stacked, weights / weights.sum(), importance, outlook, rho, design, rng)


def _clipping_bias(
    tracked: Tracked, model: Mixture, plan: Plan, design: Design, rng: np.random.Generator
) -> np.ndarray:
    """(model's nodes, coordinates): what clipping adds for each of the model's own people."""
    probes = model.sample(design.probes * 4, rng)[0]
    depth = model.schema.hierarchy.n_levels - 1
    clipped = plan.directions.project(clipped_sums(probes, tracked.workload, depth, plan) / ONE)
    whole = count(probes, tracked.workload).T
    return (clipped / plan.kept - plan.directions.project(whole)) / np.maximum(whole[:, :1], 1)
