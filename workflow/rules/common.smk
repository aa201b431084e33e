# Each rule's command comes in as the resource `launcher`. It names the whole config, so as a
# param or in the shell string it would rerun every job at any change.
from popbench.study.graph import ONLY

WORK = STUDY.plan.work


def of(stage, field):
    """Look up one field of a stage's job by the `key` wildcard."""
    return lambda wildcards: getattr(STUDY.jobs[stage, wildcards.get("key", ONLY)], field)
