"""Tables of households and of people when households are protected, beside the other routes.

python -m benchmarks.households DATA [new_york] [argentina] [--seeds N] [--epsilons E ...]

Each route is a way to ask for the same tables:
  together    all tables, from one population of households
  alone       the tables of households only
  one_row     the same, from a file with one row for each household, which is then the person
  multiplied  all tables from a file with no heads, where all noise is multiplied by `max_size`

DATA holds acs2024/p_36.parquet and h_36.parquet, and households/eph_YEAR_people.csv and
eph_YEAR_homes.csv from Argentina's Encuesta Permanente de Hogares. Nothing was tuned on 2015.
"""

import argparse
import os
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import popbench
from popbench.config.loading import load_config, parse_config
from popbench.config.study import StudyConfig
from popbench.data.households import implies, meets
from popbench.data.schema import Query, Rule, Schema
from popbench.datasets.workloads import study_workloads
from popbench.mechanisms.base import Release
from popbench.metrics import households
from popbench.metrics.comparison import Comparison, Truth
from popbench.queries.tables import Table
from popbench.usage import limit_threads

Problem = tuple[popbench.Population, popbench.Workload]

DELTA = 1e-10
MECHANISMS = ("fusion", "topdown_tables", "hpd_fixed", "hpd_gen")


def new_york(data: Path) -> StudyConfig:
    path = Path(__file__).parents[1] / "workflow" / "studies" / "households.yaml"
    return load_config(path).model_copy(update={"data_dir": str(data)})


def argentina(data: Path, year: int = 2014) -> StudyConfig:
    """Unweighted, since weighted counts have no margins of error."""
    regions = {
        1: [32, 33],
        40: [18, 19, 22, 23, 25, 29],
        41: [7, 8, 12, 15],
        42: [10, 26, 27],
        43: [2, 3, 4, 5, 6, 13, 14, 30, 34, 36, 38],
        44: [9, 17, 20, 31, 91, 93],
    }
    codes = {"CH03": range(1, 11), "CH04": (1, 2), "CH07": (1, 2, 3, 4, 5, 9)}
    codes |= {"NIVEL_ED": range(1, 8), "ESTADO": range(5), "II7": range(10), "IV1": range(7)}
    dataset = {
        "source": str(data / "households" / f"eph_{year}_people.csv"),
        "unit": "household",
        "hierarchy": [
            {"column": "REGION", "values": list(regions)},
            {"column": "AGLOMERADO", "values": regions},
        ],
        "household": {
            "column": ["CODUSU", "NRO_HOGAR"],
            "oversize": "trim",
            "file": str(data / "households" / f"eph_{year}_homes.csv"),
            "features": ["II7", "IV1"],
            "head": {"CH03": 1},
            "derived": {
                "size": {"members": {}, "at_most": 7},
                "children": {"members": {"CH06": "<18"}, "at_most": 1},
                "spouse": {"members": {"CH03": 2}, "at_most": 1},
                "head_age": {"of_head": "CH06"},
                "head_sex": {"of_head": "CH04"},
            },
        },
        "features": {name: {"values": list(values)} for name, values in codes.items()}
        | {"CH06": {"bins": [-1, 5, 10, 18, 25, 35, 45, 55, 65, 75, 120]}},
        "impossible": [{"CH03": [1, 2], "CH06": "<10"}],
    }
    of_households = ["II7 size", "II7 head_age", "size spouse children", "head_sex head_age", "IV1"]
    of_people = ["CH04 CH06", "CH03 CH04", "NIVEL_ED ESTADO", "CH07", "II7", "CH06 spouse"]
    tables = [{"by": by.split(), "counts": "households"} for by in of_households]
    run = {"datasets": ["eph"], "workloads": [{"tables": tables + [t.split() for t in of_people]}]}
    config = {"datasets": {"eph": dataset}, "run": run, "mechanisms": new_york(data).mechanisms}
    return parse_config(config, "benchmarks")


