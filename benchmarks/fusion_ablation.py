"""What each part of fusion buys, on a state that its settings were chosen on.

Run as `python -m benchmarks.fusion_ablation DATA`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.stages import estimate, make_records

import popbench
from popbench.config.loading import parse_config
from popbench.datasets.workloads import study_workloads
from popbench.privacy.noise import SeededNoise
from popbench.seeding import generator
from popbench.study.job import limit_threads

WITHOUT = {
    "nothing": {},
    "averaging of fits": {"fits": 1},
    "whitening of the model's sketches": {"whitening": 0, "pairs_whitening": 0},
    "clipping of the model's sketches": {"clipped_share": 0, "pairs_clipped_share": 0},
    "the model's regions": {"most_zones": 1},
    "regional tilts": {"tilt_spread": 1e-3, "region_spread": 0.7},
    "the model hearing the direct counts": {"counted_steps": 0},
    "holding records to the model's pairs": {"pairs_importance": 0},
}


def main() -> None:
    limit_threads(1)
    path = Path(__file__).parents[1] / "workflow" / "studies" / "office_tables.yaml"
    config = {**yaml.safe_load(path.read_text()), "data_dir": sys.argv[1]}
    dataset = config["datasets"]["ny24_office"]
    dataset["source"]["states"], dataset["hierarchy"] = ["NC"], []
    config["run"]["workloads"][0]["tables"][5].pop("down_to")
    study = parse_config(config, path)
    people = popbench.load_population(study, "ny24_office")
    known = study_workloads(study, "ny24_office", people.schema, study.run.workloads[0])[0]
    unknown = popbench.random_workloads(people.schema, 3, 1500, generator(0), "feature_sets")[1]
    print("| without | cells of the tables | unknown queries |\n|---|--:|--:|")
    for name, changes in WITHOUT.items():
        design, rng = replace(Design(), **changes), generator("fit")
        ledger = popbench.Ledger(popbench.Budget(1, 1e-10), "zcdp", SeededNoise(generator("noise")))
        records = make_records(estimate(people, known, ledger, rng, design), design, rng)
        errors = [popbench.count(records, w) - popbench.count(people, w) for w in (known, unknown)]
        print(f"| {name} |", *(f"{np.abs(error).mean():.2f} |" for error in errors), flush=True)


if __name__ == "__main__":
    main()
