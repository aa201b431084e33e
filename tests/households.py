"""A small made-up survey, as a person file and a household file, with its config."""

from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.study import StudyConfig

TABLES = [
    {"name": "homes", "by": ["tenure", "size"], "counts": "households"},
    {"name": "heads", "by": ["head_age", "children"], "counts": "households"},
    {"name": "people", "by": ["age", "children"]},
    {"name": "crowding", "by": ["size", "tenure"]},
]


def write_survey(folder, households=300, outside=20, seed=0):
    """Couples are alike in age, only heads and spouses are sure to be adults, and 9 is outside."""
    rng, people, homes = np.random.default_rng(seed), [], []
    for number in range(households):
        key = {"dwelling": 100 + number // 2, "number": 1 + number % 2}
        region, age = rng.choice(["n", "s"]), rng.integers(18, 90)
        homes.append(
            key | {"region": region, "tenure": "own" if age > rng.integers(90) else "rent"}
        )
        members = [(1, age)] + [(2, max(age + rng.integers(-4, 5), 18))] * (rng.random() < 0.6)
        members += [(3, rng.integers(25)) for _ in range(rng.integers(4) * (age < 60))]
        for place in rng.permutation(len(members)):
            relation, years = members[place]
            people.append(key | {"region": region, "relation": relation, "age": years})
    for _ in range(outside):
        people.append({"dwelling": 9, "number": 1, "region": "n", "relation": 9, "age": 80})
    homes.append({"dwelling": 8, "number": 1, "region": "s", "tenure": ""})  # vacant
    people, homes = pd.DataFrame(people), pd.DataFrame(homes)
    people.to_csv(Path(folder, "people.csv"), index=False)
    homes.to_csv(Path(folder, "homes.csv"), index=False)
    return people, homes


def survey_config(folder, household=None, tables=TABLES, **keys):
    block = {
        "column": ["dwelling", "number"],
        "max_size": 5,
        "file": str(Path(folder, "homes.csv")),
        "features": ["tenure"],
        "head": {"relation": 1},
        "group_quarters": {"relation": 9},
        "derived": {
            "size": {"members": {}, "at_most": 4},
            "children": {"members": {"age": "<18"}, "at_most": 1},
            "head_age": {"of_head": "age"},
        },
    }
    dataset = {
        "source": str(Path(folder, "people.csv")),
        "unit": "household",
        "hierarchy": [{"column": "region", "values": ["n", "s"]}],
        "household": block | (household or {}),
        "features": {
            "relation": {"values": [1, 2, 3, 9]},
            "age": {"bins": [0, 18, 40, 65, 120]},
            "tenure": {"values": ["own", "rent"]},
        },
        "impossible": [{"relation": [1, 2], "age": "<18"}],
    }
    run = {"datasets": ["d"], "workloads": [{"name": "office", "tables": tables}]}
    return {"datasets": {"d": dataset | keys}, "run": run}


def survey_study(folder, *args, **keys):
    return StudyConfig(**survey_config(folder, *args, **keys))
