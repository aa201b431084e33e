"""What each part of fusion buys, on a state that its settings were chosen on.

Run as `python -m benchmarks.fusion_ablation DATA`.
"""

import sys
from pathlib import Path

import numpy as np
import yaml

import popbench
from popbench.config.loading import parse_config
from popbench.datasets.workloads import study_workloads
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.fusion import Fusion
from popbench.seeding import generator
from popbench.usage import limit_threads

WITHOUT = {
    "nothing": {},
    "averaging of fits": {"fits": 1},
    "whitening of the sketches": {"whitening": 0, "pairs_whitening": 0},
    "clipping of the sketches": {"most_clipped": 0},
    "the model's regions": {"most_regions": 1},
    "regional tilts": {"tilt_spread": 1e-3, "region_spread": 0.7},
}


class Changed(Fusion):
    without: str

    def settings(self) -> Settings:
        return Settings(**WITHOUT[self.without])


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
    for name in WITHOUT:
        budget, rng = popbench.Budget(1, 1e-10), generator("fit")
        records = popbench.make_release(Changed(without=name), people, known, budget, rng).records
        errors = [popbench.count(records, w) - popbench.count(people, w) for w in (known, unknown)]
        print(f"| {name} |", *(f"{np.abs(error).mean():.2f} |" for error in errors), flush=True)


if __name__ == "__main__":
    main()
