"""The job that makes a batch of releases and compares them with the truth."""

import time
from importlib import import_module

from popbench.common.result_tables import METRICS
from popbench.data.population import Population
from popbench.io.files import read_json
from popbench.mechanisms.base import Release, make_release
from popbench.metrics.comparison import Comparison, Truth
from popbench.metrics.map_answers import map_query
from popbench.progress import with_progress
from popbench.queries.sensitivity import Sensitivity
from popbench.queries.workload import Workload
from popbench.seeding import generator
from popbench.study.plan import Batch, StudyPlan
from popbench.study.risk_trials import trials
from popbench.study.stored import ScoreWriter, load_workloads, writing_scores
from popbench.usage import peak_mib


def run(plan: StudyPlan, batch: Batch, since: float) -> None:
    """`since` is the CPU time that the job's earlier batches have accounted for."""
    study, mechanism = plan.study, plan.mechanisms[batch.mechanism]
    start_up = time.process_time() - since
    population = Population.load(plan.population(batch.dataset))
    schema = population.schema
    budget = study.dataset(batch.dataset).budget(batch.epsilon, schema.max_household_size)
    margins = plan.with_margins(batch.dataset, batch.mechanism)
    groups = [(w,) for w in batch.workloads] if mechanism.uses_workload else [batch.workloads]
    if batch.attacked:
        workload = _truth(plan, batch, batch.workloads[0], population).known
        with writing_scores(plan.scores(batch)) as out:
            out.add("error_and_risk", {}, trials(plan, batch, population, workload))
        return
    releasing = 0.0
    with writing_scores(plan.scores(batch)) as out:
        for group in groups:
            truths = {label: _truth(plan, batch, label, population) for label in group}
            aimed_at = group if mechanism.uses_workload else ()
            workload = truths[group[0]].known if aimed_at else Workload(schema, ())
            at = f" at ε = {batch.epsilon:g}" * mechanism.uses_epsilon
            for seed in with_progress(batch.seeds, batch.mechanism + at):
                names = (study.run.seed, batch.dataset, batch.mechanism, batch.epsilon, seed)
                rng, began = generator(*names, *aimed_at), time.process_time()
                release = make_release(
                    plan.mechanism_of(batch, seed),
                    population,
                    workload,
                    budget,
                    rng,
                    margins=margins,
                )
                releasing += time.process_time() - began
                for label, truth in truths.items():
                    errors = _score(release, truth, seed, label, out).errors.get("in")
                    if errors is not None and batch.mechanism in study.run.paired:
                        out.keep_errors(batch.workloads.index(label), seed, errors)
        timing = {
            "releases": plan.releases_in(batch),
            "start_up_seconds": start_up,
            "release_seconds": releasing,
            "job_seconds": time.process_time() - since,
            "peak_mib": peak_mib(),
        }
        out.add("timings", {}, [timing])


def _truth(plan: StudyPlan, batch: Batch, label: str, population: Population) -> Truth:
    splits = load_workloads(plan.workload(batch.dataset, label), population.schema)
    if plan.bounds_for(batch):
        proven = read_json(plan.bound(batch.dataset, label))
        splits["in"].cache["sensitivity"] = Sensitivity(**proven)
    target = plan.study.run.target
    mapped = map_query(plan.study.dataset(batch.dataset).map_query, population.schema)
    return Truth(population, splits, target.within, target.min_count, mapped)


def _score(release: Release, truth: Truth, seed: int, label: str, out: ScoreWriter) -> Comparison:
    comparison, key = Comparison(truth, release, seed), {"seed": seed, "workload": label}
    for metric in METRICS:
        out.add(metric, key, import_module(f"popbench.metrics.{metric}").rows(comparison))
    out.add("guarantees", {**key, "k": truth.known.k}, [release.guarantee.to_json()])
    return comparison
