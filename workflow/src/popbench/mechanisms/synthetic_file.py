"""Records that another tool made, scored like any mechanism's."""

import glob
import re
from pathlib import Path
from typing import ClassVar

import numpy as np

from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, SyntheticRecords
from popbench.privacy.ledger import Accounting, Ledger
from popbench.queries.workload import Workload

_EPSILON = "{epsilon}"
_NUMBER = r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)"


class SyntheticFile(Mechanism):
    """A CSV or Parquet file with the dataset's regions and features, as labels or raw numbers."""

    label: ClassVar[str] = "Synthetic file"
    accounting: ClassVar[Accounting] = "none"
    uses_workload: ClassVar[bool] = False
    seconds_per_release: ClassVar[float] = 0.2

    path: str  # may hold {epsilon}, for one file at each ε

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> SyntheticRecords:
        from popbench.data.encoding import encode_people
        from popbench.io.tables import read_table

        schema, path = population.schema, self._file_for(ledger.budget.epsilon)
        columns = [*schema.hierarchy.columns, *(feature.name for feature in schema.features)]
        fix = "A synthetic file must keep to the dataset's schema."
        return SyntheticRecords(encode_people(read_table(path, columns), schema, path, fix))

    def unprotected(self) -> tuple[str, ...]:
        return (f"Another tool made {self.path}; popbench cannot vouch for its privacy.",)

    def input_files(self) -> tuple[str, ...]:
        return tuple(self._epsilon_of_files()) if _EPSILON in self.path else (self._pattern,)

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
