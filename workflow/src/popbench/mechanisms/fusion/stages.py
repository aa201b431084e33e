"""Fusion from start to end. Every read of the private data is in this file or `Sketch.measure`."""

import math
from dataclasses import replace

import numpy as np

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.fusion.answers import FusedAnswers
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.fitting import Evidence, fit
from popbench.mechanisms.fusion.model import Mixture
from popbench.mechanisms.fusion.records import make_records
from popbench.mechanisms.fusion.sketches import PairSketch, RegionSketch, WorkloadSketch
from popbench.mechanisms.totals import noisy_total
from popbench.privacy.ledger import Ledger, Measurement
from popbench.progress import with_progress
from popbench.queries.counting import count_leaves, one_way_marginals
from popbench.queries.sensitivity import workload_sensitivity
from popbench.queries.workload import Workload

MOST_VALUES = 3_000
MOST_VALUES_TIMES_REGIONS = 20_000_000
_MOST_SKETCHED_QUERIES = 20_000
_MOST_DIRECT_SHARE = 0.9


def fuse(
    population: Population,
    workload: Workload,
    ledger: Ledger,
    rng: np.random.Generator,
    design: Design,
) -> FusedAnswers:
    schema = population.schema
    _check_size(schema)
    exact = one_way_marginals(population)
    each = ledger.total * design.columns_share / len(exact)
    columns = [ledger.gaussian(counts, each, f"column {c}") for c, counts in enumerate(exact)]
    model = _independent(schema, columns)
    direct = _count_directly(population, workload, model, ledger, design)
    rho = ledger.remaining
    design = design.for_signal(model.total * math.sqrt(rho) / ledger.budget.unit_size)

    values = Workload(
        schema, tuple(((f, (v,)),) for f, n in enumerate(schema.sizes) for v in range(n))
    )
    probes = model.sample(design.probes, rng)[0]
    pairs = PairSketch(
        values, probes, design.pairs_whitening, design.pairs_clipped_share, design, rng
    )
    pairs.measure(population, ledger, rho * design.pairs_share, "sketch of pairs of values")
    counts = np.concatenate([column.counts for column in columns[:-1]]).astype(np.float32)
    evidence = Evidence(counts, 1 / (columns[0].sigma ** 2 + 1), pairs)

    def refit(model: Mixture, probes: Population, design: Design) -> Mixture:
        for sketch in evidence.sketches if design.restore_clipped else ():
            sketch.restore_clipped(probes, model.total)
        return fit(evidence, model, design, rng)

    # A pilot that knows how features go together aims the larger measurements.
    model = refit(model, probes, design)
    probes = model.sample(design.probes, rng)[0]
    aim = (probes, design.whitening, design.clipped_share, design, rng)
    if len(workload) and design.workload_share:
        evidence.workload = WorkloadSketch(_at_most(workload, _MOST_SKETCHED_QUERIES, rng), *aim)
        share = rho * design.workload_share
        evidence.workload.measure(population, ledger, share, "sketch of the known queries")
    evidence.regions = RegionSketch(values, *aim)
    evidence.regions.measure(population, ledger, ledger.remaining, "sketch of values by region")

    # Each fit restores the clipped weight from the fits before it, the first being a draft.
    model = refit(model, probes, replace(design, steps=math.ceil(design.steps / 2)))
    fits: list[Mixture] = []
    for _ in with_progress(range(design.fits), "Fusion"):
        fits.append(refit(model, model.sample(design.probes, rng)[0], design))
        model = Mixture.mean_of(fits)
    records = make_records(model, design.polish_sweeps, rng)
    return FusedAnswers(model, records, workload, direct, design.median)


def _check_size(schema: Schema) -> None:
    values, fix = int(schema.offsets[-1]), "Use wider bins or fewer regions, or use mst."
    limits.check("Values of all features, for fusion", values, MOST_VALUES, fix)
    cells = values * schema.hierarchy.n_nodes
    limits.check("Values × regions, for fusion", cells, MOST_VALUES_TIMES_REGIONS, fix)


def _independent(schema: Schema, columns: list[Measurement]) -> Mixture:
    # No count is trusted to be far below the noise.
    counts = [np.maximum(column.counts, column.sigma / 4 + 1e-3) for column in columns]
    *features, regions = [(c / c.sum()).astype(np.float32)[:, None] for c in counts]
    return Mixture(schema, np.concatenate(features), regions * noisy_total(columns))


def _count_directly(
    population: Population, workload: Workload, model: Mixture, ledger: Ledger, design: Design
) -> Measurement | None:
    """Measure the known queries in every leaf, once the noise is less than the model's error.

    That error is about a Poisson count's. This is what takes the error to zero as ε grows.
    """
    if not len(workload):
        return None
    expected = model.expected(workload)
    typical_hits = max(expected.sum() / model.total, 1.0)
    noise = ledger.sigma_for(ledger.total, math.sqrt(typical_hits)) ** 2
    ratio = (expected.mean() + 0.1) / noise / design.direct_threshold
    if ratio <= 2:
        return None
    rho = ledger.remaining * _MOST_DIRECT_SHARE * (1 - 1 / math.sqrt(ratio))
    sensitivity = math.sqrt(max(workload_sensitivity(workload).bound, 1))
    leaves = count_leaves(population, workload)
    return ledger.gaussian(leaves, rho, "known queries in every leaf", sensitivity)


def _at_most(workload: Workload, queries: int, rng: np.random.Generator) -> Workload:
    if len(workload) <= queries:
        return workload
    chosen = rng.choice(len(workload), queries, replace=False)
    return Workload(workload.schema, tuple(workload.queries[index] for index in chosen))
