"""L2 logistic regression, multinomial for many classes: minimise Σᵢ lossᵢ + ‖w‖² / 2C, with a free intercept.

Preconditioned nonlinear conjugate gradients. All folds of a time point share each product with the data, and
the line search moves the margins alone, so an iteration costs two such products.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mindflay.compute.arrays import Array
from mindflay.compute.solvers.coordinates import ByFeature, ByObservation, Coordinates, is_by_observation
from mindflay.compute.solvers.problem import Problem, Solution, in_double, signs

_TOLERANCE = 4e-6
"""Stop when the Newton decrement is this share of its first value, or of the objective's size."""
_MOST_ITERATIONS = 2000
_MOST_LINE_STEPS = 30
_CONDITION_OF_SINGLE = 1e5
"""Beyond this, rounding in the strong directions hides the weak ones, and the descent would stop early."""


@dataclass(frozen=True)
class _Loss:
    """Margins are (batch, fold, output, observation); ``mask`` is (fold, 1, observation)."""

    xp: Any
    mask: Array
    wanted: Array

    def derivatives(self, margins: Array) -> tuple[Array, Array]:
        """The loss's gradient in the margins, and the probabilities (two classes: the second derivative)."""
        xp = self.xp
        if margins.shape[2] == 1:
            # The probability of the wrong class keeps its precision where the fit is nearly perfect.
            wrong = self.mask / (1 + xp.exp(xp.clip(margins * self.wanted, max=60.0)))
            return wrong * -self.wanted, wrong - wrong * wrong
        exponentials = xp.exp(xp.clip(margins - xp.max(margins, axis=2, keepdims=True), min=-60.0))
        probabilities = exponentials * (self.mask / xp.sum(exponentials, axis=2, keepdims=True))
        wrong = xp.where(self.wanted > 0, 0.0, probabilities)
        return xp.where(self.wanted > 0, -xp.sum(wrong, axis=2, keepdims=True), wrong), probabilities

    def curvature_along(self, second: Array, change: Array) -> Array:
        if change.shape[2] == 1:
            return _dot(self.xp, second * change, change)
        relative = change - self.xp.sum(second * change, axis=2, keepdims=True)
        return _dot(self.xp, second * relative, relative)

    def total_curvature(self, second: Array) -> Array:
        """Σᵢ p(1 − p), for a typical output."""
        if second.shape[2] == 1:
            return self.xp.sum(second, axis=3, keepdims=True) + 1e-12
        return _dot(self.xp, second, 1 - second) / (second.shape[2] - 1) + 1e-12


def _dot(xp: Any, a: Array, b: Array) -> Array:
    """(batch, fold, 1, 1) inner product of each problem's entries."""
    shape = (*a.shape[:2], 1, 1, -1)
    return xp.vecdot(xp.reshape(a, shape), xp.reshape(b, shape))


def _line_search(
    loss: _Loss, margins: Array, change: Array, second: Array, slope: Array, penalty: tuple[Array, Array], active: Array
) -> tuple[Array, Array, Array, Array]:
    """Bracketed Newton steps along ``change`` until the slope is small; ``penalty`` is its slope and curvature.

    Returns the step, and the margins and their derivatives there.
    """
    xp = loss.xp
    first_slope = slope
    step = low = xp.zeros_like(slope)
    high = xp.full_like(slope, np.inf)
    searching = active
    for _ in range(_MOST_LINE_STEPS):
        newton = step - slope / (loss.curvature_along(second, change) + penalty[1] + 1e-30)
        step = xp.where(
            searching, xp.where((newton > low) & (newton < high), newton, (low + xp.minimum(high, 4 * step)) / 2), step
        )
        moved = margins + step * change
        residuals, second = loss.derivatives(moved)
        slope = _dot(xp, residuals, change) + penalty[0] + step * penalty[1]
        searching = searching & (xp.abs(slope) > -0.2 * first_slope)
        if not bool(xp.any(searching)):
            break
        low = xp.where(slope < 0, step, low)
        high = xp.where(slope < 0, high, step)
    return step, moved, residuals, second


def _descend(problem: Problem, coordinates: Coordinates) -> Solution:
    sets = problem.sets
    xp = sets.arrays.xp
    penalty = problem.penalty
    loss = _Loss(xp, sets.constant(sets.train[:, None, :]), sets.constant(signs(problem.truth, problem.n_classes)))

    def zeros(size: int) -> Array:
        shape = (*problem.scale.shape[:2], loss.wanted.shape[0], size)
        return xp.zeros(shape, dtype=sets.x.dtype, device=sets.arrays.device)

    margins = zeros(sets.x.shape[1])
    weights = direction = last_gradient = zeros(coordinates.size)
    bias = bias_direction = last_bias_gradient = zeros(1)
    residuals, second = loss.derivatives(margins)
    last_decrement = first_decrement = active = xp.ones_like(bias[:, :, :1])
    penalised = xp.zeros_like(active)
    for iteration in range(_MOST_ITERATIONS):
        bias_gradient = xp.sum(residuals, axis=3, keepdims=True)
        curvature = loss.total_curvature(second)
        gradient, newton = coordinates.descent(residuals, weights, curvature)
        bias_newton = bias_gradient / curvature
        decrement = _dot(xp, gradient, newton) + _dot(xp, bias_gradient, bias_newton)
        first_decrement = first_decrement if iteration else decrement
        size = xp.minimum(first_decrement, curvature + penalised)
        # A problem that has converged stays put, so its result does not depend on the rest of the batch.
        active = (active != 0) & (decrement > _TOLERANCE * size + 1e-20)
        if not bool(xp.any(active)):
            break
        overlap = _dot(xp, last_gradient, newton) + _dot(xp, last_bias_gradient, bias_newton)
        carried = _dot(xp, gradient, direction) + _dot(xp, bias_gradient, bias_direction)
        momentum = xp.clip((decrement - overlap) / (last_decrement + 1e-30), min=0.0)
        momentum = xp.where(active & (momentum * carried < 0.9 * decrement), momentum, 0.0)
        direction = momentum * direction - newton
        bias_direction = momentum * bias_direction - bias_newton
        change, stretch = coordinates.apply(direction)
        along = penalty * _dot(xp, weights, stretch), penalty * _dot(xp, direction, stretch)
        step, margins, residuals, second = _line_search(
            loss, margins, change + bias_direction, second, momentum * carried - decrement, along, active
        )
        weights = weights + step * direction
        bias = bias + step * bias_direction
        penalised = penalised + step * (2 * along[0] + step * along[1])
        last_gradient = gradient
        last_bias_gradient = bias_gradient
        last_decrement = decrement
    weights = coordinates.on_features(weights)
    bias = bias[..., 0] - xp.vecdot(weights, sets.mean[:, :, None, :])
    return Solution(weights, bias, int(xp.count_nonzero(active)))


def _condition(problem: Problem) -> float:
    """The ratio of the first Hessian's largest curvature to its smallest, as far as the typical axes show."""
    if problem.axes is None:
        return 1.0
    _, variances = problem.axes
    first_curvature = problem.sets.train.sum(axis=1).max() / 4
    largest, smallest = (problem.penalty + first_curvature * float(variances[index]) for index in (0, -1))
    return float(largest / smallest)


def fit(problem: Problem) -> Solution:
    if is_by_observation(*problem.sets.x.shape[1:]):
        return in_double(lambda precise: _descend(precise, ByObservation(precise)), problem)
    if _condition(problem) > _CONDITION_OF_SINGLE:
        return in_double(lambda precise: _descend(precise, ByFeature(precise)), problem)
    return _descend(problem, ByFeature(problem))
