"""Ridge regression on targets, on the cosine and sine of angles, or on ±1 class codes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Array, Floats
from mindflay.compute.solvers.problem import Problem, Solution, in_double, signs
from mindflay.compute.solvers.training import TrainingSets


def regress(sets: TrainingSets, scale: Array, targets: Floats, ridge: Callable[[Array, slice], Array]) -> Array:
    """(batch, fold, output, feature) weights (Σ + λI)⁻¹ cov(z, y) for z = scale · x, on the unscaled x.

    ``targets`` is (output, observation). ``ridge(‖Σ‖²_F, folds)`` gives λ; both are (batch, those folds).
    """
    arrays = sets.arrays
    xp = sets.arrays.xp
    counts = sets.train.sum(axis=1)
    centred = (targets - (sets.train @ targets.T / counts[:, None])[..., None]) * sets.train[:, None, :]
    centred /= counts[:, None, None]

    def solve(gram: Array, right_sides: Array, folds: slice) -> Array:
        strength = ridge(xp.sum(xp.vecdot(gram, gram), axis=-1), folds)
        return arrays.solve_positive(arrays.add_to_diagonal(gram, strength[..., None]), right_sides).mT

    if not sets.is_wide:
        covariance = sets.covariance() * scale[..., :, None] * scale[..., None, :]
        products = sets.combine(sets.constant(centred[None])) * scale[:, :, None, :]
        return solve(covariance, products.mT, slice(None)) * scale[:, :, None, :]
    weights = []
    for fold, train in enumerate(sets.train):
        rows = (sets.centred(fold) * scale[:, fold, None, :])[:, None]
        right_sides = xp.broadcast_to(sets.constant(centred[fold][:, train].T), (*rows.shape[:3], len(targets)))
        weights.append(solve(rows @ rows.mT / rows.shape[2], right_sides, slice(fold, fold + 1)) @ rows)
    return xp.concat(weights, axis=1) * scale[:, :, None, :]


def _targets(truths: NDArray[Any], problem: Problem) -> Floats:
    """(row × output, observation) for (row, observation) truths."""
    if problem.is_circular:
        return np.stack([np.cos(truths), np.sin(truths)], axis=1).reshape(-1, truths.shape[1])
    return truths if problem.n_classes == 1 else signs(truths, problem.n_classes).reshape(-1, truths.shape[1])


def _fit_rows(truths: NDArray[Any], problem: Problem) -> Solution:
    sets = problem.sets
    xp = sets.arrays.xp
    targets = _targets(truths, problem)
    weights = regress(
        sets,
        problem.scale,
        targets,
        lambda norms, folds: xp.broadcast_to(problem.penalty / sets.counts[folds, 0], norms.shape),
    )
    return Solution(weights, sets.shares @ sets.constant(targets.T) - xp.vecdot(weights, sets.mean[:, :, None, :]))


def fit_many(problem: Problem, truths: NDArray[Any]) -> Solution:
    """Fit each row of ``truths`` from one factorisation. Outputs are ordered by row."""
    # A small penalty on rank-deficient data is beyond single precision.
    return in_double(partial(_fit_rows, truths), problem)


def fit(problem: Problem) -> Solution:
    """Minimise ‖y − Zw − b‖² + alpha ‖w‖²."""
    return fit_many(problem, problem.truth[None])
