"""How far one protected unit can move a table of people. docs/privacy.md has the proofs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from popbench.data.population import Population
from popbench.privacy.ledger import Ledger, Measurement
from popbench.queries.tallies import Tally

_TOKENS = 64  # for each person, since only whole numbers can be measured
_MISJUDGED = 0.15
_LARGEST_UNSEEN = 3e-4  # of households, which may be as large and alike as is allowed
_FEW_PEOPLE = 100
_LIMITS = 12  # that are tried
_SHORTEST_PLANNED = 2.5


def moves_housemates(tally: Tally) -> bool:
    """Whether one person's leaving can move the other members, through what they share or are."""
    schema = tally.schema
    assert schema.households is not None
    named = {f for part in getattr(tally, "members", (tally,)) for f in part.groups}
    return any(schema.features[f].per_household or f in dict(schema.households.head) for f in named)


def sensitivity(tally: Tally, unit: str, limit: float = math.inf) -> float:
    """In L2, where no household's own table is longer than `limit`."""
    most = tally.schema.max_household_size
    if unit == "household":
        return min(most, limit)
    return math.hypot(min(most, limit), min(most - 1, limit)) if moves_housemates(tally) else 1.0


def planned_sensitivity(tally: Tally, depth: int, unit: str, is_clipped: bool) -> float:
    """Before there is a model: the root is hardly clipped, and small regions most."""
    limit = tally.schema.max_household_size / tally.schema.hierarchy.sizes[depth] ** (1 / 3)
    return sensitivity(tally, unit, max(limit, _SHORTEST_PLANNED) if is_clipped else math.inf)


@dataclass(frozen=True)
class OwnTables:
    """Each household's own table, as its cells that are not empty."""

    cell: np.ndarray
    member: np.ndarray  # one of those in it
    people: np.ndarray
    squared_length: np.ndarray  # of the household's whole table

    @classmethod
    def of(cls, household: np.ndarray, cell: np.ndarray) -> "OwnTables":
        home = np.unique(household, return_inverse=True)[1]
        keys = home * (cell.max(initial=0) + 1) + cell
        _, member, people = np.unique(keys, return_index=True, return_counts=True)
        return cls(cell[member], member, people, np.bincount(home[member], people**2)[home[member]])

    def tokens(self, limit: float) -> np.ndarray:
        """Scaled down and rounded down, so that no table is longer than `limit` × `_TOKENS`."""
        is_long = self.squared_length > limit**2
        scale = np.where(is_long, (1 - 1e-12) * limit / np.sqrt(self.squared_length), 1)
        return (self.people * _TOKENS * scale).astype(np.int64)

    def kept(self, limit: float) -> np.ndarray:
        return self.tokens(limit) / _TOKENS

    def measure(
        self,
        place: np.ndarray,
        shape: tuple[int, int],
        limit: float,
        moved: float,
        ledger: Ledger,
        rho: float,
        purpose: str,
    ) -> Measurement:
        """The clipped (cells, places), which a unit moves by `moved`. Place −1 is left out."""
        counts = np.zeros((shape[0], shape[1] + 1), dtype=np.int64)
        np.add.at(counts, (self.cell, place[self.member]), self.tokens(limit))
        noisy = ledger.gaussian(counts[:, :-1], rho, purpose, moved * _TOKENS / ledger.rows)
        return Measurement(noisy.counts / _TOKENS, noisy.sigma / _TOKENS)


@dataclass(frozen=True)
class Expected:
    """What fusion's model says of the households, from noisy measurements alone."""

    sample: Population
    component: np.ndarray  # (people in the sample,)
    shares: np.ndarray  # (the model's regions, components)
    zone: np.ndarray  # (leaves,): which of those regions holds each
    households: np.ndarray  # (leaves,)

    def by_leaf(self, amounts: np.ndarray, member: np.ndarray) -> np.ndarray:
        """The expected sum in each leaf, of amounts that belong to some members of the sample."""
        assert self.sample.household is not None
        n, firsts = self.shares.shape[1], np.diff(self.sample.household, prepend=-1) > 0
        homes, shares = np.bincount(self.component[firsts], minlength=n), self.shares
        means = np.bincount(self.component[member], amounts, n) / np.maximum(homes, 1)
        return self.households * (shares @ means / (shares @ (homes > 0) + 1e-12))[self.zone]


