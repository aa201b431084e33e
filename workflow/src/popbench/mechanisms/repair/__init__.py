"""Make any output obey the schema's rules, inhabited regions and exact totals.

Only the output, the schema and the exact totals are read, so a repair costs no privacy.
"""

import numpy as np

from popbench.mechanisms.outputs import Output, SyntheticRecords, counts_its_records
from popbench.mechanisms.repair.answers import RepairedAnswers
from popbench.mechanisms.repair.mending import mend_households, mend_records
from popbench.mechanisms.repair.placing import meet_totals, move_to_inhabited
from popbench.queries.workload import Workload


def repair(
    output: Output, workload: Workload, totals: np.ndarray | None, rng: np.random.Generator
) -> Output:
    """`totals` are as `exact_totals` gives them."""
    repaired: Output = RepairedAnswers(output, totals)
    if output.records is not None:
        records = move_to_inhabited(mend_households(mend_records(output.records, rng), rng), rng)
        if totals is not None:  # which may cut a household short
            records = mend_households(meet_totals(records, totals, rng), rng)
        repaired.records = records
        if counts_its_records(output, workload):
            repaired = SyntheticRecords(repaired.records)
    repaired.margins, repaired.notes = output.margins, output.notes
    return repaired
