import shutil
import subprocess

import pytest
from made_up_study import dataset, workload, write_study
from scipy import stats

from popbench.reporting import load_results
from popbench.reporting.jobs import write_verdicts

NAME = r"[a_b] 5% & $x^2$ #1 {~} \undefined <é>" + "\n\nε"


def written(folder, *mechanisms, **study):
    write_verdicts(tables := write_study(folder, *mechanisms, epsilons=[0.5, 1.0], **study))
    latex = (tables / "mechanism_by_epsilon.tex").read_text(encoding="utf-8")
    return load_results(folder).mechanism_by_epsilon, latex


def test_means_and_intervals_are_students(tmp_path):
    table, latex = written(tmp_path, ["topdown", "mst", "aim"], subgrids={"aim": ([1.0], 1)})
    rows = table.query("metric == 'mean_abs_error' and split == 'in' and epsilon == 1")
    topdown, mst, aim = rows.itertuples()
    low, high = stats.ttest_1samp([31.68, 32, 32.32], 0).confidence_interval()
    assert (mst.seeds, mst.mean, mst.low, mst.high) == pytest.approx((3, 32, low, high))
    assert (topdown.guaranteed, mst.guaranteed) == (False, True)
    assert (aim.seeds, aim.mean) == (1, 24) and rows["low"].isna().tolist() == [False, False, True]
    assert r"{mst} & 34\,$\pm$\,0.84 & 32\,$\pm$\,0.79 \\" in latex
    assert r"{aim} & -- & 24 \\" in latex and r"{topdown \dag{}}" in latex
    assert r"Means of 1 to 3 seeds" in latex and r"\dag{} No privacy guarantee" in latex


def test_users_text_stays_text(tmp_path):
    table, latex = written(
        tmp_path,
        ["topdown", NAME],
        kinds={NAME: "mst"},
        datasets={"town": dataset(NAME, simulated=True)},
        workloads=[workload(unknown=0)],
    )
    assert set(table["mechanism"]) == {"topdown", NAME} and "Simulated data" in latex
    assert r"{[a\_b] 5\% \& \$x\textasciicircum{}2\$ \#1 \{\textasciitilde{}\} \textback" in latex
    if not shutil.which("pdflatex"):
        pytest.skip("no pdflatex on PATH: install it to compile the table")
    body = r"\documentclass{article}\begin{document}\input{mechanism_by_epsilon}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", body]
    subprocess.run(command, cwd=tmp_path / "tables", check=True)
