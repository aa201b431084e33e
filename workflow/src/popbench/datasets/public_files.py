"""Files that a config declares public: the prior, and the check that none is the private file."""

import filecmp
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from popbench.config.dataset import DatasetConfig
from popbench.data.encoding import encode_people
from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.datasets.constraints import check_constraints
from popbench.errors import PopbenchError
from popbench.io.tables import read_table

_LAST_YEAR = "Use records that are already published, such as last year's."


def refuse_private_files(dataset: DatasetConfig, private: Iterable[str | Path]) -> None:
    """What is read from a public file is published without noise."""
    public = [("prior", dataset.prior, _LAST_YEAR)]
    public += [("inhabited", dataset.inhabited, "Use a public list, such as a housing register.")]
    if dataset.domains == "public":
        fix = "Use a public list of regions, or set `domains: from_data`."
        public += [("hierarchy", level.file, fix) for level in dataset.hierarchy]
    secrets = [file for path in private for file in _files_in(path)]
    for key, path, fix in public:
        for file in _files_in(path) if path else ():
            if any(filecmp.cmp(file, secret, shallow=False) for secret in secrets):
                raise PopbenchError(
                    f"{path} is the private data, or a copy of it, but `{key}` needs a public "
                    f"file: what it holds is not protected. {fix}"
                )


def with_prior(people: Population, dataset: DatasetConfig) -> Population:
    if dataset.prior is None:
        return people
    prior = _read_prior(dataset.prior, people.schema)
    if len(prior) == len(people) and np.array_equal(_sorted(prior), _sorted(people)):
        raise PopbenchError(
            f"{dataset.prior} holds the same records as the private data, but `prior` needs a "
            f"public file: what it holds is not protected. {_LAST_YEAR}"
        )
    return replace(people, prior=prior)


def _read_prior(path: str, schema: Schema) -> Population:
    levels = schema.hierarchy.columns
    table = read_table(path, [feature.name for feature in schema.features], optional=levels)
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Fill it, or remove `prior`.")
    depth = next((d for d, column in enumerate(levels) if column not in table), len(levels))
    tops = Hierarchy.from_leaves(levels[:depth], (leaf[:depth] for leaf in schema.hierarchy.leaves))
    own = Schema(schema.features, tops, impossible=schema.impossible)
    fix = "A prior keeps to the dataset's values and regions; its region columns may be left out."
    prior = encode_people(table, own, path, fix)
    check_constraints(table, prior, path)
    return replace(prior, name=Path(path).name)


def _sorted(people: Population) -> np.ndarray:
    return people.codes[:, np.lexsort(people.codes)]


def _files_in(path: str | Path) -> Iterator[Path]:
    """A file, or a folder's files. Pipes are passed over, since a look would use them up."""
    for file in Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]:
        if file.is_file() and file.stat().st_size:
            yield file
