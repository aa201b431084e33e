"""Which mechanism to use, and at which ε; and that as tables/decision.csv."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import Any

import pandas as pd

from popbench.common.result_tables import VERDICTS
from popbench.reporting.findings.standings import Loss, losses
from popbench.reporting.findings.target import (
    MEETS,
    MISSES,
    SWAMPED_FROM,
    Goal,
    Outcome,
    Part,
    outcomes,
)
from popbench.reporting.view import DRAWS, Case, Entrant, StudyView, nearest, rows_of

# Beyond this the guarantee allows odds to change by a factor of over 22,000.
LARGEST_SENSIBLE = 10.0
# A release that adds up is preferred, unless it has more than this many times the error.
WORTH_OF_ADDING_UP = 1.25


class Advice(Enum):
    MET = auto()  # by every table at every level
    PARTLY_MET = auto()
    NOT_MET = auto()  # most tables are weak even for the whole population
    TOO_SMALL = auto()  # and no sensible ε would mend that
    NO_TARGET = auto()  # the results were stored without one


@dataclass(frozen=True)
class Decision:
    case: Case
    goal: Goal | None
    advice: Advice
    chosen: Outcome  # where nothing is recommended, the one that comes closest
    outcomes: list[Outcome]
    ceiling: float  # no larger ε is chosen, unless no other was tried

    @property
    def recommends(self) -> bool:
        return self.advice not in (Advice.NOT_MET, Advice.TOO_SMALL)

    @property
    def eligible(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.entrant.eligible]

    @property
    def rivals(self) -> list[Outcome]:
        """The other mechanisms with a guarantee, at the chosen ε."""
        same = [each for each in self.eligible if each.epsilon == self.chosen.epsilon]
        return [each for each in same if each is not self.chosen]

    @property
    def at_chosen_epsilon(self) -> list[Outcome]:
        """The chosen one, its rivals from the least error, and then those without a guarantee."""
        same = [outcome for outcome in self.outcomes if outcome.epsilon == self.chosen.epsilon]
        return sorted(same, key=lambda o: (o is not self.chosen, not o.entrant.eligible, o.error))

    @property
    def best(self) -> Outcome:
        """The one with a guarantee and the least error at the chosen ε, as in the comparison."""
        return min([self.chosen, *self.rivals], key=lambda outcome: outcome.error)

    @property
    def bad_losses(self) -> list[Loss]:
        found = losses(self.chosen.errors, [(each.entrant, each.errors) for each in self.rivals])
        return [loss for loss in found if loss.bad]

    @property
    def unsure(self) -> list[Part]:
        """Parts that meet the target on average, but might not with other seeds."""
        least = self.goal.share if self.goal else 0
        return [part for part in self.chosen.having(MEETS) if not part.share.low >= least]

    def series(self, entrant: Entrant) -> list[Outcome]:
        return [each for each in self.outcomes if each.entrant.name == entrant.name]


def decisions(view: StudyView) -> list[Decision]:
    """One for each dataset on which a mechanism with a guarantee was scored."""
    return [found for name in view.datasets if (found := _decide(view, _release_case(view, name)))]


def holds_from(series: list[Outcome], holds: Callable[[Outcome], bool]) -> Outcome | None:
    """Of one mechanism's outcomes, the first for which it holds at that ε and every larger one."""
    return [None, *takewhile(holds, reversed(series))][-1]


def _release_case(view: StudyView, dataset: str) -> Case:
    """The user's own queries if there are any: the most that every rival was scored on together."""
    eligible = {entrant.name for entrant in view.entrants if entrant.eligible}

    def rivals(case: Case) -> int:
        return len(eligible & {*rows_of(view.results.errors, case)["mechanism"].unique()})

    own = [case for case in view.cases if case.dataset == dataset and case.draw not in DRAWS]
    if own := [case for case in own if rivals(case)]:
        return max(own, key=lambda case: (rivals(case), case.known))
    return max(view.featured_cases(dataset), key=rivals)


