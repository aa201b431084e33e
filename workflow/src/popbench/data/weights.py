"""From a table's text to survey weights."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from popbench import limits
from popbench.data.labels import plain_number
from popbench.data.schema import Weighting
from popbench.errors import PopbenchError
from popbench.io.tables import read_numbers, rows_at_fault


def read_weights(table: pd.DataFrame, column: str, path: str | Path) -> np.ndarray:
    weights = read_numbers(table, column, path).to_numpy(dtype=np.float64)
    if (wrong := ~((weights >= 0) & (weights <= limits.WEIGHT))).any():
        raise PopbenchError(
            f"{path}: the weight '{column}' is blank, negative or above {limits.WEIGHT:,} in "
            f"{rows_at_fault(table, wrong)}. Write 0 for a row that should count for nobody."
        )
    return weights


def read_banded_weights(table: pd.DataFrame, weighting: Weighting, path: str | Path) -> np.ndarray:
    """A release counts a weight beyond the bins as the nearest edge.

    Such weights are never refused: a limit on their share would let any valid row tip the balance.
    """
    weights = read_weights(table, weighting.column, path)
    low, high = weighting.bins[0], weighting.bins[-1]
    trimmed = np.abs(weights - weights.clip(low, high)) * (weights > 0)
    if trimmed.any():
        share, outside = trimmed.sum() / weights.sum(), trimmed > 0
        print(
            f"{path}: the weight '{weighting.column}' is outside its bins, {plain_number(low)} to "
            f"{plain_number(high)}, in {rows_at_fault(table, outside)}: "
            f"{plain_number(weights[outside.argmax()])}. Counting such weights as the nearest edge "
            f"moves {100 * share:.3g}% of the total. To avoid that, widen `weight.bins`. "
            "Keep this warning confidential.",
            file=sys.stderr,
        )
    return weights
