"""Plan the direct measurements, take them, and settle the counts."""

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.fusion.counts.feedback import Feedback
from popbench.mechanisms.fusion.counts.measuring import (
    ONE,
    clipped_sums,
    measure_sizes,
    measure_sums,
)
from popbench.mechanisms.fusion.counts.outlook import Outlook
from popbench.mechanisms.fusion.counts.planning import Plan, plan_counts
from popbench.mechanisms.fusion.counts.probes import probe_rows
from popbench.mechanisms.fusion.counts.settling import Settled, settle
from popbench.mechanisms.fusion.counts.sizes import Sizes
from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.model.mixture import Mixture
from popbench.privacy.ledger import Ledger
from popbench.queries.counting import count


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
        self._outlook = Outlook.of(tracked, draft, model_rho / unit)
        self._plan = plan_for(tracked, draft, self._outlook, ledger.remaining / unit, design, rng)
        self._populations = measure_sizes(population, self._plan.totals * unit * (1 - 1e-9), ledger)
        self._sums = measure_sums(population, tracked, self._plan, ledger)

    def feedback(self, draft: Mixture, rng: np.random.Generator) -> Feedback:
        people = draft.schema.hierarchy.aggregate(draft.people.sum(axis=1))
        bias = _clipping_bias(self._tracked, draft, self._plan, self._design, rng)
        heard = (self._populations, self._sums)
        return Feedback(self._tracked, self._plan, *heard, people, bias)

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


def plan_for(
    tracked: Tracked,
    model: Mixture,
    outlook: Outlook,
    rho: float,
    design: Design,
    rng: np.random.Generator,
) -> Plan:
    rows, shares = probe_rows(model, tracked.workload, design.plan_probes, rng)
    importance = outlook.matters @ tracked.importance / outlook.matters.sum()
    expected = model.expected(tracked.workload).sum(axis=1)
    return plan_counts(rows, shares, expected / expected[0], importance, outlook, rho, design, rng)


def _clipping_bias(
    tracked: Tracked, model: Mixture, plan: Plan, design: Design, rng: np.random.Generator
) -> np.ndarray:
    """(model's nodes, coordinates): what clipping adds for each of the model's own people."""
    probes = model.sample(design.probes * 4, rng)[0]
    depth = model.schema.hierarchy.n_levels - 1
    clipped = plan.directions.project(clipped_sums(probes, tracked.workload, depth, plan) / ONE)
    whole = count(probes, tracked.workload).T
    return (clipped / plan.kept - plan.directions.project(whole)) / np.maximum(whole[:, :1], 1)
