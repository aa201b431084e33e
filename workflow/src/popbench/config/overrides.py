"""Settings given on the command line."""

import copy
from collections.abc import Sequence
from typing import Any

import yaml

from popbench.errors import PopbenchError


def with_overrides(config: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """Apply `key.subkey=value` settings. As in Snakemake, mappings merge and lists replace."""
    changed = copy.deepcopy(config)
    for override in overrides:
        key, equals, text = override.partition("=")
        if not (key and equals):
            raise PopbenchError(f"--config {override}: write KEY=VALUE, such as run.seeds=3.")
        try:
            # A folder's name stays text, whatever it looks like.
            value: Any = text if key.endswith("_dir") else yaml.safe_load(text)
        except yaml.YAMLError:
            raise PopbenchError(f"--config {override}: the value is not valid YAML.") from None
        for part in reversed(key.split(".")):
            value = {part: value}
        _merge(changed, value)
    return changed


def _merge(into: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value
