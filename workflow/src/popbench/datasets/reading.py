"""Read the user's own file as its `source` describes it."""

from collections.abc import Sequence

import pandas as pd

from popbench.config.table_source import TableSource
from popbench.io.tables import read_table


def read_people(source: TableSource, columns: Sequence[str]) -> pd.DataFrame:
    """One row for each person."""
    return read_table(source.path, columns)
