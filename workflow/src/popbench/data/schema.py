"""What is public about a dataset: its features, their values and its regions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from popbench.data.hierarchy import Hierarchy

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Condition = tuple[int, tuple[int, ...]]  # a feature and the sorted codes that it may take
Query = tuple[Condition, ...]  # conditions on distinct features, sorted; () counts everyone


def query_from_json(stored: list[Any]) -> Query:
    return tuple((feature, tuple(codes)) for feature, codes in stored)


@dataclass(frozen=True)
class Feature:
    """A column and the label of each of its codes. The blank value's label is ''."""

    name: str
    labels: tuple[str, ...]
    per_household: bool = False
    titles: tuple[str, ...] = ()  # what tables print in place of the labels, if anything
    heading: str = ""  # likewise, in place of the name
    hidden: bool = False  # popbench's own mark of a household's first member; in no file

    def title(self, code: int) -> str:
        return (self.titles or self.labels)[code]


@dataclass(frozen=True)
class Rule:
    """Nobody satisfies `query`."""

    text: str  # as the user wrote it
    query: Query
    implied: bool = False  # by the definitions of households, so that no user wrote it


@dataclass(frozen=True)
class Derived:
    """A household's feature: how many `members` it has, up to `at_most`, or its head's code."""

    feature: int
    members: Query | None = None
    at_most: int = 0
    of_head: int | None = None

    @property
    def least(self) -> int:
        """The count that code 0 stands for. No household has the size 0."""
        return int(self.members == ())

    def code_of(self, members: Any) -> Any:
        """For a number of members, or an array of them."""
        return np.clip(members, self.least, self.at_most) - self.least


@dataclass(frozen=True)
class Households:
    head: Query  # met by one member of each household, and by nobody outside
    derived: tuple[Derived, ...] = ()
    outside: Query | None = None  # one condition, met by people in group quarters
    # Their one code in each shared and derived feature, but for the feature that `outside` names.
    blanks: Query = ()

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Households":
        def query(conditions: list[Any] | None) -> Any:
            return None if conditions is None else query_from_json(conditions)

        derived = tuple(Derived(**d | {"members": query(d["members"])}) for d in stored["derived"])
        return cls(
            query(stored["head"]), derived, query(stored["outside"]), query(stored["blanks"])
        )


@dataclass(frozen=True)
class Weighting:
    """A column of survey weights, and the public edges of their bands."""

    column: str
    bins: tuple[float, ...]
    per_household: bool = False  # if so, all members have the same weight


