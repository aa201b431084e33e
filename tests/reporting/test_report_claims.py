import pandas as pd
import pytest
from made_up_study import ERRORS, PAPER, dataset, workload, write_study

from popbench.io.tables import write_table
from popbench.reporting import load_results
from popbench.reporting.claims.judging import FAILS, HOLDS, UNTESTABLE, judge
from popbench.reporting.claims.paper import CLAIMS
from popbench.reporting.figures.catalogue import chart
from popbench.reporting.jobs import write_claims
from popbench.reporting.view import StudyView

EVERY_K = [workload(1, 137), workload(2, 1295), workload(3, 3196)]
BOTH = {"ny": dataset("NY", recipe="state"), "us": dataset("US", recipe="coverage")}


def verdicts(tables):
    return judge(StudyView.of(tables)).drop_duplicates("claim").set_index("claim")


def accurate(share):
    """The error at which the made-up study has this accuracy."""
    return 30 / share - 30


def write_world(folder, errors, losses):
    mechanisms = [*PAPER, "topdown_strict", "topdown_zcdp"]
    tables = write_study(
        folder, mechanisms, datasets=BOTH, workloads=EVERY_K, errors=errors, seeds=2, spread=1e-5
    )
    paired = pd.read_csv(tables / "paired_histogram.csv")
    write_table(paired if losses else paired[paired.at_most <= 0], tables / "paired_histogram.csv")
    return tables


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    """Studies built to make claims true, and one built to make all of them false."""
    large_lead = {
        "topdown": lambda e, n: 0.1 / e,
        "topdown_zcdp": lambda e, n: 0.05 / e,
        "mst": lambda e, n: 30 + 1000 / n + e,
    }
    as_printed = {
        "topdown": lambda e, n: accurate(0.92 if e == 3 else 0.5),
        "mst": lambda e, n: accurate(0.49),
    }
    contrary = {
        "topdown": lambda e, n: 300 + e + n / 100,
        "topdown_strict": lambda e, n: 1,
        "topdown_zcdp": lambda e, n: 400,
        "mst": lambda e, n: 70 + 1 / e,
    }
    true = [write_world(tmp_path_factory.mktemp("w"), e, False) for e in (large_lead, as_printed)]
    false = write_world(tmp_path_factory.mktemp("w"), contrary, True)
    quality = pd.read_csv(false / "quality.csv")
    flipped = (quality.dataset == "us") & (quality.mechanism == "mst")
    quality.loc[flipped, ["ind", "pair", "corr"]] = [0.0, 0.0, 1.0]
    write_table(quality, false / "quality.csv")
    return [verdicts(tables) for tables in true], verdicts(false)


@pytest.mark.parametrize("claim", [claim.name for claim in CLAIMS])
def test_every_claim_can_hold_and_can_fail(worlds, claim):
    true, false = worlds
    assert HOLDS in [world.verdict[claim] for world in true]
    assert (false.verdict[claim], false.firm[claim]) == (FAILS, "yes")


def test_values_follow_the_formulas(tmp_path):
    found = verdicts(write_study(tmp_path, list(ERRORS), workloads=EVERY_K))
    expected = {
        "error_20x": 46 / 8,
        "topdown_accuracy": 90 / 91,
        "topdown_error_falls": 2 / 3,
        "topdown_wins_all_queries": 0.05,
        "mst_best_pair": (51 - (30 + 2 / 3)) / 1000,
        "mst_best_unknown_error": 74 / 46,
        "zcdp_widens_lead": 3196**-0.5,
    }
    assert found.ours[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
    assert found.low["error_20x"] < 46 / 8 < found.high["error_20x"]


def test_the_order_of_the_paired_mechanisms_does_not_matter(tmp_path):
    tables = write_study(tmp_path)
    paired = pd.read_csv(tables / "paired_histogram.csv")
    swapped = paired.assign(first="mst", second="topdown", at_most=-paired.at_most)
    write_table(swapped, tables / "paired_histogram.csv")
    assert verdicts(tables).ours["topdown_wins_all_queries"] == 0.05


def test_a_narrow_verdict_is_not_firm(tmp_path):
    tables = write_study(tmp_path, errors={"mst": lambda e, n: 20.2 / e}, spread=0.1)
    assert verdicts(tables).loc["error_20x", ["verdict", "firm"]].tolist() == [HOLDS, "no"]


def test_what_the_study_lacks_is_named(tmp_path):
    found = verdicts(write_study(tmp_path, ["topdown", "mst"], epsilons=[1.0], seeds=1))
    assert found.verdict["topdown_accuracy"] == found.verdict["mst_best_ind"] == UNTESTABLE
    assert found.detail["topdown_accuracy"] == "The study lacks ε = 3."
    assert found.verdict["error_4x"] == HOLDS and "hpd_gen" in found.detail["error_4x"]
    assert found.firm["error_4x"] == "no" and pd.isna(found.low["error_4x"])


def test_an_own_workload_tests_no_claim(tmp_path):
    found = verdicts(write_study(tmp_path, workloads=[workload(draw="own")]))
    assert set(found.verdict) == {UNTESTABLE}


def test_each_verdict_says_which_data_it_is_about(tmp_path, capsys):
    datasets = {
        "a": dataset("NY19", paper_rows=197_512),
        "b": dataset("Town"),
        "c": dataset("Made up", simulated=True),
    }
    tables = write_study(tmp_path, datasets=datasets, epsilons=[1.0], seeds=2)
    write_claims(StudyView.of(tables), tables / "claims.csv")
    about = load_results(tmp_path).claims.groupby("dataset")["data"].first().tolist()
    assert about == [
        "the paper's dataset: NY19 (1,234 rows; the paper has 197,512)",
        "stand-in data, not the paper's: Town",
        "simulated data, not the paper's: Made up",
    ]
    printed = capsys.readouterr().out
    assert all(text in printed for text in about) and "error_20x" in printed


def test_a_k_that_only_the_paired_mechanisms_ran_still_counts(tmp_path):
    pair = ["topdown", "mst"]
    limited = [workload(1, 40, only=pair), workload(2, 200, only=pair), workload(3, 9, only=pair)]
    errors = {"mst": lambda e, n: 30 + 4000 / n}
    tables = write_study(tmp_path, workloads=[*limited, workload(3, 400)], errors=errors)
    found = verdicts(tables)
    assert found.ours["gap_shrinks_with_k"] == pytest.approx(4000 / 200 - 4000 / 400)
    assert "hpd_gen at k = 1" in found.detail["topdown_wins_every_k"]
    panels = chart(StudyView.of(tables), "fig4").panels
    assert [panel.title[1].split()[0] for panel in panels] == ["40", "200", "400"]
