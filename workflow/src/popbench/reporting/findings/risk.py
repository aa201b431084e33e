"""Error against risk: the ε that matches each of today's methods, and the risk there."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from popbench.common.intervals import Interval
from popbench.common.wording import listed, number
from popbench.reporting.findings.decision import LARGEST_SENSIBLE
from popbench.reporting.view import Case, Entrant, StudyView, rows_of

Attack = tuple[str, str]  # its name and its targets
ATTACKS = [(a, t) for t in ("unique", "all") for a in ("reconstruction", "inference")]
EXACT = "exact"
LOWER, HIGHER, UNCLEAR = "lower", "higher", "no clear difference"
NO_PROOF = "A failed attack proves no safety: a cleverer one may succeed."
_FEWEST_HELD_OUT = 20  # over all trials


@dataclass(frozen=True)
class Point:
    """One strength or ε, averaged over the trials.

    Trials share their people, so the ends of their intervals are averaged, and not narrowed.
    """

    strength: float
    error: float
    advantage: Interval
    ceiling: float = math.nan


@dataclass(frozen=True)
class Match:
    """One of today's methods as configured, and the private mechanism at the same error."""

    entrant: Entrant
    today: Point
    private: Point  # or else at the nearest ε that was tried
    needs: str  # "about", "over" or "at most" that ε

    @property
    def epsilon(self) -> str:
        digits = 2 if self.needs == "about" else 6
        return f"{self.needs} {float(f'{self.private.strength:.{digits}g}'):g}"

    @property
    def verdict(self) -> str:
        """On the private mechanism's risk. Beyond the ε that were tried, only one way is sure."""
        ours, theirs = self.private.advantage, self.today.advantage
        if ours.high < theirs.low and self.needs != "over":
            return LOWER
        return HIGHER if ours.low > theirs.high and self.needs != "at most" else UNCLEAR


class Tradeoff:
    """The trials of risk on one dataset."""

    def __init__(self, view: StudyView, case: Case, rows: pd.DataFrame) -> None:
        self.view, self.case, self.rows = view, case, rows
        self.settings = view.study["config"]["run"]["risk"]
        titles = view.settings(case.dataset).get("features", {})
        *self.known, self.secret = (
            titles.get(name, {}).get("title") or name
            for name in [*self.settings["known"], self.settings["secret"]]
        )
        self.place = ["region", *view.datasets[case.dataset]["levels"]][-1]
        self.curves = {attack: self._curves(attack) for attack in ATTACKS}
        # The true tables choose the attack, so that no method's result does.
        exact = view.of_kind(EXACT)
        best = {
            a: found[exact.name][0]
            for a, found in self.curves.items()
            if exact and exact.name in found
        }
        self.attack = max(best, key=lambda attack: best[attack].advantage.low, default=ATTACKS[-1])
        self.unprotected = best.get(self.attack)
        self.is_telling = bool(self.unprotected and self.unprotected.advantage.low > 0)
        self.focus = self.curves[self.attack]
        private = [e for e in view.entrants if e.eligible and e.name in self.focus]
        self.private = min(
            private, key=lambda e: (e.kind != "fusion", self.focus[e.name][-1].error), default=None
        )
        self.today = [
            e for e in view.entrants if e.runs_once and not e.baseline and e.name in self.focus
        ]
        self.matches = [
            self._match(e, self.focus[self.private.name]) for e in self.today if self.private
        ]

    def option(self, entrant: Entrant) -> str:
        """The one that sets its strength, if any does."""
        return self.view.study["mechanisms"][entrant.name]["strength"]

    def setting(self, entrant: Entrant, point: Point) -> str:
        if not entrant.ignores_epsilon:
            return f"ε = {point.strength:g}"
        return f"{self.option(entrant)} {point.strength:g}" if self.option(entrant) else ""

    def is_configured(self, entrant: Entrant, point: Point) -> bool:
        return point.strength == entrant.options.get(self.option(entrant), point.strength)

    def _curves(self, attack: Attack) -> dict[str, list[Point]]:
        """By mechanism, in order of strength. None has a curve if too few people were held out."""
        rows, curves = self.rows.dropna(subset="advantage"), {}
        rows = rows[(rows["attack"] == attack[0]) & (rows["targets"] == attack[1])]
        if rows.groupby("seed")["people_out"].first().sum() < _FEWEST_HELD_OUT:
            return {}
        for entrant in self.view.entrants:
            own = rows[rows["mechanism"] == entrant.name]
            by = own["strength"].fillna(0) * (entrant.runs_once or not entrant.ignores_epsilon)
            means = (
                own[["mean_abs_error", "advantage", "low", "high", "ceiling"]].groupby(by).mean()
            )
            curves[entrant.name] = [
                Point(strength, error, Interval(gain, low, high, own["seed"].nunique()), ceiling)
                for strength, error, gain, low, high, ceiling in means.itertuples()
            ]
        return {name: curve for name, curve in curves.items() if curve}

    def _match(self, entrant: Entrant, curve: list[Point]) -> Match:
        today = next(p for p in self.focus[entrant.name] if self.is_configured(entrant, p))
        return Match(entrant, today, *at_error(curve, today.error))


