"""How close weighted releases come on New York 2024, for the state as a whole.

Run as `python -m benchmarks.weights DATA [MECHANISM ...]`. It uses office_tables at ε = 1.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

import popbench
from popbench.config.loading import parse_config
from popbench.datasets.workloads import study_workloads
from popbench.mechanisms.weighting.bands import band_of

STUDY = Path(__file__).parents[1] / "workflow/studies/office_tables.yaml"
WEIGHT = {"column": "PWGTP", "bins": [1, 60, 100, 160, 280, 2200]}
SEEDS = 3


def main() -> None:
    config = yaml.safe_load(STUDY.read_text()) | {"data_dir": sys.argv[1]}
    name = config["run"]["datasets"][0]
    config["datasets"][name]["weight"] = WEIGHT
    study = parse_config(config, str(STUDY))
    people = popbench.load_population(study, name)
    workload = study_workloads(study, name, people.schema, study.run.workloads[0])[0]
    truth, total = popbench.count(people, workload)[:, 0], people.weight.sum()
    large, everyone = truth >= 0.05 * total, workload.cells_of(workload.tables[0])

    def report(what: str, runs: list[np.ndarray]) -> None:
        totals = [abs(answers[everyone, 0].sum() / total - 1) for answers in runs]
        cells = [np.abs(answers[large, 0] / truth[large] - 1) for answers in runs]
        print(
            f"{what}: the total is off by at most {max(totals):.2%}; {large.sum()} large cells by "
            f"{np.median(cells):.1%} at the median and {np.max(cells):.1%} at most",
            flush=True,
        )

    band = band_of(people.weight, people.schema.weight)
    means = np.bincount(band, people.weight) / np.bincount(band)
    for what, weight in [
        ("no weights", np.full(len(people), total / len(people))),
        ("the bands alone", means[band]),
    ]:
        report(what, [popbench.count(replace(people, weight=weight), workload)])
    budget = study.dataset(name).budget(1, people.schema.max_household_size)
    for mechanism in sys.argv[2:] or ["fusion", "topdown_tables", "mst"]:
        arguments = (study.mechanism(mechanism), people, workload, budget)
        made = (popbench.make_release(*arguments, np.random.default_rng(s)) for s in range(SEEDS))
        report(mechanism, [release.answer(workload) for release in made])


if __name__ == "__main__":
    main()
