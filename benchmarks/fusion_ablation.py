"""What each part of fusion buys, on the states that it was tuned on.

Run as `python -m benchmarks.fusion_ablation DATA`.
"""

import sys
from dataclasses import replace

import numpy as np

import popbench
from popbench.config.loading import parse_config
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.stages import fuse
from popbench.metrics.quality import quality
from popbench.privacy.noise import SeededNoise
from popbench.seeding import generator

SEEDS = 1
WITHOUT = {
    "nothing": {},
    "averaging of fits": {"fits": 1},
    "whitening": {"whitening": 0, "pairs_whitening": 0},
    "clipping below the longest probe": {"clipped_share": 0, "pairs_clipped_share": 0},
    "restoring the clipped weight": {"restore_clipped": False},
    "the workload's sketch": {"workload_share": 0},
    "regional tilts": {"tilt_spread": 1e-3, "region_spread": 0.7},
    "medians and polishing": {"median": False, "polish_sweeps": 0},
}


def scores(population: popbench.Population, design: Design, epsilon: float) -> str:
    splits = popbench.random_workloads(population.schema, 3, 3196, generator(0), "feature_sets")
    found = []
    for seed in range(SEEDS):
        noise = SeededNoise(generator("noise", seed))
        ledger = popbench.Ledger(popbench.Budget(epsilon, 1e-10), "zcdp", noise)
        made = fuse(population, splits[0], ledger, generator("fit", seed), design)
        errors = [np.abs(made.answer(s) - popbench.count(population, s)).mean() for s in splits]
        found.append([*errors, quality(population, made.records)["pair"]])
    known, unknown, pair = np.mean(found, axis=0)
    return f"{known:.2f} | {unknown:.2f} | {pair:.4f}"


def main() -> None:
    source = {"kind": "acs_parquet", "year": 2024, "states": ["PA"]}
    study = parse_config({"data_dir": sys.argv[1], "datasets": {"pa": {"source": source}}}, "")
    population = popbench.load_population(study, "pa")
    print("| without | ε | known | unknown | Pair |\n|---|--:|--:|--:|--:|")
    trials = [(name, 1, changes) for name, changes in WITHOUT.items()]
    trials += [("nothing", 30, {}), ("direct counts", 30, {"direct_threshold": 1e12})]
    for name, epsilon, changes in trials:
        row = scores(population, replace(Design(), **changes), epsilon)
        print(f"| {name} | {epsilon} | {row} |", flush=True)


if __name__ == "__main__":
    main()
