"""Share a budget among levels and directions, so that the predicted error is least.

A region's counts are its population times a centre, plus a sum along each direction. The
population is measured, and so is each sum; since a sum is expected to be the population times the
direction's mean, each also says something of the other.
"""

from dataclasses import dataclass

import numpy as np

from popbench.mechanisms.fusion.counts.outlook import Outlook

_NEGLIGIBLE = 0.02  # a measurement that removes less than this of the doubt is not taken


@dataclass(frozen=True, eq=False)
class People:
    """How people lie along each direction. The last stands for `copies[-1]` alike, the tail."""

    mean: np.ndarray
    spread: np.ndarray  # the variance, summed over the copies
    copies: np.ndarray
    doubt: np.ndarray  # (levels, directions), from `Outlook.doubt`
    centre: np.ndarray
    centre_squared: float  # its whole squared length, in these directions and any others


def predict(
    outlook: Outlook, people: People, precisions: np.ndarray, clipping: np.ndarray | float = 0.0
) -> tuple[float, np.ndarray]:
    """The error, and how fast it falls with each of the (levels, 1 + directions) precisions.

    `clipping` is the squared error that clipping adds at each level.
    """
    fanout, heard = outlook.nodes[1:] / outlook.nodes[:-1], precisions.copy()
    for level in reversed(range(len(fanout))):
        heard[level] += heard[level + 1] / fanout[level]
    prior = people.doubt * people.spread / people.copies
    unheard = 1 / (1 + prior * heard[:, 1:])
    variances, follows = prior * unheard, people.mean * unheard
    of_size = heard[:, 0] + np.sum(follows * people.mean * heard[:, 1:], axis=1)
    size_variance = outlook.size_doubt / (1 + outlook.size_doubt * of_size)
    # The squared change in the counts when the population is one too many.
    reach = people.centre_squared + np.sum(follows * (2 * people.centre + follows), axis=1)
    squares = size_variance * reach + variances @ people.copies
    for level, children in enumerate(fanout):
        squares[level + 1] = squares[level + 1] * (1 - 1 / children) + squares[level] / children**2
    errors = np.sqrt(squares + clipping + 1e-30)

    pull = outlook.matters / errors
    for level in reversed(range(len(fanout))):
        pull[level] += pull[level + 1] / fanout[level] ** 2
        pull[level + 1] *= 1 - 1 / fanout[level]
    through_size = follows * size_variance[:, None]
    crossed = 2 * through_size * variances * (people.centre + follows)
    gains = through_size**2 * reach[:, None] + crossed + variances**2 * people.copies
    gains = np.column_stack([size_variance**2 * reach, np.maximum(gains, 0)]) * pull[:, None]
    for level, children in enumerate(fanout):
        gains[level + 1] += gains[level] / children
    return float(outlook.matters @ errors), gains


def best_precisions(
    outlook: Outlook, people: People, costs: np.ndarray, rho: float, steps: int
) -> np.ndarray:
    """(levels, 1 + directions), the populations first. A direction's costs `costs` / 2 in ρ."""
    prices = np.append(1, costs) / 2
    precisions = np.ones((len(outlook.nodes), 1)) / np.sqrt(prices)
    precisions[outlook.depth + 1 :, 1:] = precisions[outlook.size_doubt == 0, 0] = 0
    for step in range(steps):
        precisions *= rho / np.sum(precisions * prices)
        if step == steps // 2:
            use = precisions[:, 1:] * people.doubt * people.spread / people.copies
            precisions[:, 1:] *= use >= min(_NEGLIGIBLE, use.max())
        # At the optimum, every measurement that is taken gains the same for its price.
        worth = np.sqrt(predict(outlook, people, precisions)[1] / prices) + 1e-150
        precisions *= np.maximum(worth / worth[precisions > 0].max(), 1e-2)
    return precisions * (rho / np.sum(precisions * prices))
