"""The claims of Maddi et al. (2024), each with a tolerance that follows from its wording."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from popbench.common.intervals import Interval, SeedStatistic, largest, smallest
from popbench.reporting.claims.comparisons import (
    HPD,
    PAPER_QUERIES,
    QUALITY_SIGNS,
    SYNTHESIZERS,
    ClaimScores,
    Comparisons,
)


@dataclass(frozen=True)
class Tolerance:
    """The values with which a claim holds."""

    low: float = -math.inf
    high: float = math.inf
    strict: bool = False

    def admits(self, value: float) -> bool:
        if self.strict and math.isfinite(value) and value in (self.low, self.high):
            return False
        return self.low <= value <= self.high

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"{'above' if self.strict else 'at least'} {self.low:g}"
        if self.low == -math.inf:
            return f"{'below' if self.strict else 'at most'} {self.high:g}"
        return f"from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class PaperClaim:
    name: str
    figure: str  # the one that shows it
    statement: str
    paper: str
    measure: str
    tolerance: Tolerance
    compare: Callable[[ClaimScores], Comparisons]
    pick: Callable[[Sequence[SeedStatistic]], Interval] = smallest
    possible: tuple[float, float] = (0, math.inf)  # the values that the measure can take
    at_equal_privacy: bool = False

    @property
    def has_unequal_privacy(self) -> bool:
        return "TopDown" in self.statement and not self.at_equal_privacy


_ABOVE_ONE, _ABOVE_ZERO = Tolerance(1, strict=True), Tolerance(0, strict=True)
_SHARE, _GAP_IN_SHARES, _ANY = (0, 1), (-1, 1), (-math.inf, math.inf)


def _mst_beats_hpd(metric: str) -> PaperClaim:
    return PaperClaim(
        f"mst_best_{metric}",
        "fig5",
        f"MST beats both variants of HPD on {metric.title()}.",
        "better",
        f"MST's smallest lead in {metric.title()}, over ε and both variants",
        _ABOVE_ZERO,
        lambda scores: scores.mst_leads(metric, QUALITY_SIGNS[metric]),
        possible=_GAP_IN_SHARES,
    )


def _at_every_k(scores: ClaimScores) -> Comparisons:
    by_k = [scores.error_ratios(SYNTHESIZERS, "topdown", k=k) for k in PAPER_QUERIES]
    if sum(map(bool, by_k)) < 2:
        return {}
    return {place: found for ratios in by_k for place, found in ratios.items()}


CLAIMS = (
    PaperClaim(
        "error_20x",
        "fig2",
        "TopDown's error is at least 20 times lower than MST's at the same ε (abstract).",
        "at least 20",
        "MST's error ÷ TopDown's, at the ε where that is smallest",
        Tolerance(20),
        lambda scores: scores.error_ratios(("mst",), "topdown"),
    ),
    PaperClaim(
        "error_4x",
        "fig2",
        "TopDown's error is at least 4 times lower than every synthesizer's at every ε.",
        "at least 4",
        "A synthesizer's error ÷ TopDown's, where that is smallest",
        Tolerance(4),
        lambda scores: scores.error_ratios(SYNTHESIZERS, "topdown"),
    ),
    PaperClaim(
        "topdown_accuracy",
        "fig1",
        "TopDown's accuracy is 0.92 at ε = 3.",
        "0.92",
        "Share of TopDown's answers that are exact",
        Tolerance(0.87, 0.97),
        lambda scores: scores.accuracy("topdown", 3.0),
        possible=_SHARE,
    ),
    PaperClaim(
        "mst_accuracy",
        "fig1",
        "MST's accuracy is 0.49 at ε = 3.",
        "0.49",
        "Share of MST's answers that are exact",
        Tolerance(0.44, 0.54),
        lambda scores: scores.accuracy("mst", 3.0),
        possible=_SHARE,
    ),
    PaperClaim(
        "accuracy_ratio",
        "fig1",
        "TopDown is 1.9 times as accurate as MST at ε = 3.",
        "1.9",
        "TopDown's accuracy ÷ MST's",
        Tolerance(1.6, 2.2),
        lambda scores: scores.accuracy_lead(3.0, as_ratio=True),
    ),
    PaperClaim(
        "similar_at_small_epsilon",
        "fig1",
        "TopDown and MST have similar accuracy at ε = 0.125.",
        "similar",
        "TopDown's accuracy − MST's",
        Tolerance(-0.1, 0.1),
        lambda scores: scores.accuracy_lead(0.125, as_ratio=False),
        possible=_GAP_IN_SHARES,
    ),
    PaperClaim(
        "topdown_error_falls",
        "fig2",
        "TopDown's error falls as ε grows.",
        "falls",
        "Its error ÷ its error at the ε before, where that is largest",
        Tolerance(high=1, strict=True),
        lambda scores: scores.error_steps(("topdown",)),
        largest,
    ),
    PaperClaim(
        "synthetic_not_monotone",
        "fig2",
        "The error of synthetic data does not always fall as ε grows.",
        "rises somewhere",
        "A synthesizer's error ÷ its error at the ε before, where that is largest",
        _ABOVE_ONE,
        lambda scores: scores.error_steps(SYNTHESIZERS),
        largest,
    ),
    PaperClaim(
        "gap_shrinks_with_k",
        "fig4",
        "The gap between TopDown and MST shrinks as k grows (ε = 1).",
        "shrinks",
        "The smallest fall in the gap in mean error from one k to the next",
        _ABOVE_ZERO,
        ClaimScores.gap_shrinkage,
        possible=_ANY,
    ),
    PaperClaim(
        "topdown_wins_every_k",
        "fig4",
        "TopDown beats every synthesizer on known queries at every k and ε.",
        "wins",
        "A synthesizer's error ÷ TopDown's, where that is smallest",
        _ABOVE_ONE,
        _at_every_k,
    ),
    PaperClaim(
        "topdown_wins_all_queries",
        "fig4",
        "TopDown does better than MST on all queries (ε = 1).",
        "0",
        "Share of answers where MST is closer, at the k where that is largest",
        Tolerance(high=0.01),
        ClaimScores.share_of_losses,
        largest,
        possible=_SHARE,
    ),
    *map(_mst_beats_hpd, QUALITY_SIGNS),
    PaperClaim(
        "same_trends",
        "fig5",
        "The trends of Figure 5 (US21) hold on NY19 too.",
        "similar",
        "Share of MST-against-HPD comparisons with the same winner on both datasets",
        Tolerance(0.8),
        ClaimScores.agreement_between_datasets,
        possible=_SHARE,
    ),
    PaperClaim(
        "mst_best_unknown_accuracy",
        "fig1",
        "MST is the best of the three synthesizers for unknown queries, by accuracy.",
        "best",
        "MST's smallest lead in accuracy, over ε and both variants of HPD",
        _ABOVE_ZERO,
        lambda scores: scores.mst_leads("accuracy", 1, "out"),
        possible=_GAP_IN_SHARES,
    ),
    PaperClaim(
        "mst_best_unknown_error",
        "unknown_queries",
        "MST is the best of the three synthesizers for unknown queries, by error.",
        "best",
        "HPD's error ÷ MST's, where that is smallest",
        _ABOVE_ONE,
        lambda scores: scores.error_ratios(HPD, "mst", "out"),
    ),
    PaperClaim(
        "zcdp_widens_lead",
        "fig2",
        "Giving TopDown the synthesizers' guarantee by zCDP might widen its lead.",
        "might",
        "The paper's TopDown's error ÷ zCDP TopDown's, at the ε where that is largest",
        _ABOVE_ONE,
        lambda scores: scores.error_ratios(("topdown",), "topdown_zcdp"),
        largest,
    ),
    PaperClaim(
        "zcdp_beats_pure",
        "fig2",
        "zCDP might widen TopDown's lead, read as a change of noise alone: both forms pay for "
        "the whole workload.",
        "might",
        "Pure-ε TopDown's error ÷ zCDP TopDown's, at the ε where that is largest",
        _ABOVE_ONE,
        lambda scores: scores.error_ratios(("topdown_strict",), "topdown_zcdp"),
        largest,
        at_equal_privacy=True,
    ),
    PaperClaim(
        "topdown_wins_at_equal_privacy",
        "fig2",
        "TopDown beats every synthesizer at the same privacy budget, with that budget paying "
        "for the whole workload.",
        "wins",
        "A synthesizer's error ÷ zCDP TopDown's, where that is smallest",
        _ABOVE_ONE,
        lambda scores: scores.error_ratios(SYNTHESIZERS, "topdown_zcdp"),
        at_equal_privacy=True,
    ),
)
