"""What a mechanism returns: noisy tables or synthetic records, behind one interface."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.queries.counting import count
from popbench.queries.workload import Workload

CONFIDENCE = 0.9


class Margins(ABC):
    """Made from released measurements alone, so asking for an interval costs no privacy."""

    @abstractmethod
    def interval(self, workload: Workload) -> tuple[np.ndarray, np.ndarray] | None:
        """(queries, nodes) integer bounds on the true counts, or None if it cannot say."""


class Storable(Protocol):
    def arrays(self) -> dict[str, np.ndarray]: ...


class Output(ABC):
    """What a mechanism makes."""

    records: Population | None = None
    margins: Margins | None = None
    measurements: Storable | None = None  # the unbiased ones, which a release keeps
    own_totals = False  # if so, a table's totals are asked of it, and not summed from the cells
    notes: tuple[str, ...] = ()  # sentences for the guarantee that only the run could know
    # Plain sentences for readers, such as which tables rest mostly on a model. They reach the
    # release's notes and its workbook's cover, so they must not look at the private data.
    cautions: tuple[str, ...] = ()
    # The names of the tables that were measured, where the ledger's purposes do not tell.
    measured: tuple[str, ...] = ()

    @abstractmethod
    def answer(self, workload: Workload) -> np.ndarray | None:
        """(queries, nodes) integer answers, or None if these queries cannot be answered.

        Where counts are withheld, this is a masked array.
        """


class NoisyTables(Output):
    """Answers to a fixed workload, and to nothing else."""

    def __init__(self, workload: Workload, answers: np.ndarray) -> None:
        self._workload = workload
        self._answers = answers

    def answer(self, workload: Workload) -> np.ndarray | None:
        if workload is self._workload:
            return self._answers
        row_of = self._workload.position
        if any(query not in row_of for query in workload.queries):
            return None
        return self._answers[[row_of[query] for query in workload.queries]]


class SyntheticRecords(Output):
    """Records, which answer any query by being counted."""

    records: Population

    def __init__(self, records: Population) -> None:
        self.records = records

    def answer(self, workload: Workload) -> np.ndarray:
        return count(self.records, workload)


def counts_its_records(output: Output, workload: Workload) -> bool:
    """Whether an output's answers are plain counts of its records."""
    if output.records is None or type(output).answer is SyntheticRecords.answer:
        return output.records is not None
    asked = Workload(workload.schema, tuple(dict.fromkeys([(), *workload.queries])))
    answers = output.answer(asked)
    return answers is not None and np.array_equal(answers, count(output.records, asked))


def adds_up(answers: np.ndarray, hierarchy: Hierarchy) -> bool:
    """Whether every region's answers are the sum of its children's."""
    return np.array_equal(hierarchy.aggregate(answers[:, -hierarchy.n_leaves :]), answers)
