"""Take the two sketches, each aimed by the model so far, and fit the model to them."""

import math
from dataclasses import replace

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.incidence import value_queries
from popbench.mechanisms.fusion.model.coarsening import Coarsening, down_to
from popbench.mechanisms.fusion.model.fitting import Counted, Evidence, fit
from popbench.mechanisms.fusion.model.mixture import Mixture, independent
from popbench.mechanisms.fusion.model.prior import worth_of
from popbench.mechanisms.fusion.model.sketches import PairSketch, RegionSketch
from popbench.privacy.ledger import Ledger, Measurement
from popbench.queries.workload import Workload


class Learner:
    """Keeps the evidence and the best model so far, both on the coarse schema."""

    def __init__(
        self,
        coarse: Coarsening,
        total: float,
        signal: float,
        design: Design,
        rng: np.random.Generator,
    ) -> None:
        self._coarse, self._rng = coarse, rng
        self._design = design.for_signal(signal).for_size(coarse.schema)
        self._model = independent(coarse.schema, coarse.sums(list(coarse.counts)), total)

    def draft(
        self,
        population: Population,
        columns: list[Measurement],
        ledger: Ledger,
        rho: float,
    ) -> Mixture:
        """Spend `rho`. `columns` holds the noisy counts of each feature's values."""
        coarse, design, rng = self._coarse, self._design, self._rng
        schema, people = coarse.schema, coarse.people(population)
        values = Workload(schema, value_queries(schema))
        for_pairs = rho * (design.pairs_share if schema.hierarchy.n_leaves > 1 else 1)
        aim = (design.pairs_whitening, design.pairs_clipped_share, design, rng)
        pairs = PairSketch(values, self._probes(), *aim)
        pairs.measure(people, ledger, for_pairs, "sketch of pairs of values")
        counts = coarse.sums([column.counts for column in columns]).astype(np.float32)
        noise = coarse.sums([np.full(len(c.counts), c.sigma**2) for c in columns])
        self._evidence = evidence = Evidence(counts, (1 / (noise + 1)).astype(np.float32), pairs)
        if rules := population.schema.impossible:
            evidence.impossible = coarse.workload(tuple(rule.query for rule in rules))
        prior = coarse.people(population.prior) if population.prior else None
        if prior:
            everywhere = Population(down_to(schema, 0), prior.codes, 0 * prior.region)
            off = pairs.dispersion(everywhere, self._model.total)
            evidence.prior = everywhere, worth_of(off, design.prior_worth)

        # A pilot that knows how features go together aims the larger measurements.
        quick = replace(design, steps=math.ceil(design.steps / 2))
        if schema.hierarchy.n_leaves > 1:
            self._model = self._refit(quick)
            aim = (design.whitening, design.clipped_share, design, rng)
            evidence.regions = RegionSketch(values, self._probes(), *aim)
            evidence.regions.measure(people, ledger, rho - for_pairs, "sketch of values by region")
        if prior and evidence.prior and prior.schema.hierarchy.n_leaves > 1:
            worth = evidence.prior[1]
            if evidence.regions and prior.schema.hierarchy.n_levels == schema.hierarchy.n_levels:
                off = evidence.regions.dispersion(prior, self._model.total)
                worth = min(worth, worth_of(off, design.prior_worth))
            # A prior may know how features go together, and yet not know the regions.
            if worth > evidence.prior[1] / 5:
                evidence.prior = prior, worth
        self._model = self._refit(quick)
        return coarse.refine(self._model)

    def finish(self, counted: Counted, work: int) -> Mixture:
        """The mean of several fits, which cancels what each one invents.

        `counted` is evidence on the fine schema, on `work` counts.
        """
        splitting, design = self._coarse.splitting, self._design.for_counts(work)

        def on_groups(chances: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            by_chances, by_people = counted(splitting @ chances, people)
            return splitting.T @ by_chances, by_people

        self._evidence.counted = on_groups if design.counted_steps else None
        fits: list[Mixture] = []
        for _ in range(design.fits):
            fits.append(self._refit(design))
            self._model = Mixture.mean_of(fits)
        return self._coarse.refine(self._model)

    def _probes(self) -> Population:
        return self._model.sample(self._design.probes, self._rng)[0]

    def _refit(self, design: Design) -> Mixture:
        probes = self._probes()
        for sketch in self._evidence.sketches:
            sketch.restore_clipped(probes, self._model.total)
        return fit(self._evidence, self._model, design, self._rng)
