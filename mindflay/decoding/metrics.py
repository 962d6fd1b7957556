"""Scores of one test fold. Decisions are (…, output, trial), and the truth is (…, trial), broadcast against them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.arrays import Array, ArrayBackend
from mindflay.decoding.solvers.problem import pair_codes
from mindflay.decoding.training import reciprocal


def class_scores(arrays: ArrayBackend, decisions: Array, n_classes: int, coding: str) -> Array:
    """One-versus-one decisions become minus each class's mean hinge loss; others stay as they are."""
    if coding != "ovo" or n_classes <= 2:
        return decisions
    xp, codes = arrays.xp, pair_codes(n_classes).T
    as_second, as_first = (arrays.asarray((codes == sign).astype(np.float32)) for sign in (1, -1))
    return (as_second @ xp.clip(1 - decisions, min=0.0) + as_first @ xp.clip(1 + decisions, min=0.0)) / (1 - n_classes)


@dataclass(frozen=True)
class Fold:
    arrays: ArrayBackend
    decisions: Array
    truth: NDArray[Any]
    n_classes: int

    @property
    def members(self) -> NDArray[np.bool_]:
        """(…, class, trial)."""
        return np.asarray(self.truth[..., None, :] == np.arange(self.n_classes)[:, None])

    @property
    def sizes(self) -> Array:
        """(…, class)."""
        return self.arrays.asarray(self.members.sum(axis=-1).astype(np.float64))

    def by_true_class(self, values: Array) -> Array:
        """Sum (…, column, trial) values over each class's trials, as (…, class, column) in double precision."""
        xp, members = self.arrays.xp, self.arrays.asarray(self.members.astype(np.float32))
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
        own = xp.linalg.diagonal(means)
        return own[..., :, None] + own[..., None, :] - means - means.mT


def _log_odds(xp: Any, scores: Array) -> Array:
    """Each class's score less the log-sum-exp of the others', which ranks trials as softmax does, unsaturated."""
    best = xp.max(scores, axis=-2, keepdims=True)
    leading = scores == best
    rival = xp.max(xp.where(leading, -np.inf, scores), axis=-2, keepdims=True)
    rival = xp.where(xp.count_nonzero(leading, axis=-2, keepdims=True) > 1, best, rival)
    # Relative to the runner-up, the leader counts as exactly 1, and is taken out again.
    behind = xp.exp(xp.clip(scores - rival, -60.0, 0.0))
    others = xp.sum(behind, axis=-2, keepdims=True) - 1
    of_leader = best - rival - xp.log(others)
    of_others = scores - best - xp.log1p((others - behind) * xp.exp(xp.clip(rival - best, min=-60.0)))
    return xp.where(leading, of_leader, of_others)


def auc(fold: Fold) -> Array:
    """Mann–Whitney U / (n₊ n₋), ties counting half; for many classes, the mean of each against the rest."""
    xp, two = fold.arrays.xp, fold.n_classes == 2
    scores = fold.decisions if two else _log_odds(xp, fold.decisions)
    positives, sizes = fold.members[..., int(two) :, :], fold.sizes[..., int(two) :]
    rank_sums = fold.arrays.rank_sums(scores, fold.arrays.asarray(positives))
    return xp.mean((rank_sums - sizes * (sizes - 1) / 2) / (sizes * (scores.shape[-1] - sizes)), axis=-1)


def accuracy(fold: Fold) -> Array:
    xp = fold.arrays.xp
    return xp.sum(xp.linalg.diagonal(fold.counts()), axis=-1) / fold.truth.shape[-1]


def balanced_accuracy(fold: Fold) -> Array:
    return fold.arrays.xp.mean(fold.arrays.xp.linalg.diagonal(fold.confusion()), axis=-1)


def f1(fold: Fold) -> Array:
    """Of the second class for two classes, else the mean over classes."""
    xp, counts = fold.arrays.xp, fold.counts()
    each = 2 * xp.linalg.diagonal(counts) / (fold.sizes + xp.sum(counts, axis=-2))
    return each[..., 1] if fold.n_classes == 2 else xp.mean(each, axis=-1)


def crossnobis(fold: Fold) -> Array:
    """Mean over pairs of classes."""
    return fold.arrays.xp.sum(fold.distances(), axis=(-2, -1)) / (fold.n_classes * (fold.n_classes - 1))


def _prediction_and_target(fold: Fold) -> tuple[Array, Array, Array]:
    """Both measured from the target's mean, and the target's sum of squares."""
    xp, mean = fold.arrays.xp, fold.truth.mean(axis=-1, keepdims=True)
    target = fold.arrays.asarray(fold.truth - mean)
    return (
        xp.astype(fold.decisions[..., 0, :], xp.float64) - fold.arrays.asarray(mean),
        target,
        xp.vecdot(target, target),
    )


def correlation(fold: Fold) -> Array:
    """Pearson's r; 0 where the prediction or the target is constant."""
    xp, (prediction, target, spread) = fold.arrays.xp, _prediction_and_target(fold)
    prediction = prediction - xp.mean(prediction, axis=-1, keepdims=True)
    return xp.vecdot(prediction, target) * xp.sqrt(reciprocal(fold.arrays, xp.vecdot(prediction, prediction) * spread))


def r_squared(fold: Fold) -> Array:
    """1 − residual / total sum of squares; 0 where the target is constant."""
    xp, (prediction, target, spread) = fold.arrays.xp, _prediction_and_target(fold)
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
}
