"""What a solver is given, and what it returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.arrays import Array
from mindflay.decoding.training import TrainingSets


@dataclass(frozen=True, eq=False)
class Problem:
    """Fit ``truth`` in every training set, with features multiplied by ``scale`` (batch, fold, feature).

    ``truth`` is (observation,): class indices or, with ``n_classes`` 1, continuous targets. ``penalty``
    multiplies ½‖w‖² beside the summed loss: it is 1/C, or ridge's alpha. ``axes`` are typical principal
    axes and variances of the scaled features, which only speed up iterative solvers.
    """

    sets: TrainingSets
    scale: Array
    truth: NDArray[Any]
    n_classes: int
    penalty: float = 1.0
    coding: str = "ovr"
    axes: tuple[Array, Array] | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """Decisions are ``weights`` (batch, fold, output, feature) times the unscaled x, plus ``bias``
    (batch, fold, output). Two classes have one output, positive for the second."""

    weights: Array
    bias: Array
    n_unconverged: int = 0


def signs(labels: NDArray[Any], n_classes: int) -> NDArray[np.float64]:
    """(…, output, observation) of ±1 for (…, observation) labels: each class against the rest."""
    outputs = np.arange(n_classes)[1 if n_classes == 2 else 0 :]
    return np.where(labels[..., None, :] == outputs[:, None], 1.0, -1.0)


def pair_codes(n_classes: int) -> NDArray[np.float64]:
    """(pair, class): −1 for a pair's first class, +1 for its second, 0 for the others."""
    first, second = np.triu_indices(n_classes, 1)
    return np.asarray(np.eye(n_classes)[second] - np.eye(n_classes)[first])