STUDIES = {"new_york": new_york, "argentina": argentina}


def problem(study: StudyConfig) -> Problem:
    (dataset,) = study.run.datasets
    people = popbench.load_population(study, dataset)
    return people, study_workloads(study, dataset, people.schema, study.run.workloads[0])[0]


def asking(schema: Schema, tables: list[Table]) -> popbench.Workload:
    cells = dict.fromkeys(cell for table in tables for cell in table.cells)
    return popbench.Workload(schema, tuple(cells), tuple(tables))


def alone(people: popbench.Population, workload: popbench.Workload) -> Problem:
    return people, asking(people.schema, [t for t in workload.tables if t.counts == "households"])


def one_row(people: popbench.Population, workload: popbench.Workload) -> Problem:
    """The heads, with their households' features and every rule on those."""
    old = people.schema
    head, kept = old.households.head, [f for f, own in enumerate(old.features) if own.per_household]

    def on_kept(query: Query) -> Query:
        return tuple((kept.index(f), codes) for f, codes in query if f in kept)

    rules = tuple(
        Rule(rule.text, on_kept(rule.query))
        for rule in old.impossible
        if implies(head, tuple(condition for condition in rule.query if condition[0] not in kept))
    )
    schema = Schema(tuple(old.features[f] for f in kept), old.hierarchy, impossible=rules)
    tables = []
    for table in alone(people, workload)[1].tables:
        axes = tuple(replace(axis, feature=kept.index(axis.feature)) for axis in table.axes)
        tables.append(replace(table, axes=axes, universe=on_kept(table.universe), counts="people"))
    heads = meets(old, people.codes, head)
    rows = popbench.Population(schema, people.codes[kept][:, heads], people.region[heads])
    return rows, asking(schema, tables)


def multiplied(people: popbench.Population, workload: popbench.Workload) -> Problem:
    """Derived features are plain columns, and a table of households has a universe of heads."""
    rules = tuple(rule for rule in people.schema.impossible if not rule.implied)
    schema = replace(people.schema, households=None, impossible=rules)
    tables = [replace(table, counts="people") for table in workload.tables]
    return replace(people, schema=schema), asking(schema, tables)


ROUTES = {
    "together": lambda people, workload: (people, workload),
    "alone": alone,
    "one_row": one_row,
    "multiplied": multiplied,
}

# Only plain values are passed, since the two versions may store things differently.
_IN_A_CHECKOUT = """
import pickle, sys, numpy as np, popbench
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Feature, Rule, Schema
from popbench.mechanisms.registry import mechanism_class
features, tree, size, rules, arrays, asked, kind, budget, seed = pickle.load(sys.stdin.buffer)
features, rules = tuple(Feature(*f) for f in features), tuple(Rule("", rule) for rule in rules)
schema = Schema(features, Hierarchy.from_leaves(*tree), "household", size, rules)
people, asked = popbench.Population(schema, *arrays), popbench.Workload.from_json(schema, asked)
budget, rng = popbench.Budget(*budget, "household", size), np.random.default_rng(seed)
made = popbench.make_release(mechanism_class(kind)(), people, asked, budget, rng)
pickle.dump(made.answer(asked), sys.stdout.buffer)
"""


def in_checkout(checkout: Path, asked: Problem, kind: str, epsilon: float, seed: int) -> np.ndarray:
    """The answers that another version of popbench gives."""
    people, schema, stored = asked[0], asked[0].schema, asked[1].to_json()
    for table in stored["tables"]:
        del table["counts"]
    given = (
        [(feature.name, feature.labels) for feature in schema.features],
        (schema.hierarchy.columns, list(schema.hierarchy.leaves)),
        schema.max_household_size,
        [rule.query for rule in schema.impossible],
        (people.codes, people.region, people.household),
        *(stored, kind, (epsilon, DELTA), seed),
    )
    env = os.environ | {"PYTHONPATH": str(checkout / "workflow" / "src")}
    command = [sys.executable, "-c", _IN_A_CHECKOUT]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(given), env=env))


