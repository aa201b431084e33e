"""Models small enough to run thousands of times."""

from typing import Any

from popbench.mechanisms.base import Mechanism
from popbench.mechanisms.registry import BUILT_IN

# Options that set a model's size or its fitting time. A mechanism left out runs as configured.
TINY_OPTIONS: dict[str, dict[str, Any]] = {
    "mst": {"steps": 5},
    "aim": {"rounds_per_column": 2, "steps_per_round": 1, "steps": 1},
    "hpd_fixed": {"components": 4, "rounds": 2, "steps": 1},
    "hpd_gen": {"components": 4, "rounds": 2, "steps": 1, "width": 4, "inputs": 2},
    "fusion": {"components": 2, "fits": 1, "steps": 1, "probes": 32},
}


def shrunk(mechanism: Mechanism) -> Mechanism:
    """A subclass of a built-in mechanism shrinks as that one does."""
    ancestors = {f"{base.__module__}:{base.__name__}" for base in type(mechanism).__mro__}
    for kind, options in TINY_OPTIONS.items():
        if BUILT_IN[kind] in ancestors:
            mechanism = mechanism.model_copy(update=options)
    return mechanism
