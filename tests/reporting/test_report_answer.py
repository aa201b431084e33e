import pandas as pd
import pytest
from made_up_study import ERRORS, write_study

from popbench.io.tables import write_table
from popbench.reporting.findings.standings import in_words, standings
from popbench.reporting.view import StudyView


def answer(folder, mechanisms, split="in", **study):
    view = StudyView.of(write_study(folder, mechanisms, **{"epsilons": [0.125, 3.0], **study}))
    found = standings(view, view.cases[0], split)
    return found, in_words(view, view.cases[0], found)


def test_baselines_and_mechanisms_without_a_guarantee_never_win(tmp_path):
    errors = {"independent": lambda e, n: 0.01, "sample": lambda e, n: 0.01}
    found, _ = answer(tmp_path, list(ERRORS), errors=errors)
    assert [standing.best.name for standing in found] == ["fusion", "fusion"]
    assert {e.name for e, _ in found[0].for_scale} == {"topdown", "zeros", "independent", "sample"}


def test_the_winner_depends_on_epsilon_and_on_what_is_known(tmp_path):
    mechanisms = ["topdown_zcdp", "mst", "zeros"]
    found, words = answer(tmp_path, mechanisms)
    assert "mst has the least error at ε = 0.125; topdown_zcdp at ε = 3." in words
    assert found[1].lead.value == pytest.approx((30 + 2 / 3) / (3196**0.5 / 3))
    assert "39% to 90% less error" in words and "beyond seed noise" in words
    assert answer(tmp_path, mechanisms, "out")[1].startswith("Baselines aside, only mst")


def test_a_lead_must_be_clear_of_every_rival_not_just_the_runner_up(tmp_path):
    errors = {"mst": lambda e, n: 30, "aim": lambda e, n: 33, "hpd_gen": lambda e, n: 34}
    tables = write_study(tmp_path, list(errors), errors=errors, subgrids={"hpd_gen": ([3.0], 2)})
    rows = pd.read_csv(tables / "errors.csv")
    erratic = rows["mechanism"] == "hpd_gen"
    rows.loc[erratic, "mean_abs_error"] = 20 + 28 * rows["seed"]
    write_table(rows, tables / "errors.csv")
    view = StudyView.of(tables)
    found = standings(view, view.cases[0], "in")
    assert {standing.runner_up.name for standing in found} == {"aim"}
    words = in_words(view, view.cases[0], found)
    assert "within seed noise at ε = 3." in words and "Not run at every ε: hpd_gen." in words


def test_one_seed_proves_no_lead(tmp_path):
    assert "too few seeds" in answer(tmp_path, ["mst", "aim"], seeds=1)[1]


def test_nothing_is_recommended_that_loses_to_all_zeros(tmp_path):
    found, words = answer(tmp_path, ["topdown_strict", "zeros"])
    assert [standing.beats_zeros for standing in found] == [False, True]
    assert "At ε = 0.125 even the best is no better than answering zero" in words


def test_a_study_without_a_guarantee_recommends_nothing(tmp_path):
    found, words = answer(tmp_path, ["topdown", "zeros"])
    assert not found and "none is recommended" in words


def test_an_error_reads_as_a_survey(tmp_path):
    found, _ = answer(
        tmp_path,
        ["fusion", "sample", "sample_2"],
        kinds={"sample_2": "sample"},
        errors={"sample_2": lambda e, n: 20},
        epsilons=[0.125, 1.0, 3.0],
    )
    assert [standing.survey for standing in found] == [
        "worse than a 2% survey",
        "between a 2% and a 10% survey",
        "at least as good as a 10% survey",
    ]


def test_a_winner_that_loses_badly_at_one_level_is_not_named_without_it(tmp_path):
    tables = write_study(tmp_path, ["fusion", "mst"], epsilons=[1.0, 3.0])
    rows = pd.read_csv(tables / "errors.csv")
    rows.loc[
        rows.eval("mechanism == 'fusion' and level == '0' and epsilon == 3"), "mean_abs_error"
    ] = 991
    write_table(rows, tables / "errors.csv")
    view = StudyView.of(tables)
    words = in_words(view, view.cases[0], standings(view, view.cases[0], "in"))
    assert "But fusion loses badly to mst for the whole population, at ε = 3." in words
