"""The figures that compare mechanisms at equal privacy."""

import math

from popbench.common.intervals import BySeed, average
from popbench.common.wording import listed
from popbench.reporting.figures.charts import (
    ERROR,
    Chart,
    ChartAxis,
    Panel,
    against_epsilon,
    cells_only,
    columns_for,
    curve,
    datasets_of,
    epsilon_axis,
    heading,
)
from popbench.reporting.figures.paper_charts import NO_UNKNOWN
from popbench.reporting.findings.crossing import contenders, crossing, sweeps
from popbench.reporting.view import SPLITS, SURVEY, ZEROS, Case, Entrant, StudyView, Unsupported

_NO_GUARANTEE = "No mechanism in this study, baselines aside, has a workload-level guarantee."


def headline(view: StudyView) -> Chart:
    if not any(entrant.eligible for entrant in view.entrants):
        raise Unsupported(_NO_GUARANTEE)
    cases = [case for dataset in view.datasets for case in view.featured_cases(dataset)[:1]]
    shown = _best_of_each_kind(view, cases)
    notes = ["Noisy tables cannot answer unknown queries."] * any(e.tables_only for e in shown)
    if len(shown) < sum(entrant.eligible for entrant in view.entrants):
        notes.append("Of a mechanism's variants, the one with the least error is shown.")
    shown += [entrant for kind in (ZEROS, SURVEY) if (entrant := view.of_kind(kind))]
    splits = list(SPLITS) if any(case.unknown for case in cases) else ["in"]
    panels = [
        _error_panel(view, case, shown, SPLITS[split].lower(), split)
        for case in cases
        for split in splits
    ]
    return Chart(
        "Error at equal privacy",
        "Every coloured line pays for its whole release with the ε below it; lower is better. "
        "Known queries were named before the release was made, and unknown ones were not.",
        panels,
        min(2, len(panels)),
        datasets_of(cases),
        notes,
    )


def accountings(view: StudyView) -> Chart:
    unpaid = [e for e in view.entrants if e.kind.startswith("topdown") and not e.guaranteed]
    paid = [e for e in view.entrants if e.tables_only and e.guaranteed]
    if not (unpaid or paid):
        raise Unsupported(
            "The two accountings differ in what noisy tables pay, and this study has no mechanism "
            "that releases noisy tables."
        )
    others = [e for e in view.entrants if not e.tables_only and (e.eligible or e.kind == ZEROS)]
    cases = _detailed_cases(view)
    sides = {"the paper's accounting": unpaid, "equal privacy": paid}
    panels = [
        _error_panel(view, case, [*tables, *others], side)
        for case in cases
        for side, tables in sides.items()
    ]
    return Chart(
        "Error on known queries under both accountings",
        "On the left of each pair, noisy tables pay for one query and get exact totals free, as "
        "in the paper. On the right they pay for the whole workload, as synthetic data always "
        "does. Only the right side compares like with like.",
        panels,
        4 if len(cases) > 2 else 2,
        datasets_of(cases),
        [f"This study has no noisy tables under {s}." for s in sides if not sides[s]],
    )


def unknown_queries(view: StudyView) -> Chart:
    shown = [entrant for entrant in view.entrants if not entrant.tables_only]
    cases = [case for case in _detailed_cases(view) if case.unknown]
    if not cases:
        raise Unsupported(NO_UNKNOWN)
    if all(entrant.baseline for entrant in shown):
        raise Unsupported("No mechanism in this study, baselines aside, answers unknown queries.")
    return Chart(
        "Error on unknown queries",
        "These queries were drawn like the known ones, but no mechanism saw them. Lower is "
        "better. Noisy tables cannot answer them.",
        [_error_panel(view, case, shown, "", "out") for case in cases],
        columns_for(cases),
        datasets_of(cases),
    )


def crossover(view: StudyView) -> Chart:
    usable = [sweep for sweep in sweeps(view) if all(contenders(view, sweep))]
    if not usable:
        raise Unsupported(
            "This figure needs random workloads of one k in two or more sizes, each run by noisy "
            "tables and by a synthesizer that both have a guarantee."
        )
    epsilons, panels, rivals = view.shared_epsilons([0.125, 1, 3]), [], []
    x = ChartAxis("Queries in the workload", "log")
    for sweep in usable:
        tables, (rival, *_) = contenders(view, sweep)
        rivals.append(rival.label)
        shown = [e for e in sweep.entrants(view) if not e.baseline or e.kind == ZEROS]
        for epsilon in epsilons:
            errors = {e.name: sweep.errors(view, e, epsilon) for e in shown}
            found = [(e, crossing(errors[e.name], errors[rival.name])) for e in tables]
            title = heading(view, sweep.cases[0], f"ε = {epsilon:g}")[0], sweep.queries
            series = [series for e in shown for series in curve(e, errors[e.name])]
            marks = [(e, at.size, f"crossing: {at.text(at.size)}") for e, at in found if at]
            panels.append(Panel(title, x, ERROR, series, marks=marks, group=sweep))
    rival_names = listed(dict.fromkeys(rivals))
    return Chart(
        "The workload size at which noisy tables lose to synthetic data",
        "Noisy tables with a guarantee split their budget over the workload, so their error grows "
        "with it. Each size is a fresh draw of queries, which makes the curves uneven.",
        panels,
        len(epsilons),
        datasets_of(sweep.cases[0] for sweep in usable),
        [f"An upright line marks the size beyond which those tables stay behind {rival_names}."],
    )


