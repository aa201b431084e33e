"""Which mechanism with a guarantee has the least error, how sure that is, and where it loses."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from popbench.common.intervals import BySeed, Interval, average, mean, ratio, smallest
from popbench.common.wording import epsilons, listed, number
from popbench.reporting.findings.small_groups import SmallCounts
from popbench.reporting.view import SURVEY, ZEROS, Case, Entrant, StudyView

# A loss is bad from this ratio of errors, unless it is too few people to matter.
BAD_RATIO, LEAST_GAP = 1.5, 0.25

ByLevel = Mapping[int, float]


@dataclass(frozen=True)
class Loss:
    level: int
    error: float
    winner: Entrant
    winners_error: float

    @property
    def bad(self) -> bool:
        gap = self.error - self.winners_error
        return self.error >= BAD_RATIO * self.winners_error and gap >= LEAST_GAP


def losses(errors: ByLevel, rivals: list[tuple[Entrant, ByLevel]]) -> list[Loss]:
    """The levels at which some rival has less error."""
    found = []
    for level, error in errors.items():
        ahead = [(e, theirs[level]) for e, theirs in rivals if theirs.get(level, error) < error]
        if ahead:
            found.append(Loss(level, error, *min(ahead, key=lambda pair: pair[1])))
    return found


@dataclass(frozen=True)
class Standing:
    """The outcome at one ε. Leads are the other's error over the best one's."""

    epsilon: float
    best: Entrant
    error: Interval
    runner_up: Entrant | None
    lead: Interval | None  # over whichever rival is closest
    over_zeros: Interval | None
    survey: str
    for_scale: list[tuple[Entrant, float]]
    absent: list[Entrant]  # eligible, and run at other ε but not at this one
    by_level: dict[int, float]  # the best one's error
    losses: list[Loss]
    erases: bool  # whether the best one erases small groups

    @property
    def beats_zeros(self) -> bool:
        """True also where the baseline was not run."""
        return self.over_zeros is None or self.over_zeros.value > 1


def standings(view: StudyView, case: Case, split: str) -> list[Standing]:
    scores = [(e, grid) for e in view.entrants if (grid := view.scores(case, e, split=split))]
    found = []
    for epsilon in view.epsilons:
        here = [(entrant, grid[epsilon]) for entrant, grid in scores if epsilon in grid]
        ranked = sorted((pair for pair in here if pair[0].eligible), key=lambda p: average(p[1]))
        if not ranked:
            continue
        (best, runs), *rivals = ranked
        ours, *others = (_by_level(view, case, entrant, split, epsilon) for entrant, _ in ranked)
        zeros = next((theirs for entrant, theirs in here if entrant.kind == ZEROS), None)
        found.append(
            Standing(
                epsilon,
                best,
                mean(runs).interval(),
                rivals[0][0] if rivals else None,
                smallest([ratio(theirs, runs) for _, theirs in rivals]) if rivals else None,
                # All zeros has no randomness, so one run of it is as good as two.
                ratio(dict.fromkeys([0, 1], average(zeros)), runs).interval() if zeros else None,
                _as_a_survey(average(runs), here),
                [(e, average(theirs)) for e, theirs in here if not e.eligible],
                [e for e, theirs in scores if e.eligible and epsilon not in theirs],
                ours,
                losses(ours, [(e, theirs) for (e, _), theirs in zip(rivals, others, strict=True)]),
                split == "in" and bool(SmallCounts(view, case, best, epsilon).erasures),
            )
        )
    return found


def certainty(lead: Interval) -> str:
    if math.isnan(lead.low):
        return "too few seeds to rule out chance"
    return "beyond seed noise" if lead.low > 1 else "within seed noise"


def in_words(view: StudyView, case: Case, found: list[Standing]) -> str:
    """A few sentences on one workload's known or unknown queries."""
    if not found:
        return "No mechanism with a guarantee in this study answers them, so none is recommended."
    wins = defaultdict(list)
    for standing in found:
        wins[standing.best.label].append(standing.epsilon)
    leads = {s.epsilon: s.lead for s in found if s.lead}
    best = found[0].best.label if len(wins) == 1 else "The winner"
    if len(wins) == 1 and len(found) == len(view.epsilons) > 1:
        winners = f"{best} has the least error at every ε"
    else:
        (first, at), *others = wins.items()
        rest = (f"{label} at {epsilons(where)}" for label, where in others)
        winners = "; ".join([f"{first} has the least error at {epsilons(at)}", *rest])
    if leads:
        sentences = [f"{winners}.", *_on_the_leads(leads)]
    else:
        only = listed(wins)
        sentences = [f"Baselines aside, only {only} answers them with a guarantee."]
    sentences += _on_the_levels(view, case, found)
    for label in wins:
        if erased := [s.epsilon for s in found if s.erases and s.best.label == label]:
            sentences.append(f"{label} shrinks small groups at {epsilons(erased)}.")
    if losing := [s.epsilon for s in found if not s.beats_zeros]:
        sentences.append(
            f"At {epsilons(losing)} even the best is no better than answering zero to everything, "
            "so nothing is recommended there."
        )
    elif all(s.over_zeros for s in found):
        close = [s.epsilon for s in found if s.over_zeros and s.over_zeros.low <= 1]
        doubt = f", though within seed noise at {epsilons(close)}" if close else ""
        sentences.append(f"{best} beats answering zero to everything{doubt}.")
    if absent := dict.fromkeys(entrant.label for s in found for entrant in s.absent):
        sentences.append(f"Not run at every ε: {listed(absent)}.")
    return " ".join(sentences)