class PeopleGauge:
    """Measures tables of people. With what is `expected`, it clips each household's table.

    Few households are near the largest size, so a limit on the length of each one's table takes
    away little and saves much noise. The model says what it takes away, which is put back. The
    limit is the one with the least error in the worst cell, and that error is stated as the noise.
    """

    def __init__(
        self, people: Population, ledger: Ledger, expected: Expected | None = None
    ) -> None:
        self._people, self._ledger, self._expected = people, ledger, expected
        self._own_tables = lru_cache(maxsize=2)(_own_tables)
        self._wholes: dict[Tally, Measurement] = {}  # those of the root, which are clipped least
        self.has_clipped = False

    def __call__(
        self, tally: Tally, truth: np.ndarray, place: np.ndarray, rho: float, purpose: str
    ) -> Measurement:
        """`place` is each leaf's column in `truth`, or −1."""
        ledger, unit, most = self._ledger, self._ledger.budget.unit, tally.schema.max_household_size
        best = _Clipping(sensitivity(tally, unit) ** 2 / (2 * rho), most, np.ones((1, 1)))
        if self._expected and sensitivity(tally, unit) > 1 and truth.size:
            limits = np.geomspace(1, most, _LIMITS)[:-1]
            trials = (self._trial(self._expected, tally, place, limit, rho) for limit in limits)
            best = min(best, *trials, key=lambda trial: trial.variance)
        moved = sensitivity(tally, unit, best.limit)
        if best.limit == most:
            noisy = ledger.gaussian(truth, rho, purpose, moved / ledger.rows)
        else:
            self.has_clipped, purpose = True, f"{purpose}, clipped at {best.limit:.3g}"
            real, places = self._own_tables(self._people, tally), place[self._people.region]
            clipped = real.measure(places, truth.shape, best.limit, moved, ledger, rho, purpose)
            noisy = Measurement(clipped.counts * best.gains, math.sqrt(best.variance))
            if tally in self._wholes and place.min() >= 0:
                noisy = _checked(noisy, clipped, self._wholes[tally])
        if truth.shape[1] == 1 and place.min() >= 0:
            self._wholes.setdefault(tally, noisy)
        return noisy

    def _trial(
        self, expected: Expected, tally: Tally, place: np.ndarray, limit: float, rho: float
    ) -> "_Clipping":
        """The error is the noise, what is lost by chance, and what the model may misjudge."""
        tables = self._own_tables(expected.sample, tally)
        kept = tables.kept(limit)
        lost = tables.people - kept
        cell_kept, cell_lost, squares = (
            np.bincount(tables.cell, each, tally.size) for each in (kept, lost, lost**2)
        )
        households, place_kept, place_lost = (
            np.bincount(place + 1, each)[1:]
            for each in (
                expected.households,
                *(expected.by_leaf(x, tables.member) for x in (kept, lost)),
            )
        )
        # A rare cell, or an empty place, is taken to lose what the others do.
        usual = (lost.sum() + 1e-9) / kept.sum()
        by_cell = (cell_lost + _FEW_PEOPLE * usual) / (cell_kept + _FEW_PEOPLE)
        gains = 1 + np.outer(by_cell, (place_lost + usual) / (place_kept + 1) / usual)
        large, most = np.quantile(households, 0.9), tally.schema.max_household_size
        scale = large * (expected.sample.household_sizes().sum()) ** -1.0
        moved = sensitivity(tally, self._ledger.budget.unit, limit)
        variances = (gains.max(axis=1) * moved) ** 2 / (2 * rho)
        variances += scale * squares + _misjudged(
            scale * cell_lost, scale * (cell_lost + cell_kept)
        )
        unseen = _LARGEST_UNSEEN * large * (most - limit)
        return _Clipping(variances.max() + unseen * (most - limit) + unseen**2, limit, gains)


class _Clipping(NamedTuple):
    variance: float  # of the worst cell in a large place
    limit: float
    gains: np.ndarray  # (slots, places): what a clipped count is multiplied by


def _misjudged(lost: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The squared error of the model in what clipping takes from a count of `people`.

    A small loss is that of a few odd households, which the model knows least. It may be all wrong.
    """
    return np.minimum(lost**2, _MISJUDGED**2 * lost * people)


def _checked(restored: Measurement, clipped: Measurement, whole: Measurement) -> Measurement:
    """Correct what was put back by the gap between its sum and the measurement of the whole.

    The model errs alike in all places, so left alone its error would add up where noise cancels.
    """
    put_back = np.maximum(restored.counts - clipped.counts, 0)
    misjudged = _misjudged(put_back.sum(axis=1), np.maximum(restored.counts, 0).sum(axis=1))
    noise = whole.sigma**2 + put_back.shape[1] * restored.sigma**2
    error = (whole.counts[:, 0] - restored.counts.sum(axis=1)) * misjudged / (misjudged + noise)
    shares = put_back / np.maximum(put_back.sum(axis=1, keepdims=True), 1e-9)
    return Measurement(restored.counts + error[:, None] * shares, restored.sigma)


def _own_tables(people: Population, tally: Tally) -> OwnTables:
    assert people.household is not None
    return OwnTables.of(people.household, tally.slots(people.codes, len(people)))
