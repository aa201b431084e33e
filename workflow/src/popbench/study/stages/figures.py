"""The job that draws the figures."""

from popbench.reporting.jobs import draw_figures
from popbench.study.plan import StudyPlan


def run(plan: StudyPlan) -> None:
    draw_figures(plan.tables, plan.figures)
