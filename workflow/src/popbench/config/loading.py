"""Read a study's config from a file."""

from pathlib import Path
from typing import Any

import yaml

from popbench.config.messages import validated
from popbench.config.study import StudyConfig
from popbench.errors import PopbenchError


def read_config_file(path: str | Path) -> dict[str, Any]:
    """The file's keys as plain JSON values, before validation."""
    return yaml.safe_load(Path(path).read_text()) or {}


def parse_config(given: dict[str, Any], origin: str | Path) -> StudyConfig:
    try:
        return validated(StudyConfig, given)
    except PopbenchError as error:
        raise PopbenchError(f"{origin}: {error}") from None


def load_config(path: str | Path) -> StudyConfig:
    return parse_config(read_config_file(path), path)
