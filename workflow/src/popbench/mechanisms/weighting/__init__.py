"""Weighted releases from mechanisms that know nothing of weights.

A mechanism runs on unweighted people, each with the public band of their weight as one more
feature. A small share of the budget then measures each band's mean weight, and whatever the
mechanism counted in a band is counted that many times.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.data.whole_numbers import whole_numbers
from popbench.mechanisms.outputs import Output, SyntheticRecords, adds_up, counts_its_records
from popbench.mechanisms.repair.answers import RepairedAnswers, counting_everyone
from popbench.mechanisms.repair.placing import meet_totals, with_whole_weights
from popbench.mechanisms.totals import exact_totals
from popbench.mechanisms.weighting.bands import banded_population, banded_schema, banded_workload
from popbench.mechanisms.weighting.means import measure_means, raked_weights, setting_aside
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload

__all__ = ["banded_schema", "banded_workload", "notes", "run_on_bands"]

_SHARE_FOR_MEANS = 0.1
_SHARE_FOR_RAKING = 0.3


def run_on_bands(
    run: Callable[[Population, Workload], Output],
    population: Population,
    workload: Workload,
    ledger: Ledger,
    rng: np.random.Generator,
    *,
    rake: bool,
) -> tuple[Output, np.ndarray]:
    """The weighted output, and what a row of each band counts for."""
    real, by_band = banded_population(population), banded_workload(workload)
    with setting_aside(ledger, _SHARE_FOR_MEANS + rake * _SHARE_FOR_RAKING):
        output = run(real, by_band)
    bands = measure_means(population, ledger, _SHARE_FOR_MEANS * ledger.total)
    means = bands.weights_for(_rows_by_band(output, workload))
    totals = exact_totals(population, ledger)
    weighted: Output = WeightedAnswers(output, means)
    if totals is not None:
        weighted = RepairedAnswers(weighted, totals)
    if (made := output.records) is not None:
        weights, is_plain = means[made.codes[-1]], counts_its_records(output, by_band)
        if rake and is_plain:
            weights = raked_weights(made, real, means, ledger, _SHARE_FOR_RAKING * ledger.total)
        records = replace(made, schema=population.schema, codes=made.codes[:-1], weight=weights)
        weighted.records = (
            with_whole_weights(records, rng)
            if totals is None
            else meet_totals(records, totals, rng)
        )
        if is_plain:
            weighted = SyntheticRecords(weighted.records)
    weighted.notes = output.notes
    return weighted, means


def _rows_by_band(output: Output, workload: Workload) -> np.ndarray | None:
    """How many rows a mechanism put in each band, if its output tells."""
    if (total := output.answer(banded_workload(Workload(workload.schema, ((),))))) is not None:
        return total[:, 0]
    partitions, counts = list(counting_everyone(workload)), output.answer(banded_workload(workload))
    if counts is None or not partitions:
        return None
    at_root = counts[:, 0].reshape(len(workload), -1)
    return np.mean([at_root[rows].sum(axis=0) for rows in partitions], axis=0)


class WeightedAnswers(Output):
    def __init__(self, by_band: Output, means: np.ndarray) -> None:
        self._by_band, self._means = by_band, means

    def answer(self, workload: Workload) -> np.ndarray | None:
        counts, hierarchy = (
            self._by_band.answer(banded_workload(workload)),
            workload.schema.hierarchy,
        )
        if counts is None:
            return None
        weighted = self._means @ counts.reshape(len(workload), len(self._means), hierarchy.n_nodes)
        if adds_up(counts, hierarchy):
            return hierarchy.aggregate(whole_numbers(weighted[:, -hierarchy.n_leaves :]))
        return np.rint(weighted).astype(np.int64)


def notes(schema: Schema) -> list[str]:
    """What the guarantee says of weights."""
    if schema.weight is None:
        return []
    said = [
        f"Counts are weighted by '{schema.weight.column}'. The guarantee covers the file as given, "
        "each row with its weight, and not how the weights were made: if one person's answers "
        "changed other people's weights, that is not protected. A weight beyond the declared "
        "bins counts as their nearest edge."
    ]
    if schema.exact_depth is not None:
        said.append(
            "The exact totals are sums of weights. Someone who knows everyone else in such a total "
            "learns the remaining person's weight exactly, up to rounding, and whatever that "
            "weight tells about them. Only people of equal weight can stand in for each other."
        )
    return said
