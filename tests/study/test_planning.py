import pytest
from studies import ROOT

import popbench
from popbench.config.loading import parse_config
from popbench.config.overrides import with_overrides
from popbench.study.fingerprint import modules_behind
from popbench.study.graph import STAGES, Graph
from popbench.study.launch import Launch


def fingerprints(*overrides):
    graph = Graph(parse_config(with_overrides({"run": {"seeds": 2}}, overrides), "test"))
    return {key: job.fingerprint for key, job in graph.jobs.items()}


@pytest.mark.parametrize(
    ("override", "touched"),
    [
        ("mechanisms.mst.steps=10", "/mst/"),
        ("datasets.us21.delta=0.001", "us21/"),
        ("title=New", "nothing"),
        ("datasets.us21.label=New", "nothing"),
    ],
)
def test_a_setting_reruns_only_the_releases_that_it_touches(override, touched):
    before, after = fingerprints(), fingerprints(override)
    for stage, key in before:
        if stage in ("population", "workload", "release"):
            changed = before[stage, key] != after[stage, key]
            assert changed == (stage == "release" and touched in key), key


def test_code_hashes_follow_lazy_imports_and_stop_at_unrelated_code():
    scoring = modules_behind(STAGES["release"].partition(":")[0])
    assert not any("reporting" in name or "hpd" in name for name in scoring)
    assert "popbench.mechanisms.hpd.native" in modules_behind("popbench.mechanisms.hpd")
    assert "popbench.queries.sensitivity.russian_dolls" in modules_behind(
        "popbench.study.stages.bound"
    )
    assert "popbench.datasets.acs.simulator" in modules_behind("popbench.study.stages.preparing")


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


def test_two_runs_cannot_share_a_results_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (Launch({"run": {"seeds": seeds}}, "test") for seeds in (1, 2))
    with first.sole_run(), pytest.raises(popbench.PopbenchError, match="Another run"):
        second.sole_run().__enter__()
