"""Settings given on the command line."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import yaml

from popbench.config.loading import plain_values, read_nodes
from popbench.config.messages import validated
from popbench.config.study import RunConfig
from popbench.errors import PopbenchError


def with_overrides(config: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """Apply `key.subkey=value` settings. As in Snakemake, mappings merge and lists replace."""
    changed: dict[str, Any] = copy.deepcopy(config)
    given: dict[str, Any] = {}
    for override in overrides:
        for into in (changed, given):
            _merge(into, _setting(override))
    return _fitted(changed, given)


def as_typed(config: dict[str, Any], files: Sequence[Any], given: dict[str, Any]) -> dict[str, Any]:
    """Snakemake's `config`, with the spelling that its YAML reader lost, such as 010 for 8.

    `files` are its config files and `given` its own `--config` settings.
    """
    for file in files:
        with suppress(PopbenchError, OSError, yaml.YAMLError), open(file, "rb") as handle:
            if root := read_nodes(file):
                config = _respelled(config, yaml.safe_load(handle), plain_values(root, file))
    return _fitted(copy.deepcopy(config), given)


def _setting(override: str) -> dict[str, Any]:
    """Read just as the same keys would be in a file."""
    key, equals, text = override.partition("=")
    if not (key and equals):
        raise PopbenchError(f"--config {override}: write KEY=VALUE, such as run.seeds=3.")
    try:
        # A folder's name stays text, whatever it looks like.
        node = yaml.ScalarNode("", text, style="'") if key.endswith("_dir") else yaml.compose(text)
    except yaml.YAMLError:
        raise PopbenchError(f"--config {override}: the value is not valid YAML.") from None
    node = node or yaml.ScalarNode("", "")
    start = yaml.Mark(key, 0, 0, 0, None, 0)
    for part in reversed(key.split(".")):
        node = yaml.MappingNode("", [(yaml.ScalarNode("", part, start), node)])
    return plain_values(node, f"--config {key}")


def _merge(into: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value


def _fitted(config: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Drop a file's mentions of the ε, workloads and mechanisms that overrides took away.

    A subgrid with none of its own left takes all that remain, so its mechanism still runs.
    """
    overridden = given.get("run")
    if not isinstance(overridden, dict):
        return config
    try:
        run = validated(RunConfig, config["run"])
    except PopbenchError:
        return config  # to be refused with its line numbers
    labels = [workload.label for workload in run.workloads]
    left: dict[str, list[Any]] = {"epsilons": run.epsilons, "workloads": labels}
    for name, subgrid in run.subgrids.items():
        own = (overridden.get("subgrids") or {}).get(name) or {}
        for key in left.keys() & overridden.keys() - own.keys():
            if listed := getattr(subgrid, key):
                kept = [item for item in listed if item in left[key]] or None
                config["run"]["subgrids"][name] = {**config["run"]["subgrids"][name], key: kept}
    dropped = set(run.compare or ()) - set(run.all_mechanisms)
    if dropped and "compare" not in overridden and {"mechanisms", "baselines"} & set(overridden):
        del config["run"]["compare"]
    return config


def _respelled(value: Any, retyped: Any, typed: Any) -> Any:
    """`typed` wherever `value` is still what the file gave."""
    if value == retyped:
        return typed
    if not all(isinstance(each, dict) for each in (value, retyped, typed)):
        return value
    shared = retyped.keys() & typed.keys()
    return {k: _respelled(v, retyped[k], typed[k]) if k in shared else v for k, v in value.items()}
