"""The table of sensitivity bounds in docs/results.md.

Run as `python -m benchmarks.sensitivity_bounds`. It needs no data, only the features' sizes.
"""

import time

from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Feature, Schema
from popbench.queries.random import Draw, random_workloads
from popbench.queries.sensitivity import prove_sensitivity
from popbench.seeding import generator

NEW_YORK = (10, 2, 9, 6, 5, 3, 5, 25, 5, 3, 7, 10, 7, 13, 7, 10, 7, 2, 2, 2, 5)
STATES = (7, 25, 5, 2, 2, 5, 2, 2, 2, 3, 9)
WIDEST = (2, 3, 5, 7, 10) * 40
DRAWS: tuple[Draw, ...] = ("cells", "feature_sets")
PAPER = [(1, 137), (2, 1295), (3, 3196)]


def row(sizes: tuple[int, ...], k: int, queries: int, draw: Draw) -> str:
    features = tuple(Feature(str(f), tuple(map(str, range(n)))) for f, n in enumerate(sizes))
    schema = Schema(features, Hierarchy.from_leaves([], []))
    workload = random_workloads(schema, k, queries, generator("sensitivity"), draw)[0]
    start = time.process_time()
    found = prove_sensitivity(workload)
    return (
        f"| {len(sizes)} | {k} | {len(workload):,} | `{draw}` | {found.loose:,} | {found.bound:,} "
        f"| {found.attained:,} | {time.process_time() - start:.1f} |"
    )


def main() -> None:
    row(STATES, 3, 1000, "cells")  # loads the compiled code
    cases = [(NEW_YORK, k, queries, draw) for k, queries in PAPER for draw in DRAWS]
    cases += [(STATES, k, queries, draw) for k, queries in PAPER for draw in DRAWS]
    cases += [(NEW_YORK, 3, queries, "feature_sets") for queries in (10, 100, 1000, 10_000, 30_000)]
    cases += [(WIDEST, 3, 1_000_000, "feature_sets")]
    print("| features | k | queries | draw | loose | bound | attained | core-seconds |")
    print("|--:|--:|--:|---|--:|--:|--:|--:|")
    for case in cases:
        print(row(*case), flush=True)


if __name__ == "__main__":
    main()
