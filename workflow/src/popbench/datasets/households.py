"""From the rows of a person file, and of a household file, to people who live in households."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.common.wording import counted, listed
from popbench.config.dataset import DatasetConfig
from popbench.config.household import GROUP_QUARTERS, HouseholdConfig
from popbench.data.encoding import encode_people, household_numbers
from popbench.data.hierarchy import Hierarchy
from popbench.data.households import derive, heads_of, meets
from popbench.data.population import Population
from popbench.data.regions import encode_regions
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.io.pins import notes_of
from popbench.io.tables import read_table, rows_at_fault

_NO_REGIONS = Hierarchy.from_leaves((), ())


@dataclass(frozen=True)
class Rows:
    """A file's table, and each person's row in it, which is −1 for those who have none."""

    table: pd.DataFrame
    path: str | Path
    of_person: np.ndarray

    def of(self, people: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows that some people have, and each one's place among those."""
        rows, used = self.of_person[people], np.zeros(len(self.table), dtype=bool)
        used[rows] = True
        return (self.table, rows) if used.all() else (self.table[used], np.cumsum(used)[rows] - 1)

    @property
    def fix(self) -> str:
        doubt = notes_of(self.table).encoding_doubt
        return f"Correct the file, or add it to the config. {doubt}".strip()


def read_homes(dataset: DatasetConfig) -> pd.DataFrame | None:
    """The household file, with whichever of the dataset's columns it has."""
    if dataset.household is None or (file := dataset.household.file) is None:
        return None
    named = [*(level.column for level in dataset.hierarchy), *dataset.features]
    named += [dataset.weight.column] if dataset.weight else []
    columns = dataset.household.columns
    homes = read_table(file.path, columns, optional=named, pins=file.pins, values_are_declared=True)
    if not len(homes):
        raise PopbenchError(f"{file.path} has a header but no rows. Export it again.")
    return homes


def left_to_homes(dataset: DatasetConfig, homes: pd.DataFrame | None) -> list[str]:
    """The columns that the person file need not have."""
    if homes is None or dataset.household is None:
        return []
    added = [GROUP_QUARTERS] * (dataset.household.group_quarters == "no_row")
    columns = dict.fromkeys([*homes, *dataset.household.features, *added])
    return [column for column in columns if column not in dataset.household.columns]


