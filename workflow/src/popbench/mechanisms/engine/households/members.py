"""Whole households, from a model that has seen only one member of each.

The mixture gives a household's features H, and then each member's own given those. A member who is
not the head is tilted toward the head:

    P(x | H, head) ∝ Σ_k P(k | H) P(x | k) ψ(place, role, size) Π_f ψ_f(role, head_f, x_f)

The role is the relation to the head. The place is second or later, in order of role, so that a
role that only one member can have is kept to the second. The factors ψ are fitted, by iterative
proportional fitting, to noisy tables of the members over the whole population.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from popbench.data.households import both, derive, heads_of, inside, invalid_households, meets
from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query
from popbench.errors import PopbenchError
from popbench.mechanisms.engine.households.rows import HouseholdRows
from popbench.mechanisms.engine.households.sensitivity import OwnTables
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.records.drawing import draw_valid
from popbench.mechanisms.engine.small_counts import posterior
from popbench.mechanisms.rounding import draw
from popbench.privacy.ledger import Ledger, Measurement
from popbench.progress import with_progress

_CANDIDATES = 16  # components that a household's members choose among
_TRIES = 8  # to draw members who give the household the derived features that were drawn for it
_AT_ONCE = 20_000
_SIZE_CLASSES = 5
_MOST_CELLS = 200_000  # in a table of the head's value by the member's
_FITTING_STEPS, _DAMPING = 8, 0.6
_SHARE_FOR_SIZES = 0.05


@dataclass(frozen=True)
class Pool:
    """Valid households, each with its head first, and the component that each came from."""

    people: Population
    component: np.ndarray

    @property
    def household(self) -> np.ndarray:
        assert self.people.household is not None
        return self.people.household


class _Heads(NamedTuple):
    """Households that have no other members yet."""

    codes: np.ndarray  # (features, households)
    component: np.ndarray
    size: np.ndarray
    candidates: np.ndarray  # (households, any): components for the other members


class Members:
    """Learns the factors ψ, and draws households with them."""

    def __init__(self, rows: HouseholdRows, model: Mixture, rng: np.random.Generator) -> None:
        self._households = rows.households
        self._schema = replace(
            rows.schema.down_to(0),
            households=rows.households,
            max_household_size=rows.schema.max_household_size,
        )
        self._size, self._model, self._rng = rows.size, model, rng
        schema, (self._role, heads) = self._schema, rows.households.head[0]
        self._chances = np.split(model.chances.astype(float) + 1e-9, schema.offsets[1:-1])
        self._own = [f for f, feature in enumerate(schema.features) if not feature.per_household]
        self._is_head = np.isin(np.arange(schema.sizes[self._role]), heads)
        self._n_roles = max(len(self._is_head), 3)
        self._tail = 0.5 ** np.arange(schema.max_household_size - self._size.at_most + 1)
        related = (f for f in self._own if self._n_roles * schema.sizes[f] ** 2 <= _MOST_CELLS)
        self._tilts = {f: np.ones((self._n_roles, *[schema.sizes[f]] * 2)) for f in related}
        self._tilts[self._role] = np.ones((2, len(self._is_head), _SIZE_CLASSES))

    def learn(
        self, people: Population, households: float, rho: float, ledger: Ledger, n: int
    ) -> None:
        """Spend `rho` on the real households, and fit the factors on `n` drawn ones."""
        moved = 1.0 if ledger.budget.unit == "household" else math.sqrt(2)
        sizes = people.household_sizes()[self._size.at_most - 1 :]
        noisy = ledger.gaussian(
            sizes, rho * _SHARE_FOR_SIZES, "large households", moved / ledger.rows
        )
        guess = self._tail / self._tail.sum() * max(noisy.counts.sum(), 1)
        self._tail = _believed(noisy, guess) + 1e-6
        readings = {}
        for feature, tables in self._tables(people).items():
            shape, share = (self._tilts[feature].size, 1), (1 - _SHARE_FOR_SIZES) / len(self._tilts)
            purpose = f"members by their own and their head's {self._schema.features[feature].name}"
            place = np.zeros(len(people), dtype=int)
            readings[feature] = tables.measure(place, shape, 1, moved, ledger, rho * share, purpose)
        drawn, targets = self._households_drawn(n), {}
        for _ in with_progress(range(_FITTING_STEPS), "Fitting how members resemble their head"):
            for feature, tables in self._tables(self._filled(drawn, 2).people).items():
                tilt, scale = self._tilts[feature], households / n
                found = (np.bincount(tables.cell, tables.kept(1), tilt.size) + 0.2) * scale
                if feature not in targets:
                    guess = (
                        found
                        if feature == self._role
                        else _by_gap(readings[feature], found, tilt.shape)
                    )
                    targets[feature] = _believed(readings[feature], guess) + 0.2 * scale
                tilt *= (targets[feature] / found).clip(0.05, 20).reshape(tilt.shape) ** _DAMPING

    def pool(self, n: int) -> Pool:
        runs = with_progress(range(0, n, _AT_ONCE), "Drawing households")
        parts = [
            self._filled(self._households_drawn(min(_AT_ONCE, n - first)), _TRIES) for first in runs
        ]
        firsts = np.cumsum([0, *(len(part.component) for part in parts)])
        if not firsts[-1]:
            raise PopbenchError(
                "No household that fusion drew keeps all the rules under `impossible`. Check that "
                "they allow a household, or use topdown_tables."
            )
        codes = np.hstack([part.people.codes for part in parts])
        home = np.concatenate([part.household + n for part, n in zip(parts, firsts, strict=False)])
        people = Population(self._schema, codes, np.zeros(len(home)), home)
        return Pool(people, np.concatenate([part.component for part in parts]))

    def _tables(self, people: Population) -> dict[int, OwnTables]:
        """The tables that the factors are fitted to, over the members who are not heads."""
        assert people.household is not None
        codes, head = people.codes, heads_of(self._schema, people.codes, people.household)
        members = np.flatnonzero(head != np.arange(len(people)))
        members = members[np.lexsort((codes[self._role, members], head[members]))]
        head, role = head[members], codes[self._role, members].astype(int)
        place = (np.diff(head, prepend=-1) == 0).astype(int)
        size = np.minimum(np.bincount(head)[head], _SIZE_CLASSES) - 1
        tables = {}
        for f, tilt in self._tilts.items():
            kind = self._kind(place, role)
            at = (
                (place, role, size)
                if f == self._role
                else (kind, codes[f, head], codes[f, members])
            )
            own = OwnTables.of(head, np.ravel_multi_index(at, tilt.shape))
            tables[f] = replace(own, member=members[own.member])
        return tables

    def _kind(self, place: np.ndarray, role: np.ndarray) -> np.ndarray:
        """The role, or the place where the data only tells heads from others."""
        return role if len(self._is_head) > 2 else place + 0 * role

    def _chances_within(self, allowed: Query) -> dict[int, np.ndarray]:
        """(values, components) for each of a member's own features, and 0 where not allowed."""
        chances = {f: self._chances[f] for f in self._own}
        for f, codes in allowed:
            if f in chances:
                chances[f] = chances[f] * np.isin(np.arange(len(chances[f])), codes)[:, None]
        return chances

    def _households_drawn(self, n: int) -> _Heads:
        schema, rng, households = self._schema, self._rng, self._households
        weights = self._model.people.sum(axis=0, keepdims=True).astype(float)
        component = draw(np.zeros(n), weights, rng)
        codes = draw_valid(self._model, schema, component, rng)
        is_outside = meets(schema, codes, households.outside)
        size = np.minimum(codes[self._size.feature].astype(int) + 1, self._size.at_most)
        size += (size == self._size.at_most) * draw(np.zeros(n), self._tail[None], rng)
        size[is_outside] = 1

        shared = [f for f in range(len(schema.sizes)) if f not in self._own]
        kinds, kind = np.unique(codes[shared], axis=1, return_inverse=True)
        logs = np.log(weights + 1e-12).astype(np.float32).repeat(kinds.shape[1], axis=0)
        for feature, own in zip(shared, kinds, strict=True):
            logs += np.log(self._chances[feature], dtype=np.float32)[own]
        given = np.exp(logs - logs.max(axis=1, keepdims=True))
        of_heads = self._chances[self._role][self._is_head].sum(axis=0).astype(np.float32)
        others = draw(kind.repeat(_CANDIDATES), given * (1.001 - of_heads), rng).reshape(n, -1)

        # Where the member that was drawn is no head, a head is drawn in their place.
        new = np.flatnonzero(~(meets(schema, codes, households.head) | is_outside))
        source = draw(kind[new], given * of_heads, rng)
        for feature, chances in self._chances_within(both(households.head, inside(schema))).items():
            codes[feature, new] = draw(source, chances.T, rng)
        for each in households.derived:
            if each.of_head in self._own and each.of_head is not None:
                fits = ~is_outside & (codes[each.feature] < schema.sizes[each.of_head])
                codes[each.of_head, fits] = codes[each.feature, fits]
        return _Heads(codes, component, size, others)

    def _filled(self, drawn: _Heads, tries: int) -> Pool:
        """Households whose members never give the drawn counts take the counts that they give."""
        heads, component, size, candidates = drawn
        schema, home = self._schema, np.repeat(np.arange(len(size)), size)
        place = np.arange(len(home)) - (np.cumsum(size) - size)[home]
        wanted, codes = heads[:, home], heads[:, home]
        counted = [each.feature for each in self._households.derived if each.members]
        rows = np.arange(len(home))
        for _ in range(tries):
            others = rows[place[rows] > 0]
            own = home[others]
            codes[:, others] = self._others(
                heads[:, own], place[others] > 1, size[own], candidates[own]
            )
            codes[:, rows] = found = derive(schema, codes[:, rows], home[rows])
            is_wrong = (found[counted] != wanted[counted][:, rows]).any(axis=0)
            is_wrong |= rules_of(schema).first_broken(found) >= 0
            if not len(rows := rows[np.isin(home[rows], home[rows[is_wrong]])]):
                break
        people = Population(schema, codes, np.zeros(len(home)), home)
        is_valid = ~invalid_households(people)
        kept = people.take(np.flatnonzero(is_valid[home]))
        return Pool(
            replace(kept, household=(np.cumsum(is_valid) - 1)[home[is_valid[home]]]),
            component[is_valid],
        )

    def _others(
        self, head: np.ndarray, is_later: np.ndarray, size: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """(features, members) codes. A role is drawn for each candidate, and then a candidate."""
        place, rng = is_later.astype(int)[:, None], self._rng
        chances = self._chances_within(inside(self._schema))
        of_roles = chances[self._role] * ~self._is_head[:, None] + 1e-30
        of_roles /= of_roles.sum(axis=0)
        # (places × size classes × components, roles)
        tilted = self._tilts[self._role].transpose(0, 2, 1)[:, :, None] * of_roles.T
        tilted = tilted.reshape(-1, len(of_roles))
        situation = place * _SIZE_CLASSES + np.minimum(size - 1, _SIZE_CLASSES)[:, None] - 1
        group = situation * of_roles.shape[1] + candidates
        role = draw(group.ravel(), tilted, rng).reshape(group.shape)
        weights, kind = tilted.sum(axis=1)[group], self._kind(place, role)
        related = [f for f in self._tilts if f != self._role]
        for f in related:
            weights *= (self._tilts[f] @ chances[f])[kind, head[f][:, None], candidates]
        chosen = np.arange(len(size)), _one_of(weights, rng)
        codes, component, kind = head.copy(), candidates[chosen], kind[chosen]
        for f in self._own:
            own = chances[f].T[component] * (self._tilts[f][kind, head[f]] if f in related else 1)
            codes[f] = role[chosen] if f == self._role else _one_of(own, rng)
        return codes


def _one_of(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each row, in proportion to its weight."""
    ends = weights.cumsum(axis=1)
    return (ends[:, :-1] < rng.random((len(ends), 1)) * ends[:, -1:]).sum(axis=1)


def _by_gap(noisy: Measurement, guess: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The guess times a factor for each role and gap between the head's code and the member's.

    Members are often like their head, or a generation apart. A cell alone is too noisy to show it.
    """
    role, theirs, own = np.indices(shape).reshape(3, -1)
    group, variances = (role * 2 + 1) * shape[1] + own - theirs, noisy.sigma**2 + (0.2 * guess) ** 2
    seen, expected = (
        np.bincount(group, guess * x / variances) for x in (noisy.counts.ravel(), guess)
    )
    return guess * ((seen + 0.3) / (expected + 0.3)).clip(0.02)[group]


def _believed(noisy: Measurement, guess: np.ndarray) -> np.ndarray:
    readings = noisy.counts.ravel().astype(float)
    return np.maximum(posterior(readings, np.full(len(guess), noisy.sigma**2), guess).means, 0)
