"""Each mechanism's scores at each ε, with 95% intervals over seeds, as a table and as LaTeX."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from popbench.common.intervals import average, mean
from popbench.common.result_tables import VERDICTS
from popbench.common.wording import number
from popbench.reporting.view import SPLITS, ByEpsilon, Case, Entrant, StudyView

# Each metric's name in a caption, and the largest value that it can take.
_METRICS = {
    "mean_abs_error": ("Mean absolute error", math.inf),
    "accuracy": ("Share of exact answers", 1),
}
_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"ε": r"$\varepsilon$", "ρ": r"$\rho$", "δ": r"$\delta$", "†": r"\dag{}", "±": r"$\pm$"}
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)

Scores = list[tuple[Entrant, ByEpsilon]]


def as_table(view: StudyView) -> pd.DataFrame:
    """A row for each workload, split, metric, mechanism and ε. One seed gives no interval."""
    rows: list[tuple[Any, ...]] = []
    for case, split, metric, scores in _grids(view):
        for entrant, by_epsilon in scores:
            key = (case.dataset, case.workload, split, metric, entrant.name, entrant.guaranteed)
            for epsilon, runs in by_epsilon.items():
                found = mean(runs).interval().clipped(0, _METRICS[metric][1])
                rows.append((*key, epsilon, found.seeds, *found.columns))
    return pd.DataFrame(rows, columns=list(VERDICTS["mechanism_by_epsilon"].columns))


def as_latex(view: StudyView) -> str:
    r"""A `table` for each workload, split and metric, to \input. It needs no package."""
    tables = (_latex_table(view, *grid) for grid in _grids(view))
    return "\n\n".join([f"% {escaped(view.study['confidential'])}", *tables]) + "\n"


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _grids(view: StudyView) -> Iterator[tuple[Case, str, str, Scores]]:
    for case, split, metric in product(view.cases, SPLITS, _METRICS):
        scores = [
            (e, found) for e in view.entrants if (found := view.scores(case, e, metric, split))
        ]
        if scores:
            yield case, split, metric, scores


def _latex_table(view: StudyView, case: Case, split: str, metric: str, scores: Scores) -> str:
    epsilons = sorted({epsilon for _, by_epsilon in scores for epsilon in by_epsilon})
    seeds = {len(runs) for e, found in scores if not e.ignores_epsilon for runs in found.values()}
    caption = [f"{_METRICS[metric][0]} on {SPLITS[split].lower()}.", f"{view.title(case)}."]
    if view.datasets[case.dataset]["simulated"]:
        caption.append("Simulated data: not real people.")
    if metric == "accuracy" and view.has_tables(case):
        caption.append("Over the tables' cells in every region, without their totals.")
    if seeds == {1}:
        caption.append("One seed.")
    elif seeds:
        many = " to ".join(map(str, sorted({min(seeds), max(seeds)})))
        caption.append(f"Means of {many} seeds, ± half of the 95% interval.")
    if not all(entrant.guaranteed for entrant, _ in scores):
        caption.append("† No privacy guarantee for the release as a whole.")
    # Without the braces, a name that starts with [ or * would be read as an option of \\.
    rows = [
        [f"{{{escaped(entrant.marked)}}}", *(_latex_cell(found, epsilon) for epsilon in epsilons)]
        for entrant, found in scores
    ]
    head = ["Mechanism", *(rf"$\varepsilon = {epsilon:g}$" for epsilon in epsilons)]
    lines = [" & ".join(row) + r" \\" for row in [head, *rows]]
    return "\n".join(
        [
            r"\begin{table*}[htp]\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{escaped(' '.join(caption))}}}",
            rf"\begin{{tabular}}{{l{'r' * len(epsilons)}}}",
            *(r"\hline", lines[0], r"\hline", *lines[1:], r"\hline"),
            r"\end{tabular}",
            r"\end{table*}",
        ]
    )


def _latex_cell(by_epsilon: ByEpsilon, epsilon: float) -> str:
    if not (runs := by_epsilon.get(epsilon)):
        return "--"
    value = average(runs)
    reach = float(f"{mean(runs).interval().high - value:.2g}")
    return number(value) + ("" if math.isnan(reach) else rf"\,$\pm$\,{number(reach)}")