def by_level(view: StudyView) -> Chart:
    cases = [case for case in view.featured_cases() if view.datasets[case.dataset]["levels"]]
    if not cases:
        raise Unsupported("No dataset in this study has a hierarchy of regions.")
    (epsilon,), panels = view.shared_epsilons([1]), []
    for case in cases:
        levels = ["everyone", *view.datasets[case.dataset]["levels"]]
        x = ChartAxis("Level of the hierarchy", ticks=dict(enumerate(levels)))
        parts = [str(depth) for depth in range(len(levels))]
        panels.append(_parts_panel(view, case, epsilon, parts, "mean_abs_error", x, ERROR))
    return Chart(
        f"Error on known queries by level, at ε = {epsilon:g}",
        "The error in the total for everyone, and in the counts of each finer level of regions.",
        panels,
        columns_for(cases),
        datasets_of(cases),
    )


def by_region_size(view: StudyView) -> Chart:
    cases = [case for case in view.featured_cases() if view.datasets[case.dataset]["regions"] >= 4]
    if not cases:
        raise Unsupported("Sorting regions into quarters by size needs at least four regions.")
    (epsilon,) = view.shared_epsilons([1])
    quarters = ["smallest", "second", "third", "largest"]
    x = ChartAxis("Quarter of regions, by population", ticks=dict(enumerate(quarters)))
    parts = [f"size_q{quarter}" for quarter in range(1, 5)]
    axes = {"mean_abs_error": ERROR, "relative": ChartAxis("Mean error ÷ mean true count", "log")}
    return Chart(
        f"Error on known queries by region size, at ε = {epsilon:g}",
        "The finest regions, in quarters by population. The left of each pair counts people; the "
        "right divides by the size of the true counts, which shows what the same error costs a "
        "small region. At 1, the error is as large as the counts.",
        [
            _parts_panel(view, case, epsilon, parts, metric, x, y)
            for case in cases
            for metric, y in axes.items()
        ],
        4 if len(cases) > 2 else 2,
        datasets_of(cases),
        cells_only(view, cases),
    )


def _detailed_cases(view: StudyView) -> list[Case]:
    """The featured cases, and every other main one beyond one-way queries."""
    featured = view.featured_cases()
    return [case for case in view.main_cases() if case.k > 1 or case in featured]


def _error_panel(
    view: StudyView, case: Case, shown: list[Entrant], side: str, split: str = "in"
) -> Panel:
    series = against_epsilon(view, case, shown, "mean_abs_error", split)
    absent = split == "out" and not case.unknown
    remark = "This workload has no unknown queries." if absent else ""
    title = heading(view, case, side)
    return Panel(title, epsilon_axis(view), ERROR, series, remark=remark, group=case)


def _parts_panel(
    view: StudyView,
    case: Case,
    epsilon: float,
    parts: list[str],
    metric: str,
    x: ChartAxis,
    y: ChartAxis,
) -> Panel:
    series = []
    for entrant in view.entrants:
        points: dict[float, BySeed] = {
            place: runs
            for place, part in enumerate(parts)
            if (runs := view.scores(case, entrant, metric, "in", part).get(epsilon))
        }
        series += curve(entrant, points)
    return Panel(heading(view, case), x, y, series)


def _best_of_each_kind(view: StudyView, cases: list[Case]) -> list[Entrant]:
    """Among variants that were run on the same grid, the one with the least error."""
    groups: dict[object, list[tuple[float, Entrant]]] = {}
    for entrant in (e for e in view.entrants if e.eligible):
        errors = {
            (case, epsilon): average(runs)
            for case in cases
            for epsilon, runs in view.scores(case, entrant).items()
        }
        total = sum(map(math.log1p, errors.values()))
        groups.setdefault((entrant.kind, *errors), []).append((total, entrant))
    return [min(group, key=lambda pair: pair[0])[1] for group in groups.values()]
