"""The job that judges the paper's claims and finds the ε that meets the target."""

from popbench.reporting.jobs import write_claims, write_decision
from popbench.study.plan import Plan


def run(plan: Plan) -> None:
    write_claims(plan.tables, plan.tables / "claims.csv")
    write_decision(plan.tables, plan.tables / "decision.csv")
