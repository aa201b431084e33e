"""Records that another tool made, scored like any mechanism's."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from popbench.data.population import Population
from popbench.data.whole_numbers import whole_numbers
from popbench.errors import PopbenchError
from popbench.io.formats import table_files
from popbench.mechanisms.base import Mechanism, Output, SyntheticRecords
from popbench.privacy.ledger import Accounting, Ledger
from popbench.queries.counting import count_leaves, one_way_marginals
from popbench.queries.workload import Workload

_EPSILON = "{epsilon}"
_NUMBER = r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)"


class ScaledFile(Output):
    records: Population

    def __init__(self, records: Population, people: int, wanted: int) -> None:
        self.records, self._scale = records, wanted / people
        self.notes = (
            f"Its counts are scaled by {self._scale:.6g}, since the synthetic file holds "
            f"{people:,} people and the dataset {wanted:,}.",
        )

    def answer(self, workload: Workload) -> np.ndarray:
        leaves = whole_numbers(count_leaves(self.records, workload) * self._scale)
        return workload.schema.hierarchy.aggregate(leaves)


class SyntheticFile(Mechanism):
    """A table with the dataset's regions and features, as labels or raw numbers."""

    label: ClassVar[str] = "Synthetic file"
    accounting: ClassVar[Accounting] = "none"
    uses_workload: ClassVar[bool] = False
    # Another tool is scored on what it made, impossible records included.
    keeps_constraints: ClassVar[bool] = True
    reads_weights: ClassVar[bool] = True
    seconds_per_release: ClassVar[float] = 0.2

    path: str  # may hold {epsilon}, for one file at each ε

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        from popbench.data.encoding import encode_people
        from popbench.data.weights import read_weights
        from popbench.io.tables import read_table

        schema, path = population.schema, self._file_for(ledger.budget.epsilon)
        columns = [*schema.hierarchy.columns, *(feature.name for feature in schema.features)]
        fix = "A synthetic file must keep to the dataset's schema."
        table = read_table(path, columns, optional=[schema.weight.column] if schema.weight else [])
        records = encode_people(table, schema, path, fix)
        if schema.weight and schema.weight.column in table:
            records = replace(records, weight=read_weights(table, schema.weight.column, path))
        theirs, ours = (int(one_way_marginals(p)[-1].sum()) for p in (records, population))
        if not theirs:
            raise PopbenchError(f"{path} holds nobody. Export it again.")
        return SyntheticRecords(records) if theirs == ours else ScaledFile(records, theirs, ours)

    def check_epsilon(self, epsilon: float) -> None:
        self._file_for(epsilon)

    def unprotected(self) -> tuple[str, ...]:
        return (f"Another tool made {self.path}; popbench cannot vouch for its privacy.",)

    def input_files(self) -> tuple[str, ...]:
        paths = self._epsilon_of_files() if _EPSILON in self.path else [self._pattern]
        return tuple(str(file) for path in paths for file in table_files(path))

    @property
    def _pattern(self) -> str:
        return str(Path(self.path).expanduser())

    def _epsilon_of_files(self) -> dict[str, float]:
        """Found by value, so that a name may spell ε as 1 or as 1.0."""
        parts = self._pattern.split(_EPSILON)
        spelled = re.compile(_NUMBER.join(map(re.escape, parts)))
        names = sorted(glob.glob("*".join(map(glob.escape, parts))))
        return {name: float(found[1]) for name in names if (found := spelled.fullmatch(name))}

    def _file_for(self, epsilon: float) -> str:
        if _EPSILON not in self.path:
            return self._pattern
        files = [name for name, value in self._epsilon_of_files().items() if value == epsilon]
        if len(files) > 1:
            raise PopbenchError(f"{files[0]} and {files[1]} are both for one ε. Remove one.")
        if not files:
            raise PopbenchError(
                f"There is no file {self.path.replace(_EPSILON, f'{epsilon:g}')} for ε = "
                f"{epsilon:g}. Make it, or list this mechanism's ε under `run.subgrids`."
            )
        return files[0]
