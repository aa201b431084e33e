"""Every mechanism at the chosen ε: its error at each level, and its soundness."""

import math

from popbench.common.wording import number
from popbench.reporting.findings.decision import Decision
from popbench.reporting.findings.recommendation import rounded
from popbench.reporting.findings.soundness import SUMS, Soundness
from popbench.reporting.findings.target import Outcome
from popbench.reporting.html.page import TOO_FEW_SEEDS, Cell, PageTable, Row
from popbench.reporting.html.sections.epsilon import passes
from popbench.reporting.view import StudyView

# Each column is shown where its checks apply to some mechanism.
_FAULTS = {
    "Sums that do not add up": SUMS,
    "Impossible records": ("impossible_records",),
    "Impossible counts": ("impossible_counts",),
    "Negative counts": ("negative_counts",),
    "People where nobody lives": ("uninhabited", "uninhabited_records"),
    "Exact totals missed": ("exact_totals",),
}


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
    if all(each.rows.empty for each in checks):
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
