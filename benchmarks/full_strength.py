"""One release by AIM or HPD on the headline workload at ε = 1, with its error and its cost.

Run as `python -m benchmarks.full_strength DATA ny24 hpd_gen measure=table steps=15`. With
`--rules`, the dataset declares the rules of the Census dictionary.
"""

import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import popbench
from benchmarks import inputs
from popbench.config.loading import parse_config
from popbench.config.study import WorkloadConfig
from popbench.datasets.workloads import study_workloads
from popbench.mechanisms.hpd import rounds
from popbench.mechanisms.registry import mechanism_class
from popbench.usage import peak_mib

HEADLINE = WorkloadConfig(k=3, queries=3196, draw="feature_sets")


def main() -> None:
    data, name, kind, *options = (word for word in sys.argv[1:] if word != "--rules")
    source = inputs.study(Path(data)).dataset(name).source.model_dump()
    source["rules"] = "--rules" in sys.argv
    config = {"data_dir": data, "datasets": {name: {"source": source}}, "run": {"datasets": [name]}}
    study = parse_config(config, "full_strength")
    people = popbench.load_population(study, name)
    workloads = study_workloads(study, name, people.schema, HEADLINE)
    mechanism = mechanism_class(kind)(**dict(option.split("=") for option in options))
    budget = study.dataset(name).budget(1, people.schema.max_household_size)
    fits, train, rng = [], rounds.train, np.random.default_rng(0)

    def keeping(*arguments):
        fits.append(train(*arguments))
        return fits[-1]

    start = time.process_time()
    with patch.object(rounds, "train", keeping):
        made = popbench.make_release(mechanism, people, workloads[0], budget, rng)
    cost = f"{time.process_time() - start:.0f} s, {peak_mib():.0f} MiB"
    known, unknown = (np.abs(made.answer(w) - popbench.count(people, w)).mean() for w in workloads)
    print(inputs.describe(Path(data)))
    print(f"{' '.join(sys.argv[2:])}: known {known:.2f}, unknown {unknown:.2f}; {cost}")
    for chances, evidence in fits:
        print(f"mean squared residual {evidence.misfit(chances):.2f} σ²")


if __name__ == "__main__":
    main()
