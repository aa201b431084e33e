"""What all sections of a config share."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from popbench import limits
from popbench.errors import suggestion

Epsilon = Annotated[float, Field(ge=limits.MIN_EPSILON, le=limits.MAX_EPSILON)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, ser_json_inf_nan="strings"
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    hint = suggestion(str(key), cls.model_fields)
                    raise ValueError(f"unknown key '{key}'. {hint}")
        return given
