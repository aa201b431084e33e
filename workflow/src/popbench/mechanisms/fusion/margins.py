"""Margins of error, from the posterior variances. docs/margins.md has their coverage."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query
from popbench.mechanisms.fusion.counts.settling import Settled
from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.margins import Margins
from popbench.queries.counting import count
from popbench.queries.workload import Workload

# A normal 90% interval reaches 1.645 standard deviations. Real errors have heavier tails: most of
# all at the root, which has no siblings to learn from, and where regions are unlike their parents.
_REACH, _AT_THE_ROOT, _BELOW_THE_MODEL, _SKEW = 1.8, 1.3, 1.2, 0.3
_UNTRACKED = 0.8  # of the draft model's variance, what the finished one has on other queries
_SIZES = 4.0 ** np.arange(14)


@dataclass(frozen=True, eq=False)
class FusionMargins(Margins):
    records: Population
    tracked: np.ndarray  # the tracked queries, as the bytes of a JSON list
    deviations: np.ndarray  # (tracked queries, nodes); the first query counts everyone
    misfit: np.ndarray  # (levels, _SIZES): the model's variance for a count of each size

    @classmethod
    def of(
        cls, records: Population, tracked: Tracked, settled: Settled, checked: Settled
    ) -> "FusionMargins":
        hierarchy = records.schema.hierarchy
        missed = count(records, tracked.workload) - settled.means.T
        deviations = np.sqrt(checked.variances.T + missed**2).astype(np.float32)
        deviations[:, 0] *= _AT_THE_ROOT
        deviations[:, checked.modelled :] *= _BELOW_THE_MODEL
        levels = map(hierarchy.level, range(hierarchy.n_levels))
        misfit = [_by_size(settled.means[level], checked.misfit[level]) for level in levels]
        queries = np.frombuffer(json.dumps(tracked.workload.queries).encode(), dtype=np.uint8)
        return cls(records, queries, deviations, np.array(misfit))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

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


def restore(records: Population, arrays: Mapping[str, np.ndarray]) -> FusionMargins:
    return FusionMargins(records, **arrays)


def _by_size(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The mean variance of the counts near each size, in proportion to size beyond them."""
    rarer = np.maximum(np.minimum(means, means[:, :1] - means)[:, 1:].ravel(), 0) + 1
    place = np.minimum(np.rint(np.log(rarer) / np.log(4)).astype(int), len(_SIZES) - 1)
    variance, size = (np.bincount(place, w, len(_SIZES)) for w in (variances[:, 1:].ravel(), rarer))
    if not (seen := size > 0).any():
        return _SIZES
    each = np.interp(np.log(_SIZES), np.log(_SIZES[seen]), variance[seen] / size[seen])
    return np.maximum.accumulate(each * _SIZES + 1e-9)
