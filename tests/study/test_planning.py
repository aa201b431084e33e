import pytest
from studies import ONLY_TABLES, ROOT

import popbench
from popbench.config.loading import parse_config
from popbench.config.overrides import with_overrides
from popbench.study.graph import Graph


def fingerprints(*overrides):
    graph = Graph(parse_config(with_overrides({"run": {"seeds": 2}}, overrides), "test"))
    return {key: job.fingerprint for key, job in graph.jobs.items()}


@pytest.mark.parametrize(
    ("override", "touched"),
    [
        ("mechanisms.mst.steps=10", "/mst/"),
        ("datasets.us21.delta=0.001", "us21/"),
        ("run.target.within=0.2", "/"),
        ("title=New", "nothing"),
        ("run.target.share=0.5", "nothing"),
        ("datasets.us21.total_budget={epsilon: 1, file: spent.json}", "nothing"),
        ("datasets.us21.label=New", "nothing"),
    ],
)
def test_a_setting_reruns_only_the_releases_that_it_touches(override, touched):
    before, after = fingerprints(), fingerprints(override)
    for stage, key in before:
        if stage in ("population", "workload", "score"):
            changed = before[stage, key] != after[stage, key]
            assert changed == (stage == "score" and touched in key), key


def test_a_subgrid_limits_one_mechanism():
    subgrid = {"seeds": 3, "epsilons": [1], "workloads": ["k2_q1295"]}
    batches = Graph(parse_config({"run": {"subgrids": {"mst": subgrid}}}, "test")).plan.batches
    found = {(b.epsilon, b.workloads, b.seeds) for b in batches.values() if b.mechanism == "mst"}
    assert found == {(1, ("k2_q1295",), range(3))}
    with pytest.raises(popbench.PopbenchError, match="Did you mean 'k2_q1295'"):
        parse_config({"run": {"subgrids": {"mst": {"workloads": ["k2_q129"]}}}}, "test")


def test_the_shipped_config_is_the_defaults():
    assert popbench.load_config(ROOT / "config.yaml") == parse_config({}, "defaults")


@pytest.mark.parametrize("path", sorted(ROOT.glob("workflow/studies/*.yaml")), ids=lambda p: p.stem)
def test_every_ready_study_plans_jobs_with_resources(path):
    jobs = Graph(popbench.load_config(path)).jobs.values()
    assert all(0 < job.mem_mb <= 4096 and job.runtime > 0 for job in jobs)


@pytest.mark.parametrize(
    "setting",
    ["impossible=[{SEX: 1, MAR: 2}]", "exact_totals=all", "prior=a.csv", "inhabited=a.csv"],
)
def test_a_constraint_reruns_its_dataset_alone(setting):
    before, after = fingerprints(), fingerprints(f"datasets.us21.{setting}")
    for rule, key in before:
        if rule in ("population", "workload", "score"):
            assert (before[rule, key] != after[rule, key]) == key.startswith("us21"), key


def planned(*overrides):
    return Graph(parse_config(with_overrides({}, overrides), "test")).plan


def test_the_papers_study_scores_each_workload_alone():
    plan = planned()
    assert list(plan.workloads) == ["k1_q137", "k2_q1295", "k3_q3196"]
    assert plan.as_released("ny19", "mst") is None
    union = planned("run.together=true").as_released("ny19", "mst")
    assert union == "k1_q137 + k2_q1295 + k3_q3196"


def test_each_mechanism_is_scored_on_the_workloads_that_it_would_release():
    plan = planned(
        ONLY_TABLES,
        "run.mechanisms=[mst, topdown_zcdp, tabular]",
        "run.workloads=[{name: a, tables: [SEX]}, {k: 1, queries: 5, mechanisms: [mst, "
        "tabular]}, {name: b, tables: [MAR], datasets: [us21]}]",
    )
    assert {pair: plan.as_released(*pair) for pair in plan.scored if pair[1] != "zeros"} == {
        ("ny19", "mst"): "a + k1_q5",
        ("ny19", "topdown_zcdp"): "a",
        ("ny19", "tabular"): "a",
        ("us21", "mst"): "a + k1_q5 + b",
        ("us21", "topdown_zcdp"): "a + b",
        ("us21", "tabular"): "a + b",
    }
    assert list(plan.scored["us21", "tabular"]) == ["a", "b", "a + b"]
