import json
from pathlib import Path

import pandas as pd
import pytest
from studies import launched, run_here

import popbench
from popbench.cli import main

TWO_WORKLOADS = (
    "run.mechanisms=[topdown_zcdp]",
    "run.workloads=[{name: a, tables: [sex by age]}, {name: b, tables: [job, {by: [age], "
    "down_to: all}]}]",
)


def test_the_marked_rows_are_of_the_release_that_the_command_makes(small_study):
    results = run_here(*TWO_WORKLOADS)
    assert results.study["releases"] == {"<b>it's</b>": {"topdown_zcdp": "a + b"}}
    assert results.study["workloads"]["a + b"]["parts"] == ["a", "b"]
    marked = results.table_errors.query("as_released")
    assert set(marked["workload"]) == {"a + b"}
    assert marked[["table", "level", "counts"]].to_numpy().tolist() == [
        *(["sex by age", "0", 12], ["sex by age", "1", 36]),
        *(["job", "0", 4], ["job", "1", 12], ["age", "0", 4]),
    ]
    command = ["release", "out put/tables/config.yaml", "--mechanism", "topdown_zcdp"]
    assert main([*command, "--epsilon", "1", "--out", "published"]) == 0
    published = json.loads(Path("published/guarantee.json").read_text())
    scored = json.loads(Path("out put/tables/guarantees.json").read_text())["guarantees"]
    same_noise = {each["workload"]: each["ledger"] == published["ledger"] for each in scored}
    assert same_noise == {"a": False, "b": False, "a + b": True}


def test_the_stored_config_loads_to_the_study_that_was_run(small_study):
    labels = "datasets.<b>it's</b>.features.job.values=['=x', y, 1e5, '010', 'no', 'null', 'a: b']"
    overrides = (labels, "datasets.us21.delta=1e-7", "run.target.within=0.25", "title=2024")
    results = run_here(*overrides)
    stored = popbench.load_config("out put/tables/config.yaml")
    assert stored.model_copy(update={"results_dir": "out put"}) == launched(*overrides).study
    assert results.study["target"] == {"within": 0.25, "min_count": 100, "share": 0.9}


MARGINS = """
import popbench
from popbench.mechanisms.outputs import Margins

class OneEachWay(Margins):
    def __init__(self, records):
        self.records = records

    def interval(self, workload):
        counts = popbench.count(self.records, workload)
        return counts - 1, counts + 1

class Exact(popbench.Mechanism):
    gives_margins = True

    def run(self, population, workload, ledger, rng):
        return popbench.SyntheticRecords(population)

    def run_with_margins(self, population, workload, ledger, rng):
        output = popbench.SyntheticRecords(population)
        output.margins = OneEachWay(population)
        return output
"""


@pytest.mark.parametrize("margins", [False, True])
def test_coverage_is_scored_where_the_study_asks_and_the_mechanism_can(small_study, margins):
    Path("mine.py").write_text(MARGINS)
    mine = ("run.mechanisms=[topdown, mine]", "mechanisms.mine.kind=mine.py:Exact")
    coverage = run_here(*mine, f"run.margins={margins}").coverage
    assert set(coverage["mechanism"]) == ({"mine"} if margins else set())
    assert coverage["covered"].sum() == coverage["counts"].sum() == 8 * 4 * margins
    assert list(pd.read_csv("out put/tables/coverage.csv")) == list(coverage)


def test_an_outside_tool_is_scored_on_its_own_file_for_each_epsilon_and_seed(small_study):
    people = pd.read_csv("my $(people).csv", dtype=str, keep_default_na=False)
    moved = {(0.5, 0): 40, (0.5, 1): 30, (1, 0): 20, (1, 1): 0}
    for (epsilon, seed), count in moved.items():
        theirs = people.copy()
        theirs.loc[people.index[people["sex"] == "1"][:count], "sex"] = "2"
        theirs.to_csv(f"run{seed:02} eps{epsilon:.1f}.csv", index=False)
    errors = run_here(
        "run={mechanisms: [file], epsilons: [0.5, 1], seeds: 2}",
        "run.workloads=[{tables: [{by: [sex], margins: false}]}]",
        "mechanisms.file.path='run{seed} eps{epsilon}.csv'",
    ).errors
    whole = errors[(errors["split"] == "in") & (errors["level"].astype(str) == "0")]
    assert whole.set_index(["epsilon", "seed"])["mean_abs_error"].to_dict() == moved
