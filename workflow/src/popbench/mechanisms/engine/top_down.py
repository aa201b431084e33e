"""Stage 3, estimate: from the root down, the likeliest counts that are not negative.

At each level it minimises, over the tallies' (slots, regions) counts x,

    Σ_tally  precision/2 × ‖x − least squares‖²  +  the prior's terms, if there is a prior

subject to (a) x ≥ 0, and siblings sum to their parent, and (b) the tallies agree on what they
share. The search alternates between (a) and (b) by ADMM (Boyd et al. 2011), and ends on (a).
Populations are left free, since cells that are known to be empty then add no noise to them.

With a prior it is solved twice: once without, which gives the populations that the guesses need.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from popbench import limits
from popbench.mechanisms.consistency.families import nearest_shares, whole_root, whole_shares
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.prior import Prior, Site, likeliest, mostly_guessed, site_for
from popbench.progress import with_progress
from popbench.queries.tallies import summed

_STEPS, _FEWEST_STEPS = 60, 5
_WORK = 1e11  # multiplications at one level, past which it takes fewer steps
_PENALTY = 3.0
_CLOSE_ENOUGH = 0.01  # in people
_COUNTS_AT_ONCE = 100_000  # whole families of about this size fit in the processor's cache
_EXACT_IN_SINGLE_PRECISION = 10_000  # a smaller count is held to a thousandth of a person
_MAY_BE_EMPTY = 2.0  # a population of fewer standard errors
LOOSE = -1  # the loose queries' key, beside the tallies' indices


@dataclass(frozen=True, eq=False)
class Estimates:
    """The means and variances are those of `design.finest` and of the loose queries."""

    totals: list[np.ndarray] = field(default_factory=list)  # at every level, whole numbers
    means: dict[int, list[np.ndarray]] = field(default_factory=dict)  # by level, (slots, regions)
    variances: dict[int, list[np.ndarray]] = field(default_factory=dict)
    guessed: list[tuple[int, int]] = field(default_factory=list)  # mostly the prior's, with depth

    def add(self, index: int, means: np.ndarray, variances: np.ndarray) -> None:
        self.means.setdefault(index, []).append(means)
        self.variances.setdefault(index, []).append(variances)


def top_down(
    unbiased: LeastSquares,
    prior: Prior | None,
    rng: np.random.Generator,
    given: np.ndarray | None = None,
) -> Estimates:
    """In a part of a release, `given` is the finest table as the part above released it."""
    design, found = unbiased.design, Estimates()
    totals = np.clip(np.rint(unbiased.totals(0)), 0, limits.PEOPLE).astype(np.int64)
    above: dict[int, np.ndarray] = {}
    if given is not None:
        for counts in design.regions.sums_above(given, unbiased.measurements.given):
            found.totals.append(totals := counts.sum(axis=0))
            found.add(design.finest[0], counts.astype(float), np.zeros((len(counts), 1)))
        above = _sums_of(design, given)
    for depth in range(len(found.totals), design.regions.n_levels):
        # Below the last level that was measured, siblings are equally large.
        starts = design.regions.family_starts[depth]
        people = (totals / np.diff(starts))[design.regions.parent_places[depth]]
        level = _Level(unbiased, depth, above | {design.n_published: totals[None]})
        if depth < len(design.ranks):
            above, people = level.fit(prior)
        totals = whole_shares(people[None], totals[None], starts, None, rng)[0]
        found.totals.append(totals)
        for index in (i for i in design.finest if depth <= design.tallies[i].depth):
            if site := level.sites.get(index):
                variances = level.in_all_slots(index, site.variances)
            else:
                variances = unbiased.sibling_variances(index, depth)
            found.add(index, above.get(index, totals[None].astype(float)), variances)
        if prior:
            found.guessed.extend((i, depth) for i in _guessed(found, level, prior.weight(depth)))
        if prior and depth < design.loose_levels:
            _add_loose(found, unbiased, prior, depth)
        if design.is_one_table and design.finest[0] in above and depth < len(design.ranks) - 1:
            above = _sums_of(design, _round_level(design, found, level.live[design.finest[0]], rng))
    return found


def _round_level(
    design: Design, found: Estimates, live: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Round the one table at the latest level, so that its empty cells need no work below."""
    means, totals = found.means[design.finest[0]], found.totals[-1]
    if len(means) == 1:
        means[0][live] = whole_root(means[0][live], totals, rng)
    else:
        starts = design.regions.family_starts[len(means) - 1]
        margins = design.tallies[design.finest[0]].margins_of_slots()[live]
        means[-1][live] = whole_shares(
            means[-1][live], means[-2][live], starts, totals, rng, margins
        )
    return means[-1]


