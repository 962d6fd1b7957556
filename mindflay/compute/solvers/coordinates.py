"""Two ways to hold a linear model's weights during a descent: one for each feature, or one for each observation.

Both act on z = (x − mean) · scale of each fold. Vectors are (batch, fold, output, feature or observation).
"""

from typing import Protocol

import numpy as np

from mindflay.compute.arrays import Array
from mindflay.compute.solvers.problem import Problem

_FEATURES_PER_OBSERVATION = 10
_MOST_OBSERVATIONS = 2000
"""Where a Gram matrix for each fold costs less than the hundred passes over the data that a descent takes."""


class Coordinates(Protocol):
    size: int

    def descent(self, residuals: Array, weights: Array, curvature: Array) -> tuple[Array, Array]:
        """The gradient of loss + penalty · ½‖w‖², given the loss's in the margins, and its preconditioned form."""

    def apply(self, direction: Array) -> tuple[Array, Array]:
        """The margins that these weights give, and the gradient of their ½‖w‖²."""

    def on_features(self, weights: Array) -> Array:
        """The weights on the unscaled x."""


def _summed_rows(problem: Problem, shares: Array) -> Array:
    """Σᵢ sharesᵢ zᵢ."""
    return problem.sets.combine(shares) * problem.scale[:, :, None, :]


class ByFeature:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.size = problem.sets.x.shape[2]
        xp = problem.sets.arrays.xp
        self._axes = problem.axes and tuple(xp.astype(part, problem.sets.x.dtype) for part in problem.axes)

    def descent(self, residuals: Array, weights: Array, curvature: Array) -> tuple[Array, Array]:
        """The preconditioner is the inverse of the Hessian's likeness: penalty · I + curvature · typical covariance."""
        problem = self._problem
        xp = self._problem.sets.arrays.xp
        gradient = _summed_rows(problem, residuals) + problem.penalty * weights
        if self._axes is None:
            variances = (problem.sets.variance * problem.scale**2)[:, :, None, :]
            return gradient, gradient / (problem.penalty + curvature * variances)
        axes, variances = self._axes
        gains = 1 / (problem.penalty + curvature * variances)
        along = xp.reshape(xp.reshape(gradient, (-1, axes.shape[1])) @ axes.mT, (*gradient.shape[:3], -1))
        extra = xp.reshape(along * (gains[..., :-1] - gains[..., -1:]), (-1, axes.shape[0])) @ axes
        return gradient, gradient * gains[..., -1:] + xp.reshape(extra, gradient.shape)

    def apply(self, direction: Array) -> tuple[Array, Array]:
        return self._problem.sets.project(self.on_features(direction)), direction

    def on_features(self, weights: Array) -> Array:
        return weights * self._problem.scale[:, :, None, :]


class ByObservation:
    """w = Σᵢ aᵢ zᵢ, so that the descent needs only each fold's Gram matrix K. A test observation's a stays 0.

    K squares the condition number, so this needs double precision.
    """

    def __init__(self, problem: Problem) -> None:
        sets = problem.sets
        arrays = problem.sets.arrays
        xp = problem.sets.arrays.xp
        grams: list[Array] = []
        inverses: list[Array] = []
        ridges: list[Array] = []
        for fold, train in enumerate(sets.train):
            rows = sets.centred(fold)
            rows *= problem.scale[:, fold, None, :]
            gram = rows @ rows.mT
            identity = sets.constant(np.eye(rows.shape[1]))
            # Rounding in K must not outweigh a tiny penalty.
            ridges.append(problem.penalty + sets.rounding * xp.linalg.trace(gram)[:, None, None])
            inverse = arrays.solve_positive(gram / 4 + ridges[-1] * identity, xp.broadcast_to(identity, gram.shape))
            places = arrays.asarray(np.maximum(train.cumsum() - 1, 0))
            for matrices, matrix in ((grams, gram), (inverses, inverse)):
                matrices.append(xp.take(xp.take(matrix, places, axis=1), places, axis=2))
        self._problem = problem
        self.size = sets.x.shape[1]
        self._mask = sets.constant(sets.train[:, None, :])
        self._grams, self._inverses, self._ridges = (xp.stack(each, axis=1) for each in (grams, inverses, ridges))

    def descent(self, residuals: Array, weights: Array, curvature: Array) -> tuple[Array, Array]:
        """The preconditioner is the inverse of the first Hessian, K / 4 + penalty · I.

        It grows as the loss's curvature falls, except where the penalty rules: K hides those directions from the
        line search, so they would grow without bound.
        """
        shares = residuals + self._problem.penalty * weights
        newton = shares @ self._inverses * self._mask
        by_penalty = newton @ self._inverses * self._ridges * self._mask
        growth = self._problem.sets.counts[..., None] / (4 * curvature)
        return shares @ self._grams, (newton - by_penalty) * growth + by_penalty

    def apply(self, direction: Array) -> tuple[Array, Array]:
        margins = direction @ self._grams
        return margins, margins

    def on_features(self, weights: Array) -> Array:
        return _summed_rows(self._problem, weights) * self._problem.scale[:, :, None, :]


def is_by_observation(n_observations: int, n_features: int) -> bool:
    return n_observations <= min(_MOST_OBSERVATIONS, n_features / _FEATURES_PER_OBSERVATION)