def _decide(view: StudyView, case: Case) -> Decision | None:
    goal, found = Goal.of(view), outcomes(view, case)
    if not (eligible := [outcome for outcome in found if outcome.entrant.eligible]):
        return None
    total = view.settings(case.dataset).get("total_budget") or {}
    ceiling = min(LARGEST_SENSIBLE, total.get("epsilon", LARGEST_SENSIBLE))
    limit = max(ceiling, min(outcome.epsilon for outcome in eligible))
    allowed = [outcome for outcome in eligible if outcome.epsilon <= limit]
    if goal is None:
        epsilon = nearest({outcome.epsilon for outcome in allowed}, 1)
        chosen = min((o for o in allowed if o.epsilon == epsilon), key=lambda o: o.error)
        return Decision(case, goal, Advice.NO_TARGET, chosen, found, ceiling)
    chosen = min(allowed, key=_rank)
    if chosen.is_usable:
        advice = Advice.PARTLY_MET if chosen.having(MISSES) else Advice.MET
    else:
        advice = Advice.TOO_SMALL if _is_too_small(chosen, allowed, goal) else Advice.NOT_MET
    return Decision(case, goal, advice, chosen, found, ceiling)


def _rank(outcome: Outcome) -> tuple[float, ...]:
    """The fewest misses, then the most privacy, then small groups kept, then the least error."""
    if not outcome.is_usable:
        return (1, outcome.error)
    error = outcome.error * (WORTH_OF_ADDING_UP if outcome.checks.fails_to_add_up else 1)
    return (0, len(outcome.having(MISSES)), outcome.epsilon, bool(outcome.small.erasures), error)


def _is_too_small(best: Outcome, tried: list[Outcome], goal: Goal) -> bool:
    """A failure on large counts is the mechanism's fault, and not for lack of people."""
    if not best.having(MEETS, MISSES):
        return True
    top, largest = best.levels[0], max(outcome.epsilon for outcome in tried)
    if largest >= LARGEST_SENSIBLE:
        return best.mean_count(top) < 10 * goal.min_count
    # At best, error falls in proportion to ε.
    hoped = best.errors[top] * best.epsilon / LARGEST_SENSIBLE
    return hoped >= SWAMPED_FROM * best.mean_count(top)


def decision_table(view: StudyView, decided: list[Decision]) -> pd.DataFrame:
    """A row for each workload, mechanism with a guarantee, table and level."""
    rows: list[dict[str, Any]] = []
    chosen = {(d.case, d.chosen.entrant.name): d.chosen for d in decided if d.recommends}
    if goal := Goal.of(view):
        for case in view.cases:
            found = outcomes(view, case)
            for name in (entrant.name for entrant in view.entrants if entrant.eligible):
                key = {"dataset": case.dataset, "workload": case.workload, "mechanism": name}
                series = [outcome for outcome in found if outcome.entrant.name == name]
                rows += [key | row for row in _rows(series, goal, chosen.get((case, name)))]
    return pd.DataFrame(rows, columns=list(VERDICTS["decision"].columns))


def _rows(series: list[Outcome], goal: Goal, chosen: Outcome | None) -> Iterator[dict[str, Any]]:
    for place, last in series[-1].parts.items() if series else ():
        row: dict[str, Any] = {"table": place[0], "level": place[1]}
        first = next((outcome for outcome in series if outcome.meets(*place)), None)
        share = (first.parts[place] if first else last).share
        row |= {"large_counts": last.large_counts}
        rounded = (round(value, 6) for value in share.columns)
        row |= dict(zip(("share", "low", "high"), rounded, strict=True))
        row["smallest_epsilon"] = first.epsilon if first else math.nan
        if first:
            later = [o.parts[place].verdict for o in series if o.epsilon > first.epsilon]
            row["firm"] = "yes" if share.low >= goal.share and MISSES not in later else "no"
        if chosen:
            row |= {"recommended_epsilon": chosen.epsilon, "verdict": chosen.parts[place].verdict}
        yield row
