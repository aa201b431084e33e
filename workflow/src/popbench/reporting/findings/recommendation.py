"""A decision in plain words, and the command that carries it out."""

import shlex
from pathlib import Path

from popbench.common.wording import counted, listed, number
from popbench.io.files import slug
from popbench.reporting.findings.decision import LARGEST_SENSIBLE, Advice, Decision, holds_from
from popbench.reporting.findings.standings import Loss
from popbench.reporting.findings.target import MEETS, MISSES, SUMS, SWAMPED
from popbench.reporting.view import StudyView


def headline(decision: Decision) -> str:
    chosen = decision.chosen
    use = f"Use {chosen.entrant.label} at ε = {chosen.epsilon:g}"
    use += ", and hold back the weak tables" * bool(chosen.having(MISSES, SWAMPED))
    warning = ". It shrinks small groups" * bool(chosen.small.erasures)
    return {
        Advice.MET: use + warning,
        Advice.PARTLY_MET: use + warning,
        Advice.NOT_MET: "Do not publish yet: nothing that was tried is accurate enough",
        Advice.TOO_SMALL: "Do not publish: the data is too small for any sensible ε",
        Advice.NO_TARGET: f"At ε = {chosen.epsilon:g}, use {chosen.entrant.label}{warning}",
    }[decision.advice]


def reason(decision: Decision) -> str:
    chosen, goal = decision.chosen, decision.goal
    if goal is None:
        return (
            "It has the least error at that ε. These results were stored without a target, so "
            "they cannot say which ε is enough."
        )
    met, judged = len(chosen.having(MEETS)), len(chosen.having(MEETS, MISSES))
    if decision.advice is Advice.MET:
        return f"This is the smallest ε tried that meets the target: {goal}."
    if decision.advice is Advice.PARTLY_MET:
        return (
            f"The target is that {goal}. No ε {_range(decision)} meets it everywhere. This choice "
            f"comes closest: it passes {met} of {judged} checks, one for each table at each level."
        )
    if not judged:
        return (
            f"The target is that {goal}, and no count here is that large. Pool more data or use "
            "wider groups."
        )
    closest = f"{chosen.entrant.label} at ε = {chosen.epsilon:g}"
    larger = max(o.epsilon for o in decision.eligible) < decision.ceiling
    more = f"a larger ε (up to {decision.ceiling:g})" if larger else "another mechanism"
    first = "more data" if decision.advice is Advice.TOO_SMALL else more
    return (
        f"The target is that {goal}. With the closest choice, {closest}, most tables are weak even "
        f"for the whole population. Try {first}, fewer tables or wider groups."
    )


def cautions(view: StudyView, decision: Decision) -> list[str]:
    """What a reader must know before acting on the headline. It names no key of the config."""
    chosen, dataset = decision.chosen, decision.case.dataset
    found = [*_passed_over(decision), *(_loss(view, dataset, loss) for loss in decision.bad_losses)]
    beyond = [o for o in decision.eligible if o.epsilon > max(decision.ceiling, chosen.epsilon)]
    enough = [o.epsilon for o in beyond if o.having(MEETS) and not o.having(MISSES)]
    by_budget = decision.ceiling < LARGEST_SENSIBLE
    fault = "is more than the total budget allows" if by_budget else "protects people very little"
    if enough and decision.advice is not Advice.MET:
        found.append(f"The target is met at ε = {min(enough):g}, which {fault}.")
    if chosen.epsilon > decision.ceiling:
        found.append(f"Even the smallest ε tried {fault}.")
    if not decision.recommends:
        return found
    if unsure := len(decision.unsure):
        found.append(
            f"With {counted(chosen.seeds, 'trial')}, {counted(unsure, 'check')} that passed "
            "could have passed by luck."
        )
    if view.settings(dataset).get("exact_totals"):
        found.append(
            "The exact totals are published with no protection, so the promise is weaker than this "
            "ε suggests. The release's guarantee says by how much."
        )
    if view.settings(dataset).get("domains") == "from_data":
        found.append(
            "The lists of values were read from the private data, which the guarantee does not "
            "cover. Take them from a public codebook before you publish."
        )
    return found


