"""The report's section on today's methods: their risk, and what they withhold."""

import math
from typing import Any

from popbench.common.intervals import Interval
from popbench.common.wording import number, percent
from popbench.reporting.figures.risk_chart import every_attack, main_attack
from popbench.reporting.findings.risk import (
    ATTACKS,
    HIGHER,
    LOWER,
    Tradeoff,
    for_the_board,
    points,
    tradeoffs,
)
from popbench.reporting.html.page import Cell, PageTable, Row
from popbench.reporting.html.pictures import Draughtsman
from popbench.reporting.view import StudyView, rows_of


def risk_blocks(view: StudyView, draughtsman: Draughtsman) -> list[dict[str, Any]]:
    return [
        {
            "title": view.title(found.case),
            "paragraph": for_the_board(found),
            "chart": draughtsman.draw(main_attack([found])),
            "every_attack": draughtsman.draw(every_attack(found)),
            "matches": _matches(found),
            "numbers": _numbers(view, found),
            "held_out": percent(found.settings["hold_out"]),
        }
        for found in tradeoffs(view)
    ]


def withheld_tables(view: StudyView) -> list[PageTable]:
    tables, shares = [], ["counts_withheld", "people_withheld", "error_of_rest", "mean_abs_error"]
    for case in (case for name in view.datasets for case in view.featured_cases(name)[:1]):
        names, rows = view.levels(case.dataset), list[Row]()
        for entrant in view.entrants:
            means = rows_of(view.results.withheld, case, entrant).groupby("level")[shares].mean()
            for level, counts, people, rest, error in means.itertuples():
                where = "all levels" if level == "all" else names[int(level)]
                name = Cell(entrant.marked, where)
                rows.append([name, _share(counts), _share(people), number(rest), number(error)])
        columns = [
            "Method",
            "Counts withheld",
            "People in them",
            "Error of the rest",
            "Error with estimates",
        ]
        tables += [PageTable(f"What is withheld. {view.title(case)}", columns, rows, True)] * bool(
            rows
        )
    return tables


def _share(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else percent(share)


def _gain(advantage: Interval) -> Cell:
    ends = dict.fromkeys(map(points, (advantage.low, advantage.high)))
    return Cell(points(advantage.value), " to ".join(ends))


def _matches(found: Tradeoff) -> PageTable | None:
    if not (found.private and found.matches):
        return None
    name, rows = found.private.label, list[Row]()
    for match in found.matches:
        own = found.rows[(found.rows["mechanism"] == match.entrant.name) & found.rows["configured"]]
        counts, people = own["counts_withheld"].mean(), own["people_withheld"].mean()
        hidden = f"{_share(counts)} of counts and\n{_share(people)} of people withheld"
        rows.append(
            [
                Cell(match.entrant.marked, found.setting(match.entrant, match.today)),
                Cell(number(match.today.error), hidden if counts else ""),
                _gain(match.today.advantage),
                match.epsilon,
                _gain(match.private.advantage),
                Cell(
                    match.verdict, tone={LOWER: "good", HIGHER: "bad"}.get(match.verdict, "muted")
                ),
            ]
        )
    columns = ["Method", "Typical error", "Advantage", f"ε that {name} needs"]
    columns += [f"Advantage with {name}", f"Risk with {name}"]
    return PageTable(
        f"Each method against {name} at the same error, under that attack", columns, rows, True
    )


def _numbers(view: StudyView, found: Tradeoff) -> PageTable:
    attacks, rows = [attack for attack in ATTACKS if found.curves[attack]], list[Row]()
    for entrant in view.entrants:
        for point in found.focus.get(entrant.name, ()):
            gains = {
                attack: _gain(each.advantage)
                for attack in attacks
                for each in found.curves[attack].get(entrant.name, ())
                if each.strength == point.strength
            }
            ceiling = "none" if math.isnan(point.ceiling) else str(math.ceil(100 * point.ceiling))
            name = Cell(entrant.marked, found.setting(entrant, point))
            rows.append([name, number(point.error), *(gains.get(a, "–") for a in attacks), ceiling])
    words = {
        "inference": "Guessing",
        "reconstruction": "Rebuilding",
        "all": "everyone",
        "unique": "unique people",
    }
    heads = [f"{words[attack]}: {words[targets]}" for attack, targets in attacks]
    columns = ["Method", "Typical error", *heads, "Proven ceiling"]
    return PageTable("The advantage of every attack, at every strength and ε", columns, rows, True)
