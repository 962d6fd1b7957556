"""Linear discriminant analysis with Ledoit–Wolf shrinkage.

As in scikit-learn, each class's covariance Sₖ is shrunk towards its diagonal by its own γₖ, found on
standardised features, and Σ = Σₖ πₖ ((1 − γₖ) Sₖ + γₖ diag Sₖ). Scaling the features changes nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Array
from mindflay.compute.shrinkage import ledoit_wolf
from mindflay.compute.solvers.problem import Problem, Solution
from mindflay.compute.solvers.ridge import regress
from mindflay.compute.solvers.training import TrainingSets, reciprocal

_LEAST_SHRINKAGE = 1e-4
"""Keeps Σ invertible in single precision at any rank."""


def _shrinkage(xp: Any, correlation_norm: Array, fourth_power: Array, n_features: Array, n_samples: Array) -> Array:
    """Ledoit and Wolf's γ for standardised samples. Two samples always give 0, so they get full shrinkage instead."""
    estimate = ledoit_wolf(xp, correlation_norm, fourth_power, n_features, n_samples)
    return xp.where(n_samples > 2, xp.clip(estimate, min=_LEAST_SHRINKAGE), 1.0)


@dataclass(frozen=True)
class _Class:
    """One class's training sets, centred on ``origin``, with its (fold, 1) prior."""

    sets: TrainingSets
    origin: Array
    prior: Array

    @property
    def precision(self) -> Array:
        return reciprocal(self.sets.arrays, self.sets.variance)

    def shrinkage(self, correlation_norm: Array, fourth_power: Array) -> Array:
        """(batch, fold, 1)."""
        xp = self.sets.arrays.xp
        n_features = xp.sum(xp.astype(self.sets.variance > 0, self.origin.dtype), axis=-1)
        return _shrinkage(xp, correlation_norm, fourth_power, n_features, self.sets.counts[:, 0])[..., None]


def _split(problem: Problem) -> list[_Class]:
    sets = problem.sets
    classes = []
    for label in range(problem.n_classes):
        own, origin = sets.among(np.flatnonzero((problem.truth == label) & sets.train.any(axis=0)))
        classes.append(_Class(own, origin, own.counts / sets.counts))
    return classes


def _diagonal(xp: Any, classes: list[_Class], shrinkages: list[Array], between: Array) -> Array:
    """Σₖ πₖ γₖ diag Sₖ, kept positive. Classes too small to have a variance borrow the overall one."""
    overall = between + sum(each.prior * each.sets.variance for each in classes)
    diagonal = 1e-6 * overall + sum(
        each.prior * shrinkage * xp.where(each.sets.counts > 2, each.sets.variance, overall)
        for each, shrinkage in zip(classes, shrinkages, strict=True)
    )
    return xp.where(diagonal > 0, diagonal, 1.0)


def _solve_primal(sets: TrainingSets, classes: list[_Class], between: Array, right_sides: Array) -> Array:
    xp = sets.arrays.xp
    pooled = None
    shrinkages = []
    for each in classes:
        covariance = each.sets.covariance()
        precision = each.precision
        correlation_norm = xp.vecdot(((covariance * covariance) @ precision[..., None])[..., 0], precision)
        shrinkages.append(each.shrinkage(correlation_norm, each.sets.mean_fourth_power(precision)))
        covariance *= (each.prior * (1 - shrinkages[-1]))[..., None]
        if pooled is not None:
            covariance += pooled
        pooled = covariance
    pooled = sets.arrays.add_to_diagonal(pooled, _diagonal(xp, classes, shrinkages, between))
    return sets.arrays.solve_positive(pooled, right_sides.mT).mT


def _solve_dual(sets: TrainingSets, classes: list[_Class], between: Array, right_sides: Array) -> Array:
    """Woodbury's identity: (D + ZᵀZ)⁻¹ = D⁻¹ − D⁻¹Zᵀ (I + Z D⁻¹ Zᵀ)⁻¹ Z D⁻¹."""
    arrays = sets.arrays
    xp = sets.arrays.xp
    folds = range(len(sets.train))
    standardised = []
    shrinkages = []
    for each in classes:
        scale = xp.sqrt(each.precision)
        by_fold = []
        norms = []
        fourth_powers = []
        for fold in folds:  # In place and one at a time, so that the rows stay in the cache.
            z = each.sets.centred(fold)
            z *= scale[:, fold, None, :]
            gram = z @ z.mT
            by_fold.append(z)
            norms.append(xp.sum(xp.vecdot(gram, gram), axis=-1) / gram.shape[1] ** 2)
            fourth_powers.append(xp.mean(xp.linalg.diagonal(gram) ** 2, axis=-1))
        standardised.append(by_fold)
        shrinkages.append(each.shrinkage(xp.stack(norms, axis=1), xp.stack(fourth_powers, axis=1)))
    whitener = _diagonal(xp, classes, shrinkages, between) ** -0.5
    gains = [
        xp.sqrt(each.sets.variance * (1 - shrinkage) / sets.counts) * whitener
        for each, shrinkage in zip(classes, shrinkages, strict=True)
    ]
    solved = []
    whitened = right_sides * whitener[:, :, None, :]
    for fold in folds:
        for by_fold, gain in zip(standardised, gains, strict=True):
            by_fold[fold] *= gain[:, fold, None, :]
        rows = xp.concat([by_fold[fold] for by_fold in standardised], axis=1)
        inner = arrays.add_to_diagonal(rows @ rows.mT, xp.ones_like(rows[..., 0]))
        shares = arrays.solve_positive(inner, arrays.project(whitened[:, fold], rows).mT).mT
        solved.append(whitened[:, fold] - arrays.combine(shares, rows))
    return xp.stack(solved, axis=1) * whitener[:, :, None, :]


