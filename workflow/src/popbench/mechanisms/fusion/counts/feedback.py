"""The direct measurements as evidence for the model, which carries them over to other queries."""

import numpy as np

from popbench.mechanisms.fusion.counts.family import from_below
from popbench.mechanisms.fusion.counts.measuring import Heard
from popbench.mechanisms.fusion.counts.planning import Plan
from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.mixture.kernels import products
from popbench.mechanisms.mixture.queries import MixtureQueries

f32 = np.float32
_LUCK = 0.3  # of the variance that chance gives a region's counts, the part left unfitted


class Feedback:
    """χ² of the tracked counts in the model's nodes."""

    def __init__(
        self,
        tracked: Tracked,
        plan: Plan,
        populations: Heard,
        sums: Heard,
        people: np.ndarray,
        bias: np.ndarray,
    ) -> None:
        """`people` and the clipping `bias` for each of them are a draft model's, by node."""
        hierarchy, directions = tracked.workload.schema.hierarchy, plan.directions
        depth = int(hierarchy.depths[len(people) - 1])

        def by_node(heard: Heard) -> tuple[np.ndarray, np.ndarray]:
            values, precisions = list(heard.values), list(heard.precisions)
            from_below(hierarchy, values, precisions, depth)
            pairs = zip(precisions[: depth + 1], values, strict=False)
            # Exact zeros, since float32 arithmetic on tiny numbers is very slow.
            whole = [np.broadcast_to(p * (p > 1e-15), v.shape) for p, v in pairs]
            return np.vstack(values[: depth + 1]), np.vstack(whole)

        sizes, of_sizes = by_node(populations)
        seen, heard = by_node(sums)
        people = people[:, None]
        # Who happens to live in a region is not for the model to learn.
        luck = people * (plan.blurred + _LUCK * plan.spread) + 1
        luck[0] /= 3
        precision = heard * plan.kept**2 / (1 + heard * plan.kept**2 * luck)
        target = seen / plan.kept - people * bias
        self._queries = MixtureQueries(tracked.workload)
        self._sizes, self._of_sizes = (
            sizes[:, 0].astype(f32),
            np.minimum(of_sizes[:, 0], 1).astype(f32),
        )
        self._centre, self._scale = directions.centre.astype(f32), directions.scale.astype(f32)
        axes, tail = directions.n_axes, directions.has_tail
        self._of_tail = np.zeros((len(people), 1), dtype=f32)
        if tail:
            self._of_tail += precision[:, axes:].mean(axis=1, keepdims=True)
        used = heard[:, :axes].max(axis=0) > 0 if not tail else slice(None)
        self._axes = np.ascontiguousarray(directions.axes[:, used].round(9), dtype=f32)
        self._beyond = (precision[:, :axes] - self._of_tail)[:, used].astype(f32)
        precision[:, axes:] = self._of_tail
        self._pull = (directions.expand(precision * target) * directions.scale).astype(f32)

    def __call__(self, chances: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient in a mixture's chances, and in its (nodes, components) people."""
        met = self._queries.conditions(chances)
        product = products(met, self._queries.terms)
        pull = self._in_counts(people @ product.T)
        return self._queries.gradient(met, product, pull.T @ people), pull @ product

    def _in_counts(self, expected: np.ndarray) -> np.ndarray:
        places = (expected - expected[:, :1] * self._centre) * self._scale
        pull = ((places @ self._axes) * self._beyond) @ self._axes.T + self._of_tail * places
        pull = (pull - self._pull) * self._scale
        pull[:, 0] += self._of_sizes * (expected[:, 0] - self._sizes) - pull @ self._centre
        return pull
