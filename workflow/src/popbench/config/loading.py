"""Read a study's config from a file.

The YAML is read as people mean it: `no` is a word, `010` a code, `1e-9` a number and a date text.
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from popbench.config.messages import Invalid, validated
from popbench.config.study import StudyConfig
from popbench.errors import PopbenchError
from popbench.io.text import read_text

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

# Under these keys every word is a label or a name, so `1.10`, `true` and `null` stay as typed.
_TEXT_KEYS = {
    *("values", "map_query", "periods", "states", "tables"),
    *("column", "label", "title", "name", "path", "file", "inhabited", "prior"),
    *("labels", "impossible", "exact_totals"),
}
_NULLS = {"", "~", "null", "Null", "NULL"}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_MOST_VALUES = 10_000_000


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
            line = _line_of(root, keys) if root else None
            lines.append(f"{origin}, line {line}: {message}" if line else f"{origin}: {message}")
        raise PopbenchError("\n".join(lines)) from None


def load_config(path: str | Path) -> StudyConfig:
    return parse_config(read_config_file(path), path)


def read_nodes(path: str | Path) -> yaml.Node | None:
    text = _with_plain_indents(read_text(path), path)
    try:
        documents = [node for node in yaml.compose_all(text, _Loader) if node.value != ""]
    except yaml.YAMLError as error:
        raise _syntax_fault(error, text, path) from None
    if len(documents) > 1:
        line = documents[1].start_mark.line + 1
        raise PopbenchError(f"{path}, line {line}: a second document starts. Delete the '---'.")
    return documents[0] if documents else None


def plain_values(root: yaml.Node, path: str | Path) -> Any:
    """Only what JSON can hold: keys are text, and infinity is 'inf'."""
    count = 0

    def convert(node: yaml.Node, is_text: bool, in_list: bool = False) -> Any:
        nonlocal count
        if (count := count + 1) > _MOST_VALUES:
            raise PopbenchError(f"{path} holds over {_MOST_VALUES:,} values. Use a `file`.")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, is_text, in_list=True) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node, is_text, in_list)
        merged: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            place = f"{path}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise PopbenchError(f"{place}: put quotes around text that has brackets or braces.")
            if key.value in mapping:
                raise PopbenchError(f"{place}: '{key.value}' is given twice. Keep one of the two.")
            item = convert(value, is_text or key.value in _TEXT_KEYS)
            if key.tag != "tag:yaml.org,2002:merge":
                mapping[key.value] = item
                continue
            for block in item if isinstance(item, list) else [item]:
                if not isinstance(block, dict):
                    raise PopbenchError(f"{place}: '<<' takes a block of keys.")
                merged = block | merged
        return merged | mapping

    try:
        return convert(root, is_text=False)
    except RecursionError:
        raise PopbenchError(f"{path}: a block contains itself, or nests too deeply.") from None


def _line_of(root: yaml.Node, keys: Sequence[str | int]) -> int | None:
    """The line of the last of `keys` that the file has."""
    node, line = root, None
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            entry = next((pair for pair in node.value if pair[0].value == str(key)), None)
            if entry:
                node, line = entry[1], entry[0].start_mark.line + 1
        elif isinstance(node, yaml.SequenceNode) and key in range(len(node.value)):
            node = node.value[key]
            line = node.start_mark.line + 1
    return line


def _scalar(node: yaml.ScalarNode, is_text: bool, in_list: bool) -> Any:
    text = node.value
    if node.style:
        return text
    if text in _NULLS and not (is_text and in_list):
        return None
    if is_text:
        return text
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text.lower().replace(".", "") if text.lower().lstrip("+-") == ".inf" else text


def _with_plain_indents(text: str, path: str | Path) -> str:
    text = text.replace("\xa0", " ").replace("\u202f", " ")
    tab = re.search(r"^ *\t[ \t]*[^\s#]", text, re.MULTILINE)
    if tab and re.search(r"^ [ \t]*[^\s#]", text, re.MULTILINE):
        line = text.count("\n", 0, tab.start()) + 1
        raise PopbenchError(
            f"{path}, line {line} is indented with a tab and other lines with spaces, so its "
            "depth is unclear. Replace the tab with spaces."
        )
    return re.sub(r"^[ \t]+", lambda indent: indent[0].expandtabs(4), text, flags=re.MULTILINE)


def _syntax_fault(error: yaml.YAMLError, text: str, path: str | Path) -> PopbenchError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        found = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        return PopbenchError(f"{path}, line {line} has an invisible control character. Retype it.")
    fix = "Check the indents, the space after each colon, and that brackets and quotes are closed."
    if "escape" in str(error.problem) or "hex" in str(error.problem):
        fix = "Write a Windows path with / or in single quotes."
    elif "cannot start" in str(error.problem) or "alias" in str(error.problem):
        fix = "Put quotes around text that starts with a symbol."
    start = error.context_mark
    context = f" {error.context} that starts on line {start.line + 1}" if start else ""
    return PopbenchError(
        f"{path}, line {error.problem_mark.line + 1} is not valid YAML: "
        f"{error.problem}{context}. {fix}"
    )
