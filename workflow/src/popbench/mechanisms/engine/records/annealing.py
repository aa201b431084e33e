"""Change records, one value at a time, until their counts are the estimated ones.

It is simulated annealing (Kirkpatrick et al. 1983) on Σ weight × (count − estimate)², over every
published count. A value is redrawn by its chance in the model × exp(−cost / heat).

The model's pair tables are held too, which keeps records near it on queries that are not published.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.records.drawing import (
    draw_from_model,
    draw_from_tables,
    one_in_each,
)
from popbench.mechanisms.engine.records.moves import Costs, index_of, sweep_leaves
from popbench.mechanisms.engine.top_down import LOOSE, Estimates
from popbench.mechanisms.repair.mending import mend_records
from popbench.progress import with_progress
from popbench.queries.counting import count
from popbench.queries.incidence import add_pairs
from popbench.queries.tallies import summed
from popbench.queries.workload import Workload

# Heats are in units of the cost of one person too many in a typical count.
_FIRST_HEAT, _LAST_HEAT = 0.05, 0.003
_LAST_OF_PAIRS = 0.01  # of their first weight
_FEWEST_SWEEPS = 5
_REHEAT = 1.5, 0.1  # first and last heat
_SWEEPS_IN_A_REHEAT = 40
_PARENT = 0.3  # in a reheat, its weight beside its child's, so that errors cannot hide in its sum
_MOST_REHEATS, _MOST_VISITS = 100, 6_000_000  # of people, in all reheats
_SURE = 0.02  # a count with less variance is known exactly
_DONORS = 2000
_IMPORTANCE = 0.3  # of a pair, beside a published count
_MOST_CELLS = 20_000_000
_MOST_VALUES = 1_500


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

    def __init__(
        self, design: Design, estimates: Estimates, unbiased: LeastSquares | None = None
    ) -> None:
        """With `unbiased`, the populations are among them, and no variance is above its own."""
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
            if unbiased:
                found = unbiased.sums(design.tallies.index(tally), tally.summing)
                variances = [
                    np.minimum(v, own) for v, (_, own) in zip(variances, found, strict=True)
                ]
            sets.append((tally.table.rows, tally.table.priority, means, variances))
        if LOOSE in estimates.means:
            sets.append(
                (design.loose.queries, 1, estimates.means[LOOSE], estimates.variances[LOOSE])
            )
        rules = rules_of(design.schema)
        seen: dict[Query, None] = {} if unbiased else {(): None}
        levels: list[list[np.ndarray]] = [[] for _ in range(design.regions.n_levels)]
        for queries, priority, means, variances in sorted(sets, key=lambda found: -len(found[2])):
            plain = {design.schema.plainest(query): row for row, query in enumerate(queries)}
            new = {q: row for q, row in plain.items() if q not in seen and rules.allows(q)}
            seen |= dict.fromkeys(new)
            for level, mean, variance in zip(levels, means, variances, strict=False):
                three = np.broadcast_arrays(mean, variance, min(priority, 2))
                level.append(np.array(three, dtype=np.float32)[:, list(new.values())])
        self.queries = tuple(seen)[not unbiased :]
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
        self._root_error = float(np.sqrt(targets.variances[0]).mean())
        self._depth = int(np.flatnonzero(widths)[-1])

    def cool(self) -> None:
        """Parents are held more firmly in each sweep, and the model's pairs less.

        Held firmly from the start, a parent would load its whole error on the first few leaves.
        The pairs give way, since the estimates have heard more than the model.
        """
        regions, leaves = self._regions, np.arange(self._regions.n_leaves)
        finest = np.ones(regions.sizes[self._depth])
        below = np.ones(regions.n_nodes)  # how many of the finest published regions are in each
        below[: regions.level(self._depth).stop] = np.hstack(
            regions.sums_above(finest, self._depth)
        )
        # Counts that are known to within a person or two are worth more and colder sweeps.
        slack = float(np.clip(self._root_error / 3, 0.01, 1))
        rising = np.geomspace(0.3, below[0], max(_FEWEST_SWEEPS - 1, math.ceil(math.log(below[0]))))
        firmness = np.append(rising, [below[0]] * (1 - round(2 * math.log(slack))))
        heats = np.geomspace(_FIRST_HEAT, _LAST_HEAT * slack, len(firmness))
        of_pairs = np.geomspace(1, _LAST_OF_PAIRS * slack**2, len(firmness))
        for sweep in with_progress(range(len(firmness)), "Adjusting the records"):
            couplings = np.where(below > 1, np.minimum(firmness[sweep] / below, 1), 1)
            self._sweep(leaves, couplings, heats[sweep], of_pairs[sweep])

    def meet_sure_counts(self) -> None:
        """Counts that are known exactly can be met exactly, but it may take a way uphill.

        From the finest level up, the leaves that miss any are heated and cooled until they do not.
        """
        if self._is_sure.mean() < 0.99:
            return
        visits = 0
        for depth in range(self._depth, -1, -1):
            depths = self._regions.depths
            couplings = (depths >= depth) * _PARENT ** np.maximum(self._depth - depths, 0)
            coldest = _REHEAT[1] * _PARENT ** (self._depth - depth)
            for _ in range(_MOST_REHEATS):
                if not len(leaves := self._missing(depth)):
                    break
                visits += _SWEEPS_IN_A_REHEAT * np.diff(self._starts)[leaves].sum()
                if visits > _MOST_VISITS:
                    return
                for heat in np.geomspace(_REHEAT[0], coldest, _SWEEPS_IN_A_REHEAT):
                    if len(leaves := self._missing(depth)):
                        self._sweep(leaves, couplings, heat, 0)

    def _missing(self, depth: int) -> np.ndarray:
        """The leaves under a region at `depth` or below that misses a sure count."""
        missed = np.append(0, np.cumsum(self._is_sure & (np.abs(self._excess) > 0.5)))
        misses = np.diff(missed[self._firsts]) > 0
        return np.flatnonzero(misses[self._regions.lineages[:, depth:]].any(axis=1))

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


class PairTargets:
    """For the root, and for each of the model's own regions if their tables are few enough."""

    def __init__(
        self,
        model: Mixture | None,
        places: np.ndarray,
        starts: np.ndarray,
        hierarchy: Hierarchy,
    ) -> None:
        self._all_leaves = slice(0, hierarchy.n_leaves)
        self._leaves: list[slice] = []
        if model is None or len(model.chances) > _MOST_VALUES:
            return
        schema, chances = model.schema, model.chances
        values, depth = len(chances), schema.hierarchy.n_levels - 1
        people = model.people
        if len(people) * values**2 > _MOST_CELLS:
            people, depth = people.sum(axis=0, keepdims=True), 0
        firsts = np.searchsorted(hierarchy.ancestors(depth), np.arange(len(people) + 1))
        self._leaves = [slice(*ends) for ends in itertools.pairwise(firsts)]
        feature = np.repeat(np.arange(len(schema.sizes)), schema.sizes)
        across = (feature[:, None] != feature) * np.float32(_IMPORTANCE)
        expected = np.empty((len(people), values, values), dtype=np.float32)
        self._excess = np.empty_like(expected)
        for zone, leaves in enumerate(self._leaves):
            held = places[starts[leaves.start] : starts[leaves.stop]]
            scaled = people[zone] * np.float32(len(held) / people[zone].sum())
            expected[zone] = (chances * scaled) @ chances.T
            counts = np.zeros((values, values), dtype=np.int64)
            rows = np.arange(0, held.size + 1, held.shape[1], dtype=np.int32)
            add_pairs(rows, held.ravel(), np.ones(len(held), dtype=np.int64), counts)
            self._excess[zone] = counts - expected[zone]
        self._weights = across / np.sqrt(expected + 1)
        self._root_excess = self._excess.sum(axis=0)
        self._root_weights = (
            across / np.sqrt(expected.sum(axis=0) + 1) * np.float32(len(people) > 1)
        )

    def zones(self, weight: float, rng: np.random.Generator) -> Iterator[tuple[slice, Costs]]:
        """Runs of leaves with the costs of their pairs. Use each before asking for the next."""
        # Costs have the same types on every path, since numba compiles anew for each.
        weight, none = np.float64(weight), np.zeros((0, 0))
        if not self._leaves:
            yield self._all_leaves, Costs(none, none, none.astype(np.float32))
            return
        for zone in rng.permutation(len(self._leaves)):
            leaves, excess, weights = self._leaves[zone], self._excess[zone], self._weights[zone]
            slope = 2 * weight * (weights * excess + self._root_weights * self._root_excess)
            moved = np.zeros_like(excess)
            yield leaves, Costs(slope, weight * (weights + self._root_weights), moved)
            excess += moved + moved.T
            self._root_excess += moved + moved.T
