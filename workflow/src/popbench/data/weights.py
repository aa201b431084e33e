"""From a table's text to survey weights."""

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
    """The bins bound what one person can add to a count, so every weight must be inside them."""
    weights = read_weights(table, weighting.column, path)
    low, high = weighting.bins[0], weighting.bins[-1]
    if (wrong := (weights > high) | ((weights < low) & (weights > 0))).any():
        raise PopbenchError(
            f"{path}: the weight '{weighting.column}' is outside its bins, {plain_number(low)} to "
            f"{plain_number(high)}, in {rows_at_fault(table, wrong)}: "
            f"{plain_number(weights[wrong.argmax()])}. Widen `weight.bins`, or trim the weights."
        )
    return weights
