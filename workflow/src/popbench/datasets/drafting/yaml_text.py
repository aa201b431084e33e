"""Pieces of YAML that every reader takes as they were meant."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from popbench.data.labels import plain_number

WIDTH = 96
_NOT_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def wrapped(text: str, first: str, later: str) -> list[str]:
    """Lines that start so. What is in backticks stays on one line, so that it can be copied."""
    joined = re.sub("`[^`]*`", lambda span: span[0].replace(" ", "\0"), printable(text))
    wrapper = textwrap.TextWrapper(
        WIDTH, first, later, break_on_hyphens=False, break_long_words=False
    )
    return [line.replace("\0", " ") for line in wrapper.wrap(joined)]


def comment(text: str, indent: int) -> list[str]:
    return wrapped(text, " " * indent + "# ", " " * indent + "# ")


def flow(value: Any) -> str:
    """Text, a whole number, a truth value or a mapping of these, on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{scalar(key)}: {flow(item)}" for key, item in value.items()) + "}"
    return scalar(value) if isinstance(value, str) else json.dumps(value)


def flow_list(start: str, items: Iterable[str]) -> Iterator[str]:
    line, indent = start + "[", " " * (len(start) - len(start.lstrip()) + 2)
    for index, item in enumerate(items):
        if index and len(line) + len(item) + 3 > WIDTH:
            yield line + ","
            line = indent + item
        else:
            line += ", " + item if index else item
    yield line + "]"


def number(value: float) -> str:
    """YAML 1.1 reads 1e-05 as text, so the mantissa gets a point."""
    return re.sub(r"^(-?\d)e", r"\1.0e", plain_number(value)).replace("inf", ".inf")


def scalar(text: str) -> str:
    """Bare where every YAML reader gives the same text back, and quoted otherwise."""
    is_word = re.fullmatch(r"[A-Za-z_][\w./-]*", text, re.ASCII) and text.lower() not in _NOT_WORDS
    if is_word or re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return text
    return printable(json.dumps(text, ensure_ascii=False))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
