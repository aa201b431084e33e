"""What offices use today in place of differential privacy. None of it has a guarantee."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.base import Mechanism
from popbench.mechanisms.outputs import Output
from popbench.privacy.ledger import Accounting, Ledger
from popbench.queries.published import Published
from popbench.queries.workload import Workload

_MOST_COUNTS = 30_000_000


class PrintedTables(Output):
    """Each total stands by itself, and need not be the sum of its cells."""

    own_totals = True

    def __init__(self, published: Published, counts: np.ndarray) -> None:
        self._published, self._counts = published, counts

    def answer(self, workload: Workload) -> np.ndarray | None:
        rows = self._published.rows_of(workload.queries)
        return None if (rows < 0).any() else self._counts[rows]


class Traditional(Mechanism):
    """It works on the true tables, and ε means nothing to it."""

    accounting: ClassVar[Accounting] = "none"
    uses_epsilon: ClassVar[bool] = False
    keeps_constraints: ClassVar[bool] = True  # a repair would make it another method
    reads_weights: ClassVar[bool] = True
    seconds_per_release: ClassVar[float] = 0.4
    strength: ClassVar[str] = ""  # the option that a study of risk sweeps
    strengths: ClassVar[tuple[float, ...]] = ()

    @abstractmethod
    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        """The (queries, nodes) counts to print, masked where they are withheld."""

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        published = Published.of(workload)
        return PrintedTables(published, self.protect(population, published, rng))

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        if workload is not None:
            counts = len(Published.of(workload).queries) * schema.hierarchy.n_nodes
            limits.check("Counts with their totals", counts, _MOST_COUNTS, "Ask for fewer tables.")


def withholding(counts: np.ndarray, withheld: np.ndarray) -> np.ndarray:
    """No true count is left under the mask."""
    return np.ma.masked_array(np.where(withheld, 0, counts), withheld)
