"""What another ε would buy, and how the other mechanisms do at the chosen one."""

import math
from typing import Any

from popbench.common.wording import epsilons, number
from popbench.privacy.plain_words import best_guess
from popbench.reporting.findings.decision import Decision
from popbench.reporting.findings.recommendation import people, rounded
from popbench.reporting.findings.target import MEETS, MISSES, SUMS, UNTESTED, Outcome, Soundness
from popbench.reporting.findings.weak_spots import table_name
from popbench.reporting.html.page import TOO_FEW_SEEDS, Cell, PageTable, Row
from popbench.reporting.view import StudyView, rows_of

# Each column is shown where its checks apply to some mechanism.
_FAULTS = {
    "Sums that do not add up": SUMS,
    "Impossible records": ("impossible_records",),
    "Impossible counts": ("impossible_counts",),
    "Negative counts": ("negative_counts",),
    "People where nobody lives": ("uninhabited", "uninhabited_records"),
    "Exact totals missed": ("exact_totals",),
}


def epsilon_section(view: StudyView, decision: Decision) -> dict[str, Any]:
    chosen = decision.chosen
    entrants = sorted((e for e in view.entrants if e.eligible), key=lambda e: e != chosen.entrant)
    every = [series for entrant in entrants if (series := decision.series(entrant))]
    names = [view.levels(decision.case.dataset)[level] for level in chosen.levels]
    has_tables = decision.goal and len(chosen.tables) > 1
    return {
        "ladder": _ladder(view, decision),
        "unit": view.settings(decision.case.dataset).get("unit", "person"),
        "guess": guess(view, decision, chosen),
        "by_level": _by_level(every, chosen.levels, names) if decision.goal else None,
        "by_table": [_by_table(series, chosen.levels, names) for series in every if has_tables],
    }


def guess(view: StudyView, decision: Decision, outcome: Outcome) -> int | None:
    """How many times in 100 a snooper can be right. Exact totals change the question."""
    rows = rows_of(view.results.guarantees, decision.case, outcome.entrant, outcome.epsilon)
    terms = rows[["guaranteed_epsilon", "delta", "rho"]].dropna()
    if terms.empty or view.settings(decision.case.dataset).get("exact_totals"):
        return None
    return math.ceil(100 * best_guess(*terms.iloc[0]))


def passes(outcome: Outcome) -> Cell:
    met, judged = len(outcome.having(MEETS)), len(outcome.having(MEETS, MISSES))
    if not judged:
        return Cell("–", tone="muted")
    return Cell(f"{met} of {judged}", tone="good" if met == judged else "bad")


def _ladder(view: StudyView, decision: Decision) -> PageTable:
    chosen, finest = decision.chosen, decision.chosen.levels[-1]
    series = decision.series(chosen.entrant)
    guesses = [guess(view, decision, outcome) for outcome in series]
    marked = [o.epsilon for o in series].index(chosen.epsilon) if decision.recommends else None
    columns: dict[str, Row] = {
        "ε": [f"{o.epsilon:g}" + " (chosen)" * (i == marked) for i, o in enumerate(series)]
    }
    if all(guesses):
        columns["A snooper guesses right"] = [f"at most {n} times in 100" for n in guesses]
    where = view.place(decision.case.dataset, [finest])
    columns[f"Typical error {where}"] = [people(outcome.errors[finest]) for outcome in series]
    if decision.goal:
        columns["Checks passed"] = [passes(outcome) for outcome in series]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    caption = f"What each ε buys and costs, with {chosen.entrant.label}"
    return PageTable(caption, list(columns), rows, marked=marked)


def _by_level(every: list[list[Outcome]], levels: list[int], names: list[str]) -> PageTable:
    def smallest(series: list[Outcome], among: list[int]) -> Cell:
        verdicts = [{p.verdict for level in among for p in o.at(level)} for o in series]
        if not any(found & {MEETS, MISSES} for found in verdicts):
            return Cell(UNTESTED, tone="muted")
        return _smallest(series, [MISSES not in found for found in verdicts])

    groups = [[level] for level in levels] + [levels] * (len(levels) > 1)
    rows: list[Row] = [[s[0].entrant.label, *(smallest(s, g) for g in groups)] for s in every]
    columns = ["Mechanism", *names, "Every level"][: len(groups) + 1]
    return PageTable("The smallest ε at which every table meets the target", columns, rows)