def scores(study, whole: Problem, route, kind, epsilon, seed, checkout=None) -> pd.DataFrame:
    """One row for each level."""
    asked = ROUTES[route](*whole)
    (people, workload), mechanism = asked, study.mechanism(kind)
    size = people.schema.max_household_size
    budget = popbench.Budget(epsilon, DELTA, "household" if size > 1 else "person", size)
    began, seconds = time.process_time(), None
    if route == "multiplied" and checkout:
        answers = in_checkout(checkout, asked, kind, epsilon, seed)
        made = Release(popbench.NoisyTables(workload, answers), None)
    else:
        rng, margins = np.random.default_rng(seed), mechanism.gives_margins
        made = popbench.make_release(mechanism, people, workload, budget, rng, margins=margins)
        seconds = time.process_time() - began
    if people.schema.households:
        rows = list(households.rows(Comparison(Truth(people, {"in": workload}), made)))
    else:
        # The same counts, marked again with what they stand for.
        kinds = {table.name: table.counts for table in whole[1].tables}
        tables = [replace(table, counts=kinds[table.name]) for table in workload.tables]
        marked = Comparison(Truth(people, {"in": asking(people.schema, tables)}), made)
        depths = range(people.schema.hierarchy.n_levels)
        rows = [households.table_scores(marked, depth) for depth in depths]
    return pd.DataFrame(rows).astype(float).assign(seconds=seconds)


_COLUMNS = {
    "household_error": ("household tables", ".2f"),
    "person_error": ("person tables", ".2f"),
    "household_coverage": ("household coverage", ".1%"),
    "person_coverage": ("person coverage", ".1%"),
    "invalid_share": ("invalid households", ".1%"),
    "relation_error": ("unasked relations", ".3f"),
    "seconds": ("CPU s", ".0f"),
}


def report(name: str, study: StudyConfig, arguments: argparse.Namespace) -> None:
    whole = problem(study)
    levels = ["all", *whole[0].schema.hierarchy.columns]
    headings = " | ".join(heading for heading, _ in _COLUMNS.values())
    print(f"\n{name}, {arguments.seeds} seeds\n| ε | route | mechanism | level | {headings} |")
    for epsilon in arguments.epsilons:
        for route in arguments.routes:
            for kind in arguments.mechanisms:
                if route != "together" and kind.startswith("hpd"):
                    continue
                runs = [
                    scores(study, whole, route, kind, epsilon, seed, arguments.checkout)
                    for seed in range(arguments.seeds)
                ]
                means = pd.concat(runs).groupby(level=0).mean().reindex(columns=list(_COLUMNS))
                for level, (_, row) in zip(levels, means.iterrows(), strict=True):
                    cells = [
                        "" if pd.isna(v) else format(v, _COLUMNS[c][1]) for c, v in row.items()
                    ]
                    line = " | ".join([f"{epsilon:g}", route, kind, level, *cells])
                    print(f"| {line} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path)
    add("problems", nargs="*", default=list(STUDIES))
    add("--seeds", type=int, default=3)
    add("--epsilons", type=float, nargs="+", default=[0.5, 1, 4])
    add("--mechanisms", nargs="+", default=MECHANISMS)
    add("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    add("--held-out", action="store_true", help="take Argentina's survey of 2015, not of 2014")
    add("--checkout", type=Path, help="another version of popbench, for the route `multiplied`")
    arguments = parser.parse_args()
    limit_threads(1)
    for name in arguments.problems:
        if name == "argentina" and arguments.held_out:
            report(f"{name} 2015", argentina(arguments.data, 2015), arguments)
        else:
            report(name, STUDIES[name](arguments.data), arguments)


if __name__ == "__main__":
    main()
