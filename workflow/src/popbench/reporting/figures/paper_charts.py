"""Figures 1 to 5 of Maddi et al. (2024), on whatever a study has."""

from popbench.common.intervals import average
from popbench.common.wording import number
from popbench.reporting.figures.charts import (
    ERROR,
    Chart,
    ChartAxis,
    Panel,
    Series,
    Spread,
    against_epsilon,
    cells_only,
    columns_for,
    curve,
    datasets_of,
    epsilon_axis,
    heading,
)
from popbench.reporting.view import (
    ZEROS,
    Case,
    Entrant,
    StudyView,
    Unsupported,
    cumulative,
    nearest,
    rows_of,
    signs,
)

NO_UNKNOWN = (
    "No workload here has unknown (out-of-distribution) queries: an own workload has none, and a "
    "random one has none when the known queries use up the schema's cells."
)
_SHARE = ChartAxis("Share of answers at or below")


def accuracy_in_and_out(view: StudyView) -> Chart:
    cases = [case for case in view.featured_cases() if case.unknown]
    if not cases:
        raise Unsupported(NO_UNKNOWN)
    x, y = ChartAxis("Accuracy on known queries"), ChartAxis("Accuracy on unknown queries")
    panels = []
    for case in cases:
        series = []
        for entrant in view.entrants:
            known, unknown = (view.scores(case, entrant, "accuracy", s) for s in ("in", "out"))
            shown = list(known)[: 1 if entrant.ignores_epsilon else None]
            if shown:
                spreads = (Spread.of(scores[e] for e in shown) for scores in (known, unknown))
                sizes = () if entrant.ignores_epsilon else shown
                series.append(Series(entrant, next(spreads), next(spreads), sizes))
        panels.append(Panel(heading(view, case), x, y, series, "points"))
    return Chart(
        "Figure 1. Accuracy on known and unknown queries",
        "Accuracy is the share of answers that are exactly right; up and to the right is better. "
        "Where many true counts are zero, answering zero to everything scores well. Noisy tables "
        "cannot answer unknown queries, and score 0 there.",
        panels,
        columns_for(cases),
        datasets_of(cases),
        ["Markers grow with ε. A release that cannot answer a query scores 0."],
    )


def error_against_epsilon(view: StudyView) -> Chart:
    cases = view.featured_cases()
    panels = [
        Panel(
            heading(view, case),
            epsilon_axis(view),
            ERROR,
            against_epsilon(view, case, view.entrants, "mean_abs_error"),
        )
        for case in cases
    ]
    return Chart(
        "Figure 2. Error on known queries",
        "How far an answer is from the true count, on average over every query and region; lower "
        "is better. A mechanism above the all-zeros line is worse than publishing nothing.",
        panels,
        columns_for(cases),
        datasets_of(cases),
    )


def error_distributions(view: StudyView) -> Chart:
    dataset, epsilons = _datasets_from(view, "state")[0], view.shared_epsilons([0.125, 0.5, 2])
    x, panels = ChartAxis("Absolute error (people)", "counts"), []
    for case in view.featured_cases(dataset):
        rows = dict(list(rows_of(view.results.error_histogram, case).groupby("mechanism")))
        for epsilon in epsilons:
            series = []
            for entrant in (e for e in view.entrants if e.name in rows):
                own = rows[entrant.name]
                at = nearest(own["epsilon"].unique(), epsilon)
                if at == epsilon or entrant.ignores_epsilon:
                    series += curve(entrant, cumulative(own[own["epsilon"] == at]))
            panels.append(
                Panel(
                    heading(view, case, f"ε = {epsilon:g}"), x, _SHARE, series, "steps", group=case
                )
            )
    return Chart(
        "Figure 3. Distribution of errors on known queries",
        "Each curve gives the share of answers whose error is at most the value below it. A curve "
        "that rises early is better; one that reaches the top late has a few very large errors.",
        panels,
        len(epsilons),
        [dataset],
        cells_only(view, view.featured_cases(dataset)),
    )