def _by_table(series: list[Outcome], levels: list[int], names: list[str]) -> PageTable:
    last = series[-1]

    def smallest(table: str, level: int) -> Cell:
        if (part := last.parts.get((table, level))) is None:
            return Cell("not published", tone="muted")
        if not part.large_counts:
            return Cell(UNTESTED, tone="muted")
        return _smallest(series, [outcome.meets(table, level) for outcome in series])

    rows: list[Row] = [
        [table_name(last, table), *(smallest(table, level) for level in levels)]
        for table in last.tables
    ]
    caption = f"The smallest ε for each table, with {last.entrant.label}"
    return PageTable(caption, ["Table", *names], rows)


def _smallest(series: list[Outcome], met: list[bool]) -> Cell:
    """A reader takes it that every larger ε is enough too, so any that is not is named."""
    if not any(met):
        return Cell(f"none up to {series[-1].epsilon:g}", tone="bad")
    first = series[met.index(True)].epsilon
    lapses = [o.epsilon for o, ok in zip(series, met, strict=True) if o.epsilon > first and not ok]
    return Cell(f"{first:g}", f"but not at {epsilons(lapses)}" * bool(lapses))


def error_table(view: StudyView, decision: Decision) -> PageTable:
    shown, levels = decision.at_chosen_epsilon, decision.chosen.levels
    eligible = [outcome for outcome in shown if outcome.entrant.eligible]
    places = [*levels, *[None] * (len(levels) > 1)]  # None stands for all levels together

    def at(outcome: Outcome, level: int | None) -> float:
        return outcome.error if level is None else outcome.errors.get(level, math.nan)

    def error(outcome: Outcome, level: int | None) -> Cell:
        value, least = at(outcome, level), min(at(other, level) for other in eligible)
        best = len(eligible) > 1 and outcome.entrant.eligible and value == least
        return Cell("★ " * best + number(value), tone="good" * best)

    rows: list[Row] = [
        [o.entrant.marked, *(error(o, level) for level in places), passes(o)] for o in shown
    ]
    names = [view.levels(decision.case.dataset)[level] for level in levels]
    columns = [
        "Mechanism",
        *[*names, "All counts"][: len(places)],
        *["Checks passed"] * bool(decision.goal),
    ]
    caption = f"Typical error in people at each level, at ε = {decision.chosen.epsilon:g}"
    rows = [row[: len(columns)] for row in rows]
    return PageTable(caption, columns, rows, True, _marked(decision))


def soundness_table(view: StudyView, decision: Decision) -> PageTable | None:
    shown = decision.at_chosen_epsilon
    checks = [outcome.checks for outcome in shown]
    if not any(each.rows for each in checks):
        return None
    columns = {t: names for t, names in _FAULTS.items() if any(c.failures(*names) for c in checks)}
    finest = decision.chosen.levels[-1]
    rows: list[Row] = [
        [
            outcome.entrant.marked,
            Cell(number(outcome.errors.get(finest, math.nan))),
            *(_fault(found, names) for names in columns.values()),
            _bias(found),
        ]
        for outcome, found in zip(shown, checks, strict=True)
    ]
    error = f"Typical error ({view.levels(decision.case.dataset)[finest]})"
    heads = ["Mechanism", error, *columns, "Bias of the total"]
    caption = f"Faults beside the error, at ε = {decision.chosen.epsilon:g}"
    return PageTable(caption, heads, rows, True, _marked(decision))


def _marked(decision: Decision) -> int | None:
    return 0 if decision.recommends else None


def _fault(checks: Soundness, names: tuple[str, ...]) -> Cell:
    if (found := checks.failures(*names)) is None:
        return Cell("–", tone="muted")
    if not found.failed:
        return Cell("none", tone="good")
    share = number(float(f"{100 * found.failed / found.checked:.2g}"))
    is_records = names == ("impossible_records",)
    note = (
        f"{rounded(found.failed / found.runs)} a run" if is_records else f"by up to {found.worst:,}"
    )
    return Cell(f"{share}%", note, "bad")


def _bias(checks: Soundness) -> Cell:
    if (bias := checks.bias) is None:
        return Cell("–", tone="muted")
    text = "+" * (bias.value > 0) + number(bias.value)
    if bias.seeds < 3:
        return Cell(text, TOO_FEW_SEEDS if bias.value else "")
    if bias.low > 0 or bias.high < 0:
        return Cell(text, f"too {'high' if bias.low > 0 else 'low'} beyond chance", "bad")
    return Cell(text, "within chance" if bias.value else "")
