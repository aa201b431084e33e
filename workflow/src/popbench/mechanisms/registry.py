"""Find a mechanism's class from its name."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from popbench.errors import PopbenchError, suggestion
from popbench.mechanisms.base import Mechanism

ENTRY_POINT_GROUP = "popbench.mechanisms"

BUILT_IN = {
    "topdown": "popbench.mechanisms.topdown:PaperTopDown",
    "topdown_strict": "popbench.mechanisms.topdown:StrictTopDown",
    "topdown_zcdp": "popbench.mechanisms.topdown:ZcdpTopDown",
    "topdown_tables": "popbench.mechanisms.topdown_tables:TopDownTables",
    "topdown_census": "popbench.mechanisms.topdown_tables:CensusShares",
    "mst": "popbench.mechanisms.mst:MST",
    "aim": "popbench.mechanisms.aim:AIM",
    "hpd_fixed": "popbench.mechanisms.hpd:HPDFixed",
    "hpd_gen": "popbench.mechanisms.hpd:HPDGen",
    "fusion": "popbench.mechanisms.fusion:Fusion",
    "cell_key": "popbench.mechanisms.traditional.cell_key:CellKey",
    "swapping": "popbench.mechanisms.traditional.swapping:Swapping",
    "rounding": "popbench.mechanisms.traditional.rounding:RandomRounding",
    "suppression": "popbench.mechanisms.traditional.suppression:Suppression",
    "coarsening": "popbench.mechanisms.traditional.coarsening:Coarsening",
    "exact": "popbench.mechanisms.baselines:Exact",
    "zeros": "popbench.mechanisms.baselines:Zeros",
    "independent": "popbench.mechanisms.baselines:Independent",
    "sample": "popbench.mechanisms.baselines:Sample",
    "file": "popbench.mechanisms.synthetic_file:SyntheticFile",
}


@cache
def mechanism_class(kind: str) -> type[Mechanism]:
    """`kind` is a built-in name, an entry point, `module:Class` or `path/to/file.py:Class`."""
    target = BUILT_IN.get(kind, kind)
    if ":" not in target:
        installed = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
        if kind not in installed:
            hint = suggestion(kind, [*BUILT_IN, *installed])
            raise PopbenchError(f"There is no mechanism called '{kind}'. {hint}")
        target = installed[kind]
    place, _, name = target.rpartition(":")
    try:
        module = _load_file(place) if place.endswith(".py") else importlib.import_module(place)
    except Exception as error:
        raise PopbenchError(
            f"Cannot load the mechanism '{kind}' from {place}: {type(error).__name__}: {error}. "
            "Write it as path/to/file.py:Class, or as module:Class for an installed module."
        ) from error
    found = getattr(module, name, None)
    if not inspect.isclass(found) or not issubclass(found, Mechanism) or inspect.isabstract(found):
        raise PopbenchError(
            f"{place} has no class '{name}' that extends popbench.Mechanism and defines `run`."
        )
    return found


def _load_file(place: str) -> ModuleType:
    path = Path(place).resolve()
    name = f"popbench_outside_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
