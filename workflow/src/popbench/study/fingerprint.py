"""Hashes of the code and settings behind a job, so that just what changed is run again."""

import ast
import hashlib
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

_SOURCE = Path(__file__).resolve().parents[2]
_MODULE_NAME = re.compile(r"popbench(\.\w+)+(?=:|$)")
# These only word messages or list other modules, which are followed when a job uses them.
_NOT_FOLLOWED = ("popbench.errors", "popbench.mechanisms.registry", "popbench.progress")


def fingerprint(modules: Iterable[str], *settings: Any) -> str:
    parts = [*map(code_hash, modules), *settings]
    text = json.dumps(parts, default=BaseModel.model_dump_json)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def class_hash(maker: type) -> str:
    """Covers the files of a class and its parents, wherever they are, and our code behind them."""
    files = [Path(inspect.getfile(base)) for base in maker.__mro__ if issubclass(base, BaseModel)]
    read = [_read(file) for file in files[:-1] if file.suffix == ".py"]
    ours = {name for _, named in read for name in named} | {maker.__module__}
    return fingerprint(sorted(ours), [digest for digest, _ in read])


@cache
def code_hash(module: str) -> str:
    """Covers a module, every popbench module that it names, and the data files beside them."""
    files = sorted(filter(None, map(_file_of, modules_behind(module))))
    digest = hashlib.sha256("".join(_read(file)[0] for file in files).encode())
    for folder in sorted({file.parent for file in files} - {_SOURCE / "popbench"}):
        for file in _data_files(folder):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def modules_behind(module: str) -> set[str]:
    found, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in found and not name.startswith(_NOT_FOLLOWED) and (file := _file_of(name)):
            found.add(name)
            waiting += _read(file)[1]
    return found


@cache
def _file_of(module: str) -> Path | None:
    base = _SOURCE.joinpath(*module.split("."))
    files = (
        (base.with_suffix(".py"), base / "__init__.py") if module.startswith("popbench.") else ()
    )
    return next((file for file in files if file.is_file()), None)


@cache
def _read(file: Path) -> tuple[str, tuple[str, ...]]:
    """A hash that ignores comments, docstrings and layout, and the modules that the file names."""
    tree, named = ast.parse(file.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_text(line)]
        elif isinstance(node, ast.Import):
            named += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            named += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Constant) and (name := _MODULE_NAME.match(str(node.value))):
            named.append(name[0])
    ours = tuple(name for name in named if name.startswith("popbench."))
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), ours


def _is_text(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)


def _data_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__pycache__")) or (path / "__init__.py").exists():
            continue
        if path.is_dir():
            yield from _data_files(path)
        elif path.suffix != ".py":
            yield path
