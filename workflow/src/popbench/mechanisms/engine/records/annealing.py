"""Change records, one value at a time, until their counts are the estimated ones.

It is simulated annealing (Kirkpatrick et al. 1983) on Σ weight × (count − estimate)², over every
published count. A value is redrawn by its chance in the model × exp(−cost / heat).
"""

import math

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.records.drawing import (
    draw_from_model,
    draw_from_tables,
    one_in_each,
)
from popbench.mechanisms.engine.records.moves import index_of, sweep_leaves
from popbench.mechanisms.engine.records.pairs import PairTargets
from popbench.mechanisms.engine.top_down import LOOSE, Estimates
from popbench.mechanisms.repair.mending import mend_records
from popbench.progress import with_progress
from popbench.queries.counting import count
from popbench.queries.tallies import summed
from popbench.queries.workload import Workload

# Heats are in units of the cost of one person too many in a typical count.
_FIRST_HEAT, _LAST_HEAT = 0.05, 0.003
_FEWEST_SWEEPS, _MOST_SWEEPS = 5, 40
_VISITS = 1_500_000  # people × sweeps, past which there are fewer sweeps
_REHEATS = np.tile(np.geomspace(1.5, 0.1, 40), 100)
_SURE = 0.02  # a count with less variance is known exactly
_DONORS = 2000


def make_records(
    design: Design, estimates: Estimates, model: Mixture | None, rng: np.random.Generator
) -> Population:
    if model:
        drawn, component = draw_from_model(model, design.schema, estimates.totals[-1], rng)
    else:
        drawn = draw_from_tables(design, estimates, rng)
        component = np.zeros(len(drawn), dtype=np.int32)
    drawn, targets = mend_records(drawn, rng), Targets(design, estimates)
    if not (len(drawn) and targets.queries):
        return drawn
    annealer = _Annealer(drawn, component, model, targets, rng)
    annealer.cool()
    annealer.meet_sure_counts()
    return annealer.records()


class Targets:
    """Each published count, once. Those published at a level are the first so many queries."""

    def __init__(self, design: Design, estimates: Estimates) -> None:
        # Each set has its queries, their priority, and by level their means and variances.
        sets: list[tuple[tuple[Query, ...], float, list[np.ndarray], list[np.ndarray]]] = []
        for tally, (source, slots) in zip(design.published, design.sources, strict=True):
            means, variances = (
                [
                    tally.rows(summed(level, slots, tally.size))
                    for level in each[source][: tally.depth + 1]
                ]
                for each in (estimates.means, estimates.variances)
            )
            sets.append((tally.table.rows, tally.table.priority, means, variances))
        if LOOSE in estimates.means:
            sets.append(
                (design.loose.queries, 1, estimates.means[LOOSE], estimates.variances[LOOSE])
            )
        rules, seen = rules_of(design.schema), {(): None}
        levels: list[list[np.ndarray]] = [[] for _ in range(design.regions.n_levels)]
        for queries, priority, means, variances in sorted(sets, key=lambda found: -len(found[2])):
            plain = {design.schema.plainest(query): row for row, query in enumerate(queries)}
            new = {q: row for q, row in plain.items() if q not in seen and rules.allows(q)}
            seen |= dict.fromkeys(new)
            for level, mean, variance in zip(levels, means, variances, strict=False):
                three = np.broadcast_arrays(mean, variance, min(priority, 2))
                level.append(np.array(three, dtype=np.float32)[:, list(new.values())])
        self.queries = tuple(seen)[1:]
        self.means, self.variances, self.priorities = (
            [
                np.vstack([part[i] for part in level]) if level else np.zeros((0, size), np.float32)
                for level, size in zip(levels, design.regions.sizes, strict=True)
            ]
            for i in range(3)
        )