def paired_differences(view: StudyView) -> Chart:
    table = view.results.paired_histogram
    datasets = [name for name in _datasets_from(view, "state") if (table["dataset"] == name).any()]
    if not datasets:
        raise Unsupported(
            "This figure compares two mechanisms answer by answer, and no two were paired at the "
            "same ε and seed. Name two in run.compare."
        )
    by_name = {entrant.name: entrant for entrant in view.entrants}
    first, second = (by_name[table[side].iloc[0]] for side in ("first", "second"))
    table = table[table["dataset"] == datasets[0]]
    epsilon = nearest(table["epsilon"].unique(), 1)
    table = table[table["epsilon"] == epsilon]
    paired = [case for case in view.cases if not rows_of(table, case).empty]
    cases = [case for case in paired if case in view.main_cases()]
    # A k may have been run for the paired mechanisms alone.
    for case in sorted(paired, key=lambda case: -case.known):
        if (case.draw, case.k) not in {(other.draw, other.k) for other in cases}:
            cases.append(case)
    cases.sort(key=lambda case: (case.draw, case.k, case.known))
    x, panels = ChartAxis("|error of A| − |error of B|", "counts"), []
    for case in cases:
        rows = rows_of(table, case)
        below, tied, above = map(average, signs(rows))
        remark = f"A is closer: {below:.1%}\nTied: {tied:.1%}\nB is closer: {above:.1%}\n\n"
        remark += _mean_errors(view, case, epsilon, first, second)
        series = curve(first, cumulative(rows))
        panels.append(Panel(heading(view, case), x, _SHARE, series, "difference", remark, group=1))
    draws = len({case.draw for case in cases})
    return Chart(
        f"Figure 4. {first.marked} against {second.marked}, answer by answer, at ε = {epsilon:g}",
        f"The error of {first.label} less that of {second.label}, for each known query and region. "
        f"Left of zero {first.label} is closer to the truth; right of zero {second.label} is.",
        panels,
        min(-(-len(cases) // draws), 4),
        datasets[:1],
        cells_only(view, cases),
        key=f"A: {first.marked}.  B: {second.marked}.",
    )


def synthetic_quality(view: StudyView) -> Chart:
    axes = {
        "ind": ChartAxis("Ind (lower is better)", "log"),
        "pair": ChartAxis("Pair (lower is better)", "log"),
        "corr": ChartAxis("Corr (higher is better)"),
    }
    cases = [
        case
        for dataset in _datasets_from(view, "coverage")
        for case in view.featured_cases(dataset)
        if against_epsilon(view, case, view.entrants, "ind")
    ]
    if not cases:
        raise Unsupported(
            "This figure scores synthetic records, and no mechanism in this study makes any."
        )
    panels = [
        Panel(
            heading(view, case),
            epsilon_axis(view),
            y,
            against_epsilon(view, case, view.entrants, metric),
            group=(case.dataset, metric),
        )
        for case in cases
        for metric, y in axes.items()
    ]
    return Chart(
        "Figure 5. Quality of synthetic records",
        "Ind and Pair are the mean distance (total variation) between the real and synthetic "
        "distributions of single columns and of pairs of columns. Corr is the share of pairs "
        "whose strength of association falls in the same band in both.",
        panels,
        3,
        datasets_of(cases),
        ["Noisy tables and the all-zeros baseline have no records, so they are not shown."],
    )


def _datasets_from(view: StudyView, recipe: str) -> list[str]:
    """The datasets, starting with any made by the recipe that the paper's figure uses."""
    return sorted(view.datasets, key=lambda name: view.datasets[name]["recipe"] != recipe)


def _mean_errors(
    view: StudyView, case: Case, epsilon: float, first: Entrant, second: Entrant
) -> str:
    named = {"A": first, "B": second, "All zeros": view.of_kind(ZEROS)}
    return "Mean error\n" + "\n".join(
        f"{name}: {number(average(runs))}"
        for name, entrant in named.items()
        if entrant and (runs := view.scores(case, entrant).get(epsilon))
    )
