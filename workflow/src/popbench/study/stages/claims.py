"""The job that judges the paper's claims, finds the ε that meets the target, and sums up."""

from popbench.reporting.jobs import write_verdicts
from popbench.study.plan import StudyPlan


def run(plan: StudyPlan) -> None:
    write_verdicts(plan.tables)