def next_steps(decision: Decision) -> list[str]:
    """For whoever runs the study: the changes to the config that would settle a doubt."""
    chosen = decision.chosen
    if decision.goal is None:
        return ["Run the study again to find out which ε is enough."]
    steps = {
        "Raise run.seeds to rule out luck.": decision.recommends and decision.unsure,
        "Add smaller values to run.epsilons.": chosen.epsilon > decision.ceiling,
        "If smaller counts matter, lower min_count in run.target.": not chosen.having(
            MEETS, MISSES
        ),
    }
    return [step for step, applies in steps.items() if applies]


def erasure(decision: Decision) -> list[str]:
    """What the chosen release does to small groups, if it erases them, and what would not."""
    chosen = decision.chosen
    if not (lost := chosen.small.erasures):
        return []
    found = [f"{clause[0].upper()}{clause[1:]}." for clause in lost]
    if sound := [o for o in decision.rivals if o.small.by_size and not o.small.erasures]:
        found.append(f"At this ε they are kept by {listed(o.entrant.label for o in sound)}.")
    larger = [o for o in decision.series(chosen.entrant) if o.epsilon > chosen.epsilon]
    if enough := holds_from(larger, lambda outcome: not outcome.small.erasures):
        found.append(f"{chosen.entrant.label} keeps them from ε = {enough.epsilon:g}.")
    return found


def additivity(decision: Decision) -> list[str]:
    """Whether the chosen release adds up and, if not, the best rival that does."""
    if (sums := decision.chosen.checks.failures(*SUMS)) is None:
        return []
    if not sums.failed:
        return ["Everything adds up."]
    most = counted(sums.worst, "person", "people")
    found = [f"Not everything adds up: sums differ by up to {most}."]
    sound = [
        o for o in decision.rivals if o.checks.failures(*SUMS) and not o.checks.fails_to_add_up
    ]
    if sound:
        best = min(sound, key=lambda rival: (len(rival.having(MISSES)), rival.error))
        found.append(f"{best.entrant.label} adds up, but is less accurate.")
    return found


def command(view: StudyView, decision: Decision, config: Path) -> str:
    """Makes the release that was scored: the same config, workloads, mechanism and ε."""
    case, chosen = decision.case, decision.chosen
    parts = view.study["workloads"][case.workload].get("parts", [case.workload])
    options = [
        ("--dataset", case.dataset),
        *(("--workload", part) for part in parts),
        ("--mechanism", chosen.entrant.name),
        ("--epsilon", repr(chosen.epsilon).removesuffix(".0")),
        ("--out", f"release-{slug(case.dataset)}"),
    ]
    path = str(config) if config.is_file() else "YOUR_CONFIG.yaml"
    words = ["popbench", "release", f"./{path}" if path.startswith("-") else path]
    for flag, value in options:
        words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    gives_margins = view.study["mechanisms"][chosen.entrant.name].get("gives_margins")
    is_weighted = view.datasets[case.dataset].get("weighted")
    had_margins = view.study.get("margins") and gives_margins and not is_weighted
    return shlex.join(words + ["--margins"] * bool(had_margins))


def rounded(value: float) -> str:
    """Two significant digits, which is all that a mean over a few seeds has."""
    return "under 0.01" if 0 < value < 0.01 else number(float(f"{value:.2g}"))


def people(value: float) -> str:
    return f"{rounded(value)} {'person' if rounded(value) == '1' else 'people'}"


def _passed_over(decision: Decision) -> list[str]:
    """Why the mechanism with the least error is not the chosen one, if it is not."""
    chosen, best = decision.chosen, decision.best
    if best is chosen:
        return []
    if len(best.having(MISSES)) > len(chosen.having(MISSES)):
        fault = "passes fewer checks"
    elif not best.is_usable:
        fault = "most of its tables are weak even for the whole population"
    elif best.small.erasures and not chosen.small.erasures:
        fault = "shrinks small groups"
    else:
        fault = "does not add up"
    errors = f"{number(best.error)} against {number(chosen.error)}"
    return [f"{best.entrant.label} has less error over all counts, {errors}, but {fault}."]


def _loss(view: StudyView, dataset: str, loss: Loss) -> str:
    where = view.place(dataset, [loss.level])
    return (
        f"{loss.winner.label} does much better {where}: it is off by "
        f"{people(loss.winners_error)}, against {people(loss.error)}."
    )


def _range(decision: Decision) -> str:
    capped = any(outcome.epsilon > decision.ceiling for outcome in decision.eligible)
    return f"tried up to {max(decision.ceiling, decision.chosen.epsilon):g}" if capped else "tried"
