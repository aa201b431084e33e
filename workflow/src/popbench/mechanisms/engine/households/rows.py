"""One row for each household. Someone in group quarters has a row too."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from popbench.data.households import both, derive, implies, inside
from popbench.data.population import Population
from popbench.data.schema import Derived, Feature, Households, Query, Schema
from popbench.queries.tables import Table

_LARGEST_CLASS = 7  # of sizes, where the config has none


def counts_households(schema: Schema, query: Query) -> bool:
    """Whether only heads can satisfy it."""
    return schema.households is not None and implies(query, schema.households.head)


@dataclass(frozen=True)
class HouseholdRows:
    """A row is any one member, so it needs a copy of each `copied` feature of the head's."""

    people: Schema
    copied: tuple[int, ...]

    @classmethod
    def for_tables(cls, schema: Schema, tables: Iterable[Table]) -> "HouseholdRows":
        plain = cls(schema, ())
        named = {f for table in tables for cell in table.cells for f, _ in plain._of_head(cell)}
        return cls(schema, tuple(sorted(named)))

    @property
    def households(self) -> Households:
        assert self.schema.households is not None
        return self.schema.households

    @cached_property
    def schema(self) -> Schema:
        """The people's, then the copies, and then the size if the config derives none."""
        old, features = self.people.households, list(self.people.features)
        assert old is not None
        derived = list(old.derived)
        for feature in self.copied:
            derived.append(Derived(len(features), of_head=feature))
            own = features[feature]
            features.append(Feature(f"{own.name} of the head", own.labels, per_household=True))
        largest = min(self.people.max_household_size, _LARGEST_CLASS)
        if not any(each.members == () and each.at_most >= min(largest, 4) for each in derived):
            derived.append(Derived(len(features), (), largest))
            features.append(Feature("size", tuple(map(str, range(1, largest + 1))), True))
        households = replace(old, derived=tuple(derived))
        return replace(self.people, features=(*features,), households=households, exact_depth=None)

    @property
    def size(self) -> Derived:
        sizes = (each for each in self.households.derived if each.members == ())
        return max(sizes, key=lambda each: each.at_most)

    def extended(self, people: Population) -> Population:
        """The people with the added features. They may be in `only_inhabited`."""
        assert people.household is not None
        schema = self.schema.only_inhabited
        added = np.zeros((len(schema.sizes) - len(people.codes), len(people)), dtype=np.uint16)
        codes = derive(schema, np.vstack([people.codes, added]), people.household)
        return Population(schema, codes, people.region, people.household)

    def query(self, of_people: Query) -> Query | None:
        """A query that counts heads, as one that counts rows. It is None for any other."""
        own = self._of_head(of_people)
        if not counts_households(self.people, of_people) or {*dict(own)} - {*self.copied}:
            return None
        shared = tuple(
            (f, codes) for f, codes in of_people if self.people.features[f].per_household
        )
        return both(inside(self.people), shared, tuple((self._copy(f), codes) for f, codes in own))

    def table(self, table: Table) -> Table:
        """A table of households, as a table of rows."""
        axes = tuple(replace(axis, feature=self._copy(axis.feature)) for axis in table.axes)
        universe = self.query(table.cells[0]) or ()
        universe = tuple((f, codes) for f, codes in universe if all(a.feature != f for a in axes))
        return replace(table, axes=axes, universe=universe, summary=None)

    def _copy(self, feature: int) -> int:
        is_copied = feature in self.copied
        return len(self.people.sizes) + self.copied.index(feature) if is_copied else feature

    def _of_head(self, query: Query) -> Query:
        """The conditions on the head's own features that not every head meets."""
        assert self.people.households is not None
        given = both(self.people.households.head, inside(self.people))
        return tuple(
            (feature, codes)
            for feature, codes in self.people.plainest(query)
            if not (
                self.people.features[feature].per_household or implies(given, ((feature, codes),))
            )
        )


def one_of_each(people: Population, rng: np.random.Generator | None = None) -> Population:
    """The first member of each household, or one drawn with no regard to any other household."""
    assert people.household is not None
    _, home, sizes = np.unique(people.household, return_inverse=True, return_counts=True)
    chosen = np.cumsum(sizes) - sizes + ((rng.random(len(sizes)) * sizes).astype(int) if rng else 0)
    return replace(people.take(np.argsort(home, kind="stable")[chosen]), household=None)
