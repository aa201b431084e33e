"""Files that a config declares public: the prior, and the check that none is the private file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.dataset import DatasetConfig
from popbench.config.table_source import TableSource
from popbench.data.encoding import encode_records, record_columns
from popbench.data.hierarchy import Hierarchy
from popbench.data.labels import meaning
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.data.weights import read_weights
from popbench.datasets.constraints import check_constraints
from popbench.datasets.earlier_release import EarlierRelease
from popbench.datasets.people import counts_of, expand_counts
from popbench.datasets.redistricting_files import is_redistricting_zip
from popbench.errors import PopbenchError
from popbench.io.formats import table_files
from popbench.io.tables import read_table
from popbench.privacy.public_files import NotPublic, refuse_private


def refuse_private_files(dataset: DatasetConfig, private: list[str]) -> None:
    """What is read from a public file is published without noise."""
    for key, path in [("prior", dataset.prior), *_region_lists(dataset)]:
        for file in table_files(path) if path else ():
            refuse_private(file, private, f"`{key}`")


def refuse_private_rows(
    dataset: DatasetConfig, private: pd.DataFrame, regions: Sequence[str], features: Sequence[str]
) -> None:
    """Refuse a list of regions that holds the private rows, in whatever format or order.

    `private` is as `read_people` gives it. The list of a DataFrame's regions has no file to be
    compared with, and a file may have been saved again or have lost some columns.
    """
    count = dataset.source.count if isinstance(dataset.source, TableSource) else None
    for key, path in _region_lists(dataset):
        listed = read_table(path, optional=[*regions, *features, *filter(None, [count])])
        shared, rows = [name for name in (*regions, *features) if name in listed], private
        shared = [name for name in shared if name in private]
        if count:
            if count not in listed:
                continue
            rows = private.assign(**{count: private[count].astype("str")})
            shared.append(count)
        # Region columns alone give the private rows away only by repeating just as they do.
        only_regions = set(shared) <= set(regions)
        if not shared or len(listed) < len(rows) or (only_regions and len(listed) > len(rows)):
            continue
        ours, theirs = _tallies(rows, listed, shared)
        if (ours <= theirs).all() and not (only_regions and ours.max(initial=0) <= 1):
            raise NotPublic(path, f"`{key}`")


def _region_lists(dataset: DatasetConfig) -> list[tuple[str, str]]:
    # Of the Census's zip, `areas` reads only the public geography.
    areas = [each.file for each in dataset.areas if not is_redistricting_zip(each.file or "")]
    public = [("inhabited", dataset.inhabited), *(("areas", file) for file in areas)]
    if dataset.domains == "public":
        public += [("hierarchy", level.file) for level in dataset.hierarchy]
    return [(key, path) for key, path in dict.fromkeys(public) if path]


def _tallies(first: pd.DataFrame, second: pd.DataFrame, columns: list[str]) -> list[np.ndarray]:
    """How often each distinct row is in each table. Two spellings of a value count as one."""
    row = np.zeros(len(first) + len(second), dtype=np.int64)
    for name in columns:
        numbers: dict[object, int] = {}
        parts = []
        for cells in (pd.Categorical(table[name]) for table in (first, second)):
            own = [numbers.setdefault(meaning(text), len(numbers)) for text in cells.categories]
            parts.append(np.array(own, dtype=np.int64)[cells.codes])
        row = pd.factorize(row * len(numbers) + np.concatenate(parts))[0]
    return [np.bincount(part, minlength=len(row)) for part in np.split(row, [len(first)])]


def with_prior(people: Population, dataset: DatasetConfig) -> Population:
    if dataset.prior is None:
        return people
    if earlier := EarlierRelease.named_by(dataset.prior):
        records = _read_prior(str(earlier.records), people.schema, earlier.count)
        return replace(people, prior=earlier.described(records))
    count = dataset.source.count if isinstance(dataset.source, TableSource) else None
    prior = _read_prior(dataset.prior, people.schema, count)
    if len(prior) == people.n_people and np.array_equal(_sorted(prior), _sorted(people)):
        raise PopbenchError(
            f"{dataset.prior} holds the same records as the private data, but `prior` needs a "
            "public file: what it holds is not protected. Use records that are already published."
        )
    return replace(people, prior=prior)


def _read_prior(path: str, schema: Schema, count: str | None) -> Population:
    levels = schema.hierarchy.columns
    optional = [*levels, *filter(None, [count, schema.weight.column if schema.weight else None])]
    features, of_households = record_columns(schema)
    table = read_table(path, features, optional=[*optional, *of_households])
    if count and count in table:
        table = expand_counts(table, counts_of(table, count, path), path)
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Fill it, or remove `prior`.")
    depth = next((d for d, column in enumerate(levels) if column not in table), len(levels))
    tops = Hierarchy.from_leaves(levels[:depth], (leaf[:depth] for leaf in schema.hierarchy.leaves))
    own = Schema(schema.features, tops, impossible=schema.impossible, weight=schema.weight)
    if schema.households:
        own = replace(own, household_column=schema.household_column, households=schema.households)
        own = replace(own, max_household_size=schema.max_household_size)
    fix = "A prior keeps to the dataset's values and regions; its region columns may be left out."
    prior = encode_records(table, own, path, fix)
    check_constraints(table, prior, path)
    if schema.weight and schema.weight.column in table:
        prior = replace(prior, weight=read_weights(table, schema.weight.column, path))
    return replace(prior, name=Path(path).name)


def _sorted(people: Population) -> np.ndarray:
    codes = people.one_row_each().codes
    return codes[:, np.lexsort(codes)]
