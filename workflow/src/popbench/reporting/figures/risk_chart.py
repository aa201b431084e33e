"""Error against risk, with each method as a curve over its strength or its ε."""

from popbench.common.wording import listed
from popbench.reporting.figures.charts import Chart, ChartAxis, Panel, Series, Spread, heading
from popbench.reporting.findings.risk import ATTACKS, EXACT, NO_PROOF, Attack, Tradeoff, tradeoffs
from popbench.reporting.view import ZEROS, StudyView, Unsupported

_ERROR = ChartAxis("Typical error (people)", "log")
_ADVANTAGE = ChartAxis("Attack's advantage (points)")


def error_against_risk(view: StudyView) -> Chart:
    if not (found := tradeoffs(view)):
        raise Unsupported("The study has no `risk` under `run`.")
    return main_attack(found)


def main_attack(found: list[Tradeoff]) -> Chart:
    return Chart(
        "Error against risk",
        "Lower is safer, and further left is more accurate. Each curve is one method, from weak "
        "protection to strong.",
        [_panel(each, each.attack) for each in found],
        min(len(found), 2),
        [each.case.dataset for each in found],
        [
            "The advantage is how much more often the attack succeeds on people in the data than "
            "on people who were left out. A large marker is a method's own setting. A withheld "
            "count has the error of a reader's estimate.",
            *(
                f"Along the top is the ε of {each.private.label}."
                for each in found[:1]
                if each.private
            ),
            *filter(None, map(_sampling, found)),
            NO_PROOF,
        ],
    )


def every_attack(found: Tradeoff) -> Chart:
    return Chart(
        "Both attacks, on unique people and on everyone",
        "The panels for everyone have a scale of their own.",
        [_panel(found, attack) for attack in ATTACKS],
        2,
        [found.case.dataset],
    )


def _sampling(found: Tradeoff) -> str:
    dataset, attacked = found.case.dataset, found.rows["regions"].mean()
    regions = found.view.datasets[dataset]["regions"]
    text = f"a random {attacked:,.0f} of the {regions:,} finest regions were attacked."
    return f"{found.view.label(dataset)}: {text}" if attacked < regions else ""


def _panel(found: Tradeoff, attack: Attack) -> Panel:
    curves, series = found.curves[attack], []
    shown = [entrant for entrant in found.view.entrants if entrant.name in curves]
    # At a huge ε the error all but vanishes, and such a point would squeeze the others together.
    least = min((p.error for e in shown if e in found.today for p in curves[e.name]), default=0)
    for entrant in (entrant for entrant in shown if not entrant.baseline):
        first, *others = curves[entrant.name]
        curve = [first, *(point for point in others if point.error >= least / 10)]
        ends = zip(*(point.advantage.columns for point in curve), strict=True)
        gains = Spread(*([100 * value for value in values] for values in ends))
        labels = [f"{point.strength:g}" for point in curve if entrant == found.private]
        labels[-1:] = [f"ε = {label}" for label in labels[-1:]]
        own = [entrant.runs_once and found.is_configured(entrant, point) for point in curve]
        errors = Spread.exact(point.error for point in curve)
        series.append(Series(entrant, errors, gains, labels=labels, stressed=own))
    # The two controls are level lines, since their own errors would stretch the axis.
    span = [error for each in series for error in each.x.mean]
    for entrant in (entrant for entrant in shown if entrant.kind in (EXACT, ZEROS) and span):
        level = Spread.exact([100 * curves[entrant.name][0].advantage.value] * 2)
        series.append(Series(entrant, Spread.exact([min(span), max(span)]), level))
    secret, known = found.secret, found.known
    what = f"guessing {secret}" if attack[0] == "inference" else "rebuilding records"
    shared = listed(known if attack[0] == "inference" else [*known, secret])
    who = f"People unique in their {found.place}" + f" by {shared}" * bool(shared)
    return Panel(
        (heading(found.view, found.case, what)[0], who if attack[1] == "unique" else "Everyone"),
        _ERROR,
        _ADVANTAGE,
        series,
        "curves",
        remark="" if series else "Too few such people to tell.",
        group=(found.case, attack[1]),
    )