def _discriminants(xp: Any, weights: Array, deviations: Array, centre: Array, priors: Array) -> tuple[Array, Array]:
    """Weights and biases from wₖ = Σ⁻¹(μₖ − μ), with classes on the axis before the features."""
    bias = xp.log(priors) - xp.vecdot(weights, centre + deviations / 2)
    if weights.shape[-2] > 2:
        return weights, bias
    return weights[..., 1:, :] - weights[..., :1, :], bias[..., 1:] - bias[..., :1]


def fit(problem: Problem) -> Solution:
    sets = problem.sets
    xp = sets.arrays.xp
    classes = _split(problem)
    priors = xp.concat([each.prior for each in classes], axis=1)
    means = xp.stack([each.origin + each.sets.mean for each in classes], axis=2)
    centre = priors[:, None, :] @ means
    deviations = means - centre
    between = (priors[:, None, :] @ deviations**2)[:, :, 0]
    # Class means that differ only by rounding must not count as a difference in a flat feature.
    real = between > (sets.rounding * centre[:, :, 0]) ** 2
    deviations = xp.where(real[:, :, None], deviations, 0.0)
    between = xp.where(real, between, 0.0)
    weights = (_solve_dual if sets.is_wide else _solve_primal)(sets, classes, between, deviations)
    return Solution(*_discriminants(xp, weights, deviations, centre, priors))


def fit_many(problem: Problem, truths: NDArray[Any]) -> Solution:
    """Fit shuffled labels, one set in each row of ``truths``, from one factorisation. Outputs are ordered by row.

    Shuffled classes are samples of the same population, so the shrinkage that `fit` estimates in each class
    is estimated once from all training trials, for a sample of one class's size. The within-class covariance
    is the total one less a term of low rank, which Woodbury's identity removes.
    """
    sets = problem.sets
    xp = sets.arrays.xp
    n_classes = problem.n_classes
    precision = reciprocal(sets.arrays, sets.variance)
    fourth_power = sets.mean_fourth_power(precision)
    n_features = xp.sum(precision * sets.variance, axis=-1)
    kept: list[Array] = []

    def ridge(norm: Array, folds: slice) -> Array:
        n_all = sets.counts[folds, 0]
        fourth = fourth_power[:, folds]
        # A smaller sample's correlations carry more noise.
        norm_in_class = norm + (fourth - norm) * (n_classes - 1) / n_all
        shrinkage = _shrinkage(xp, norm_in_class, fourth, n_features[:, folds], n_all / n_classes)
        kept.append(xp.clip(1 - shrinkage, min=1e-3))
        return shrinkage / kept[-1]

    members = (truths[:, None, :] == np.arange(n_classes)[:, None]).reshape(-1, truths.shape[1]).astype(float)
    priors = sets.constant(sets.train @ members[:n_classes].T) / sets.counts
    shape = (*precision.shape[:2], len(truths), n_classes, -1)
    total = xp.reshape(regress(sets, xp.sqrt(precision), members, ridge), shape)
    shares = sets.constant((sets.train[:, None, :] * members)[None])
    centre = sets.mean[:, :, None, None, :]
    by_class = priors[:, None, :, None]
    deviations = xp.reshape(sets.combine(shares), shape) / (by_class * sets.counts[..., None, None])
    inner = xp.eye(n_classes, dtype=total.dtype, device=sets.arrays.device) - total @ deviations.mT
    weights = xp.linalg.inv(inner) @ total / (by_class * xp.concat(kept, axis=1)[..., None, None, None])
    weights, bias = _discriminants(xp, weights, deviations, centre, priors[:, None, :])
    return Solution(xp.reshape(weights, (*shape[:2], -1, weights.shape[-1])), xp.reshape(bias, (*shape[:2], -1)))
