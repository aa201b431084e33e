"""The user's own queries: named tables, and files with one query to a row."""

import itertools
import math
import operator
import re
from collections.abc import Iterator

from popbench import limits
from popbench.config.study import WorkloadConfig
from popbench.data.labels import Matcher, bin_edges, plain_number
from popbench.data.schema import Feature, Schema
from popbench.data.text import fold
from popbench.errors import PopbenchError, suggestion
from popbench.queries.workload import Condition, Query, Workload

BLANK = "(blank)"
ANY = "*"

_NOTE_COLUMNS = {
    *("name", "id", "label", "description", "(column 1)"),
    *("note", "notes", "comment", "comments", "remark", "remarks"),
}
_COMPARISON = re.compile(r"(<=|>=|<|>|≤|≥)\s*([-+]?[\d.]+(?:e[-+]?\d+)?)")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FEWER = "Ask fewer queries, or use coarser bins."


def own_workload(schema: Schema, config: WorkloadConfig) -> Workload:
    """The file's queries, then every cell of each table. A repeated query counts once."""
    tables = list(dict.fromkeys(_features_of(table, schema) for table in config.tables))
    cells = sum(math.prod(schema.sizes[f] for f in table) for table in tables)
    what = f"Queries in workload '{config.label}'"
    limits.check(what, cells, limits.QUERIES, _FEWER)
    queries = dict.fromkeys(_read_queries(config.file, schema)) if config.file else {}
    for table in tables:
        axes = [[(f, (code,)) for code in range(schema.sizes[f])] for f in table]
        queries.update(dict.fromkeys(tuple(sorted(cell)) for cell in itertools.product(*axes)))
    limits.check(what, len(queries), limits.QUERIES, _FEWER)
    return Workload(schema, tuple(queries))


def _features_of(table: str | list[str], schema: Schema) -> tuple[int, ...]:
    names = table
    if isinstance(names, str):
        is_one = fold(names) in {fold(feature.name) for feature in schema.features}
        names = [names] if is_one else re.split(r"\s+(?:by|x|×)\s+", names, flags=re.IGNORECASE)
    place = f"The table '{' by '.join(names)}'"
    features = tuple(_feature_index(name, schema, place) for name in names)
    if len(set(features)) < len(features):
        raise PopbenchError(f"{place} names a feature twice. Keep one.")
    return features


def _feature_index(name: str, schema: Schema, place: str) -> int:
    names = [feature.name for feature in schema.features]
    if (index := Matcher(names).code(name)) >= 0:
        return index
    if fold(name) in map(fold, schema.hierarchy.columns):
        hint = "Leave it out: every query is answered in every region."
    else:
        hint = suggestion(name, names)
    raise PopbenchError(f"{place} names '{name}', which is not a feature. {hint}")


def _read_queries(path: str, schema: Schema) -> Iterator[Query]:
    from popbench.data.tables import read_table, rows_at_fault

    names = [feature.name for feature in schema.features]
    table = read_table(path, optional=names)
    limits.check(f"Queries in {path}", len(table), limits.QUERIES, _FEWER)
    notes = _NOTE_COLUMNS - set(map(fold, names))
    columns: dict[int, list[Condition | None]] = {}
    for name in (name for name in table if fold(name) not in notes):
        index = _feature_index(name, schema, f"{path}: the header")
        if index in columns:
            raise PopbenchError(f"{path}: two columns stand for '{names[index]}'. Keep one.")
        feature, cells = schema.features[index], table[name].array
        matcher, conditions = Matcher(feature.labels), {}
        for text in cells.categories:
            try:
                codes = _allowed(text, feature, matcher)
            except PopbenchError as error:
                where = rows_at_fault(table, cells == text)
                raise PopbenchError(f"{path}: column '{name}' ({where}): {error}") from None
            conditions[text] = None if codes is None else (index, tuple(sorted(codes)))
        columns[index] = [conditions[text] for text in cells.tolist()]
    if not (columns and len(table)):
        raise PopbenchError(
            f"{path} has no queries. It needs a header of features, then one row for each query."
        )
    for row in zip(*(columns[index] for index in sorted(columns)), strict=True):
        yield tuple(condition for condition in row if condition)


def _allowed(text: str, feature: Feature, matcher: Matcher) -> set[int] | None:
    """The codes that one cell admits; None where it sets no condition."""
    if not text or (text == ANY and ANY not in feature.labels):
        return None
    if (code := matcher.code(text)) >= 0:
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


def _alternative(text: str, feature: Feature, matcher: Matcher) -> set[int]:
    if text and (code := matcher.code(text)) >= 0:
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
    """The bins, or in a feature without bins the numeric values, on one side of a bound."""
    holds = _OPERATORS[sign.replace("≤", "<=").replace("≥", ">=")]
    bins = {code: edges for code, label in enumerate(feature.labels) if (edges := bin_edges(label))}
    if not bins:
        return {code for code, label in enumerate(feature.labels) if holds(_number(label), bound)}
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
