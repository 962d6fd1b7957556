"""Sparse PCA: minimise Σ‖X − X̃GS‖² + λ₁‖G‖₁ + λ₂‖G‖², where each S has orthonormal rows.

With C = ΣX̃ᵀX̃ and any A for which AᵀA = X̃ᵀXXᵀX̃, the best S leaves the loss

    Σ‖X‖² − 2 Σ‖AG‖∗ + tr GᵀCG        (‖·‖∗ is the sum of singular values)

so the iterations never form S. Each takes B = ΣAᵀ polar(AG), in two passes over A, and then a few ADMM steps
on the elastic net tr GᵀCG − 2 tr BᵀG + λ₁‖G‖₁ + λ₂‖G‖², whose soft threshold gives exact zeros.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from mindflay.analyses.fusion.model import Decomposition, Fit, Group, Penalty, Stopping, descend, stack_padded
from mindflay.analyses.fusion.rotation import sparsest_rotation
from mindflay.compute.arrays import Array, Floats

_ADMM_STEPS = 4
_RELAXATION = 1.6
_ROUGH_TOLERANCE = 1e-4
_STOP_BAND = 1e-10
"""Axes of C with less than this share of the largest variance hold only what a filter removed."""
_NEGLIGIBLE = 1e-13
"""An eigenvalue or singular value below this share of the largest is rounding error."""


@dataclass(frozen=True)
class _Factors:
    """C = axesᵀ diag(variances) axes, largest first. ``cross`` is each A on those axes, as (group, row, axis)."""

    cross: Array
    axes: Array
    variances: Array


class SparsePCA(Decomposition):
    def _cross_factor(self, target: Array, scores: Array) -> Array:
        """A, with as few rows as the group has sensors or samples."""
        xp = self.backend.xp
        if target.shape[0] >= target.shape[1]:
            return target.mT @ scores
        values, vectors = xp.linalg.eigh(target @ target.mT)
        return (vectors * xp.sqrt(xp.clip(values, min=0.0))).mT @ scores

    @cached_property
    def _factors(self) -> _Factors:
        xp = self.backend.xp
        sources = self.backend.asarray(np.concatenate([group.source for group in self.groups]))
        is_wide = sources.shape[0] < sources.shape[1]
        values, vectors = xp.linalg.eigh(sources @ sources.mT if is_wide else sources.mT @ sources)
        rank = int(xp.count_nonzero(values > _STOP_BAND * values[-1]))
        values, vectors = xp.flip(values)[:rank], xp.asarray(xp.flip(vectors, axis=1)[:, :rank], copy=True)
        axes = (vectors / xp.sqrt(values)).mT @ sources if is_wide else vectors.mT
        scores = vectors * xp.sqrt(values) if is_wide else sources @ vectors
        edges = pairwise(accumulate((len(group.source) for group in self.groups), initial=0))
        cross = [
            self._cross_factor(self.backend.asarray(group.target), scores[first:last, :])
            for group, (first, last) in zip(self.groups, edges, strict=True)
        ]
        return _Factors(stack_padded(cross, self.backend), axes, values)

    def start(self, n_components: int, rng: np.random.Generator | None = None) -> Floats:
        """The sources' leading principal axes, or Gaussian weights."""
        if rng is not None:
            return rng.normal(0, self.n_columns**-0.5, (self.n_columns, n_components))
        axes = self.backend.to_numpy(self._factors.axes[:n_components, :]).T
        return np.pad(axes, ((0, 0), (0, n_components - axes.shape[1])))

    def _pull(self, coefficients: Array) -> Array:
        """Bᵀ for Gᵀ, both as (component, axis). The polar factors come from K × K eigenproblems."""
        xp, cross = self.backend.xp, self._factors.cross
        projected = coefficients @ cross.mT
        values, vectors = xp.linalg.eigh(projected @ projected.mT)
        kept = values > _NEGLIGIBLE * values[:, -1:]
        inverse_roots = xp.astype(kept, values.dtype) / xp.sqrt(xp.where(kept, values, xp.ones_like(values)))
        return xp.sum((vectors * inverse_roots[:, None, :]) @ vectors.mT @ projected @ cross, axis=0)

    def _fit_ridge(self, start: Floats, l2: float, stopping: Stopping) -> Fit:
        """Without λ₁ the generator step has a closed form, and any rotation of G is as good: take principal axes."""
        backend, axes, variances = self.backend, self._factors.axes, self._factors.variances

        def step(point: Array, _: None) -> tuple[Array, float, None]:
            pull = self._pull(point)
            coefficients = pull / (variances + l2)
            return coefficients, self.energy - float(backend.xp.sum(coefficients * pull)), None

        fit = descend(step, backend.asarray(start.T) @ axes.mT, None, self, stopping)
        turn = np.linalg.eigh(fit.generator * backend.to_numpy(variances) @ fit.generator.T)[1]
        return replace(fit, generator=backend.to_numpy(axes.mT @ backend.asarray(fit.generator.T @ turn)))

    def fit(self, start: Floats, penalty: Penalty, stopping: Stopping) -> Fit:
        if not penalty.l1:
            return self._fit_ridge(start, penalty.l2, stopping)
        # Only λ₁ tells rotations of G apart, so under a small one the iterations would stall before they had turned it.
        rough = self._fit_sparse(sparsest_rotation(start), penalty, replace(stopping, tolerance=_ROUGH_TOLERANCE))
        remaining = stopping.max_iterations - len(rough.losses)
        if not remaining:
            return replace(rough, converged=False)
        fine = self._fit_sparse(
            sparsest_rotation(rough.generator), penalty, replace(stopping, max_iterations=remaining)
        )
        best = min(fine, rough, key=lambda fit: fit.losses[-1])
        return Fit(best.generator, np.minimum.accumulate(np.append(rough.losses, fine.losses)), fine.converged)

    def _fit_sparse(self, start: Floats, penalty: Penalty, stopping: Stopping) -> Fit:
        xp, axes, variances = self.backend.xp, self._factors.axes, self._factors.variances
        rho = 0.7 * (penalty.l1 * float(variances[0])) ** 0.5  # Among the fastest for penalties from 1e-4 to 0.1.
        threshold, keep = penalty.l1 / (2 * rho), rho / (rho + penalty.l2)
        gain = 1 / (variances + rho + penalty.l2)

        def step(point: Array, dual: Array) -> tuple[Array, float, Array]:
            pull, weights = self._pull(point @ axes.mT), point
            for _ in range(_ADMM_STEPS):
                anchor = keep * (weights - dual)
                dense = anchor + (gain * (pull - variances * (anchor @ axes.mT))) @ axes
                dense = _RELAXATION * dense + (1 - _RELAXATION) * weights + dual
                dual = xp.clip(dense, -threshold, threshold)
                weights = dense - dual
            coefficients, sizes = weights @ axes.mT, xp.abs(weights)
            misfit = xp.sum(coefficients * (variances * coefficients - 2 * pull))
            return weights, self.energy + float(misfit + xp.sum(sizes * (penalty.l1 + penalty.l2 * sizes))), dual

        weights = self.backend.asarray(start.T)
        fit = descend(step, weights, threshold * xp.sign(weights), self, stopping)
        return replace(fit, generator=fit.generator.T)

    def filters(self, group: Group, generator: Floats) -> Floats:
        """F = UΣ⁻¹UᵀWᵀ for W = X̃G and WᵀX = UΣVᵀ, so that FX is the group's own mixing."""
        topographies = group.source @ generator
        left, values, _ = np.linalg.svd(topographies.T @ group.target, full_matrices=False)
        determined = values > _NEGLIGIBLE * values[0]
        axes = left[:, determined]
        return np.asarray((axes / values[determined]) @ axes.T @ topographies.T)

    def mixing(self, generator: Floats) -> Floats:
        """Orthogonal Procrustes: S = VUᵀ for XᵀX̃G = UΣVᵀ. Directions that the data leave open are zero."""
        xp = self.backend.xp
        products = np.stack([(group.source @ generator).T @ group.target for group in self.groups])
        left, values, right = xp.linalg.svd(self.backend.asarray(products), full_matrices=False)
        determined = xp.astype(values > _NEGLIGIBLE * values[:, :1], values.dtype)
        return self.backend.to_numpy((left * determined[:, None, :]) @ right)
