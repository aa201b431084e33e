"""The job that draws or reads a workload's queries."""

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.datasets.workloads import release_workload, study_workloads
from popbench.errors import PopbenchError
from popbench.queries.workload import Workload
from popbench.study.plan import StudyPlan
from popbench.study.stored import save_workloads


def run(plan: StudyPlan, dataset: str, label: str) -> None:
    schema = Population.load(plan.population(dataset)).schema
    known, unknown = splits_of(plan, dataset, label, schema)
    first, *others = plan.workloads[label]
    if not others and len(unknown) < (first.queries or 0):
        print(
            f"{dataset}, {label}: the schema has cells for only {len(known):,} in-distribution "
            f"and {len(unknown):,} out-of-distribution queries"
        )
    save_workloads(plan.workload(dataset, label), known, unknown)


def splits_of(
    plan: StudyPlan, dataset: str, label: str, schema: Schema
) -> tuple[Workload, Workload]:
    """The known and the unknown queries."""
    parts = plan.workloads[label]
    if parts[1:]:
        try:
            return release_workload(plan.study, dataset, schema, parts), Workload(schema, ())
        except PopbenchError as error:
            raise PopbenchError(
                f"The workloads {label} cannot make one release. {error} To score each alone, "
                "set `run.together: false`."
            ) from None
    known, unknown = study_workloads(plan.study, dataset, schema, parts[0])
    if not len(known):
        raise PopbenchError(
            f"The workload '{label}' has no queries on '{dataset}', which has "
            f"{len(schema.features)} features. List workloads with a smaller k in run.workloads."
        )
    return known, unknown
