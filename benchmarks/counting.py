"""Counting a workload at every node, beside one pandas group-by for each feature set."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import popbench
from benchmarks import inputs
from benchmarks.harness import Row, measure, median_of


def with_pandas(frame: pd.DataFrame, workload: popbench.Workload) -> np.ndarray:
    hierarchy = workload.schema.hierarchy
    rows_of = defaultdict(list)
    for row, query in enumerate(workload.queries):
        rows_of[tuple(feature for feature, _ in query)].append(row)
    leaves = np.zeros((len(workload), hierarchy.n_leaves), dtype=np.int64)
    for features, rows in rows_of.items():
        sizes = frame.groupby([*features, "region"], sort=False).size()
        cells = [tuple(codes[0] for _, codes in workload.queries[row]) for row in rows]
        wanted = [(*cell, leaf) for cell in cells for leaf in range(hierarchy.n_leaves)]
        leaves[rows] = sizes.reindex(wanted, fill_value=0).to_numpy().reshape(len(rows), -1)
    return hierarchy.aggregate(leaves)


@cache
def run(data: Path) -> list[Row]:
    people, workload = inputs.population(data), inputs.workload(data)
    frame = pd.DataFrame({**dict(enumerate(people.codes)), "region": people.region})
    ours = median_of(5, lambda: popbench.count(inputs.without_cache(people), workload))
    peer = measure(lambda: with_pandas(frame, workload))
    part = f"counting {len(workload):,} queries, bitsets built afresh"
    same = np.array_equal(ours.result, peer.result)
    return [Row(part, ours, "pandas group-by", peer, "20×", "the same counts", same)]
