"""A study fails before any work where it can, and keeps what it can where it cannot."""

import re
from pathlib import Path

import pytest
from studies import ONLY_TABLES, call, launched, run_here, stale_jobs, write_study

from popbench import PopbenchError
from popbench.cli import main
from popbench.reporting import load_results
from popbench.study.provenance import provenance
from popbench.study.stored import load_rows, writing_scores

PLUG_INS = """
import os, signal
import popbench

class Picky(popbench.Mechanism):
    def check_limits(self, schema, workload):
        if len(workload) > 5:
            raise popbench.PopbenchError(f"{len(workload)} queries are too many.")

    def run(self, population, workload, ledger, rng):
        raise AssertionError

class Fragile(popbench.Mechanism):
    def run(self, population, workload, ledger, rng):
        return popbench.NoisyTables(workload, popbench.count(population, workload) * (
            1 // (ledger.budget.epsilon < 2)))

class Killed(popbench.Mechanism):
    def run(self, population, workload, ledger, rng):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def with_plug_in(name, *others):
    Path("mine.py").write_text(PLUG_INS)
    return (
        f"run.mechanisms=[{', '.join([*others, 'mine'])}]",
        f"mechanisms.mine.kind=mine.py:{name}",
    )


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_mechanisms_limit_stops_the_study_before_any_work(small_study, capsys, flags):
    assert main(["run", "study.yaml", *flags, "--config", *with_plug_in("Picky", "mst")]) == 1
    assert re.search("'mine' cannot run .* 8 queries are too many", capsys.readouterr().err)
    assert not (small_study / "out put").exists()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["datasets.<b>it's</b>.map_query={sx: 1}"], "Did you mean 'sex'"),
        (
            ["run.mechanisms=[file]", "mechanisms.file.path='theirs_{epsilon}.csv'"],
            "no file theirs_1.csv",
        ),
        (
            ["run.mechanisms=[file]", "mechanisms.file.path='theirs_{seed}.csv'"],
            "no file theirs_0.csv for ε = 1 and seed 0",
        ),
        (["run.workloads=[{tables: [sex by jb]}]"], "Did you mean 'job'"),
        ([ONLY_TABLES, "run.mechanisms=[tabular]"], "No mechanism has a workload"),
        (["run.datasets=[us21]", "run.workloads=[{k: 14, queries: 5}]"], "smaller k"),
        (
            [
                "run.datasets=[ohio]",
                "datasets.ohio.source={kind: acs, states: [OH]}",
                "run.workloads=[{tables: [{by: [SEX], down_to: TRACT}]}]",
            ],
            "not a level",
        ),
    ],
)
def test_what_the_config_decides_is_refused_in_a_dry_run(small_study, capsys, overrides, cause):
    assert main(["run", "study.yaml", "-n", "--config", *overrides]) == 1
    assert cause in capsys.readouterr().err


def test_a_failed_batch_is_marked_and_is_all_that_runs_again(small_study):
    overrides = (*with_plug_in("Fragile", "topdown"), "run.epsilons=[1, 2]")
    results = run_here(*overrides)
    (entry,) = results.study["incomplete"]
    assert entry["mechanism"] == "mine" and entry["missing_releases"] == 1
    assert entry["reason"].startswith("ZeroDivisionError")
    scored = set(zip(results.errors["mechanism"], results.errors["epsilon"], strict=True))
    assert scored == {("topdown", 1), ("topdown", 2), ("mine", 1)}
    (again,) = stale_jobs(*overrides)
    (batch,) = launched(*overrides).receipts.stale_batches(again, again.fingerprint)
    assert (batch.mechanism, batch.epsilon) == ("mine", 2)


def test_one_release_without_a_guarantee_voids_its_mechanisms(small_study):
    overrides = ("run.mechanisms=[topdown_zcdp]", "run.epsilons=[1, 2]")
    assert run_here(*overrides).study["mechanisms"]["topdown_zcdp"]["accounting"] == "zcdp"
    plan = launched(*overrides).plan
    last = plan.scores([*plan.batches.values()][-1])
    rows = load_rows(last)
    rows["guarantees"][0]["accounting"] = "none"
    with writing_scores(last) as out:
        out.rows = rows
    assert provenance(plan)["mechanisms"]["topdown_zcdp"]["accounting"] == "none"


def test_with_no_results_at_all_the_reason_is_the_error(small_study):
    with pytest.raises(PopbenchError, match=r"No mechanism has results.*ZeroDivisionError"):
        run_here(*with_plug_in("Fragile"), "run.epsilons=[2]", "run.baselines=[zeros]")


def test_a_killed_mechanism_and_braces_in_a_name_leave_the_others_tables(small_study):
    results = write_study(small_study, seeds=1)
    Path("my $(people).csv").rename("people {2024}.csv")
    source = "datasets.<b>it's</b>.source.path=people {2024}.csv"
    command = ("popbench", "run", "study.yaml", "tables", "--cores", 2, "--config", source)
    output = call(small_study, *command, *with_plug_in("Killed", "topdown"), ok=False)
    assert "lack of memory" in output[-500:] and "marked as incomplete" in output[-500:]
    found = load_results(results)
    assert set(found.errors["mechanism"]) == set(found.study["mechanisms"]) == {"topdown"}
    assert [entry["mechanism"] for entry in found.study["incomplete"]] == ["mine"]
    assert "lack of memory" in next(results.glob("logs/score/*/mine/*/*/*.log")).read_text()
