"""Fusion's further rounds of measuring, each aimed by the model so far."""

import math
from dataclasses import replace

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Query
from popbench.mechanisms.consistency.families import nearest_shares
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.model.coarsening import Coarsening
from popbench.mechanisms.engine.model.fitting import Evidence, NoisyCounts, fit, worth_of
from popbench.mechanisms.engine.model.mixture import Mixture, independent
from popbench.mechanisms.engine.model.selecting import measure_worst_marginals
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.engine.model.sketches import PairSketch, RegionSketch, Sketch
from popbench.privacy.ledger import Ledger
from popbench.queries.counting import one_way_marginals
from popbench.queries.workload import Workload

# Queries × (nodes + 30) that a fit can hear; a query costs as much as thirty counts of it.
_MOST_HEARD = 1_200_000


def make_room(
    design: Design, costs: np.ndarray, people: float, unit: int, settings: Settings
) -> tuple[np.ndarray, int]:
    """The planned `costs` less the model's part, and the finest level that the model learns."""
    sizes, rho = design.regions.sizes, costs.sum() / unit**2
    is_heard = people / sizes * rho**0.5 >= settings.least_signal
    is_reached = is_heard & (sizes <= settings.most_regions)
    depth = max(int(is_reached.sum()) - 1, 0)
    if not (len(design.loose) or any(tally.size > 1 for tally in design.published)):
        return costs * (1 - settings.share_without_queries), depth
    lost = _lost_in_noise(design, rho * people, settings)[: depth + 1]
    given_up = np.tile(settings.most_share * lost, (len(costs), 1))
    given_up[:, min(depth, 1) :] = given_up[:, min(depth, 1) :].clip(settings.least_share)
    given_up[design.n_published] = 0
    kept = costs.copy()
    kept[:, : depth + 1] *= 1 - given_up
    # Every estimate rests on the populations, so they get back what the tables told of them.
    of_people = (costs - kept)[:-1] / [[max(tally.size, 2)] for tally in design.tallies]
    is_unknown = [design.free(level).start == 0 for level in range(costs.shape[1])]
    kept[design.n_published] += of_people.sum(axis=0) * is_unknown
    # A model gains least at the root, so the root gets back what it lost, if that is not much.
    freed, below = (costs - kept).sum(axis=0), kept[:, 1:].sum()
    to_root = max(settings.root_share * freed.sum(), freed @ (1 / sizes[: len(freed)]))
    to_root = min(to_root, (freed.sum() if depth else below) / 2)
    if to_root and kept[:, 0].any():
        kept[:, 0] *= 1 + to_root / kept[:, 0].sum()
        if not depth:  # then the levels that it does not learn pay for it
            kept[:, 1:] *= 1 - to_root / below
    return kept, depth


def _lost_in_noise(design: Design, signal: float, settings: Settings) -> np.ndarray:
    """For each level, from 0 to 1: how far a model knows its counts better than the noise allows.

    No model knows a count better than chance does, which is about its square root. ρ × people,
    the `signal`, over the counts of a level is of the order of the ratio of those two variances.
    """
    counts = sum(tally.size for tally in design.published) + len(design.loose)
    return 1 / (1 + signal / design.regions.sizes / counts / settings.half_signal)


def _populations(unbiased: LeastSquares) -> np.ndarray:
    """(nodes,): positive, and adding up."""
    regions, people = unbiased.design.regions, np.maximum(unbiased.totals(0), 1)[None]
    for depth in range(1, regions.n_levels):
        people = nearest_shares(unbiased.totals(depth)[None], people, regions.family_starts[depth])
    return regions.aggregate(people[0] + 1e-2)


