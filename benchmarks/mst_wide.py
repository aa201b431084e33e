"""MST on a simulated million people, in 200,000 regions and with a feature of 4,000 values.

Run as `python -m benchmarks.mst_wide`.
"""

import time

import numpy as np

import popbench
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Feature, Schema
from popbench.mechanisms.mst import MST
from popbench.usage import peak_mib

PEOPLE, REGIONS, SIZES = 1_000_000, 200_000, (4000, 2, 5, 10)


def main() -> None:
    rng = np.random.default_rng(0)
    features = tuple(Feature(f"f{n}", tuple(map(str, range(n)))) for n in SIZES)
    schema = Schema(features, Hierarchy(("block",), tuple((str(i),) for i in range(REGIONS))))
    sizes = rng.lognormal(0, 1.5, REGIONS)
    region = rng.choice(REGIONS, PEOPLE, p=sizes / sizes.sum())
    codes = [
        np.where(rng.random(PEOPLE) < 0.5, region % n, rng.integers(n, size=PEOPLE)) for n in SIZES
    ]
    people = popbench.Population(schema, np.array(codes), region)
    for epsilon in (1, 10):
        start, budget = time.process_time(), popbench.Budget(epsilon)
        made = popbench.make_release(MST(), people, popbench.Workload(schema, ()), budget, rng)
        seconds = time.process_time() - start
        print(
            f"ε = {epsilon}: {len(made.records):,} records, {seconds:.0f} s, {peak_mib():.0f} MiB"
        )


if __name__ == "__main__":
    main()
