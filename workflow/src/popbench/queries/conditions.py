"""Conditions as users write them: `Male`, `1 | 2`, `>=18 & <65`, `not (blank)`."""

import math
import operator
import re
from collections.abc import Mapping
from functools import lru_cache

from popbench.data.labels import Matcher, bin_edges, plain_number
from popbench.data.schema import Feature, Query, Schema
from popbench.errors import PopbenchError, suggestion
from popbench.io.text import fold
from popbench.queries.workload import make_query

BLANK = "(blank)"
ANY = "*"

_COMPARISON = re.compile(r"(<=|>=|<|>|≤|≥)\s*([-+]?[\d.]+(?:e[-+]?\d+)?)")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_matcher = lru_cache(maxsize=8)(Matcher)


def feature_index(name: str, schema: Schema, place: str) -> int:
    names = [feature.name for feature in schema.features if not feature.hidden]
    if (index := Matcher(names).code(name)) >= 0:
        return index
    if fold(name) in map(fold, schema.hierarchy.columns):
        hint = "Leave it out: every query is answered in every region."
    else:
        hint = suggestion(name, names)
    raise PopbenchError(f"{place} names '{name}', which is not a feature. {hint}")


def parse_conditions(
    conditions: Mapping[str, str | list[str]], schema: Schema, place: str
) -> Query:
    """A config's `{age: "<16", job: [x, y]}`. `place` starts a message."""
    allowed: dict[int, set[int]] = {}
    for name, given in conditions.items():
        index = feature_index(name, schema, place)
        feature = schema.features[index]
        matcher, texts = Matcher(feature.labels), [given] if isinstance(given, str) else given
        if index in allowed:
            raise PopbenchError(f"{place} has two conditions on '{feature.name}'. Keep one.")
        if not texts:
            raise PopbenchError(f"{place} has an empty list for '{name}'. List its values.")
        try:
            parts = [allowed_codes(text, feature, matcher) for text in texts]
        except PopbenchError as error:
            raise PopbenchError(f"{place}: {error}") from None
        if None not in parts:
            allowed[index] = set().union(*filter(None, parts))
    return make_query(allowed)


def allowed_codes(text: str, feature: Feature, matcher: Matcher) -> set[int] | None:
    """The codes that one cell admits; None where it sets no condition."""
    if not text or (text == ANY and ANY not in feature.labels):
        return None
    if (code := _code(text, feature, matcher)) >= 0:
        return {code}
    negated = text.lower().startswith("not ")
    codes: set[int] = set()
    for part in text[4 * negated :].split("|"):
        codes |= _alternative(part.strip(), feature, matcher)
    if negated:
        codes = set(range(len(feature.labels))) - codes
    if not codes:
        raise PopbenchError(f"no value of '{feature.name}' satisfies '{text}'. Correct it.")
    return codes


def amounts(feature: Feature) -> dict[int, tuple[float, float]]:
    """The range of each code that stands for an amount; a single number has equal ends.

    Beside bins, only a listed 0 is an amount. Other listed numbers are codes such as 999.
    """
    bins = {code: edges for code, label in enumerate(feature.labels) if (edges := bin_edges(label))}
    numbers = {code: _number(label) for code, label in enumerate(feature.labels)}
    return bins | {
        code: (number, number)
        for code, number in numbers.items()
        if number == 0 or (not bins and math.isfinite(number))
    }


def _code(text: str, feature: Feature, matcher: Matcher) -> int:
    """A value may also be called by what tables print for it."""
    code = matcher.code(text)
    return _matcher(feature.titles).code(text) if code < 0 and feature.titles else code


def _alternative(text: str, feature: Feature, matcher: Matcher) -> set[int]:
    if text and (code := _code(text, feature, matcher)) >= 0:
        return {code}
    if text.lower() == BLANK and "" in feature.labels:
        return {feature.labels.index("")}
    if edges := bin_edges(text):
        return _compare(feature, ">=", edges[0]) & _compare(feature, "<", edges[1])
    tests = [_COMPARISON.fullmatch(part.strip()) for part in text.split("&")]
    bounds = [(test[1], _number(test[2])) for test in tests if test]
    if len(bounds) == len(tests) and not any(math.isnan(bound) for _, bound in bounds):
        return set.intersection(*(_compare(feature, sign, bound) for sign, bound in bounds))
    hint = suggestion(text, [label or BLANK for label in feature.labels])
    raise PopbenchError(
        f"{text[:60]!r} is not a value of '{feature.name}'. {hint} "
        "Join alternatives with |, and write a range as >=18 & <65."
    )


def _compare(feature: Feature, sign: str, bound: float) -> set[int]:
    """The amounts on one side of a bound."""
    holds = _OPERATORS[sign.replace("≤", "<=").replace("≥", ">=")]
    bins = amounts(feature)
    for code, (low, high) in bins.items():
        if holds(low, bound) != holds(math.nextafter(high, low), bound):
            raise PopbenchError(
                f"'{sign}{plain_number(bound)}' cuts through the bin {feature.labels[code]}. "
                "Use < or >= with an edge of the bins, or add the edge to the config."
            )
    return {code for code, (low, _) in bins.items() if holds(low, bound)}


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
