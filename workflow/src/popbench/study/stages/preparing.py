"""The jobs that read a dataset and draw its workloads."""

from popbench.data.population import Population
from popbench.datasets import origins
from popbench.datasets.workloads import study_workloads
from popbench.errors import PopbenchError
from popbench.io.files import sha256_of, write_json
from popbench.study.plan import Plan
from popbench.study.stored import save_workloads


def make_population(plan: Plan, name: str) -> None:
    from popbench.datasets.sources import load_population

    study = plan.study
    population = load_population(study, name)
    if not len(population):
        raise PopbenchError(f"The dataset '{name}' has no rows. Check its file and its filters.")
    schema, hierarchy = population.schema, population.schema.hierarchy
    population.save(plan.population(name))
    facts = {
        "rows": len(population),
        "features": {feature.name: len(feature.labels) for feature in schema.features},
        "levels": list(hierarchy.columns),
        "regions": hierarchy.n_leaves,
        "checksums": {path: sha256_of(path) for path in origins.input_files(study, name)},
    }
    write_json(plan.dataset_facts(name), facts)
    paper = origins.paper_rows(study, name)
    print(
        f"{origins.dataset_label(study, name)}: {len(population):,} rows"
        f"{f' (the paper has {paper:,})' if paper else ''}, {hierarchy.n_leaves:,} regions"
    )


def make_workload(plan: Plan, dataset: str, label: str) -> None:
    config = plan.workloads[label]
    schema = Population.load(plan.population(dataset)).schema
    known, unknown = study_workloads(plan.study, dataset, schema, config)
    if not len(known):
        raise PopbenchError(
            f"The workload '{label}' has no queries on '{dataset}', which has "
            f"{len(schema.features)} features. List workloads with a smaller k in run.workloads."
        )
    if config.queries and len(unknown) < config.queries:
        print(
            f"{dataset}, {label}: the schema has cells for only {len(known):,} in-distribution "
            f"and {len(unknown):,} out-of-distribution queries"
        )
    save_workloads(plan.workload(dataset, label), known, unknown)
