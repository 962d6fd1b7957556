"""Tests of groups, covariates and conditions that hold when the observations differ in variance.

Shuffling is exact only if all observations are alike under the null: a small group that varies more passes for an
effect. Flipping the signs of each unit's residuals (a wild bootstrap) leaves every variance in its place, but needs
symmetric errors. The test takes the larger p of the two, and so needs only one of these to hold.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mindflay.analyses.group.arrangements import BetweenUnits, WithinUnits
from mindflay.analyses.group.designs import Design, LinearDesign, Plan, directed, flips, unit_columns
from mindflay.analyses.group.scale import MAX_SQUARE, Scale
from mindflay.compute.arrays import Floats, Indices

_TINY = 1 - MAX_SQUARE


class _Recentred(LinearDesign):
    """Flips move the mean of single observations. Lengths are taken about the new mean, as the observed one is."""

    def permuted(self, basis: Floats, plan: Plan, numbers: range, sign: int) -> Floats:
        orders = self.arranged(plan, numbers)
        strengths = self._strengths(sign * self.weights(orders), basis)
        left = (flips(orders) / np.sqrt(len(basis))).astype(basis.dtype) @ basis
        np.subtract(1 + _TINY / 4, np.square(left, out=left), out=left)
        strengths /= np.sqrt(np.abs(left, out=left), out=left)
        return strengths


@dataclass(frozen=True, eq=False)
class UnequalVariances(LinearDesign):
    """A unit is a subject, with one row or one for each condition. ``symmetric`` is as in `WithinUnits`."""

    symmetric: bool = True

    @property
    def _n_units(self) -> int:
        return self.arrangements.n_units if isinstance(self.arrangements, WithinUnits) else len(self.basis)

    @cached_property
    def _residuals(self) -> Floats:
        """(row, point): what the observed effect leaves."""
        weights = self.observed_weights[0]
        return np.asarray(self.basis - weights.T @ (weights @ self.basis))

    def _about_common_mean(self) -> Floats:
        """Each group, or each quarter in a covariate's order, counts by its precision over the whole map.

        A noisy group would otherwise pull the mean its way, and so shrink its own residuals.
        """
        if not isinstance(self.arrangements, BetweenUnits):
            return self.basis
        sizes, n = np.array(self.arrangements.sizes), len(self.basis)
        if sizes.min() < 2:
            sizes = np.array([len(part) for part in np.array_split(np.arange(n), min(4, n // 2))])
        squares = np.add.reduceat(np.vecdot(self._residuals, self._residuals), sizes.cumsum() - sizes)
        precision = np.repeat((sizes - 1) / (squares + _TINY), sizes)
        return np.asarray(self.basis - precision @ self.basis / precision.sum())

    @property
    def nulls(self) -> tuple[Design, ...]:
        weights, n_rows = self.observed_weights, len(self.basis) // self._n_units
        flipped = (_Recentred if n_rows == 1 else LinearDesign)(
            self.scale,
            *unit_columns(self._about_common_mean(), self.basis),
            WithinUnits(self._n_units, 2, self.symmetric),
            lambda orders: weights * np.repeat(flips(orders), n_rows, axis=1)[:, None],
            self.effect_name,
        )
        return self, flipped

    def pointwise_p(self, points: Indices, tail: str) -> Floats:
        """The larger of the usual p and that of F = r² / Σ aᵤ² / (1 − hᵤ), where aᵤ is the projection of a unit's
        residuals and hᵤ its leverage. Both degrees of freedom are Satterthwaite's, pooled over the points."""
        if not len(points):
            return np.empty(0)
        n, weights = self._n_units, self.observed_weights[0]
        by_unit = weights.reshape(len(weights), n, -1).swapaxes(0, 1)
        leverage = 1 / n + (by_unit.shape[2] == 1) * np.square(by_unit).sum(axis=(1, 2))
        left = np.maximum(1 - leverage, _TINY)
        parts = (by_unit / np.sqrt(left)[:, None, None]) @ self._residuals[:, points].reshape(n, -1, len(points))
        covariances = parts @ parts.mT + _TINY**2 * np.eye(len(weights))
        shares, pooled = np.linalg.trace(covariances), covariances.sum(axis=0)
        df_effect = shares.sum() ** 2 / np.square(pooled).sum()
        df = max(1.0, df_effect * shares.sum() ** 2 / (shares**2 / left).sum())
        strength = directed(self.observed[points], tail)
        ratio = strength**2 / (np.einsum("udv,udv->v", parts, parts) + _TINY)
        if self.scale.name == "F":
            p = Scale("F", df, df_effect).upper_tail(ratio)
        else:
            p = Scale("t", df).upper_tail(np.copysign(np.sqrt(ratio), strength)) * (1 + (tail == "two-sided"))
        return np.maximum(p, super().pointwise_p(points, tail))


def allowing_unequal_variances(design: LinearDesign, tail: str) -> LinearDesign:
    """Two conditions within subjects are already tested by sign flips, and stay as they are."""
    if isinstance(design.arrangements, WithinUnits) and design.arrangements.n_levels == 2:
        return design
    return UnequalVariances(**vars(design), symmetric=design.scale.name == "F" or tail == "two-sided")