@dataclass(frozen=True, eq=False)
class Geography:
    """Areas, such as districts, that are sums of leaves but need not nest in the hierarchy."""

    column: str
    names: tuple[str, ...]
    of_leaf: np.ndarray  # each leaf's place in `names`, or −1 if it is in no area

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Geography)
            and (self.column, self.names) == (other.column, other.names)
            and np.array_equal(self.of_leaf, other.of_leaf)
        )

    def __hash__(self) -> int:
        return hash((self.column, self.names))

    def of_leaves(self, kept: np.ndarray) -> "Geography":
        """With only some of the leaves, and the areas that hold any of them."""
        used, places = np.unique(np.append(-1, self.of_leaf[kept]), return_inverse=True)
        return Geography(self.column, tuple(self.names[area] for area in used[1:]), places[1:] - 1)

    @cached_property
    def members(self) -> "csr_array":
        """(areas, leaves) ones."""
        from scipy.sparse import csr_array

        leaves, shape = np.flatnonzero(self.of_leaf >= 0), (len(self.names), len(self.of_leaf))
        return csr_array((np.ones_like(leaves), (self.of_leaf[leaves], leaves)), shape)


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    hierarchy: Hierarchy
    household_column: str | tuple[str, ...] | None = None
    max_household_size: int = 1
    impossible: tuple[Rule, ...] = ()
    exact_depth: int | None = None  # populations are published exactly down to this level
    uninhabited: tuple[int, ...] = ()  # leaves where nobody can live
    weight: Weighting | None = None
    leaks: tuple[str, ...] = ()  # sentences on what in this schema was read from private data
    areas: tuple[Geography, ...] = ()
    households: Households | None = None  # None where households have no heads

    @property
    def household_columns(self) -> tuple[str, ...]:
        column = self.household_column
        return (column,) if isinstance(column, str) else column or ()

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(feature.labels) for feature in self.features)

    @cached_property
    def column_sizes(self) -> tuple[int, ...]:
        """The features' sizes, then the number of leaf regions."""
        return (*self.sizes, self.hierarchy.n_leaves)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each feature starts when all values of all features are laid end to end."""
        return np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int64)

    @cached_property
    def inhabited(self) -> np.ndarray:
        """For each leaf, whether anyone can live there."""
        is_inhabited = np.ones(self.hierarchy.n_leaves, dtype=bool)
        is_inhabited[list(self.uninhabited)] = False
        return is_inhabited

    @property
    def is_constrained(self) -> bool:
        return bool(self.impossible or self.uninhabited) or self.exact_depth is not None

    @property
    def region_column(self) -> int:
        """The region's index where it counts as a column, after the features."""
        return len(self.features)

    @cached_property
    def inhabited_nodes(self) -> np.ndarray:
        """Whether anyone can live in each node of the hierarchy."""
        return self.hierarchy.aggregate(self.inhabited.astype(np.int64)) > 0

    @cached_property
    def only_inhabited(self) -> "Schema":
        """The schema without the regions where nobody can live."""
        if not self.uninhabited:
            return self
        return self.of_leaves(np.flatnonzero(self.inhabited))

    def of_leaves(self, kept: np.ndarray) -> "Schema":
        """With only some of the leaves, given in rising order."""
        areas = tuple(geography.of_leaves(kept) for geography in self.areas)
        empty = tuple(np.flatnonzero(~self.inhabited[kept]).tolist())
        return replace(self, hierarchy=self.hierarchy.subtree(kept), uninhabited=empty, areas=areas)

    def in_all_nodes(self, levels: Sequence[np.ndarray]) -> np.ndarray:
        """(..., nodes) from arrays for the first levels of `only_inhabited`, and 0 elsewhere."""
        values = np.concatenate(levels, axis=-1)
        if values.shape[-1] == self.hierarchy.n_nodes:
            return values
        whole = np.zeros((*values.shape[:-1], self.hierarchy.n_nodes), dtype=values.dtype)
        whole[..., np.flatnonzero(self.inhabited_nodes)[: values.shape[-1]]] = values
        return whole

    def in_inhabited_levels(self, values: np.ndarray) -> list[np.ndarray]:
        """The inverse of `in_all_nodes`, for (..., nodes) that cover the first levels."""
        if self.uninhabited:
            values = values[..., self.inhabited_nodes[: values.shape[-1]]]
        return self.only_inhabited.hierarchy.by_level(values)

    def down_to(self, depth: int) -> "Schema":
        """The features and rules, with only the first levels of regions."""
        return Schema(self.features, self.hierarchy.down_to(depth), impossible=self.impossible)

    def plainest(self, query: Query) -> Query:
        """Without the conditions that everyone meets, so that equal counts are equal queries."""
        return tuple((f, codes) for f, codes in query if len(codes) < self.sizes[f])

    def to_json(self) -> dict[str, Any]:
        # `asdict` copies deeply, which takes seconds for a large hierarchy.
        small = asdict(replace(self, hierarchy=Hierarchy((), ()), uninhabited=(), areas=()))
        tree = self.hierarchy.to_json()
        areas = [(each.column, each.names, each.of_leaf.tolist()) for each in self.areas]
        return small | {"hierarchy": tree, "uninhabited": self.uninhabited, "areas": areas}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        tree, weight = stored["hierarchy"], stored.get("weight")
        column, homes = stored["household_column"], stored.get("households")
        return cls(
            tuple(
                Feature(
                    f["name"],
                    tuple(f["labels"]),
                    f["per_household"],
                    tuple(f.get("titles", ())),
                    f.get("heading", ""),
                    f.get("hidden", False),
                )
                for f in stored["features"]
            ),
            Hierarchy.from_json(tree),
            tuple(column) if isinstance(column, list) else column,
            stored["max_household_size"],
            tuple(
                Rule(r["text"], query_from_json(r["query"]), r.get("implied", False))
                for r in stored.get("impossible", ())
            ),
            stored.get("exact_depth"),
            tuple(stored.get("uninhabited", ())),
            Weighting(**weight | {"bins": tuple(weight["bins"])}) if weight else None,
            tuple(stored.get("leaks", ())),
            tuple(Geography(c, (*n,), np.array(of)) for c, n, of in stored.get("areas", ())),
            households=Households.from_json(homes) if homes else None,
        )