def _sums_of(design: Design, finest: np.ndarray) -> dict[int, np.ndarray]:
    """Each tally's (slots, regions), from those of the one table."""
    between = (design.slots_between(design.finest[0], i) for i in range(len(design.tallies)))
    return {
        index: summed(finest, slots, design.tallies[index].size)
        for index, slots in enumerate(between)
        if slots is not None
    }


def _guessed(found: Estimates, level: "_Level", weight: float) -> Iterator[int]:
    """The published tables that rest mostly on the prior at the latest level."""
    design = level.unbiased.design
    for index, tally in enumerate(design.published):
        source, slots = design.sources[index]
        if source in level.sites and level.depth <= tally.depth:
            live = level.live[source]
            rows, row = np.unique(slots[live], return_inverse=True)
            means = summed(found.means[source][-1][live], row, len(rows))
            variances = summed(level.sites[source].variances, row, len(rows))
            noise = level.unbiased.sibling_variances(index, level.depth)[rows]
            if mostly_guessed(means, variances, noise, weight):
                yield index


def _add_loose(found: Estimates, unbiased: LeastSquares, prior: Prior, depth: int) -> None:
    """Loose queries may overlap in any way, so only each one's own tree is made to agree."""
    design, people = unbiased.design, found.totals[depth]
    above = found.means[LOOSE][-1] if depth else None
    guesses = prior.guesses(design.loose.queries, depth, people, above)
    if prior.sketches:
        means, variances, noise = prior.sketches[depth].posterior(depth, guesses[-1], people)
    else:
        noise = np.array(1 / unbiased.pooled[-1, depth])
        means, variances, _ = likeliest(unbiased.loose[depth], noise, guesses)
    found.guessed.extend([(LOOSE, depth)] * mostly_guessed(means, variances, noise))
    if above is None:
        means = np.clip(means, 0, people)
    else:
        means = nearest_shares(means, above, design.regions.family_starts[depth], variances)
    found.add(LOOSE, means, variances)