class Learner:
    """Keeps the evidence, and the best `model` so far."""

    def __init__(
        self,
        population: Population,
        unbiased: LeastSquares,
        depth: int,
        rho: float,
        ledger: Ledger,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        """Spend `rho` on a first model of the levels down to `depth`."""
        self._population, self._unbiased = population, unbiased
        self._ledger, self._rng = ledger, rng
        regions, people = population.schema.hierarchy, population.down_to(depth)
        self._sizes = _populations(unbiased)
        settings = settings.for_signal(self._sizes[0] * math.sqrt(rho) / ledger.rows)
        columns = self._measure_columns(people, rho * settings.columns_share, settings)
        coarse = self._coarse
        self._settings = settings = settings.for_size(coarse.schema)
        self.model = independent(people.schema, np.concatenate(coarse.counts), self._sizes[0])

        rest = rho * (1 - settings.columns_share)
        for_pairs = rho * settings.pairs_share if depth else rest
        aim = self._probes(), self._sizes[0]
        pairs = PairSketch(people, coarse.values, *aim, for_pairs, ledger, settings, rng)
        self._sketches: list[Sketch] = [pairs]
        self._evidence = Evidence(coarse, self._sizes[regions.level(depth)], pairs, [columns])
        if rules := tuple(rule.query for rule in people.schema.impossible):
            # A product of independent columns cannot hold a rule, so each is a measured zero.
            zeros, variance = np.zeros((len(rules), 1)), ledger.sigma_for(rho) ** 2 * 10 + 1
            self._evidence.terms.append(
                NoisyCounts(Workload(people.schema, rules), zeros, zeros + 1 / variance)
            )
        if public := population.prior:
            worth = worth_of(
                pairs.dispersion(public.down_to(0), self._sizes[0]), settings.public_worth
            )
            self._evidence.public = coarse.people(public.down_to(0)), worth
        self._draft()
        if depth:
            shares = np.append(0, np.sqrt(regions.sizes[1 : depth + 1]))
            costs = (rest - for_pairs) * shares / shares.sum()
            aimed = replace(
                settings, whitening=settings.values_whitening, clipping=settings.clipping_of_values
            )
            values = self._sketch(coarse.values.queries, costs, "values", aimed)
            self._evidence.terms.append(values)
            if public:
                self._place_public_records(public, values, worth)

    def sketch_loose(self, costs: np.ndarray) -> list[RegionSketch]:
        """Spend `costs[level]` on the queries that are in no table. Each level gets its sketch.

        Where a region's counts are lost in the noise, only the loud directions can be heard at
        all. So the sketch of the regions is whitened less than that of the root.
        """
        if len(self._sketches) > 1:
            self._draft()
        design, settings, sketches = self._unbiased.design, self._settings, []
        per_person = costs.sum() / self._ledger.rows**2
        lost = _lost_in_noise(design, per_person * self._sizes[0], settings)[
            design.loose_levels - 1
        ]
        parts = [(costs[:1], settings.whitening)]
        if design.loose_levels > 1:
            parts.append(
                (np.append(0, costs[1 : design.loose_levels]), settings.whitening * (1 - lost))
            )
        for own, whitening in parts:
            aimed = replace(settings, whitening=whitening)
            sketches.append(
                self._sketch(design.loose.queries, own, "the queries in no table", aimed)
            )
            depth = min(self._coarse.schema.hierarchy.n_levels, len(own)) - 1
            if len(design.loose) * (design.regions.level(depth).stop + 30) <= _MOST_HEARD:
                self._evidence.late_terms.append(sketches[-1])
        return [sketches[min(depth, 1)] for depth in range(design.loose_levels)]

    def measure_marginals(self, rho: float) -> None:
        """Spend `rho` on what a model that has heard everything else still gets wrong."""
        self._draft()
        people = self._population.down_to(self._coarse.schema.hierarchy.n_levels - 1)
        found = measure_worst_marginals(people, self.model, rho, self._ledger, self._settings)
        self._evidence.late_terms += found

    def finish(self) -> Mixture:
        """The mean of several fits, which cancels what each one invents."""
        self._hear_tables()
        fits: list[Mixture] = []
        for _ in range(self._settings.fits):
            fits.append(self._refit(self._settings))
            self.model = Mixture.mean_of(fits)
        self._restore_clipped()
        return self.model

    def _measure_columns(self, people: Population, rho: float, settings: Settings) -> NoisyCounts:
        schema = people.schema
        columns = [
            self._ledger.gaussian(counts, rho / len(schema.sizes), f"the values of {feature.name}")
            for feature, counts in zip(schema.features, one_way_marginals(people), strict=False)
        ]
        sigma, counts = columns[0].sigma, [column.counts for column in columns]
        # No count is trusted to be far below the noise.
        floored = [np.maximum(each, sigma / 4 + 1e-3) for each in counts]
        self._coarse = Coarsening.of(schema, floored, settings.most_values)
        values = tuple(
            ((f, (code,)),) for f, size in enumerate(schema.sizes) for code in range(size)
        )
        precision = np.array(1 / (sigma**2 + 1))
        return NoisyCounts(Workload(schema, values), np.concatenate(counts)[:, None], precision)

    def _sketch(
        self, queries: tuple[Query, ...], costs: np.ndarray, what: str, settings: Settings
    ) -> RegionSketch:
        people = self._population.down_to(len(costs) - 1)
        aim = Workload(people.schema, ((), *queries)), self._probes(), self._sizes[0]
        sketch = RegionSketch(people, *aim, costs, what, self._ledger, settings, self._rng)
        self._sketches.append(sketch)
        return sketch

    def _place_public_records(self, public: Population, values: RegionSketch, worth: float) -> None:
        """Public records may know how features go together, and yet not know the regions."""
        n_levels = self._coarse.schema.hierarchy.n_levels
        public, placed = public.down_to(min(n_levels, public.schema.hierarchy.n_levels) - 1), worth
        if public.schema.hierarchy.n_levels == n_levels:
            off = values.dispersion(public, self._sizes[0])
            placed = min(worth, worth_of(off, self._settings.public_worth))
        if placed > worth / 5:
            self._evidence.public = self._coarse.people(public), placed

    def _hear_tables(self) -> None:
        """Each level's own measurements. The last level also stands for those below it."""
        unbiased, design = self._unbiased, self._unbiased.design
        used = [
            i for i, tally in enumerate(design.tallies) if tally.size > 1 and unbiased.pooled[i, 0]
        ]
        queries = [query for index in used for query in design.tallies[index].cell_queries]
        zones = self._coarse.schema.hierarchy
        n_levels = int((len(queries) * (np.cumsum(zones.sizes) + 30) <= _MOST_HEARD).sum())
        if not (queries and n_levels):
            return
        counts, precisions = np.zeros((2, len(queries), zones.level(n_levels - 1).stop))
        ends = np.cumsum([0, *(len(design.tallies[index].cells) for index in used)])
        for index, first, stop in zip(used, ends, ends[1:], strict=False):
            for depth in range(min(n_levels, design.tallies[index].depth + 1)):
                place = slice(first, stop), zones.level(depth)
                counts[place] = unbiased.counts(index, depth)[: stop - first]
                precisions[place] = (unbiased.precisions, unbiased.pooled)[depth == n_levels - 1][
                    index, depth
                ]
        precisions /= 1 + precisions * (self._settings.chance * np.maximum(counts, 0) + 1)
        workload = Workload(design.schema, tuple(queries))
        self._evidence.late_terms.append(NoisyCounts(workload, counts, precisions))

    def _draft(self) -> None:
        """A quick model aims the next measurement."""
        self.model = self._refit(replace(self._settings, steps=math.ceil(self._settings.steps / 2)))

    def _probes(self) -> Population:
        return self.model.sample(self._settings.probes, self._rng)[0]

    def _restore_clipped(self) -> None:
        probes = self._probes()
        for sketch in self._sketches:
            sketch.restore_clipped(probes, self._sizes)

    def _refit(self, settings: Settings) -> Mixture:
        self._restore_clipped()
        return fit(self._evidence, self._coarse.sums(self.model.mean_row), settings, self._rng)
