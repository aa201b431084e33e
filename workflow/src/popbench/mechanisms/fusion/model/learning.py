"""Take the three sketches, each aimed by the model so far, and fit the model to them."""

import math
from dataclasses import replace

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.incidence import value_queries
from popbench.mechanisms.fusion.model.coarsening import Coarsening
from popbench.mechanisms.fusion.model.fitting import Evidence, fit
from popbench.mechanisms.fusion.model.mixture import Mixture, independent
from popbench.mechanisms.fusion.model.sketches import PairSketch, RegionSketch, WorkloadSketch
from popbench.privacy.ledger import Ledger, Measurement
from popbench.progress import with_progress
from popbench.queries.workload import Workload

_MOST_SKETCHED_QUERIES = 20_000


def learn(
    population: Population,
    known: Workload,
    columns: list[Measurement],
    total: float,
    coarse: Coarsening,
    ledger: Ledger,
    rho: float,
    design: Design,
    rng: np.random.Generator,
) -> Mixture:
    """Spend `rho`. `columns` holds the noisy counts of each feature's values."""
    schema, people = coarse.schema, coarse.people(population)
    design = design.for_signal(total * math.sqrt(rho) / ledger.budget.unit_size)
    design = design.for_size(schema)
    model = independent(schema, coarse.sums(list(coarse.counts)), total)
    values = Workload(schema, value_queries(schema))
    asked = coarse.workload(_at_most(known, _MOST_SKETCHED_QUERIES, rng).queries)
    has_regions = schema.hierarchy.n_leaves > 1
    shares = np.array([design.pairs_share, design.workload_share * bool(len(asked)), 0.0])
    shares[2] = (1 - shares.sum()) * has_regions
    for_pairs, for_workload, for_regions = rho * shares / shares.sum()

    probes = model.sample(design.probes, rng)[0]
    pairs = PairSketch(
        values, probes, design.pairs_whitening, design.pairs_clipped_share, design, rng
    )
    pairs.measure(people, ledger, for_pairs, "sketch of pairs of values")
    counts = coarse.sums([column.counts for column in columns])
    noise = coarse.sums([np.full(len(c.counts), c.sigma**2) for c in columns])
    evidence = Evidence(counts.astype(np.float32), (1 / (noise + 1)).astype(np.float32), pairs)
    if population.schema.impossible:
        evidence.impossible = coarse.workload(tuple(r.query for r in population.schema.impossible))

    def refit(model: Mixture, design: Design) -> Mixture:
        probes = model.sample(design.probes, rng)[0]
        for sketch in evidence.sketches:
            sketch.restore_clipped(probes, model.total)
        return fit(evidence, model, design, rng)

    # A pilot that knows how features go together aims the larger measurements.
    draft = replace(design, steps=math.ceil(design.steps / 2))
    model = refit(model, draft)
    aim = (model.sample(design.probes, rng)[0], design.whitening, design.clipped_share, design, rng)
    if for_workload:
        evidence.workload = WorkloadSketch(asked, *aim)
        evidence.workload.measure(people, ledger, for_workload, "sketch of the known queries")
    if for_regions:
        evidence.regions = RegionSketch(values, *aim)
        evidence.regions.measure(people, ledger, for_regions, "sketch of values by region")

    # Each fit restores the clipped weight from the fits before it, the first being a draft.
    model = refit(model, draft)
    fits: list[Mixture] = []
    for _ in with_progress(range(design.fits), "Fusion, fitting the model"):
        fits.append(refit(model, design))
        model = Mixture.mean_of(fits)
    return coarse.refine(model)


def _at_most(workload: Workload, queries: int, rng: np.random.Generator) -> Workload:
    if len(workload) <= queries:
        return workload
    chosen = rng.choice(len(workload), queries, replace=False)
    return Workload(workload.schema, tuple(workload.queries[index] for index in chosen))
