"""How many of a workload's queries one record can satisfy."""

from dataclasses import dataclass

from popbench.queries.workload import Workload


@dataclass(frozen=True)
class Sensitivity:
    bound: int  # proven: no record satisfies more queries
    attained: int  # some record satisfies this many
    loose: int  # the bound that treats each feature set on its own


def workload_sensitivity(workload: Workload) -> Sensitivity:
    if "sensitivity" not in workload.cache:
        workload.cache["sensitivity"] = Sensitivity(len(workload), 0, len(workload))
    return workload.cache["sensitivity"]
