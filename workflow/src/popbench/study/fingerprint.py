"""Hashes of the code and settings behind a job, so that Snakemake reruns just what changed."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

_SOURCE = Path(__file__).resolve().parents[2]
_MENTION = re.compile(r"""(?:from |import |["'])(popbench(?:\.\w+)+)(?: import ([\w, ]+))?""")
# Settings are hashed by value, and these modules only say where things are or how they go.
_NOT_FOLLOWED = (
    "popbench.config",
    "popbench.errors",
    "popbench.mechanisms.registry",
    "popbench.progress",
    "popbench.study.plan",
)


def fingerprint(modules: Iterable[str], *settings: Any) -> str:
    parts = [*map(code_hash, modules), *settings]
    text = json.dumps(parts, default=BaseModel.model_dump_json)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def class_hash(maker: type) -> str:
    """Covers a class's file, wherever it is, and the popbench code that it builds on."""
    ours = [base.__module__ for base in maker.__mro__ if base.__module__.startswith("popbench.")]
    own_file = hashlib.sha256(Path(inspect.getfile(maker)).read_bytes()).hexdigest()
    return fingerprint(ours, own_file)


@cache
def code_hash(module: str) -> str:
    """Covers a module and every popbench module that it names, however indirectly."""
    digest = hashlib.sha256()
    for name in sorted(modules_behind(module)):
        digest.update(_source(name).encode())
    return digest.hexdigest()


def modules_behind(module: str) -> set[str]:
    found, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name in found or name.startswith(_NOT_FOLLOWED) or not _source(name):
            continue
        found.add(name)
        for named, members in _MENTION.findall(_source(name)):
            waiting += [named, *(f"{named}.{member.strip()}" for member in members.split(","))]
    return found


@cache
def _source(module: str) -> str:
    base = _SOURCE.joinpath(*module.split("."))
    for path in (base.with_suffix(".py"), base / "__init__.py"):
        if not module.endswith(".") and path.is_file():
            return path.read_text(encoding="utf-8")
    return ""
