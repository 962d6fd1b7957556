"""Statistics of several training sets that are drawn from the same observations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mindflay.arrays import Array, ArrayBackend


@dataclass(frozen=True, eq=False)
class TrainingSets:
    """``x`` is (batch, observation, feature) with a mean near zero, and ``train`` a (fold, observation) mask.

    Sums over a fold's observations are products with the mask, so folds share one pass over ``x``, and a test
    observation always has weight zero.
    """

    arrays: ArrayBackend
    x: Array
    train: NDArray[np.bool_]

    def constant(self, values: NDArray[np.generic]) -> Array:
        """A NumPy array on the backend, in the precision of ``x``."""
        return self.arrays.xp.astype(self.arrays.asarray(np.ascontiguousarray(values)), self.x.dtype)

    @property
    def is_wide(self) -> bool:
        """Whether observations are fewer than features, which makes the dual form the smaller."""
        return bool(self.train.sum(axis=1).max() < self.x.shape[2])

    @property
    def rounding(self) -> float:
        """Relative error that a sum over observations can carry."""
        return 100 * float(self.arrays.xp.finfo(self.x.dtype).eps)

    @cached_property
    def counts(self) -> Array:
        """(fold, 1)."""
        return self.constant(self.train.sum(axis=1, keepdims=True))

    @cached_property
    def shares(self) -> Array:
        """(fold, observation) weights that average a fold's observations."""
        return self.constant(self.train / self.train.sum(axis=1, keepdims=True))

    @cached_property
    def squares(self) -> Array:
        return self.x * self.x

    @cached_property
    def mean(self) -> Array:
        """(batch, fold, feature)."""
        return self.shares @ self.x

    @cached_property
    def variance(self) -> Array:
        """(batch, fold, feature), dividing by n; exactly 0 where it is only rounding."""
        mean_square = self.shares @ self.squares
        variance = mean_square - self.mean**2
        return self.arrays.xp.where(variance > self.rounding * mean_square, variance, 0.0)

    def take(self, fold: int) -> Array:
        """(batch, training observation, feature)."""
        return self.arrays.xp.take(self.x, self.arrays.asarray(np.flatnonzero(self.train[fold])), axis=1)

    def centred(self, fold: int) -> Array:
        """`take`, less the fold's mean."""
        rows = self.take(fold)
        rows -= self.mean[:, fold, None, :]
        return rows

    def mean_fourth_power(self, weights: Array) -> Array:
        """(batch, fold) mean of (Σⱼ wⱼ (xⱼ − mⱼ)²)² for (batch, fold, feature) weights."""
        xp, pulled = self.arrays.xp, weights * self.mean
        norms = self.arrays.project(weights, self.squares) - 2 * self.arrays.project(pulled, self.x)
        norms += xp.sum(pulled * self.mean, axis=-1, keepdims=True)
        return xp.sum(norms * norms * self.shares, axis=-1)

    def covariance(self) -> Array:
        """(batch, fold, feature, feature), dividing by n.

        Observations that train the same folds form a cell, whose Gram matrix is computed once for all of them.
        """
        xp, (n_batch, n_observations, n_features) = self.arrays.xp, self.x.shape
        starts = np.flatnonzero(np.r_[True, (self.train[:, 1:] != self.train[:, :-1]).any(axis=0)])
        if len(starts) > 2 * len(self.train) or len(self.train) < 3:
            grams = [(rows := self.centred(fold)).mT @ (rows / rows.shape[1]) for fold in range(len(self.train))]
            return xp.stack(grams, axis=1)
        cells = [self.x[:, start:stop] for start, stop in zip(starts, [*starts[1:], n_observations], strict=True)]
        flat = xp.reshape(xp.stack([cell.mT @ cell for cell in cells], axis=1), (n_batch, len(cells), -1))
        shares = xp.take(self.shares, self.arrays.asarray(starts), axis=1)
        covariance = xp.reshape(shares @ flat, (n_batch, -1, n_features, n_features))
        covariance -= self.mean[..., :, None] @ self.mean[..., None, :]
        return covariance


def reciprocal(arrays: ArrayBackend, values: Array) -> Array:
    """1 / values, and 0 where they are 0: a flat feature gets no weight."""
    positive = values > 0
    return arrays.xp.where(positive, 1 / arrays.xp.where(positive, values, 1.0), 0.0)


def principal_axes(arrays: ArrayBackend, rows: Array, n_axes: int) -> tuple[Array, Array]:
    """Leading axes (…, axis, feature) of centred (…, observation, feature) rows, and their variances (…, axis).

    They come from the smaller Gram matrix, in double precision. An axis past the rank is all zero.
    """
    xp, (n_rows, n_features) = arrays.xp, rows.shape[-2:]
    precise = xp.astype(rows, xp.float64)
    values, vectors = xp.linalg.eigh(precise @ precise.mT if n_rows < n_features else precise.mT @ precise)
    values, vectors = xp.flip(values, axis=-1)[..., :n_axes], xp.flip(vectors, axis=-1)[..., :n_axes].mT
    values = xp.where(values > 1e-10 * values[..., :1], values, 0.0)
    if n_rows < n_features:
        axes = xp.sqrt(reciprocal(arrays, values))[..., None] * (vectors @ precise)
    else:
        axes = xp.where(values[..., None] > 0, vectors, 0.0)
    return xp.astype(axes, rows.dtype), xp.astype(values / n_rows, rows.dtype)
