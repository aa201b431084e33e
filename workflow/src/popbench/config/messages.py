"""Validation faults in plain words."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from popbench.errors import PopbenchError

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], given: Any, prefix: str = "") -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        lines = [_describe(fault, prefix) for fault in error.errors()]
        raise PopbenchError("\n".join(list(dict.fromkeys(lines))[:10])) from None


def _describe(fault: Any, prefix: str) -> str:
    place = ".".join(str(part) for part in (prefix, *fault["loc"]) if part != "")
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] not in ("value_error", "missing"):
        message += f" (found {str(fault['input'])[:60]!r})."
    return f"{place}: {message}" if place else message
