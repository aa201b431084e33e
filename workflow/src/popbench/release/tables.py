"""A release's records and counts, in the user's own column names and labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.data.hierarchy import RegionPath
from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.io.tables import write_parts, write_table
from popbench.io.text import fold
from popbench.progress import with_progress
from popbench.queries.workload import Workload

_ROWS_IN_A_PART = 1_000_000


def write_records(records: Population, path: Path, rng: np.random.Generator) -> None:
    """Rows are shuffled and households renumbered, so that neither carries anything over."""
    schema = records.schema
    group = np.arange(len(records)) if records.household is None else records.household
    shuffled = rng.permutation(len(records))[np.unique(group, return_inverse=True)[1]]
    people = records.take(np.lexsort((rng.random(len(records)), shuffled, records.region)))
    columns = _region_columns(schema.hierarchy.columns, schema.hierarchy.leaves)
    table = pd.DataFrame({name: codes[people.region] for name, codes in columns.items()})
    if schema.household_column and people.household is not None:
        table[schema.household_column] = pd.factorize(people.household)[0] + 1
    features = {
        feature.name: pd.Categorical(feature.labels)[codes]
        for feature, codes in zip(schema.features, people.codes, strict=True)
    }
    write_table(pd.DataFrame({**table, **features}), path)


def write_counts(workload: Workload, answers: np.ndarray, path: Path) -> None:
    """One row for each region and query. Regions above the finest have blank finer columns."""
    hierarchy = workload.schema.hierarchy
    if answers.shape != (len(workload), hierarchy.n_nodes):
        raise PopbenchError(
            f"The mechanism's answers have the shape {answers.shape}, not (queries, regions) = "
            f"{(len(workload), hierarchy.n_nodes)}. Correct its `answer`."
        )
    regions = _region_columns(hierarchy.columns, hierarchy.paths)
    queries = pd.Categorical([workload.describe(index) for index in range(len(workload))])
    level, query, count = (_unused(name, hierarchy.columns) for name in ("level", "query", "count"))
    step = max(_ROWS_IN_A_PART // len(workload), 1)

    def parts() -> Iterator[pd.DataFrame]:
        for start in with_progress(range(0, hierarchy.n_nodes, step), "Writing counts"):
            block = answers[:, start : start + step].T
            nodes = np.repeat(np.arange(start, start + len(block)), len(workload))
            yield pd.DataFrame(
                {
                    level: hierarchy.depths[nodes],
                    **{name: codes[nodes] for name, codes in regions.items()},
                    query: queries[np.tile(np.arange(len(workload)), len(block))],
                    count: block.ravel(),
                }
            )

    write_parts(parts(), path)


def _region_columns(
    columns: Sequence[str], paths: Sequence[RegionPath]
) -> dict[str, pd.Categorical]:
    return {
        column: pd.Categorical([path[depth] if depth < len(path) else "" for path in paths])
        for depth, column in enumerate(columns)
    }


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(name + "_", taken) if name in map(fold, taken) else name
