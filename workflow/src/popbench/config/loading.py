"""Read a study's config from a file."""

from pathlib import Path
from typing import Any

from popbench.config.messages import Invalid, validated
from popbench.config.study import StudyConfig
from popbench.config.yaml_values import line_of, plain_values, read_nodes
from popbench.errors import PopbenchError


def read_config_file(path: str | Path) -> dict[str, Any]:
    """The file's keys as plain JSON values, before validation."""
    root = read_nodes(path)
    if root is None:
        # Taken as "all defaults", a failed save would start the paper's whole study.
        raise PopbenchError(f"{path} has no settings. Draft a config with `popbench init`.")
    given = plain_values(root, path)
    if not isinstance(given, dict):
        raise PopbenchError(
            f"{path} is not a config, which has lines of `key: value`. "
            "To draft one from a table, use `popbench init`."
        )
    for section in ("run", "mechanisms", "datasets", "heatmaps"):
        if given.get(section, {}) is None:
            del given[section]
        elif section != "run" and isinstance(blocks := given.get(section), dict):
            given[section] = {name: {} if b is None else b for name, b in blocks.items()}
    return given


def parse_config(given: dict[str, Any], origin: str | Path) -> StudyConfig:
    """`origin` is for messages; if it is a file, they give its lines."""
    try:
        return validated(StudyConfig, given)
    except Invalid as error:
        try:
            root = read_nodes(origin)
        except (PopbenchError, OSError):
            root = None
        lines = []
        for keys, message in error.faults:
            line = line_of(root, keys) if root else None
            lines.append(f"{origin}, line {line}: {message}" if line else f"{origin}: {message}")
        raise PopbenchError("\n".join(lines)) from None


def load_config(path: str | Path) -> StudyConfig:
    return parse_config(read_config_file(path), path)
