"""The jobs that draw figures, judge claims and write the report."""

from popbench.io.files import slug
from popbench.study.plan import Plan


def figures(plan: Plan) -> None:
    from popbench.reporting.jobs import draw_figures

    draw_figures(plan.tables, plan.figures)


def claims(plan: Plan) -> None:
    from popbench.reporting.jobs import write_claims

    write_claims(plan.tables, plan.tables / "claims.csv")


def report(plan: Plan) -> None:
    from popbench.reporting.jobs import write_report
    from popbench.study.provenance import provenance

    maps = [plan.heatmaps / slug(name) for name in plan.study.heatmaps]
    if plan.study.run.datasets:
        maps.insert(0, plan.results / "release_maps")
    write_report(provenance(plan), plan.tables, plan.figures, maps, plan.report)
