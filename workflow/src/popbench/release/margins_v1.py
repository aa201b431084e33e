"""The margins of error that fusion's releases of format version 1 keep in margins.npz.

They hold on average over counts, and not for each true value. The constants are part of that
format.
"""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query
from popbench.mechanisms.outputs import Margins
from popbench.queries.counting import count
from popbench.queries.workload import Workload

_REACH, _SKEW, _UNTRACKED = 1.8, 0.3, 0.8
_SIZES = 4.0 ** np.arange(14)


@dataclass(frozen=True, eq=False)
class MarginsV1(Margins):
    records: Population
    tracked: np.ndarray  # the tracked queries, as the bytes of a JSON list
    deviations: np.ndarray  # (tracked queries, nodes); the first query counts everyone
    misfit: np.ndarray  # (levels, _SIZES): the model's variance for a count of each size

    def interval(self, workload: Workload) -> tuple[np.ndarray, np.ndarray]:
        schema = self.records.schema
        rules = rules_of(schema)
        rows = np.array([self._row_of.get(schema.plainest(q), -1) for q in workload.queries], int)
        counts = count(self.records, workload)
        deviations = self.deviations[rows]
        deviations[rows < 0] = self._untracked(counts[rows < 0])
        deviations[[not rules.allows(query) for query in workload.queries]] = 0
        deviations[:, ~schema.inhabited_nodes] = 0
        # A count that is small beside its error is likelier too low than too high.
        reach = _REACH * deviations
        lean = np.minimum(_SKEW * deviations**2 / (counts + deviations + 1e-9), reach / 2)
        low = np.clip(np.ceil(counts - reach - 0.5), 0, counts)
        high = np.maximum(np.floor(counts + reach + lean + 0.5), counts)
        return low.astype(np.int64), high.astype(np.int64)

    @cached_property
    def _row_of(self) -> dict[Query, int]:
        return Workload.from_json(self.records.schema, json.loads(self.tracked.tobytes())).position

    def _untracked(self, counts: np.ndarray) -> np.ndarray:
        schema = self.records.schema
        people = count(self.records, Workload(schema, ((),)))
        variances = (counts / np.maximum(people, 1) * self.deviations[:1]) ** 2
        rarer = np.minimum(counts, people - counts) + 1
        for depth, by_size in enumerate(self.misfit):
            level = schema.hierarchy.level(depth)
            logs = np.interp(np.log(rarer[:, level]), np.log(_SIZES), np.log(by_size))
            variances[:, level] += _UNTRACKED * np.exp(logs) + rarer[:, level]
        return np.sqrt(variances)
