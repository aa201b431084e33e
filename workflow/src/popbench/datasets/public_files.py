"""Files that a config declares public: the prior, and the check that none is the private file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from popbench.config.dataset import DatasetConfig
from popbench.config.table_source import TableSource
from popbench.data.encoding import encode_people
from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.data.weights import read_weights
from popbench.datasets.constraints import check_constraints
from popbench.datasets.people import expand_counts
from popbench.errors import PopbenchError
from popbench.io.formats import table_files
from popbench.io.tables import read_table
from popbench.privacy.public_files import refuse_private


def refuse_private_files(dataset: DatasetConfig, private: list[str]) -> None:
    """What is read from a public file is published without noise."""
    public = [("prior", dataset.prior), ("inhabited", dataset.inhabited)]
    if dataset.domains == "public":
        public += [("hierarchy", level.file) for level in dataset.hierarchy]
    for key, path in public:
        for file in table_files(path) if path else ():
            refuse_private(file, private, f"`{key}`")


def with_prior(people: Population, dataset: DatasetConfig) -> Population:
    if dataset.prior is None:
        return people
    count = dataset.source.count if isinstance(dataset.source, TableSource) else None
    prior = _read_prior(dataset.prior, people.schema, count)
    if len(prior) == len(people) and np.array_equal(_sorted(prior), _sorted(people)):
        raise PopbenchError(
            f"{dataset.prior} holds the same records as the private data, but `prior` needs a "
            "public file: what it holds is not protected. Use records that are already published."
        )
    return replace(people, prior=prior)


def _read_prior(path: str, schema: Schema, count: str | None) -> Population:
    levels = schema.hierarchy.columns
    optional = [*levels, *filter(None, [count, schema.weight.column if schema.weight else None])]
    table = read_table(path, [feature.name for feature in schema.features], optional=optional)
    if count and count in table:
        table = expand_counts(table, count, path)
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Fill it, or remove `prior`.")
    depth = next((d for d, column in enumerate(levels) if column not in table), len(levels))
    tops = Hierarchy.from_leaves(levels[:depth], (leaf[:depth] for leaf in schema.hierarchy.leaves))
    own = Schema(schema.features, tops, impossible=schema.impossible, weight=schema.weight)
    fix = "A prior keeps to the dataset's values and regions; its region columns may be left out."
    prior = encode_people(table, own, path, fix)
    check_constraints(table, prior, path)
    if schema.weight and schema.weight.column in table:
        prior = replace(prior, weight=read_weights(table, schema.weight.column, path))
    return replace(prior, name=Path(path).name)


def _sorted(people: Population) -> np.ndarray:
    return people.codes[:, np.lexsort(people.codes)]
