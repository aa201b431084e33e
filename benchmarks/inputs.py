"""The data that the benchmarks share."""

from functools import cache
from pathlib import Path

import popbench
from popbench.config.loading import parse_config
from popbench.config.study import StudyConfig
from popbench.datasets.workloads import study_workloads


def has_real_data(data: Path) -> bool:
    return (data / "acs2024" / "p_36.parquet").is_file()


def describe(data: Path) -> str:
    if has_real_data(data):
        return "Data: ACS 2024 (ny24 unless a row says otherwise). CPU time on one thread."
    return (
        f"Data: SIMULATED stand-ins of the same size, since {data}/acs2024 is missing "
        "(make bench DATA=FOLDER). CPU time on one thread."
    )


@cache
def study(data: Path) -> StudyConfig:
    config = {"data_dir": str(data), "run": {"datasets": ["ny24", "us24"]}}
    if not has_real_data(data):
        simulated = {"kind": "simulated", "year": 2024}
        sources = {
            "ny24": {**simulated, "people_per_state": 210_000},
            "us24": {**simulated, "recipe": "coverage", "people_per_state": 10_000},
            "all24": {**simulated, "recipe": "nation", "people_per_state": 44_000},
        }
        config["datasets"] = {name: {"source": source} for name, source in sources.items()}
    return parse_config(config, "benchmarks")


@cache
def population(data: Path, name: str = "ny24") -> popbench.Population:
    return popbench.load_population(study(data), name)


@cache
def workload(data: Path, name: str = "ny24", k: int = 3) -> popbench.Workload:
    config = study(data).run.workloads[k - 1]
    return study_workloads(study(data), name, population(data, name).schema, config)[0]


def without_cache(people: popbench.Population) -> popbench.Population:
    return popbench.Population(people.schema, people.codes, people.region, people.household)


BUDGET = popbench.Budget(1.0, 1 / 210_000**2)
