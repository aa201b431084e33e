"""Validation faults in plain words."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from popbench.errors import PopbenchError, suggestion

Model = TypeVar("Model", bound=BaseModel)
Keys = tuple[str | int, ...]

_BLOCK = "needs a block of `key: value` entries"
_WORDS = {
    "dict_type": _BLOCK,
    "model_type": _BLOCK,
    "model_attributes_type": _BLOCK,
    "list_type": "needs a list, such as [a, b]",
    "tuple_type": "needs a list, such as [a, b]",
    "string_type": "needs text; put it in quotes",
    "int_parsing": "needs a whole number, without commas",
    "float_parsing": "needs a number, with a decimal point and no commas",
    "bool_parsing": "needs true or false",
}


class Invalid(PopbenchError):
    """Each fault comes with the keys that lead to it."""

    def __init__(self, message: str, faults: Sequence[tuple[Keys, str]] = ()) -> None:
        super().__init__(message)
        self.faults = faults


def validated(model: type[Model], given: Any, prefix: str = "") -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        start = tuple(prefix.split(".")) if prefix else ()
        by_keys: dict[Keys, str] = {}
        for fault in _of_the_nearest_sides(error.errors()[:100], given):
            for keys, message in _describe(fault, given, start):
                by_keys.setdefault(keys, message)
        faults = list(by_keys.items())[:10]
        raise Invalid("\n".join(message for _, message in faults), faults) from None


def _of_the_nearest_sides(faults: list[Any], given: Any) -> list[Any]:
    """A value fails once for each side of a union. Only the side that has its form matters."""
    entered = set()
    for fault in faults:
        keys = _keys_in(given, fault["loc"])
        entered |= {keys[:depth] for depth in range(len(keys) + (not _is_of_form(fault)))}
    return [f for f in faults if not (_is_of_form(f) and _keys_in(given, f["loc"]) in entered)]


def _is_of_form(fault: Any) -> bool:
    return fault["type"].endswith("_type")


def _describe(fault: Any, given: Any, start: Keys) -> Sequence[tuple[Keys, str]]:
    context, kind = fault.get("ctx", {}), fault["type"]
    if isinstance(context.get("error"), Invalid):
        return context["error"].faults
    keys = (*start, *_keys_in(given, fault["loc"]))
    message = fault["msg"].removeprefix("Value error, ")
    if kind == "missing":
        message = f"`{fault['loc'][-1]}` is missing."
    elif kind == "union_tag_invalid":
        kinds = re.findall(r"'(.*?)'", context["expected_tags"])
        message = f"there is no kind '{context['tag']}'. {suggestion(context['tag'], kinds)}"
    elif kind == "union_tag_not_found":
        message = "`kind` is missing."
    elif kind != "value_error" and fault["input"] is None:
        message = "has no value. Give one, or delete the line."
    elif kind != "value_error":
        message = f"{_WORDS.get(kind, message)} (found {str(fault['input'])[:60]!r})."
    place = ".".join(map(str, keys))
    # A check of the whole config names its place in words.
    if not keys and (named := re.match(r"(\w+(?:\.\w+)+): ", message)):
        keys = tuple(named[1].split("."))
    if unknown := re.search(r"unknown key '(.*?)'\. ", message):
        keys = (*keys, unknown[1])
    elif not keys and (name := re.search(r"called '(.*?)'\. ", message)):
        keys = _keys_of(name[1], given)
    return [(keys, f"{place}: {message}" if place else message)]


def _keys_in(given: Any, location: Keys) -> Keys:
    """The location without pydantic's names for the sides of a union."""
    keys = []
    for key in location:
        if (isinstance(given, dict) and key in given) or (
            isinstance(given, list) and key in range(len(given))
        ):
            keys.append(key)
            given = given[key]  # type: ignore[index]
    return tuple(keys)


def _keys_of(value: str, given: Any) -> Keys:
    """The keys that lead to the first mention of a value."""
    entries = enumerate(given) if isinstance(given, list) else ()
    for key, item in given.items() if isinstance(given, dict) else entries:
        if value in (key, item):
            return (key,)
        if rest := _keys_of(value, item):
            return (key, *rest)
    return ()
