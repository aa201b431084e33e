"""The job that makes a batch of releases and compares them with the truth."""

import time
from typing import Any

import numpy as np

from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.io.files import read_json
from popbench.mechanisms.base import Release, make_release
from popbench.metrics import errors as metrics
from popbench.metrics.quality import quality
from popbench.queries.counting import count, one_way_marginals
from popbench.queries.sensitivity import Sensitivity
from popbench.queries.workload import Workload
from popbench.seeding import generator
from popbench.study.map_query import map_query
from popbench.study.plan import Batch, Plan
from popbench.study.stored import ScoreWriter, load_workloads, writing_scores
from popbench.usage import peak_mib


class Scorer:
    """One workload's queries and true answers."""

    def __init__(self, plan: Plan, batch: Batch, label: str, population: Population) -> None:
        self.population, self.batch, self.label = population, batch, label
        self.splits = load_workloads(plan.workload(batch.dataset, label), population.schema)
        self.known = self.splits["in"]
        self.truth = {split: count(population, queries) for split, queries in self.splits.items()}
        self.is_paired = batch.mechanism in plan.study.run.paired
        wanted = plan.study.dataset(batch.dataset).map_query
        self.mapped = map_query(wanted, self.known, self.truth["in"][:, 0] / len(population))
        self.true_map = count(population, self.mapped)
        if plan.bounds_for(batch):
            proven = read_json(plan.bound(batch.dataset, label))
            self.known.cache["sensitivity"] = Sensitivity(**proven)

    def score(self, release: Release, seed: int, marginals: Any, out: ScoreWriter) -> None:
        key = {"seed": seed, "workload": self.label, "k": self.known.k}
        hierarchy = self.population.schema.hierarchy
        leaf_sizes = one_way_marginals(self.population)[-1]
        for split, workload in self.splits.items():
            answers, truth = self._answers(release, workload), self.truth[split]
            errors = None if answers is None else np.abs(answers - truth)
            by_split = {**key, "split": split}
            out.add("errors", by_split, metrics.by_level(errors, hierarchy))
            if errors is None:
                continue
            out.add("breakdown", by_split, metrics.by_group(errors, truth, leaf_sizes))
            if split == "in":
                out.add("error_histogram", key, metrics.histogram(errors, metrics.ERROR_EDGES))
                if self.is_paired:
                    out.keep_errors(self.batch.workloads.index(self.label), seed, errors)
        if marginals:
            out.add("quality", key, [marginals])
        if (answers := self._answers(release, self.mapped)) is not None:
            leaves = slice(-hierarchy.n_leaves, None)
            counts = {"truth": self.true_map[0, leaves], "answer": answers[0, leaves]}
            row = {name: values.tolist() for name, values in counts.items()}
            out.add("map_answers", key, [{"query": self.mapped.describe(0), **row}])
        out.add("guarantees", key, [release.guarantee.to_json()])

    def _answers(self, release: Release, workload: Workload) -> np.ndarray | None:
        answers = release.answer(workload)
        shape = (len(workload), workload.schema.hierarchy.n_nodes)
        if answers is not None and (answers.shape != shape or answers.dtype.kind not in "iu"):
            raise PopbenchError(
                f"The mechanism '{self.batch.mechanism}' gave {answers.dtype} answers of shape "
                f"{answers.shape}. It must give integers of shape (queries, nodes) = {shape}."
            )
        return None if answers is None else answers.astype(np.int64, copy=False)


def score_batch(plan: Plan, batch: Batch) -> None:
    study, mechanism = plan.study, plan.mechanisms[batch.mechanism]
    start_up = time.process_time()
    population = Population.load(plan.population(batch.dataset))
    budget = study.dataset(batch.dataset).budget(
        batch.epsilon, population.schema.max_household_size
    )
    scorers = [Scorer(plan, batch, label, population) for label in batch.workloads]
    groups = [[scorer] for scorer in scorers] if mechanism.uses_workload else [scorers]
    releasing = 0.0
    with writing_scores(plan.scores(batch)) as out:
        for group in groups:
            aimed_at = [group[0].label] if mechanism.uses_workload else []
            workload = group[0].known if aimed_at else Workload(population.schema, ())
            for seed in batch.seeds:
                names = (study.run.seed, batch.dataset, batch.mechanism, batch.epsilon, seed)
                began = time.process_time()
                release = make_release(
                    mechanism, population, workload, budget, generator(*names, *aimed_at)
                )
                releasing += time.process_time() - began
                records = release.records
                marginals = None if records is None else quality(population, records)
                for scorer in group:
                    scorer.score(release, seed, marginals, out)
        timing = {
            "releases": plan.releases_in(batch),
            "start_up_seconds": start_up,
            "release_seconds": releasing,
            "job_seconds": time.process_time(),
            "peak_mib": peak_mib(),
        }
        out.add("timings", {}, [timing])
