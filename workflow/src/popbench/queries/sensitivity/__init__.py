"""How many of a workload's queries one record can satisfy."""

from dataclasses import dataclass

from popbench.queries.workload import Workload

# Counted in steps of the search, about a nanosecond each, so that every machine gets one answer.
WORK_LIMIT = 16_000_000_000


@dataclass(frozen=True)
class Sensitivity:
    bound: int  # proven: no record satisfies more queries
    attained: int  # some record satisfies this many
    loose: int  # the bound that treats each feature set on its own


def workload_sensitivity(workload: Workload) -> Sensitivity:
    if "sensitivity" not in workload.cache:
        workload.cache["sensitivity"] = prove_sensitivity(workload)
    return workload.cache["sensitivity"]


def prove_sensitivity(workload: Workload, work_limit: int = WORK_LIMIT) -> Sensitivity:
    """Less work can only leave the bound less tight; it is always a proof."""
    everyone = workload.queries.count(())
    if everyone == len(workload):
        return Sensitivity(everyone, everyone, everyone)
    from popbench.queries.sensitivity.russian_dolls import bracket

    bound, attained, loose = bracket(workload, work_limit)
    return Sensitivity(everyone + bound, everyone + attained, everyone + loose)
