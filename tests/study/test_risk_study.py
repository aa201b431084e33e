"""A study with `risk`, from its config to the paragraph for the board."""

import math

import pytest
from studies import launched, run_here, stale_jobs, write_study

from popbench.common.intervals import Interval
from popbench.errors import PopbenchError
from popbench.io.files import read_json
from popbench.reporting.findings.risk import HIGHER, LOWER, UNCLEAR, Match, Point, at_error
from popbench.reporting.jobs import write_report, write_verdicts
from popbench.study.launch import check_study
from popbench.study.stages import release_maps

RUN = {
    "mechanisms": ["topdown_tables", "cell_key", "suppression"],
    "epsilons": [0.5, 2],
    "workloads": [{"k": 1, "queries": 4}, {"name": "own", "tables": ["age by sex by job"]}],
    "together": False,
}
RISK = {"known": ["age", "sex"], "secret": "job", "epsilons": [100], "strengths": {"cell_key": [3]}}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_from_the_config_to_the_report(tmp_path, capsys):
    out = write_study(tmp_path, **RUN)
    before = run_here().errors
    write_study(tmp_path, **RUN, risk=RISK)
    scored = [b for job in stale_jobs() for b in job.batches if not b.attacked]
    assert {batch.mechanism for batch in scored} == {"exact"}
    results = run_here()
    assert results.errors.query("mechanism != 'exact'").equals(before)
    for table in (results.errors, results.risk):
        assert table.query("mechanism == 'cell_key'")["epsilon"].isna().all()
    header = (out / "tables" / "risk.csv").read_text().partition("\n")[0]
    assert header.endswith(",workload,attack,targets,success_in,success_out,advantage,low,high")
    assert set(results.risk["workload"]) == {"own"} and len(results.risk) == (2 + 3) * 2 * 4
    strengths = results.error_and_risk.groupby("mechanism")["strength"].unique().map(list)
    assert strengths["cell_key"] == [1, 3] and strengths["topdown_tables"] == [0.5, 2, 100]
    assert (
        results.error_and_risk.groupby(["seed", "attack", "targets"])["people_out"].std().max() == 0
    )
    assert set(results.withheld["mechanism"]) == {"suppression"}

    release_maps.run(launched().plan)
    write_verdicts(out / "tables")
    study, page = read_json(out / "tables" / "study.json"), out / "report.html"
    write_report(study, out / "tables", out / "figures", [out / "release_maps"], page)
    for text in (capsys.readouterr().out, page.read_text()):
        assert "TopDown (tables) needs an ε of about" in text and "proves no safety" in text
    assert "Error against risk" in text and "of people withheld" in text and "<b>it" not in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"secret": "jobs"}, "no feature 'jobs'. Did you mean 'job'"),
        ({"known": ["area"]}, "'area' is a level of regions"),
        ({"known": ["job"]}, "the secret 'job' is also known"),
        ({"known": ["age", "age"]}, "names a feature twice"),
        ({"strengths": {"mst": [1]}}, "'mst' has no strength"),
        ({"strengths": {"rounding": [2.5]}}, "run.risk.strengths.rounding"),
    ],
)
def test_a_bad_risk_is_refused_before_any_work(tmp_path, change, message):
    out = write_study(tmp_path, **RUN, risk=RISK | change)
    with pytest.raises(PopbenchError, match=message):
        check_study(launched())
    assert not out.exists()


def point(strength, error, gain):
    return Point(strength, error, Interval(gain, gain - 0.05, gain + 0.05, 2))


@pytest.mark.parametrize(
    ("error", "gain", "epsilon", "verdict"),
    [
        (2, 0.6, "about 5", LOWER),
        (2, 0.1, "about 5", HIGHER),
        (2, 0.4, "about 5", UNCLEAR),
        (20, 0.6, "at most 1", LOWER),
        (20, -0.2, "at most 1", UNCLEAR),  # a smaller ε might do as well
        (0.01, 0.1, "over 100", HIGHER),
        (0.01, 1.2, "over 100", UNCLEAR),
    ],
)
def test_the_epsilon_at_equal_error_and_who_wins_there(error, gain, epsilon, verdict):
    curve = [point(e, 10 / e, math.log10(e) / 2) for e in (1, 10, 100)]
    match = Match(None, point(1, error, gain), *at_error(curve, error))
    assert (match.epsilon, match.verdict) == (epsilon, verdict)
    assert match.private.advantage.value == pytest.approx(math.log10(match.private.strength) / 2)