class HouseholdReader:
    """Vacant homes, which are rows of the household file that have no member, are never read."""

    def __init__(
        self,
        table: pd.DataFrame,
        homes: pd.DataFrame | None,
        dataset: DatasetConfig,
        schema: Schema,
        path: str | Path,
    ) -> None:
        assert dataset.household is not None
        self.config: HouseholdConfig = dataset.household
        self.dataset, self.schema = dataset, schema
        self.people = Rows(table, path, np.arange(len(table)))
        self.homes: Rows | None = None
        if homes is None:
            (self.number,) = household_numbers([table], self.config.columns)
        else:
            self._join(homes)
        self.codes = np.zeros((len(schema.features), len(table)), dtype=np.uint16)
        self.amounts: dict[int, np.ndarray] = {}

    def read(self) -> tuple[Population, np.ndarray]:
        """Everyone in the file, and the positions of those who stay once `oversize` is applied."""
        schema, households = self.schema, self.schema.households
        outside = self._read_features()
        self._refuse_blank(self.people, (self.number < 0) & ~outside)
        own = self.number.max(initial=0) + 1 + np.arange(len(outside))
        self.number = pd.factorize(np.where(outside, own, self.number))[0]
        first = np.unique(self.number, return_index=True)[1][self.number]
        region = self._read_regions(outside)
        self._refuse(
            region != region[first],
            "with members in two regions",
            "If the numbers start again in each region, put the region's code in front of them, "
            "or list the region's column under `household.column` too.",
        )
        for index, feature in enumerate(schema.features):
            if feature.hidden:
                self.codes[index] = (first == self.people.of_person) & ~outside
            elif feature.per_household:
                self._refuse(
                    self.codes[index] != self.codes[index, first],
                    f"with members who differ in '{feature.name}'",
                    "Correct the file, or take the feature out of `household.features`.",
                )
        if households:
            self._check_heads(outside)
            first = heads_of(schema, self.codes, self.number)
            for derived in households.derived:
                if derived.of_head in self.amounts:
                    heads = self.amounts[derived.of_head][first]
                    self.amounts[derived.feature] = np.where(outside, np.nan, heads)
        people = Population(schema, self.codes, region, self.number, amounts=self.amounts)
        if len(kept := self._kept(first)) < len(people):
            people = people.take(kept)
        assert people.household is not None
        return replace(people, codes=derive(schema, people.codes, people.household)), kept

    def source_of(self, *columns: str) -> Rows:
        """The person file if it has all of these columns, or else the household file."""
        if all(column in self.people.table for column in columns):
            return self.people
        assert self.homes is not None
        if lacking := [column for column in columns if column not in self.homes.table]:
            raise PopbenchError(
                f"Neither {self.people.path} nor {self.homes.path} has all of the region columns. "
                f"Add '{lacking[0]}' to {self.homes.path}."
            )
        if (wrong := self.homes.of_person < 0).any():
            raise PopbenchError(
                f"{self.people.path}: people with no household row have no '{columns[-1]}', which "
                f"only {self.homes.path} holds ({rows_at_fault(self.people.table, wrong)}). Add "
                "that column to the person file."
            )
        return self.homes

    def check_weights(self, weight: np.ndarray, kept: np.ndarray) -> None:
        """`weight` is that of the people who are `kept`."""
        assert self.schema.weight is not None
        _, first, home = np.unique(self.number[kept], return_index=True, return_inverse=True)
        column, differs = self.schema.weight.column, np.zeros(len(self.number), dtype=bool)
        if self.schema.weight.per_household:
            differs[kept] = weight != weight[first][home]
            fix = "Correct the file, or take the weight out of `household.features`."
            self._refuse(differs, f"with members who differ in '{column}'", fix)
        elif self.schema.households:
            differs[kept] = (weight > 0) != (weight[first] > 0)[home]
            fix = "They would be left out of it. Give them weights, or use the household's weight."
            self._refuse(differs, f"in which only some members have 0 in '{column}'", fix)

    def _join(self, homes: pd.DataFrame) -> None:
        assert self.config.file is not None
        table, columns, path = self.people.table, self.config.columns, self.config.file.path
        zeros = any(notes_of(part).pins.ignore_leading_zeros for part in (table, homes))
        for name in self.config.features:
            if name not in table and name not in homes:
                raise PopbenchError(
                    f"Neither {path} nor {self.people.path} has a column '{name}'. Correct the "
                    "name, or take it out of the config."
                )
        self.number, theirs = household_numbers([table, homes], columns, zeros)
        listing = Rows(homes, path, np.arange(len(homes)))
        self._refuse_blank(listing, theirs < 0)
        if (again := pd.Index(theirs).duplicated()).any():
            raise PopbenchError(
                f"{path}: a household is listed again ({self._where(homes, again)}). Keep one row "
                "for each, or list every column that names a household under `household.column`."
            )
        self.homes = replace(listing, of_person=pd.Index(theirs).get_indexer(self.number))

    def _read_features(self) -> np.ndarray:
        """Fill in the declared features, and return who is in no household."""
        schema, households = self.schema, self.schema.households
        declared = range(len(self.dataset.features))
        everyone = np.ones(len(self.number), dtype=bool)
        marker = [feature for feature, _ in households.outside or ()] if households else []
        personal = [f for f in declared if not schema.features[f].per_household or f in marker]
        own = [f for f in personal if schema.features[f].name in self.people.table]
        self._encode(self.people, own, everyone)
        if self.homes is not None:
            for name in [schema.features[f].name for f in personal if f not in own + marker]:
                raise PopbenchError(
                    f"{self.people.path} has no column '{name}', but {self.homes.path} does. If it "
                    "is a feature of the household, list it under `household.features`."
                )
            homeless = self.homes.of_person < 0
            if self.config.group_quarters == "no_row":
                self.codes[[f.name for f in schema.features].index(GROUP_QUARTERS)] = homeless
            elif set(marker) <= set(own):
                outside = meets(schema, self.codes, households.outside if households else None)
                self._refuse_homeless(homeless & ~outside)
            else:
                self._refuse_homeless(homeless)
                self._encode(self.homes, marker, everyone)
        outside = meets(schema, self.codes, households.outside if households else None)
        shared = [f for f in declared if f not in personal]
        here = [f for f in shared if schema.features[f].name in self.people.table]
        self._encode(self.people, here, ~outside)
        if self.homes is not None:
            ours = self.codes[here]
            there = [f for f in shared if schema.features[f].name in self.homes.table]
            self._encode(self.homes, there, ~outside)
            for feature, codes in zip(here, ours, strict=True):
                self._refuse_unlike(codes != self.codes[feature], schema.features[feature].name)
        return outside

    def _encode(self, rows: Rows, features: list[int], people: np.ndarray) -> None:
        if not features:
            return
        as_declared = []
        for feature in (self.schema.features[index] for index in features):
            # The blank that was added for people outside households is not for members.
            blank = self.dataset.features[feature.name].missing
            labels = tuple(label for label in feature.labels if label or blank)
            as_declared.append(replace(feature, labels=labels))
        table, place = rows.of(people)
        read = encode_people(table, Schema(tuple(as_declared), _NO_REGIONS), rows.path, rows.fix)
        for index, feature_index in enumerate(features):
            self.codes[feature_index, people] = read.codes[index, place]
            if index in read.amounts:
                self.amounts[feature_index] = np.full(len(people), np.nan, dtype=np.float32)
                self.amounts[feature_index][people] = read.amounts[index][place]

    def _read_regions(self, outside: np.ndarray) -> np.ndarray:
        hierarchy = self.schema.hierarchy

        def regions(rows: Rows, people: np.ndarray) -> np.ndarray:
            table, place = rows.of(people)
            return encode_regions(table, hierarchy, rows.path, rows.fix)[place]

        source = self.source_of(*hierarchy.columns)
        region = regions(source, np.ones_like(outside))
        homes = self.homes
        if homes and source is not homes and set(hierarchy.columns) <= set(homes.table):
            wrong = np.zeros_like(outside)
            wrong[~outside] = regions(homes, ~outside) != region[~outside]
            self._refuse_unlike(wrong, "/".join(hierarchy.columns))
        return region

    def _check_heads(self, outside: np.ndarray) -> None:
        assert self.schema.households is not None
        is_head = meets(self.schema, self.codes, self.schema.households.head)
        heads = np.bincount(self.number, is_head)[self.number]
        fix = "Exactly one member must meet `household.head`. Correct the file or the condition"
        self._refuse(
            (heads == 0) & ~outside,
            "with no head",
            f"{fix}. If these people live in an institution, set `household.group_quarters`.",
        )
        self._refuse(
            (heads > 1) & is_head,
            "with more than one head",
            f"{fix}. If a dwelling can hold several households, list every column that names one "
            "under `household.column`.",
        )

    def _kept(self, head: np.ndarray) -> np.ndarray:
        """A household's fate depends on its own rows alone."""
        largest, sizes = self.schema.max_household_size, np.bincount(self.number)
        over, position = sizes[self.number] > largest, self.people.of_person
        if self.config.oversize == "refuse" or not over.any():
            self._refuse(
                over,
                f"with more than {largest} people",
                f"The largest has {sizes.max(initial=0):,}. Raise `max_size`, or set `oversize: "
                "trim` or `oversize: drop` beside it.",
            )
            return position
        if self.config.oversize == "trim":
            order = np.lexsort([head != position, self.number])
            over[order] = position - (np.cumsum(sizes) - sizes)[self.number[order]] >= largest
        if over.all():
            raise PopbenchError(
                f"{self.people.path}: every household has more than {largest} people, so "
                "`oversize: drop` leaves nobody. Raise `max_size`."
            )
        print(
            f"{self.people.path}: `oversize: {self.config.oversize}` leaves out "
            f"{over.sum():,} of {len(over):,} people, from "
            f"{counted(int((sizes > largest).sum()), 'household')} of more than {largest}. "
            "Keep this warning confidential.",
            file=sys.stderr,
        )
        return np.flatnonzero(~over)

    def _where(self, table: pd.DataFrame, wrong: np.ndarray) -> str:
        name = ", ".join(f"'{table[c].iloc[wrong.argmax()][:60]}'" for c in self.config.columns)
        return f"{rows_at_fault(table, wrong)}: {name}"

    def _refuse(self, wrong: np.ndarray, fault: str, fix: str) -> None:
        if wrong.any():
            columns = [f"'{column}'" for column in self.config.columns]
            raise PopbenchError(
                f"{self.people.path}: in column{'s' * (len(columns) > 1)} {listed(columns)}, "
                f"{counted(len(np.unique(self.number[wrong])), 'household')} {fault} "
                f"({self._where(self.people.table, wrong)}). {fix}"
            )

    def _refuse_blank(self, rows: Rows, wrong: np.ndarray) -> None:
        if wrong.any():
            row = rows.table.iloc[wrong.argmax()]
            column = next(column for column in self.config.columns if row[column] == "")
            fix = "Give each person who lives alone a household of their own."
            raise PopbenchError(
                f"{rows.path}: the household column '{column}' is blank in "
                f"{rows_at_fault(rows.table, wrong)}. "
                + (fix if rows is self.people else "Fill it in, or remove the row.")
            )

    def _refuse_homeless(self, wrong: np.ndarray) -> None:
        assert self.homes is not None
        self._refuse_blank(self.people, wrong & (self.number < 0))
        if wrong.any():
            table = self.people.table
            ours, theirs = household_numbers([table, self.homes.table], self.config.columns, True)
            fix = "Add the row, or set `group_quarters: no_row` if such people are in no household."
            if ours[wrong.argmax()] in theirs:
                pins = notes_of(table).pins
                fix = "The files differ in leading zeros." + pins.advice(
                    "If those mean nothing", "ignore_leading_zeros", True
                )
            raise PopbenchError(
                f"{self.people.path}: a member's household has no row in {self.homes.path} "
                f"({self._where(table, wrong)}). {fix}"
            )

    def _refuse_unlike(self, wrong: np.ndarray, column: str) -> None:
        assert self.homes is not None
        if wrong.any():
            theirs = np.arange(len(self.homes.table)) == self.homes.of_person[wrong.argmax()]
            raise PopbenchError(
                f"{self.people.path}: a member differs in '{column}' "
                f"({self._where(self.people.table, wrong)}) from the household's row in "
                f"{self.homes.path} ({rows_at_fault(self.homes.table, theirs)}). Correct one."
            )
