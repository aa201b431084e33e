"""Figures, claims and the report, all drawn from result tables."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from popbench.reporting.results import Results

__all__ = ["load_results"]


def load_results(results_dir: str | Path) -> "Results":
    """A finished study's tables as DataFrames, and its facts as `.study`."""
    # The workflow imports this package while it plans, and must not wait for pandas.
    from popbench.reporting.results import read_results

    return read_results(Path(results_dir).expanduser() / "tables")
