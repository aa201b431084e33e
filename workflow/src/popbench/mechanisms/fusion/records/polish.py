"""Change records, one value at a time, until their counts are the settled ones."""

import math

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.fusion.counts.settling import Settled
from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.model.mixture import Mixture
from popbench.mechanisms.fusion.records.costs import index_of
from popbench.mechanisms.fusion.records.moves import sweep_leaves
from popbench.mechanisms.fusion.records.pairs import PairTargets
from popbench.progress import Progress
from popbench.queries.counting import count

_FIRST_FIRMNESS, _FIRMER = 0.3, 2.5
# Heats are in units of the cost of one person too many in a typical count.
_FIRST_HEAT, _LAST_HEAT, _REHEAT, _LAST_SAY = 0.05, 0.003, 0.5, 0.1
_MOST_REHEATS, _PEOPLE_REHEATED = 20, 500_000
_PEOPLE_BETWEEN_REPORTS = 200_000


def polish(
    drawn: Population,
    component: np.ndarray,
    model: Mixture,
    tracked: Tracked,
    settled: Settled,
    design: Design,
    rng: np.random.Generator,
) -> Population:
    """`drawn` is in order of region, and its regions are the leaves of `tracked`."""
    schema, hierarchy = drawn.schema, drawn.schema.hierarchy
    places = np.ascontiguousarray(drawn.codes.T + schema.offsets[:-1], dtype=np.int32)
    excess = np.ascontiguousarray(count(drawn, tracked.workload).T - settled.means, np.float32)
    # Expected absolute error curves as 1 / the standard deviation.
    weights = 1 / (np.sqrt(settled.variances) + np.float32(0.3))
    weights *= np.minimum(tracked.importance, 2)[hierarchy.depths] + 1e-3
    index = index_of(schema, tracked.workload.queries)
    odds = np.log(model.chances.T + 1e-3 * model.mean_row + 1e-12, order="C", dtype=np.float32)
    starts = np.searchsorted(drawn.region, np.arange(hierarchy.n_leaves + 1))
    paths = np.column_stack(
        [hierarchy.level(d).start + hierarchy.ancestors(d) for d in range(hierarchy.n_levels)]
    )
    pairs = PairTargets(model, places, starts, hierarchy, design.pairs_importance)

    leaves_below, typical = np.bincount(paths.ravel()), float(np.median(weights[paths[:, -1]]))
    doubt = float(np.clip(np.sqrt(settled.variances[0]).mean() / 3, 0.01, 1))
    progress = Progress("Fusion, adjusting the records")

    def anneal(schedule: np.ndarray) -> None:
        visited = 0
        for firmness, heat, say in schedule.tolist():
            couplings = np.where(leaves_below > 1, np.minimum(firmness / leaves_below, 1), 1)
            for leaves, costs in pairs.zones(say, rng):
                people = starts[leaves.stop] - starts[leaves.start]
                shuffled = leaves.start + rng.permutation(leaves.stop - leaves.start)
                for order in np.array_split(shuffled, people // _PEOPLE_BETWEEN_REPORTS + 1):
                    sweep_leaves(
                        places, component, odds, schema.offsets, index, order, starts, paths,
                        excess, weights, couplings, costs, heat * typical, rng,
                    )  # fmt: skip
                    visited += len(order)
                    progress.update(visited / hierarchy.n_leaves / len(schedule))

    anneal(_schedule(hierarchy.n_leaves, doubt, _FIRST_HEAT, design))
    # Counts that are known exactly can be met exactly, but it may take a way uphill to get there.
    is_known = tracked.importance.min(axis=0) >= 1
    is_sure = (settled.variances < 0.02) & is_known
    reheats = min(_MOST_REHEATS, _PEOPLE_REHEATED // (len(places) + 1))
    for _ in range(reheats if is_sure[paths[:, -1]].mean() > 0.9 * is_known.mean() > 0 else 0):
        if np.abs(excess[is_sure]).max(initial=0) < 0.5:
            break
        anneal(_schedule(1, doubt, _REHEAT, design) * [0, 1, 1])
    return Population(schema, (places - schema.offsets[:-1]).T, drawn.region)


def _schedule(leaves: int, doubt: float, first_heat: float, design: Design) -> np.ndarray:
    """Each sweep's firmness of parents, heat, and say of the model's pairs.

    Held firmly from the start, a parent would load its whole error on the first few leaves. The
    pairs give way in the end, since the settled counts have heard more than the model. `doubt`
    is under 1 where counts are known to within a person or two, which is worth more sweeps.
    """
    rising = max(design.sweeps - 1, math.ceil(math.log(leaves, _FIRMER)))
    firm = [leaves] * (1 - round(2 * math.log(doubt)))
    firmness = np.append(np.geomspace(_FIRST_FIRMNESS, leaves, rising), firm)
    heats = np.geomspace(first_heat, _LAST_HEAT * doubt, len(firmness))
    says = np.geomspace(1, _LAST_SAY * doubt**2, len(firmness))
    return np.column_stack([firmness, heats, says])
