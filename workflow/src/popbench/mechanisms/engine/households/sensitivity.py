"""How far one protected unit can move a table of people. docs/privacy.md has the proofs."""

import math
from dataclasses import dataclass

import numpy as np

from popbench.data.population import Population
from popbench.privacy.ledger import Ledger, Measurement
from popbench.queries.tallies import Tally

_TOKENS = 64  # for each person, since only whole numbers can be measured
_MISJUDGED = 0.25  # the share by which the model may be wrong about what clipping takes away
_LARGEST_UNSEEN = 3e-4  # of households, which may be as large and alike as is allowed
_LIMITS = 12  # that are tried
_PLANNED_LIMIT = 3.5  # what the plan expects, before there is a model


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


def planned_sensitivity(tally: Tally, unit: str, is_clipped: bool) -> float:
    return sensitivity(tally, unit, _PLANNED_LIMIT if is_clipped else math.inf)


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


class PeopleGauge:
    """Measures tables of people. Given `modelled` households, it clips each household's table.

    Few households are near the largest size, so a limit on the length of each one's table takes
    away little and saves much noise. The model says what it takes away, which is put back. The
    limit is the one with the least error in the worst cell, and that error is stated as the noise.
    """

    def __init__(
        self,
        people: Population,
        ledger: Ledger,
        modelled: Population | None = None,
        households: np.ndarray | None = None,
    ) -> None:
        """`households` is the estimated number in each leaf."""
        self._people, self._ledger, self._modelled = people, ledger, modelled
        self._households, self.has_clipped = households, False
        self._tables: tuple[Tally, OwnTables, OwnTables] | None = None

    def __call__(
        self, tally: Tally, truth: np.ndarray, place: np.ndarray, rho: float, purpose: str
    ) -> Measurement:
        """`place` is each leaf's column in `truth`, or −1."""
        ledger, unit, most = self._ledger, self._ledger.budget.unit, tally.schema.max_household_size
        if self._modelled is None or self._households is None or sensitivity(tally, unit) == 1:
            return ledger.gaussian(truth, rho, purpose, sensitivity(tally, unit) / ledger.rows)
        real, modelled = self._own_tables(tally)
        in_places = np.bincount(place + 1, self._households, truth.shape[1] + 1)[1:]
        large = np.quantile(in_places, 0.9) if len(in_places) else 0.0
        scale = large / len(np.unique(self._modelled.household))  # type: ignore[arg-type]
        trials = []
        for limit in [*np.geomspace(1, most, _LIMITS)[:-1], most]:
            kept = modelled.kept(limit)
            lost = modelled.people - kept
            of_kept, of_lost, squares = (
                np.bincount(modelled.cell, each, tally.size) for each in (kept, lost, lost**2)
            )
            # A rare cell is taken to lose what the others do.
            gain = 1 + (of_lost + 100 * lost.sum() / kept.sum()) / (of_kept + 100)
            unseen = _LARGEST_UNSEEN * large * (most - limit)
            variances = (gain * sensitivity(tally, unit, limit)) ** 2 / (2 * rho)
            variances += scale * squares + (_MISJUDGED * scale * of_lost) ** 2
            trials.append((variances.max() + unseen * (most - limit) + unseen**2, limit, gain))
        variance, limit, gain = min(trials, key=lambda trial: trial[0])
        moved, region = sensitivity(tally, unit, limit), place[self._people.region]
        if limit == most:
            return ledger.gaussian(truth, rho, purpose, moved / ledger.rows)
        self.has_clipped, purpose = True, f"{purpose}, clipped at {limit:.3g}"
        noisy = real.measure(region, truth.shape, limit, moved, ledger, rho, purpose)
        return Measurement(noisy.counts * gain[:, None], math.sqrt(variance))

    def _own_tables(self, tally: Tally) -> tuple[OwnTables, OwnTables]:
        """The real households', and the model's."""
        if self._tables is None or self._tables[0] is not tally:
            real, modelled = (
                OwnTables.of(each.household, tally.slots(each.codes, len(each)))  # type: ignore[union-attr, arg-type]
                for each in (self._people, self._modelled)
            )
            self._tables = tally, real, modelled
        return self._tables[1:]
