"""The answers that the Census's data dictionary rules out, as a dataset's `impossible`.

The facts are stated on the Census's own whole numbers. A rule then takes only the bins and values
that lie wholly inside a fact, so it holds however the features are binned.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from popbench.config.base import Conditions
from popbench.config.dataset import FeatureConfig
from popbench.data.labels import bin_label, plain_number
from popbench.queries.conditions import BLANK

Span = tuple[float, float]  # whole numbers, both ends included


@dataclass(frozen=True)
class Answers:
    """Some of a column's answers: those in `spans` and perhaps blank, or else all the others."""

    spans: tuple[Span, ...] = ()
    blank: bool = False
    inverted: bool = False

    def __invert__(self) -> "Answers":
        return Answers(self.spans, self.blank, not self.inverted)

    def include(self, span: Span | None) -> bool:
        """Whether every number of a span is among them. None is blank."""
        if span is None:
            return self.blank != self.inverted
        if self.inverted:
            return not any(_overlap(span, own) for own in self.spans)
        return any(low <= span[0] and span[1] <= high for low, high in self.spans)


def _between(low: float, high: float) -> Answers:
    return Answers(((low, high),))


def _codes(*codes: int, blank: bool = False) -> Answers:
    return Answers(tuple((code, code) for code in codes), blank)


_BLANK = _codes(blank=True)
_GIVEN = ~_BLANK
_AT_WORK = _codes(1, 4)
_NO_JOURNEY = _codes(11, blank=True)  # not a worker, or worked from home
_FERTILE_AGES = (15, 50)

# The age from which a question is asked. The first kind is blank for no other reason.
ASKED_OF_ALL_FROM = {
    **{"MIG": 1, "SCHL": 3, "LANX": 5, "DREM": 5, "DPHY": 5},
    **{"PINCP": 15, "WAGP": 15, "ESR": 16, "MIL": 17},
}
_ASKED_OF_SOME_FROM = {
    "ENG": 5,
    **dict.fromkeys(["COW", "INDP", "OCCP", "WKHP", "WKWN", "JWTRNS", "JWMNP"], 16),
}
# Answers, and the ages of everyone who gives them.
_AGES: list[tuple[str, Answers, Span]] = [
    ("MAR", _between(1, 4), (15, math.inf)),
    ("FER", _GIVEN, _FERTILE_AGES),
    *((name, _BLANK, (-math.inf, age - 1)) for name, age in ASKED_OF_ALL_FROM.items()),
    *((name, _GIVEN, (age, math.inf)) for name, age in ASKED_OF_ALL_FROM.items()),
    *((name, _GIVEN, (age, math.inf)) for name, age in _ASKED_OF_SOME_FROM.items()),
]
_CONTRADICTIONS: list[dict[str, Answers]] = [
    {"SEX": _codes(1), "FER": _GIVEN},
    {"SEX": _codes(2), "AGEP": _between(*_FERTILE_AGES), "FER": _BLANK},
    {"LANX": ~_codes(1), "ENG": _GIVEN},
    {"LANX": _codes(1), "ENG": _BLANK},
    {"CIT": _between(1, 3), "NATIVITY": _codes(2)},
    {"CIT": _between(4, 5), "NATIVITY": _codes(1)},
    {"SCHL": ~_between(21, math.inf), "FOD1P": _GIVEN},
    {"SCHL": _between(21, math.inf), "FOD1P": _BLANK},
    {"ESR": _between(1, 5), "COW": _BLANK},
    {"ESR": ~_codes(3), "COW": _codes(9)},
    {"ESR": _AT_WORK, "WKHP": _BLANK},
    {"ESR": _AT_WORK, "JWTRNS": _BLANK},
    {"ESR": ~_AT_WORK, "JWTRNS": _GIVEN},
    {"ESR": ~_AT_WORK, "JWMNP": _GIVEN},
    {"ESR": ~_between(4, 5), "MIL": _codes(1)},
    {"COW": _codes(9, blank=True), "WKHP": _GIVEN},
    {"WKHP": _BLANK, "WKWN": _GIVEN},
    {"WKHP": _GIVEN, "WKWN": _BLANK},
    {"JWTRNS": _NO_JOURNEY, "JWMNP": _GIVEN},
    {"JWTRNS": ~_NO_JOURNEY, "JWMNP": _BLANK},
    *({"HICOV": _codes(2), kind: _codes(1)} for kind in ("PUBCOV", "PRIVCOV")),
    *({"DIS": _codes(2), kind: _codes(1)} for kind in ("DEAR", "DEYE", "DREM", "DPHY")),
]


def dictionary_rules(features: Mapping[str, FeatureConfig]) -> list[Conditions]:
    names = {name.upper(): name for name in features}
    ages = _spans(features[names["AGEP"]]) if "AGEP" in names else None
    rules = []
    for fact in [*_age_facts(ages), *_CONTRADICTIONS]:
        if fact.keys() <= names.keys():
            rule: Conditions = {names[n]: _condition(features[names[n]], fact[n]) for n in fact}
            if all(rule.values()):
                rules.append(rule)
    return rules


def _age_facts(ages: dict[str, Span | None] | None) -> Iterator[dict[str, Answers]]:
    for name, answers, span in _AGES:
        yield {"AGEP": ~_between(*span), name: answers}
    # A bin of 10 to 19 cannot tell that a child with no income on record is unmarried.
    bins = [(-math.inf, math.inf)] if ages is None else [*filter(None, ages.values())]
    for (one, answers, span), (other, others, other_span) in itertools.combinations(_AGES, 2):
        share_a_bin = any(_overlap(held, span) and _overlap(held, other_span) for held in bins)
        if one != other and share_a_bin and not _overlap(span, other_span):
            yield {one: answers, other: others}


def _condition(feature: FeatureConfig, answers: Answers) -> str:
    """The feature's bins and values that hold only such answers; '' if there are none."""
    spans = _spans(feature)
    inside = [label for label, span in spans.items() if answers.include(span)]
    outside = [label for label in spans if label not in inside]
    if inside and len(outside) == 1 and len(spans) == _size(feature) > 2:
        return f"not {outside[0]}"
    bins = [bin_label(low, high) for low, high in itertools.pairwise(feature.bins)]
    if 0 < len(inside) < len(bins):
        if inside == bins[: len(inside)]:
            return f"<{plain_number(feature.bins[len(inside)])}"
        if inside == bins[-len(inside) :]:
            return f">={plain_number(feature.bins[-len(inside) - 1])}"
    return " | ".join(inside)


def _spans(feature: FeatureConfig) -> dict[str, Span | None]:
    """What each label holds. One that no Census number can match is passed over."""
    spans: dict[str, Span | None] = {}
    for low, high in itertools.pairwise(feature.bins):
        first = low if math.isinf(low) else math.ceil(low)
        last = high if math.isinf(high) else math.ceil(high) - 1
        if first <= last:
            spans[bin_label(low, high)] = (first, last)
    for value in feature.values:
        if value.removeprefix("-").isdecimal():
            spans[value] = (int(value), int(value))
    return spans | ({BLANK: None} if feature.missing else {})


def _size(feature: FeatureConfig) -> int:
    return len(feature.bins[1:]) + len(feature.values) + feature.missing


def _overlap(one: Span, other: Span) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]
