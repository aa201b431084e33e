"""The job that reads a dataset."""

from pathlib import Path

from popbench.datasets import origins
from popbench.datasets.sources import load_population
from popbench.errors import PopbenchError
from popbench.io.files import sha256_of, write_json
from popbench.study.plan import StudyPlan


def run(plan: StudyPlan, name: str) -> None:
    study = plan.study
    population = load_population(study, name)
    if not len(population):
        raise PopbenchError(f"The dataset '{name}' has no rows. Check its file and its filters.")
    schema, hierarchy = population.schema, population.schema.hierarchy
    population.save(plan.population(name))
    levels = map(hierarchy.level, range(hierarchy.n_levels))
    files = [
        file
        for path in origins.input_files(study, name)
        for file in (path, *map(str, sorted(Path(path).rglob("*"))))
    ]
    facts = {
        "rows": len(population),
        "weighted": population.weight is not None,
        "features": {f.name: len(f.labels) for f in schema.features if not f.hidden},
        "levels": list(hierarchy.columns),
        "level_sizes": [level.stop - level.start for level in levels],
        "regions": hierarchy.n_leaves,
        "checksums": {file: sha256_of(file) for file in files if Path(file).is_file()},
    }
    write_json(plan.dataset_facts(name), facts)
    paper = origins.paper_rows(study, name)
    print(
        f"{origins.dataset_label(study, name)}: {len(population):,} rows"
        f"{f' (the paper has {paper:,})' if paper else ''}, {hierarchy.n_leaves:,} regions"
    )
