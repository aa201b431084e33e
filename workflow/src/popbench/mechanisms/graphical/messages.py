"""Message passing over flat arrays. It is compiled once, whatever the model's graph.

Bucket b is a table over (later columns, its own column). A link joins every cell of a bucket
to a cell of a smaller table: a measurement that it hosts, or a child bucket's message.
"""

from typing import NamedTuple

import numpy as np
from numba import njit


class EliminationPlan(NamedTuple):
    cell_starts: np.ndarray  # bucket b holds these cells up to the next bucket's start
    widths: np.ndarray  # the size of each bucket's own column
    message_starts: np.ndarray  # where its message starts; messages follow the measurements
    link_starts: np.ndarray  # its links, likewise
    link_offsets: np.ndarray  # where each link starts in `targets`
    targets: np.ndarray


@njit(cache=True, fastmath=True, error_model="numpy")
def infer(
    plan: EliminationPlan, logs: np.ndarray, conditionals: np.ndarray, shares: np.ndarray
) -> None:
    """From potentials at the head of `logs` to conditionals and the measured cells' shares."""
    for bucket in range(len(plan.widths)):
        table = conditionals[plan.cell_starts[bucket] : plan.cell_starts[bucket + 1]]
        for cell in range(len(table)):
            table[cell] = 0.0
        for link in range(plan.link_starts[bucket], plan.link_starts[bucket + 1]):
            targets = plan.targets[plan.link_offsets[link] :]
            for cell in range(len(table)):
                table[cell] += logs[targets[cell]]
        width = plan.widths[bucket]
        for row in range(len(table) // width):
            line = table[row * width : (row + 1) * width]
            top, mass = line[0], 0.0
            for value in range(width):
                top = max(top, line[value])
            for value in range(width):
                line[value] = np.exp(max(line[value] - top, -60.0))
                mass += line[value]
            for value in range(width):
                line[value] *= 1 / mass
            logs[plan.message_starts[bucket] + row] = top + np.log(mass)
    for cell in range(len(shares)):
        shares[cell] = 0.0
    joint = np.empty(np.diff(plan.cell_starts).max())
    for bucket in range(len(plan.widths) - 1, -1, -1):
        table = conditionals[plan.cell_starts[bucket] : plan.cell_starts[bucket + 1]]
        width = plan.widths[bucket]
        rows = len(table) // width
        for row in range(rows):
            above = shares[plan.message_starts[bucket] + row] if rows > 1 else 1.0
            above = above if above > 1e-200 else 0.0
            for cell in range(row * width, (row + 1) * width):
                joint[cell] = above * table[cell]
        for link in range(plan.link_starts[bucket], plan.link_starts[bucket + 1]):
            targets = plan.targets[plan.link_offsets[link] :]
            for cell in range(len(table)):
                shares[targets[cell]] += joint[cell]