class _Level:
    """One level's problem. `above` has the parents' (slots, regions) for each tally.

    What is empty in every parent is empty in their children, so only the `live` slots need work.
    """

    def __init__(self, unbiased: LeastSquares, depth: int, above: dict[int, np.ndarray]) -> None:
        self.unbiased, self._design = unbiased, unbiased.design
        self.depth, self._above = depth, above
        self._starts = self._design.regions.family_starts[depth]
        self.sites: dict[int, Site] = {}
        self.live: dict[int, np.ndarray] = {}
        self._readings: dict[int, np.ndarray] = {}  # the least-squares counts of the live slots

    def in_all_slots(self, index: int, values: np.ndarray) -> np.ndarray:
        whole = np.zeros((self._design.tallies[index].size, values.shape[1]))
        whole[self.live[index]] = values
        return whole

    def fit(self, prior: Prior | None) -> tuple[dict[int, np.ndarray], np.ndarray]:
        """Each measured tally's (slots, regions), and the regions' populations."""
        design, depth, total = self._design, self.depth, self._design.n_published
        weights = self.unbiased.pooled[:-1, depth]
        people = nearest_shares(self.unbiased.totals(depth)[None], self._above[total], self._starts)
        if not weights.any():
            return {}, people[0]
        penalties = {index: weights[index] for index in np.flatnonzero(weights).tolist()}
        for index in penalties:
            slots = np.arange(design.tallies[index].size)
            self.live[index] = slots[self._above[index].any(axis=1)] if depth else slots
            self._readings[index] = self.unbiased.counts(index, depth, self.live[index])
        known = people[0] if depth == 0 or design.free(depth).start else None
        # Every tally sums to the population, so each gives an estimate of it.
        precisions = [weight / design.tallies[index].size for index, weight in penalties.items()]

        def populations(tables: dict[int, np.ndarray]) -> np.ndarray:
            sums = [table.sum(axis=0) for table in tables.values()]
            return np.average(sums, axis=0, weights=precisions) if known is None else known

        tables = self._solve(penalties, known)
        if known is None:
            known = self._without_ghosts(populations(tables), people[0], sum(precisions) ** -0.5)
            tables = tables if known is None else self._solve(penalties, known)
        if prior:
            self._add_sites(prior, populations(tables), tables)
        if prior and self.sites:
            for index, counts in self._solve(penalties, known).items():
                tables[index] += prior.weight(depth) * (counts - tables[index])
        return {i: self.in_all_slots(i, table) for i, table in tables.items()}, populations(tables)

    def _without_ghosts(
        self, fitted: np.ndarray, direct: np.ndarray, error: float
    ) -> np.ndarray | None:
        """Populations to hold the tables to, if cells that cannot be negative fill a region.

        That shows where a region may be empty though a typical one clearly is not. It then keeps
        its `direct` estimate, whose standard error is `error`.
        """
        is_filled = (direct < _MAY_BE_EMPTY * error) & (fitted > direct + 0.5)
        if np.median(direct) < 2 * _MAY_BE_EMPTY * error or not is_filled.any():
            return None
        wanted, variances = np.where(is_filled, direct, fitted), np.where(is_filled, 1e-6, 1)
        parents = self._above[self._design.n_published]
        return nearest_shares(wanted[None], parents, self._starts, variances[None])[0]

    def _add_sites(self, prior: Prior, people: np.ndarray, fitted: dict[int, np.ndarray]) -> None:
        for index in (i for i in self._design.finest if i in fitted):
            tally, live = self._design.tallies[index], self.live[index]
            cells = live[live < len(tally.cells)]
            queries = tuple(tally.cell_queries[cell] for cell in cells)
            above = self._above[index][cells] if self.depth else None
            if queries and (guesses := prior.guesses(queries, self.depth, people, above)):
                if len(cells) < len(live):
                    if tally.table.counts == "households" and self.depth:
                        # Group quarters are lumpy, so the number of households is not guessed.
                        inside = fitted[index][:-1].sum(axis=0) + 1e-3
                        guesses = [guess * inside / guess.sum(axis=0) for guess in guesses]
                    rests = (np.maximum(people - guess.sum(axis=0), 1e-3) for guess in guesses)
                    guesses = [*map(np.vstack, zip(guesses, rests, strict=True))]
                noise = self.unbiased.sibling_variances(index, self.depth)[live]
                weight = prior.weight(self.depth)
                self.sites[index] = site_for(self._readings[index], noise, guesses, weight)

    def _solve(
        self, penalties: dict[int, float], people: np.ndarray | None
    ) -> dict[int, np.ndarray]:
        """`people` are the regions' populations, if those are known."""
        design, depth, starts = self._design, self.depth, self._starts
        roots, rank = {i: np.sqrt(weight) for i, weight in penalties.items()}, design.ranks[depth]
        bases = {
            index: root * design.bases[index][self.live[index]] for index, root in roots.items()
        }
        loadings = np.vstack([root * design.loadings[i][:, :rank] for i, root in roots.items()])
        agreeing = np.linalg.qr(loadings[:, int(people is not None) :])[0]
        factors = 2 * (agreeing.size + sum(basis.size for basis in bases.values()))
        work = starts[-1] * min(factors, sum(map(len, bases.values())) ** 2) + 1
        steps = int(np.clip(_WORK / work, _FEWEST_STEPS, _STEPS))
        tables = {index: np.zeros(readings.shape) for index, readings in self._readings.items()}
        # A batch has about twice as many live slots as one of its families.
        in_parents = (np.count_nonzero(self._above[i], axis=0).mean() for i in tables if depth)
        batch = (
            starts[:-1] * min(2 * sum(in_parents), sum(map(len, bases.values()))) // _COUNTS_AT_ONCE
        )
        edges = [*np.flatnonzero(np.diff(batch, prepend=-1)), len(batch)]
        what = f"Making counts non-negative at level {depth}"
        for first, stop in with_progress(list(itertools.pairwise(edges)), what):
            regions = slice(starts[first], starts[stop])
            parts = [
                self._part(index, bases[index], penalty, slice(first, stop))
                for index, penalty in penalties.items()
            ]
            held = np.zeros(regions.stop - regions.start) if people is None else people[regions]
            fixed = np.outer(loadings[:, 0], held)
            _admm(parts, agreeing, fixed, steps)
            for table, part in zip(tables.values(), parts, strict=True):
                table[part.slots, regions] = part.counts
        return tables

    def _part(self, index: int, basis: np.ndarray, penalty: float, families: slice) -> "_Part":
        starts = self._starts[families.start : families.stop + 1]
        regions, everyone = slice(starts[0], starts[-1]), self._above[self._design.n_published]
        live, unbiased = self.live[index], self._readings[index]
        parents = self._above[index][live, families] if self.depth else np.ones((len(live), 1))
        slots = np.flatnonzero(parents.any(axis=1))
        precision = np.full(
            (len(slots), starts[-1] - starts[0]), self.unbiased.pooled[index, self.depth]
        )
        pull = precision * unbiased[slots, regions]
        if site := self.sites.get(index):
            precision += site.precision[slots, regions]
            pull += site.pull[slots, regions]
        sums = (parents[slots], starts - starts[0]) if self.depth else (everyone, None)
        return _Part(slots, basis[slots], penalty, precision, pull, *sums)