def at_error(curve: list[Point], error: float) -> tuple[Point, str]:
    """The smallest ε with that error, on straight lines in log ε between those that were tried."""
    if curve[0].error <= error:
        return curve[0], "at most"
    for a, b in pairwise(curve):
        if b.error <= error:
            scale = math.log if b.error else float  # errors fall as a power of ε, until they are 0
            t = (scale(error) - scale(a.error)) / (scale(b.error) - scale(a.error))
            ends = zip(a.advantage.columns, b.advantage.columns, strict=True)
            gain, low, high = (first + t * (second - first) for first, second in ends)
            epsilon = a.strength * (b.strength / a.strength) ** t
            return Point(
                epsilon, error, Interval(gain, low, high, b.advantage.seeds), b.ceiling
            ), "about"
    return curve[-1], "over"


def tradeoffs(view: StudyView) -> list[Tradeoff]:
    found = ((case, rows_of(view.results.error_and_risk, case)) for case in view.cases)
    return [Tradeoff(view, case, rows) for case, rows in found if len(rows)]


def points(share: float) -> str:
    """In percentage points."""
    return number(round(100 * share, 0 if abs(share) >= 0.1 else 1))


def for_the_board(found: Tradeoff) -> str:
    if found.unprotected is None:
        return f"Too few people were held out of the data to measure any risk. {NO_PROOF}"
    sentences, private = [*_the_attack(found, found.unprotected)], found.private
    if private and found.matches:
        first = min(found.matches, key=lambda match: match.entrant.kind != "cell_key")
        sentences += _the_match(found, private, first)
    else:
        missing = "cell_key or another of today's methods" if private else "fusion"
        sentences.append(f"For a comparison, add {missing} to the study.")
    if private and found.is_telling:
        sentences += _the_winners(found, private)
        usual = min(found.focus[private.name], key=lambda point: abs(math.log(point.strength)))
        sentences.append(
            f"At ε = {usual.strength:g}, {private.label} is off by {number(usual.error)} people "
            f"and the advantage is {points(usual.advantage.value)} points."
        )
        if usual.ceiling < 0.99:
            most = math.ceil(100 * usual.ceiling)
            sentences.append(f"There, its guarantee holds every possible attack to {most} points.")
    return " ".join([*sentences, NO_PROOF])


def _the_attack(found: Tradeoff, unprotected: Point) -> Iterator[str]:
    (attack, targets), secret = found.attack, found.secret
    known = [found.place, *found.known]
    if attack == "inference":
        yield f"We attacked each release by guessing people's {secret} from their {listed(known)}."
    else:
        yield f"We attacked each release by rebuilding people's {listed([*known, secret])} from it."
    sizes = found.rows[found.rows["attack"] == attack].groupby("targets")["people_in"].mean()
    share = number(float(f"{100 * sizes['unique'] / sizes['all']:.2g}"))
    unique = f"the {share}% of people who are unique in their {found.place}"
    who = unique if targets == "unique" else "everyone"
    yield (
        "The attack's advantage is how much more often it succeeds on people in the data than on "
        f"people whom we left out. With no protection, for {who}, that is "
        f"{points(unprotected.advantage.value)} percentage points."
    )
    if not found.is_telling:
        yield (
            "That could be chance, so this attack cannot tell the methods apart. It needs a "
            f"table that shows those features together, with small counts in each {found.place}."
        )


def _the_match(found: Tradeoff, private: Entrant, match: Match) -> Iterator[str]:
    before, after = points(match.today.advantage.value), points(match.private.advantage.value)
    change = f", and the attack's advantage goes from {before} to {after} points" * found.is_telling
    error = number(match.today.error)
    yield f"With your {_name(match.entrant)}, a typical count is off by {error} people."
    if match.needs == "about":
        yield f"At that error, {private.label} needs an ε of {match.epsilon}{change}."
    else:
        how = "is less accurate even" if match.needs == "over" else "is as accurate already"
        yield (
            f"{private.label} {how} at ε = {match.private.strength:g}, where it is off by "
            f"{number(match.private.error)}{change}."
        )
    if match.private.strength > LARGEST_SENSIBLE:
        yield "So large an ε promises little by itself."


def _the_winners(found: Tradeoff, private: Entrant) -> Iterator[str]:
    named = defaultdict(list)
    for match in found.matches:
        is_out_of_reach = match.verdict == UNCLEAR and match.needs == "over"
        named["" if is_out_of_reach else match.verdict].append(_name(match.entrant))
    words = {LOWER: "better than", HIGHER: "worse than"}
    if clauses := [f"{how} {listed(named[key])}" for key, how in words.items() if named[key]]:
        yield f"At equal error, {private.label} resists this attack {', but '.join(clauses)}."
    if named[UNCLEAR]:
        yield f"The trials show no clear difference in risk from {listed(named[UNCLEAR])}."
    if named[""]:
        yield f"At no ε that was tried is {private.label} as accurate as {listed(named[''])}."


def _name(entrant: Entrant) -> str:
    """Inside a sentence."""
    return entrant.label.lower() if entrant.name == entrant.kind else entrant.label
