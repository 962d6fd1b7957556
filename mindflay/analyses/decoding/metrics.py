"""Scores of one test fold. Decisions are (…, output, trial), and the truth is (…, trial), broadcast against them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.decoding.angles import cosine, raw_cosine
from mindflay.compute.arrays import Array, ArrayBackend, Indices, Mask
from mindflay.compute.distances import crossvalidated_distances
from mindflay.compute.solvers.problem import pair_codes
from mindflay.compute.solvers.training import reciprocal


@dataclass(frozen=True)
class Fold:
    """``outputs`` are the model's own: one for two classes or a target, else one for each class or, with the
    ``coding`` ``ovo``, for each pair of classes."""

    arrays: ArrayBackend
    outputs: Array
    truth: NDArray[Any]
    n_classes: int
    coding: str = "ovr"

    @cached_property
    def decisions(self) -> Array:
        """One-versus-one outputs become minus each class's mean hinge loss; others stay as they are."""
        if self.coding != "ovo" or self.n_classes <= 2:
            return self.outputs
        xp = self.arrays.xp
        codes = pair_codes(self.n_classes).T
        as_second, as_first = (self.arrays.asarray((codes == sign).astype(np.float32)) for sign in (1, -1))
        losses = as_second @ xp.clip(1 - self.outputs, min=0.0) + as_first @ xp.clip(1 + self.outputs, min=0.0)
        return losses / (1 - self.n_classes)

    @property
    def members(self) -> Mask:
        """(…, class, trial)."""
        return np.asarray(self.truth[..., None, :] == np.arange(self.n_classes)[:, None])

    @property
    def sizes(self) -> Array:
        """(…, class)."""
        return self.arrays.asarray(self.members.sum(axis=-1).astype(np.float64))

    def by_true_class(self, values: Array) -> Array:
        """Sum (…, column, trial) values over each class's trials, as (…, class, column) in double precision."""
        xp = self.arrays.xp
        members = self.arrays.asarray(self.members.astype(np.float32))
        if members.ndim > 2:
            return xp.astype(members @ values.mT, xp.float64)
        flat = xp.reshape(values, (-1, values.shape[-1])) @ members.mT
        return xp.astype(xp.reshape(flat, (*values.shape[:-1], -1)).mT, xp.float64)

    def counts(self) -> Array:
        """(…, true class, predicted class) numbers of trials."""
        xp = self.arrays.xp
        two = self.n_classes == 2
        predicted = self.decisions > 0 if two else xp.argmax(self.decisions, axis=-2, keepdims=True)
        classes = self.arrays.asarray(np.array([False, True]) if two else np.arange(self.n_classes))
        return self.by_true_class(xp.astype(predicted == classes[:, None], xp.float32))

    def confusion(self) -> Array:
        """`counts`, with rows that sum to 1."""
        return self.counts() / self.sizes[..., None]

    def distances(self) -> Array:
        """(…, class, class) crossnobis distances Δ_trainᵀ Σ⁻¹ Δ_test, from LDA's decisions."""
        xp = self.arrays.xp
        means = self.by_true_class(self.decisions) / self.sizes[..., None]
        if self.n_classes == 2:
            means = xp.concat([xp.zeros_like(means), means], axis=-1)
        return crossvalidated_distances(xp, means)


def _mann_whitney(arrays: ArrayBackend, scores: Array, positives: Mask) -> Array:
    """U / (n₊ n₋) along the last axis, ties counting half."""
    n_positive = arrays.asarray(positives.sum(axis=-1).astype(np.float64))
    rank_sums = arrays.rank_sums(scores, arrays.asarray(positives))
    return (rank_sums - n_positive * (n_positive - 1) / 2) / (n_positive * (scores.shape[-1] - n_positive))


def _by_class(fold: Fold) -> Array:
    """The outputs with their trials sorted by class, and flattened to (…, output × trial)."""
    xp = fold.arrays.xp
    order = fold.arrays.asarray(np.argsort(fold.truth, axis=-1, kind="stable"))
    if fold.truth.ndim == 1:
        ordered = xp.take(fold.outputs, order, axis=-1)
    else:
        ordered = xp.take_along_axis(fold.outputs, xp.broadcast_to(order[:, None, :], fold.outputs.shape), axis=-1)
    return xp.reshape(ordered, (*ordered.shape[:-2], -1))


