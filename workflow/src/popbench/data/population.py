"""People as integer codes. Real and synthetic records take the same form."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from popbench import limits
from popbench.data.schema import Schema
from popbench.data.whole_numbers import whole_numbers
from popbench.io.files import atomic_path


@dataclass(frozen=True, eq=False)
class Population:
    schema: Schema
    codes: np.ndarray  # (features, people): indices into each feature's labels
    region: np.ndarray  # (people,): indices into the hierarchy's leaves
    household: np.ndarray | None = None  # (people,): equal numbers live together
    # Public records with the same features. Their hierarchy is the first levels of this one.
    prior: "Population | None" = None
    weight: np.ndarray | None = None  # (people,): how many people each stands for
    name: str = ""  # the file that a prior came from, for the guarantee
    # By binned feature, (people,): the numbers as they were read, NaN for any other value.
    amounts: Mapping[int, np.ndarray] = field(default_factory=dict, repr=False)
    # (people,): in a table of counts, how many people each row is. Only the engine is given these.
    count: np.ndarray | None = None
    # Exact counts are the same for every seed and ε, so their makers keep them here.
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    paid_for: str = ""  # if a prior is an earlier release with a guarantee, sentences that say so

    def __post_init__(self) -> None:
        codes, region = np.asarray(self.codes), np.asarray(self.region)
        if region.ndim != 1 or codes.shape != (len(self.schema.features), len(region)):
            raise ValueError(f"codes must have the shape (features, people), not {codes.shape}")
        # Compiled loops index by these codes unchecked.
        for column, size in zip([*codes, region], self.schema.column_sizes, strict=True):
            if len(column) and not 0 <= column.min() <= column.max() < size:
                raise ValueError("a code lies outside the schema")
        object.__setattr__(self, "codes", np.ascontiguousarray(codes, dtype=np.uint16))
        object.__setattr__(self, "region", np.ascontiguousarray(region, dtype=np.int32))
        if any(len(numbers) != len(region) for numbers in self.amounts.values()):
            object.__setattr__(self, "amounts", {})  # `replace` gave it other people
        if self.weight is not None:
            if np.shape(self.weight) != region.shape:
                raise ValueError("there must be one weight for each person")
            object.__setattr__(self, "weight", np.ascontiguousarray(self.weight, dtype=np.float64))

    def __len__(self) -> int:
        return len(self.region)

    def column(self, index: int) -> np.ndarray:
        return self.region if index == self.schema.region_column else self.codes[index]

    def marginal(self, columns: Sequence[int]) -> np.ndarray:
        """The exact table of counts over some columns; `schema.region_column` is the region."""
        shape = [self.schema.column_sizes[index] for index in columns]
        cell = np.zeros(len(self), dtype=np.int64)
        for index, size in zip(columns, shape, strict=True):
            cell *= size
            cell += self.column(index)
        counts = np.bincount(cell, self.stands_for, minlength=math.prod(shape))
        return (counts if self.stands_for is None else whole_numbers(counts)).reshape(shape)

    @property
    def stands_for(self) -> np.ndarray | None:
        """What each row adds to a count, where that is not 1. Weighted rows have no `count`."""
        return self.weight if self.count is None else self.count

    @property
    def n_people(self) -> int:
        return len(self) if self.count is None else int(self.count.sum())

    def one_row_each(self) -> "Population":
        if self.count is None:
            return self
        fix = "A release of one complete table by fusion or topdown_tables, as Parquet, takes more."
        limits.check("People", self.n_people, limits.ROWS, fix)
        return replace(self, count=None).take(np.repeat(np.arange(len(self)), self.count))

    def household_sizes(self) -> np.ndarray:
        """The number of households of each size from 1 to the schema's largest."""
        members = np.ones(len(self), dtype=np.int64)
        if self.household is not None:
            members = np.unique(self.household, return_counts=True)[1]
        return np.bincount(members, minlength=self.schema.max_household_size + 1)[1:]

    def take(self, people: np.ndarray) -> "Population":
        household = None if self.household is None else self.household[people]
        weight = None if self.weight is None else self.weight[people]
        codes, region = self.codes[:, people], self.region[people]
        amounts = {feature: numbers[people] for feature, numbers in self.amounts.items()}
        count = None if self.count is None else self.count[people]
        rows = {"codes": codes, "region": region, "household": household, "weight": weight}
        return replace(self, **rows, amounts=amounts, count=count)  # type: ignore[arg-type]

    def down_to(self, depth: int) -> "Population":
        """The same people, with the regions of one level as the finest."""
        if depth == self.schema.hierarchy.n_levels - 1:
            return self
        region = self.schema.hierarchy.ancestors(depth)[self.region]
        return Population(self.schema.down_to(depth), self.codes, region, count=self.count)

    def of_leaves(self, kept: np.ndarray, schema: Schema) -> "Population":
        """Those who live in some of the leaves, given in rising order, which `schema` has."""
        place = np.full(self.schema.hierarchy.n_leaves, -1, dtype=np.int32)
        place[kept] = np.arange(len(kept))
        people, prior = self.take(np.flatnonzero(place[self.region] >= 0)), self.prior
        if prior is not None:
            depth = prior.schema.hierarchy.n_levels - 1
            above = np.unique(self.schema.hierarchy.ancestors(depth)[kept])
            prior = prior.of_leaves(above, schema.down_to(depth))
        return replace(people, schema=schema, region=place[people.region], prior=prior)

    def save(self, path: str | Path) -> None:
        with atomic_path(path) as scratch, open(scratch, "wb") as handle:
            np.savez(handle, **self._arrays())

    @classmethod
    def load(cls, path: str | Path) -> "Population":
        with np.load(path) as stored:
            return cls._from_arrays(stored)

    def _arrays(self, prefix: str = "") -> dict[str, Any]:
        arrays = {
            "paid_for": self.paid_for or None,
            "codes": self.codes,
            "region": self.region,
            "household": self.household,
            "weight": self.weight,
            "count": self.count,
            "name": self.name or None,
            "schema": np.frombuffer(json.dumps(self.schema.to_json()).encode(), np.uint8),
            **{f"amounts_{feature}": numbers for feature, numbers in self.amounts.items()},
        }
        own = {prefix + key: array for key, array in arrays.items() if array is not None}
        return own if self.prior is None else own | self.prior._arrays(prefix + "prior_")

    @classmethod
    def _from_arrays(cls, stored: Mapping[str, Any], prefix: str = "") -> "Population":
        has_prior = prefix + "prior_codes" in stored
        schema = Schema.from_json(json.loads(stored[prefix + "schema"].tobytes()))
        keys = {feature: f"{prefix}amounts_{feature}" for feature in range(len(schema.features))}
        return cls(
            schema,
            stored[prefix + "codes"],
            stored[prefix + "region"],
            stored.get(prefix + "household"),
            prior=cls._from_arrays(stored, prefix + "prior_") if has_prior else None,
            weight=stored.get(prefix + "weight"),
            count=stored.get(prefix + "count"),
            name=str(stored.get(prefix + "name", "")),
            amounts={feature: stored[key] for feature, key in keys.items() if key in stored},
            paid_for=str(stored.get(prefix + "paid_for", "")),
        )
