"""Compare differentially private releases of population counts.

The names in `__all__` are the public interface; everything else may change.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts without numba or pandas.
_HOMES = {
    "Budget": "popbench.privacy.budget",
    "Ledger": "popbench.privacy.ledger",
    "Mechanism": "popbench.mechanisms.base",
    "NoisyTables": "popbench.mechanisms.base",
    "PopbenchError": "popbench.errors",
    "Population": "popbench.data.population",
    "SyntheticRecords": "popbench.mechanisms.base",
    "Workload": "popbench.queries.workload",
    "consistent_counts": "popbench.mechanisms.consistency",
    "count": "popbench.queries.counting",
    "load_config": "popbench.config.loading",
    "load_population": "popbench.datasets.sources",
    "make_release": "popbench.mechanisms.base",
    "publish": "popbench.release.request",
    "random_workloads": "popbench.queries.random",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'popbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
