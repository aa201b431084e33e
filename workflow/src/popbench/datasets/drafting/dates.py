"""Recognise a column of dates, however they are written."""

import numpy as np

from popbench.datasets.drafting import names
from popbench.datasets.drafting.columns import Column

_DAY, _MONTH, _YEAR = "(0[1-9]|[12][0-9]|3[01])", "(0[1-9]|1[0-2])", "(18|19|20)[0-9]{2}"
_TIME = "(([01][0-9]|2[0-3])[0-5][0-9]([0-5][0-9])?)?"
# As a number, a date loses the zero that it starts with.
_FIRST_DAY, _FIRST_MONTH = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])"
_WORD = r"\p{L}{3,}\.?"
_FORMS = (
    rf"{_YEAR}{_MONTH}{_DAY}T?{_TIME}(\.0)?",
    rf"{_FIRST_DAY}{_MONTH}({_YEAR}|[0-9]{{2}})(\.0)?",
    rf"{_FIRST_MONTH}{_DAY}({_YEAR}|[0-9]{{2}})(\.0)?",
    rf"[0-9]{{2}}{_MONTH}{_DAY}(\.0)?",
    r"[0-9]{4} ?[-/.年년] ?[0-9]{1,2} ?[-/.月월] ?[0-9]{1,2}[日일.]?([ T].*)?",
    r"[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?([0-9]{4}|[0-9]{2})(,? .*)?",
    rf"({_WORD},? )?[0-9]{{1,2}}(\.|st|nd|rd|th|er)?[-/ ]?(de )?{_WORD}[-/, ]*(de )?[0-9]{{2,4}}"
    r"([ :].*)?",
    rf"({_WORD},? )?{_WORD} [0-9]{{1,2}}(st|nd|rd|th)?,? [0-9]{{4}}(,? .*)?",
)
_MONTHS = rf"{_YEAR}{_MONTH}(\.0)?"
# From about 1927 to 2050 in a spreadsheet's days, and 2001 to 2040 in Unix seconds or milliseconds.
_CLOCKS = ((10_000, 55_000), (1e9, 2.2e9), (1e12, 2.2e12))
_NEARLY_ALL = 0.9  # the rest may be codes for no answer
_SAMPLE = 2000


def holds_days(column: Column) -> bool:
    if is_written_as_days(column):
        return True
    if column.name not in names.DATE:
        return False
    numbers = column.numbers
    return any(np.mean((low <= numbers) & (numbers < high)) >= _NEARLY_ALL for low, high in _CLOCKS)


def is_written_as_days(column: Column) -> bool:
    return any(_fits(column, form) for form in _FORMS)


def holds_months(column: Column) -> bool:
    """As 202401, which would pass for a quantity."""
    return _fits(column, _MONTHS)


def _fits(column: Column, form: str) -> bool:
    sample = column.texts[:: len(column.texts) // _SAMPLE + 1]
    return bool(np.mean(sample.str.fullmatch(form)) >= _NEARLY_ALL)
