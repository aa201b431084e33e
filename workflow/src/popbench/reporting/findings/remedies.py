"""The tables that cannot be published at the chosen ε, and what would help each."""

from dataclasses import dataclass

import numpy as np

from popbench.common.wording import listed
from popbench.reporting.findings.decision import Decision, holds_from
from popbench.reporting.findings.target import Outcome, Part
from popbench.reporting.view import StudyView


@dataclass(frozen=True)
class WeakTable:
    name: str
    parts: list[Part]  # the levels at which it is weak
    remedies: list[str]  # changes under which the study saw it pass


def table_name(outcome: Outcome, table: str) -> str:
    return table or ("Other queries" if len(outcome.tables) > 1 else "All queries")


def weak_tables(view: StudyView, decision: Decision) -> list[WeakTable]:
    """The worst come first."""
    chosen, found = decision.chosen, []
    for table in chosen.tables:
        if parts := [part for part in chosen.parts.values() if part.table == table and part.weak]:
            parts.sort(key=lambda part: part.level)
            remedies = _remedies(view, decision, parts)
            found.append(WeakTable(table_name(chosen, table), parts, remedies))
    return sorted(found, key=lambda weak: min(np.nan_to_num(p.share.value) for p in weak.parts))


def untried_remedies(decision: Decision) -> list[str]:
    chosen = decision.chosen
    has_tables = any(chosen.tables)
    found = ["Wider groups, so that each count holds more people."]
    # A mechanism that ignores the workload spends the same, whatever is asked of it.
    if chosen.entrant.uses_workload and len(chosen.tables) > 1:
        found.append("Fewer tables, or a higher priority for the weak ones.")
    elif chosen.entrant.uses_workload and not has_tables:
        found.append("Fewer queries, so that each gets more of the budget.")
    if (largest := decision.series(chosen.entrant)[-1].epsilon) < decision.ceiling:
        found.append(f"A larger ε than {largest:g}, at the cost of privacy.")
    return found


def _remedies(view: StudyView, decision: Decision, parts: list[Part]) -> list[str]:
    table, coarsest, chosen, found = parts[0].table, parts[0].level, decision.chosen, []

    def passes(outcome: Outcome) -> bool:
        same = [part for part in outcome.parts.values() if part.table == table]
        return bool(same) and not any(part.weak for part in same)

    if coarsest:
        level = view.levels(decision.case.dataset)[coarsest - 1]
        where = f"down to {level}" if coarsest > 1 else "for the whole population"
        key = f" (down_to: {level if coarsest > 1 else 'all'})" if table else ""
        found.append(f"A coarser level: publish only {where}{key}.")
    larger = [o for o in decision.series(chosen.entrant) if o.epsilon > chosen.epsilon]
    if enough := holds_from(larger, passes):
        found.append(f"Less privacy: ε = {enough.epsilon:g} is enough.")
    if others := [rival.entrant.label for rival in decision.rivals if passes(rival)]:
        found.append(f"Another mechanism: {listed(others)} would pass at this ε.")
    return found