def saving(lead: float) -> str:
    """A lead as the share of the other's error that is saved."""
    share = 100 * (1 - 1 / lead) if lead else -math.inf
    return f"{number(float(f'{share:.2g}') if abs(share) < 99 else share)}%"


def _by_level(
    view: StudyView, case: Case, entrant: Entrant, split: str, epsilon: float
) -> dict[int, float]:
    return {
        level: average(runs)
        for level in range(len(view.levels(case.dataset)))
        if (runs := view.scores(case, entrant, split=split, part=str(level)).get(epsilon))
    }


def _on_the_levels(view: StudyView, case: Case, found: list[Standing]) -> list[str]:
    bad: dict[tuple[str, int], dict[float, str]] = defaultdict(dict)
    for standing in found:
        for loss in (loss for loss in standing.losses if loss.bad):
            bad[standing.best.label, loss.level][standing.epsilon] = loss.winner.label
    return [
        f"But {best} loses badly to {listed(dict.fromkeys(winners.values()))} "
        f"{view.place(case.dataset, [level])}, at {epsilons(winners)}."
        for (best, level), winners in bad.items()
    ]


def _on_the_leads(leads: dict[float, Interval]) -> list[str]:
    values = [lead.value for lead in leads.values()]
    span = " to ".join(dict.fromkeys([saving(min(values)), saving(max(values))]))
    sentences = [f"That is {span} less error than the runner-up."]
    unknown = [epsilon for epsilon, lead in leads.items() if math.isnan(lead.low)]
    close = [epsilon for epsilon, lead in leads.items() if lead.low <= 1]
    if close:
        sentences.append(f"The lead is within seed noise at {epsilons(close)}.")
    if unknown:
        sentences.append(f"There are too few seeds to rule out chance at {epsilons(unknown)}.")
    return sentences if close or unknown else [*sentences, "The lead is beyond seed noise."]


def _as_a_survey(error: float, here: list[tuple[Entrant, BySeed]]) -> str:
    surveys = {e.options["percent"]: average(runs) for e, runs in here if e.kind == SURVEY}
    matched = max((percent for percent, theirs in surveys.items() if error <= theirs), default=0)
    unmatched = min((percent for percent in surveys if percent > matched), default=0)
    if matched and unmatched:
        return f"between a {matched:g}% and a {unmatched:g}% survey"
    if matched:
        return f"at least as good as a {matched:g}% survey"
    return f"worse than a {unmatched:g}% survey" if unmatched else ""