def auc(fold: Fold) -> Array:
    """For many classes, the mean over pairs of the AUC of the difference of their two decisions (Hand & Till, 2001).

    Each class against the rest would exceed 0.5 on noise if one class were noisier.
    """
    arrays = fold.arrays
    xp = fold.arrays.xp
    n_trials = fold.truth.shape[-1]
    if fold.n_classes == 2:
        return _mann_whitney(arrays, fold.outputs[..., 0, :], fold.truth == 1)
    flat = _by_class(fold)
    sizes = np.bincount(fold.truth.reshape(-1, n_trials)[0], minlength=fold.n_classes)
    starts = sizes.cumsum() - sizes
    firsts, seconds = np.triu_indices(fold.n_classes, 1)

    def outputs_at(outputs: Indices, trials: Indices) -> Array:
        places = arrays.asarray((outputs[:, None] * n_trials + trials).ravel())
        return xp.reshape(xp.take(flat, places, axis=-1), (*flat.shape[:-1], *trials.shape))

    total = 0.0
    for n_first, n_second in sorted(set(zip(sizes[firsts], sizes[seconds], strict=True))):
        pairs = np.flatnonzero((sizes[firsts] == n_first) & (sizes[seconds] == n_second))
        first = firsts[pairs]
        second = seconds[pairs]
        trials = np.hstack([starts[first, None] + np.arange(n_first), starts[second, None] + np.arange(n_second)])
        if fold.coding == "ovo":
            scores = outputs_at(pairs, trials)
        else:
            scores = outputs_at(second, trials) - outputs_at(first, trials)
        total = total + xp.sum(_mann_whitney(arrays, scores, np.arange(n_first + n_second) >= n_first), axis=-1)
    return total / len(firsts)


def accuracy(fold: Fold) -> Array:
    xp = fold.arrays.xp
    return xp.sum(xp.linalg.diagonal(fold.counts()), axis=-1) / fold.truth.shape[-1]


def balanced_accuracy(fold: Fold) -> Array:
    return fold.arrays.xp.mean(fold.arrays.xp.linalg.diagonal(fold.confusion()), axis=-1)


def f1(fold: Fold) -> Array:
    """Of the second class for two classes, else the mean over classes."""
    xp = fold.arrays.xp
    counts = fold.counts()
    each = 2 * xp.linalg.diagonal(counts) / (fold.sizes + xp.sum(counts, axis=-2))
    return each[..., 1] if fold.n_classes == 2 else xp.mean(each, axis=-1)


def crossnobis(fold: Fold) -> Array:
    """Mean over pairs of classes."""
    return fold.arrays.xp.sum(fold.distances(), axis=(-2, -1)) / (fold.n_classes * (fold.n_classes - 1))


def _prediction_and_target(fold: Fold) -> tuple[Array, Array, Array]:
    """Both measured from the target's mean, and the target's sum of squares."""
    xp = fold.arrays.xp
    mean = fold.truth.mean(axis=-1, keepdims=True)
    target = fold.arrays.asarray(fold.truth - mean)
    return (
        xp.astype(fold.decisions[..., 0, :], xp.float64) - fold.arrays.asarray(mean),
        target,
        xp.vecdot(target, target),
    )


def correlation(fold: Fold) -> Array:
    """Pearson's r; 0 where the prediction or the target is constant."""
    xp = fold.arrays.xp
    prediction, target, spread = _prediction_and_target(fold)
    prediction = prediction - xp.mean(prediction, axis=-1, keepdims=True)
    return xp.vecdot(prediction, target) * xp.sqrt(reciprocal(fold.arrays, xp.vecdot(prediction, prediction) * spread))


def r_squared(fold: Fold) -> Array:
    """1 − residual / total sum of squares; 0 where the target is constant."""
    xp = fold.arrays.xp
    prediction, target, spread = _prediction_and_target(fold)
    return (spread - xp.vecdot(prediction - target, prediction - target)) * reciprocal(fold.arrays, spread)


@dataclass(frozen=True)
class Metric:
    score: Callable[[Fold], Array]
    long_name: str
    chance: Callable[[int], float]


METRICS = {
    "auc": Metric(auc, "AUC", lambda n_classes: 0.5),
    "accuracy": Metric(accuracy, "accuracy", lambda n_classes: 1 / n_classes),
    "balanced-accuracy": Metric(balanced_accuracy, "balanced accuracy", lambda n_classes: 1 / n_classes),
    "f1": Metric(f1, "F1", lambda n_classes: 1 / n_classes),
    "crossnobis": Metric(crossnobis, "crossnobis distance", lambda n_classes: 0.0),
    "r": Metric(correlation, "correlation", lambda n_classes: 0.0),
    "r2": Metric(r_squared, "R²", lambda n_classes: 0.0),
    "cosine": Metric(cosine, "mean cosine of the error", lambda n_classes: 0.0),
    "raw-cosine": Metric(raw_cosine, "raw mean cosine of the error", lambda n_classes: 0.0),
}
