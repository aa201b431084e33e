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

    # Held firmly from the start, a parent would load its whole error on the first few leaves.
    leaves_below, n_leaves = np.bincount(paths.ravel()), hierarchy.n_leaves
    rising = max(design.sweeps - 1, math.ceil(math.log(n_leaves, _FIRMER)))
    # Counts that are known to within a person or so are worth more sweeps, to meet them exactly.
    doubt = float(np.clip(np.sqrt(settled.variances[0]).mean() / 3, 0.01, 1))
    firm_sweeps = 1 - round(2 * math.log(doubt))
    firmness = np.append(np.geomspace(_FIRST_FIRMNESS, n_leaves, rising), [n_leaves] * firm_sweeps)
    heats = np.geomspace(design.heats[0], design.heats[1] * doubt, len(firmness))
    heats *= np.median(weights[paths[:, -1]])
    progress, visited = Progress("Fusion, adjusting the records"), 0
    # The pairs give way in the end, since the settled counts have heard more than the model.
    says = np.geomspace(1, design.last_say * doubt**2, len(firmness)).tolist()
    for firm, heat, say in zip(firmness, heats, says, strict=True):
        couplings = np.where(leaves_below > 1, np.minimum(firm / leaves_below, 1), 1)
        for leaves, costs in pairs.zones(say, rng):
            people = starts[leaves.stop] - starts[leaves.start]
            shuffled = leaves.start + rng.permutation(leaves.stop - leaves.start)
            for order in np.array_split(shuffled, people // _PEOPLE_BETWEEN_REPORTS + 1):
                sweep_leaves(
                    places, component, odds, schema.offsets, index, order, starts, paths,
                    excess, weights, couplings, costs, heat, rng,
                )  # fmt: skip
                visited += len(order)
                progress.update(visited / n_leaves / len(firmness))
    return Population(schema, (places - schema.offsets[:-1]).T, drawn.region)