class _Part:
    """One tally in some families, with the objective Σ ½ precision × x² − pull × x."""

    def __init__(
        self,
        slots: np.ndarray,
        basis: np.ndarray,
        penalty: float,
        precision: np.ndarray,
        pull: np.ndarray,
        sums: np.ndarray,
        starts: np.ndarray | None,  # None at the root, where the slots sum to the population
    ) -> None:
        self.slots, self.basis, self._penalty = slots, basis, penalty
        self._sums, self._starts, self._multipliers = sums, starts, np.zeros(sums.shape)
        self._variances = 1 / (precision + _PENALTY * penalty)
        self._pull, self.counts = pull, pull / np.maximum(precision, 1e-9 * penalty)
        self.counts = self._feasible(self.counts)

    def step(self, push: np.ndarray) -> float:
        """Move toward agreement with the other tallies, and return how far."""
        agreed = self._penalty * self.counts - push
        before = self.counts
        self.counts = self._feasible((self._pull + _PENALTY * agreed) * self._variances)
        return np.abs(self.counts - before).max(initial=0)

    def _feasible(self, wanted: np.ndarray) -> np.ndarray:
        if self._starts is None:
            return nearest_shares(
                wanted.T, self._sums, np.array([0, len(wanted)]), self._variances.T
            ).T
        return nearest_shares(wanted, self._sums, self._starts, self._variances, self._multipliers)


def _admm(parts: list[_Part], agreeing: np.ndarray, fixed: np.ndarray, steps: int) -> None:
    """The tallies agree when their shared parts, less `fixed`, lie in the span of `agreeing`."""
    bases = [part.basis for part in parts]
    slots, sums = (
        [slice(*ends) for ends in itertools.pairwise([0, *sizes])]
        for sizes in np.cumsum([basis.shape for basis in bases], axis=0).T
    )

    def in_slots(shared: np.ndarray) -> np.ndarray:
        gaps = shared - agreeing @ (agreeing.T @ shared)
        return np.vstack([basis @ gaps[own] for basis, own in zip(bases, sums, strict=True)])

    def disagreement(counts: np.ndarray) -> np.ndarray:
        each = zip(bases, slots, strict=True)
        return in_slots(np.vstack([basis.T @ counts[own] for basis, own in each]))

    # Among few slots, it is quicker as one matrix.
    n, factors = slots[-1].stop, 2 * (agreeing.size + sum(basis.size for basis in bases))
    is_small = n**2 < factors and n < steps * fixed.shape[1] / 4
    largest = max(part.counts.max(initial=0) for part in parts)
    kind = np.float32 if is_small and largest < _EXACT_IN_SINGLE_PRECISION else np.float64
    apply = disagreement(np.eye(n)).astype(kind).dot if is_small else disagreement
    offset = in_slots(fixed)
    duals = np.zeros(offset.shape)
    for _ in range(steps):
        gaps = apply(np.vstack([part.counts for part in parts], dtype=kind)) - offset
        duals += gaps
        gaps += duals
        if max(map(_Part.step, parts, (gaps[own] for own in slots))) < _CLOSE_ENOUGH:
            break