class _Annealer:
    def __init__(
        self,
        drawn: Population,
        component: np.ndarray,
        model: Mixture | None,
        targets: Targets,
        rng: np.random.Generator,
    ) -> None:
        schema, regions = drawn.schema, drawn.schema.hierarchy
        self._drawn, self._regions, self._rng, self._component = drawn, regions, rng, component
        self._places = np.ascontiguousarray(drawn.codes.T + schema.offsets[:-1], dtype=np.int32)
        self._starts = np.searchsorted(drawn.region, np.arange(regions.n_leaves + 1))
        self._index = index_of(schema, targets.queries)
        self._pairs = PairTargets(model, self._places, self._starts, regions)
        self._odds = np.zeros((1, schema.offsets[-1]), dtype=np.float32)
        if model:
            chances = model.chances.T + 1e-3 * model.mean_row + 1e-12
            self._odds = np.log(chances, order="C", dtype=np.float32)
        # With rules, some counts can be reached only by taking several values from a donor.
        self._aimed = self._places[:0]
        if schema.impossible:
            queries = [targets.queries[i] for i in rng.integers(len(targets.queries), size=_DONORS)]
            self._aimed = (one_in_each(drawn, queries, rng).T + schema.offsets[:-1]).astype(
                np.int32
            )

        widths = np.array([len(means) for means in targets.means])
        self._firsts = np.append(0, np.cumsum(widths[regions.depths]))
        excess = []
        for depth, means in enumerate(targets.means):
            people = drawn.down_to(depth)
            asked = Workload(people.schema, targets.queries[: len(means)])
            excess.append(count(people, asked)[:, regions.level(depth)] - means)
        self._excess, variances, priorities = (
            np.concatenate([level.T.ravel() for level in levels], dtype=np.float32)
            for levels in (excess, targets.variances, targets.priorities)
        )
        # Expected absolute error curves as 1 / the standard deviation.
        self._weights = priorities / (np.sqrt(variances) + np.float32(0.3))
        self._is_sure, self._typical = variances < _SURE, float(np.median(self._weights))
        self._sd = float(np.sqrt(targets.variances[0]).mean())
        self._depth = int(np.flatnonzero(widths)[-1])

    def cool(self) -> None:
        """Held firmly from the start, a parent would load its whole error on the first few leaves.

        The model's pairs give way in the end, since the estimates have heard more than the model.
        """
        regions, leaves = self._regions, np.arange(self._regions.n_leaves)
        finest = regions.ancestors(self._depth)
        below = np.bincount(
            regions.lineages[np.unique(finest, return_index=True)[1]].ravel(),
            minlength=regions.n_nodes,
        )
        rising = max(_FEWEST_SWEEPS - 1, math.ceil(math.log(below[0], 2.5)))
        doubt = float(np.clip(self._sd / 3, 0.01, 1))
        firm = [below[0]] * (1 - round(2 * math.log(doubt)))
        firmness = np.append(np.geomspace(0.3, below[0], rising), firm)
        heats = np.geomspace(_FIRST_HEAT, _LAST_HEAT * doubt, len(firmness))
        of_pairs = np.geomspace(1, 0.1 * doubt**2, len(firmness))
        for sweep in with_progress(range(len(firmness)), "Adjusting the records"):
            couplings = np.where(
                below > 1, np.minimum(firmness[sweep] / np.maximum(below, 1), 1), 1
            )
            self._sweep(leaves, couplings, heats[sweep], of_pairs[sweep])

    def meet_sure_counts(self) -> None:
        """Counts that are known exactly can be met exactly, but it may take a way uphill."""
        regions = self._regions
        if self._is_sure.mean() < 0.99:
            return
        for depth in range(self._depth, -1, -1):
            couplings, visits = (regions.depths >= depth).astype(float), 0
            for heat in _REHEATS:
                missed = np.append(0, np.cumsum(self._is_sure & (np.abs(self._excess) > 0.5)))
                is_stuck = np.diff(missed[self._firsts]) > 0
                leaves = np.flatnonzero(is_stuck[regions.lineages[:, depth:]].any(axis=1))
                people = np.diff(self._starts)[leaves].sum()
                if not people or (heat == _REHEATS[0] and visits + 40 * people > 4 * _VISITS):
                    break
                self._sweep(leaves, couplings, heat, 0)
                visits += people
            if people:
                return

    def records(self) -> Population:
        drawn = self._drawn
        return Population(drawn.schema, (self._places - drawn.schema.offsets[:-1]).T, drawn.region)

    def _sweep(
        self, leaves: np.ndarray, couplings: np.ndarray, heat: float, of_pairs: float
    ) -> None:
        places, rng = self._places, self._rng
        ordinary = places[rng.integers(len(places), size=len(self._aimed) * 4)]
        donors = np.vstack([self._aimed, ordinary])
        for zone, pairs in self._pairs.zones(of_pairs, rng):
            order = rng.permutation(
                leaves[slice(*np.searchsorted(leaves, [zone.start, zone.stop]))]
            )
            sweep_leaves(
                places, self._component, self._odds, self._drawn.schema.offsets, self._index, order,
                self._starts, self._regions.lineages, self._firsts, self._excess, self._weights,
                couplings, pairs, donors, heat * self._typical, rng,
            )  # fmt: skip
