from popbench.study.graph import ONLY

WORK = STUDY.plan.work
JOB = STUDY.command


def of(stage, field):
    """Look up one field of a stage's job by the `key` wildcard."""
    return lambda wildcards: getattr(STUDY.jobs[stage, wildcards.get("key", ONLY)], field)
