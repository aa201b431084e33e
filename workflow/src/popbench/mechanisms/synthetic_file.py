"""Records that another tool made, scored like any mechanism's."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from popbench.data.population import Population
from popbench.data.whole_numbers import whole_numbers
from popbench.errors import PopbenchError
from popbench.io.formats import table_files
from popbench.mechanisms.base import Mechanism, Output, SyntheticRecords
from popbench.privacy.ledger import Accounting, Ledger
from popbench.queries.counting import count_leaves, one_way_marginals
from popbench.queries.workload import Workload

_PLACEHOLDER = re.compile(r"\{(epsilon|seed)\}")
_NUMBERS = {"epsilon": r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)", "seed": r"(\d+)"}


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

    path: str  # may hold {epsilon} and {seed}, for a file at each ε and for each trial
    _seed: int | None = None

    def for_seed(self, seed: int) -> Self:
        trial = self.model_copy()
        trial._seed = seed
        return trial

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        from popbench.data.encoding import encode_records, record_columns
        from popbench.data.weights import read_weights
        from popbench.io.tables import read_table

        schema, path = population.schema, self._file_for(ledger.budget.epsilon)
        features, optional = record_columns(schema)
        optional += [schema.weight.column] if schema.weight else []
        fix = "A synthetic file must keep to the dataset's schema."
        table = read_table(path, [*schema.hierarchy.columns, *features], optional=optional)
        records = encode_records(table, schema, path, fix)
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
        return tuple(str(file) for path in self._files() for file in table_files(path))

    @property
    def _pattern(self) -> str:
        return str(Path(self.path).expanduser())

    def _files(self) -> dict[str, dict[str, float]]:
        """Each file that fits, and its placeholders by value, so that ε may be 1 or 1.0."""
        parts = _PLACEHOLDER.split(self._pattern)
        texts, keys = parts[::2], parts[1::2]
        if not keys:
            return {self._pattern: {}}
        numbers = [*(_NUMBERS[key] for key in keys), ""]
        spelled = "".join(re.escape(text) + n for text, n in zip(texts, numbers, strict=True))
        names = sorted(glob.glob("*".join(map(glob.escape, texts))))
        return {
            name: dict(zip(keys[::-1], map(float, found.groups()[::-1]), strict=True))
            for name in names
            if (found := re.fullmatch(spelled, name))
        }

    def _file_for(self, epsilon: float) -> str:
        by_seed = "{seed}" in self.path
        if by_seed and self._seed is None:
            raise PopbenchError(
                f"Only a study fills in the {{seed}} of {self.path}. Name one file."
            )
        wanted = {"epsilon": epsilon, "seed": self._seed}
        files = [name for name, given in self._files().items() if given.items() <= wanted.items()]
        trial = f"ε = {epsilon:g}" + f" and seed {self._seed}" * by_seed
        if len(files) > 1:
            raise PopbenchError(f"{files[0]} and {files[1]} are both for {trial}. Remove one.")
        if not files:
            name = _PLACEHOLDER.sub(lambda found: f"{wanted[found[1]]:g}", self.path)
            fewer = "ε or its number of seeds, which count from 0," if by_seed else "ε"
            raise PopbenchError(
                f"There is no file {name} for {trial}. Make it, or list this mechanism's {fewer} "
                "under `run.subgrids`."
            )
        return files[0]
