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
    return chart_of(view, found)


def chart_of(view: StudyView, found: list[Tradeoff]) -> Chart:
    notes = [
        "Lower and further left is better. A large marker is a method's own setting, and small "
        "ones are other strengths. Each row has its own scale. A withheld count has the error of "
        "a reader's estimate.",
        *(
            f"{view.label(each.case.dataset)}: a random {each.rows['regions'].mean():,.0f} of the "
            f"{regions:,} finest regions were attacked."
            for each in found
            if each.rows["regions"].min() < (regions := view.datasets[each.case.dataset]["regions"])
        ),
        NO_PROOF,
    ]
    return Chart(
        "Error against risk",
        "The advantage is how much more often an attack succeeds on people in the data than on "
        "people who were left out, in percentage points.",
        [_panel(view, each, attack, len(found) > 1) for each in found for attack in ATTACKS],
        2,
        [each.case.dataset for each in found],
        notes,
    )


def _panel(view: StudyView, found: Tradeoff, attack: Attack, named: bool) -> Panel:
    series = []
    for entrant in view.entrants:
        curve = found.curves[attack].get(entrant.name)
        if curve and (entrant.kind in (EXACT, ZEROS) or not entrant.baseline):
            ends = zip(*(point.advantage.columns for point in curve), strict=True)
            gains = Spread(*([100 * value for value in values] for values in ends))
            labels = [found.setting(entrant, p) for p in curve if entrant == found.private]
            own = [entrant.ignores_epsilon and found.is_configured(entrant, p) for p in curve]
            errors = Spread.exact(point.error for point in curve)
            series.append(Series(entrant, errors, gains, labels=labels, stressed=own))
    secret, known = found.settings["secret"], found.settings["known"]
    what = f"Guessing {secret}" if attack[0] == "inference" else "Rebuilding records"
    shared = listed(known if attack[0] == "inference" else [*known, secret])
    who = f"People unique in their {found.place}" + f" by {shared}" * bool(shared)
    title = heading(view, found.case, what)[0] if named else what
    return Panel(
        (title, who if attack[1] == "unique" else "Everyone"),
        _ERROR,
        _ADVANTAGE,
        series,
        "curves",
        remark="" if series else "Too few such people to tell.",
        group=(found.case, attack[1]),
    )
