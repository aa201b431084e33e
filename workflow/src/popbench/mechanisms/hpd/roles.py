"""The mixture where households have heads, and its expected counts.

A component holds a distribution for the region, the size and each shared feature. For each feature
of people it holds one for the head, one for the other members, who are drawn independently, and one
for people in group quarters. Derived features have none: they follow from the members.

With π the size's distribution and Gₙ that of the capped counts among n other members, the expected
number of people in one household who satisfy a query is

    Σₛ πₛ [ Σ_a P(head: query, a) Gₛ₋₁(D − a)
            + (s − 1) Σ_a,b P(head: a) P(other: query, b) Gₛ₋₂(D − a − b) ]

where D holds the counts that the query admits, and a and b say which counts a member adds to.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from popbench.data.households import both, inside, negations
from popbench.data.rules import rules_of
from popbench.data.schema import Derived, Query, Schema
from popbench.mechanisms.mixture.kernels import add_log_gradient, f32, products

HEAD, OTHER, OUTSIDE = range(3)

Form = tuple[tuple[int, float], ...]  # a weighted sum of rows
Term = tuple[int, ...]  # a product of forms, by their numbers


class Polynomials:
    """Sums of products of linear forms in the rows of a (rows, components) array."""

    def __init__(self, sums: Sequence[Sequence[Term]], forms: Sequence[Form], rows: int) -> None:
        terms = list(itertools.chain(*sums))
        self._terms = np.full((len(terms), max([1, *map(len, terms)])), len(forms))
        for row, term in zip(self._terms, terms, strict=True):
            row[: len(term)] = term
        self._forms = _matrix([*forms, ()], rows)  # the last stands for 1
        starts = np.cumsum([0, *map(len, sums)])
        ones = np.ones(len(terms), dtype=f32)
        self._sums = sparse.csr_array(
            (ones, np.arange(len(terms)), starts), (len(sums), len(terms))
        )

    def values(self, rows: np.ndarray) -> np.ndarray:
        """(sums, components)."""
        self._factors = self._forms @ rows
        self._factors[-1] = 1
        self._products = products(self._factors, self._terms)
        return self._sums @ self._products

    def gradient(self, upstream: np.ndarray) -> np.ndarray:
        """In the rows that `values` was last given."""
        in_logs = np.zeros_like(self._factors)
        add_log_gradient(self._products, self._sums.T @ upstream, self._terms, in_logs)
        return self._forms.T @ (in_logs / np.maximum(self._factors, f32(1e-30)))


def _matrix(forms: Sequence[Form], rows: int) -> sparse.csr_array:
    entries = np.array(list(itertools.chain(*forms))).reshape(-1, 2)
    parts = entries[:, 1].astype(f32), entries[:, 0].astype(int), np.cumsum([0, *map(len, forms)])
    return sparse.csr_array(parts, (len(forms), rows))


class Box(NamedTuple):
    """People who all add to the same counts."""

    query: Query
    adds: np.ndarray  # (counts,): 0 or 1


class RoleRows:
    """The rows of a (values, components) array: each role's features, regions, then sizes.

    The last size stands for a person in group quarters, if there can be any.
    """

    def __init__(self, schema: Schema) -> None:
        households, allows = schema.households, rules_of(schema).allows
        assert households is not None
        self.schema, self.households = schema, households
        self.derived = {each.feature: each for each in households.derived}
        kinds = {
            HEAD: [households.head],
            OTHER: [both(inside(schema), query) for query in negations(schema, households.head)],
            OUTSIDE: [households.outside] if households.outside else [],
        }
        # A role has only the codes that the rules leave it. Members share the head's.
        self.blocks: dict[tuple[int, int], list[int]] = {}
        for role, queries in kinds.items():
            possible = [q for q in queries if all(codes for _, codes in q) and allows(q)]
            for f, feature in enumerate(schema.features) if possible else ():
                if f not in self.derived and not (role == OTHER and feature.per_household):
                    cells = [
                        [both(q, ((f, (c,)),)) for q in possible] for c in range(schema.sizes[f])
                    ]
                    self.blocks[role, f] = [
                        code
                        for code, each in enumerate(cells)
                        if any(dict(cell)[f] and allows(cell) for cell in each)
                    ]
        self.roles = {role for role, _ in self.blocks}
        self.largest = schema.max_household_size if OTHER in self.roles else 1
        self.members = np.array([*range(1, self.largest + 1), *[1] * (OUTSIDE in self.roles)], f32)
        lengths = [*map(len, self.blocks.values()), schema.hierarchy.n_leaves, len(self.members)]
        self.offsets = np.cumsum([0, *lengths])
        self.rows = int(self.offsets[-1])
        self.starts = dict(zip(self.blocks, self.offsets.tolist(), strict=False))
        self.regions = slice(self.offsets[-3], self.offsets[-2])
        self.sizes = slice(self.offsets[-2], self.rows)


class ExpectedCounts:
    """Queries as polynomials in the chances and in πₛGₛ₋₁ and πₛGₛ₋₂, which are stacked below."""

    def __init__(self, layout: RoleRows) -> None:
        self.layout = layout
        self._counts = [each for each in layout.derived.values() if each.members]
        self._tops = np.array([each.at_most for each in self._counts], dtype=int)
        self._states = np.array(list(np.ndindex(*self._tops + 1)), dtype=int)  # (states, counts)
        self._forms: dict[Form, int] = {}
        self._compiled: dict[Query, list[Term]] = {}
        by_adds: dict[tuple[int, ...], list[Term]] = {}
        for box in self._boxes(self._counts):
            by_adds.setdefault(tuple(box.adds), []).extend(self._chance(OTHER, box.query))
        self._classes = Polynomials(list(by_adds.values()), list(self._forms), layout.rows)
        after = np.minimum(self._states + np.array(list(by_adds), dtype=int)[:, None], self._tops)
        # (classes, states): the state once a member of that class has joined.
        self._next = (after[:, :, None] == self._states).all(axis=-1).argmax(axis=-1)

    def polynomials(self, queries: Sequence[Query]) -> Polynomials:
        for query in queries:
            if query not in self._compiled:
                self._compiled[query] = list(self._terms(query))
        rows = self.layout.rows + 2 * self.layout.largest * len(self._states)
        return Polynomials([self._compiled[query] for query in queries], list(self._forms), rows)

    def stacked(self, chances: np.ndarray) -> np.ndarray:
        """The rows that `polynomials` are in."""
        largest, classes = self.layout.largest, self._classes.values(chances)
        # Row n + 1 is Gₙ, so that G₋₁ = 0 has a place.
        self._g = g = np.zeros((largest + 1, len(self._states), chances.shape[1]), dtype=f32)
        g[1, 0] = 1
        for n in range(2, largest + 1):
            for chance, following in zip(classes, self._next, strict=True):
                for state, after in enumerate(following):
                    g[n, after] += chance * g[n - 1, state]
            g[n][g[n] < 1e-15] = 0
        self._sizes = chances[self.layout.sizes][:largest, None]
        joint = [(self._sizes * part).reshape(-1, chances.shape[1]) for part in (g[1:], g[:-1])]
        return np.concatenate([chances, *joint])

    def gradient(self, by_stacked: np.ndarray) -> np.ndarray:
        """In the chances that `stacked` was last given. ∂Gₙ/∂p(b) is n Gₙ₋₁, moved by b."""
        layout, g = self.layout, self._g
        by_chances = by_stacked[: layout.rows]
        first, second = by_stacked[layout.rows :].reshape(2, *g[1:].shape)
        by_chances[layout.sizes][: layout.largest] += (first * g[1:] + second * g[:-1]).sum(axis=1)
        by_g = first * self._sizes
        by_g[:-1] += (second * self._sizes)[1:]
        fewer = g[:-1] * np.arange(layout.largest, dtype=f32)[:, None, None]
        by_classes = np.array([(by_g[:, after] * fewer).sum(axis=(0, 1)) for after in self._next])
        return by_chances + self._classes.gradient(by_classes)

    def _terms(self, query: Query) -> Iterator[Term]:
        layout, features = self.layout, self.layout.schema.features
        own = tuple((f, codes) for f, codes in query if not features[f].per_household)
        declared = tuple((f, codes) for f, codes in query if f not in layout.derived)
        derived = [(layout.derived[f], codes) for f, codes in query if f in layout.derived]
        copies = [((d.of_head, codes),) for d, codes in derived if d.of_head is not None]
        home = both(tuple(c for c in declared if c not in own), *copies)
        counts = [(each, codes) for each, codes in derived if each.members is not None]
        boxes = self._boxes([each for each, _ in counts if each.members])
        for a in boxes:
            factors = self._chance(HEAD, both(home, own, a.query)), self._joint(0, counts, a.adds)
            yield from _multiplied(*factors)
            for b in boxes:
                head, other = self._chance(HEAD, both(home, a.query)), both(own, b.query)
                joint = self._joint(1, counts, a.adds + b.adds)
                yield from _multiplied(head, self._chance(OTHER, other), joint)
        blanks = dict(layout.households.blanks)
        if OUTSIDE in layout.roles and all(blanks[d.feature][0] in codes for d, codes in derived):
            yield from _multiplied(
                self._chance(OUTSIDE, declared), self._form([(layout.rows - 1, 1)])
            )

    def _boxes(self, counts: list[Derived]) -> list[Box]:
        """Everyone, in disjoint parts that these counts do not split."""
        schema, boxes = self.layout.schema, [Box((), np.zeros(len(self._counts), dtype=int))]
        for count in counts:
            members, one = count.members or (), [each is count for each in self._counts]
            others = [
                both(members[:i], fails) for i, fails in enumerate(negations(schema, members))
            ]
            parts = [(members, np.array(one)), *((query, 0) for query in others)]
            split = (
                Box(both(b.query, query), b.adds + adds) for b in boxes for query, adds in parts
            )
            boxes = [box for box in split if all(codes for _, codes in box.query)]
        return boxes

    def _chance(self, role: int, query: Query) -> list[Term]:
        """That a person in this role satisfies a query: one term, or none if it is 0."""
        factors = []
        for f, codes in query if role in self.layout.roles else ():
            block, start = self.layout.blocks[role, f], self.layout.starts[role, f]
            rows = [(start + place, 1.0) for place, code in enumerate(block) if code in codes]
            factors += [self._form(rows)] if len(rows) < len(block) else []
        return list(_multiplied(*factors)) if role in self.layout.roles else []

    def _joint(
        self, other: int, counts: list[tuple[Derived, tuple[int, ...]]], adds: np.ndarray
    ) -> list[Term]:
        """The chance of the admitted counts, given what the head, and one `other`, add."""
        sizes = np.arange(1, self.layout.largest + 1)
        weights = np.outer(sizes - 1 if other else sizes > 0, np.ones(len(self._states)))
        for count, codes in counts:
            if count.members:
                place = self._counts.index(count)
                weights *= np.isin(count.code_of(self._states[:, place] + adds[place]), codes)
            else:
                weights *= np.isin(count.code_of(sizes), codes)[:, None]
        rows, start = np.flatnonzero(weights), self.layout.rows + other * weights.size
        return self._form(list(zip((start + rows).tolist(), weights.flat[rows], strict=True)))

    def _form(self, rows: list[tuple[int, float]]) -> list[Term]:
        return [(self._forms.setdefault(tuple(rows), len(self._forms)),)] if rows else []


def _multiplied(*factors: list[Term]) -> Iterator[Term]:
    return (sum(terms, ()) for terms in itertools.product(*factors))
