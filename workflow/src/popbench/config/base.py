"""What all sections of a config share."""

import os
from typing import Annotated, Any, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from popbench import limits
from popbench.errors import suggestion

Epsilon = Annotated[float, Field(ge=limits.MIN_EPSILON, le=limits.MAX_EPSILON)]
FilePath = Annotated[str, Field(min_length=1), AfterValidator(os.path.expanduser)]
Conditions = dict[str, str | list[str]]  # by feature, written as in a query file


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, ser_json_inf_nan="strings"
    )

    @model_validator(mode="before")
    @classmethod
    def _read_as_typed(cls, given: Any) -> Any:
        """Name unknown keys. Nothing is an empty list or block, and one item a list of one."""
        if given is None:
            return {}
        if not isinstance(given, dict):
            return given
        read = dict(given)
        for key, value in given.items():
            if key not in cls.model_fields:
                hint = suggestion(str(key), cls.model_fields)
                if ":" in str(key):
                    hint = "Put a space after the colon."
                raise ValueError(f"unknown key '{key}'. {hint}")
            container = get_origin(cls.model_fields[key].annotation)
            if value is None and container in (list, dict):
                read[key] = container()
            elif container is list and isinstance(value, str | int | float):
                if "," in str(value):
                    raise ValueError(f"`{key}` is a list, so it needs brackets: [{value}].")
                read[key] = [value]
        return read
