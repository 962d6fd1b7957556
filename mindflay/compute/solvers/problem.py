"""What a solver is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Array, Floats
from mindflay.compute.solvers.training import TrainingSets


@dataclass(frozen=True, eq=False)
class Problem:
    """Fit ``truth`` in every training set, with features multiplied by ``scale`` (batch, fold, feature).

    ``truth`` is (observation,): class indices or, with ``n_classes`` 1, continuous targets. ``penalty``
    multiplies ½‖w‖² beside the summed loss: it is 1/C, or ridge's alpha. ``axes`` are typical principal
    axes and variances of the scaled features, which only speed up iterative solvers. With ``is_circular``, the
    targets are angles in radians.
    """

    sets: TrainingSets
    scale: Array
    truth: NDArray[Any]
    n_classes: int
    penalty: float = 1.0
    coding: str = "ovr"
    axes: tuple[Array, Array] | None = None
    is_circular: bool = False


@dataclass(frozen=True, eq=False)
class Solution:
    """Decisions are ``weights`` (batch, fold, output, feature) times the unscaled x, plus ``bias``
    (batch, fold, output). Two classes have one output, positive for the second."""

    weights: Array
    bias: Array
    n_unconverged: int = 0


def in_double(solve: Callable[[Problem], Solution], problem: Problem) -> Solution:
    """Solve in double precision, and answer in the problem's own."""
    xp = problem.sets.arrays.xp
    own = problem.sets.x.dtype
    sets = problem.sets.astype(xp.float64)
    solution = solve(replace(problem, sets=sets, scale=xp.astype(problem.scale, xp.float64)))
    return replace(solution, weights=xp.astype(solution.weights, own), bias=xp.astype(solution.bias, own))


def signs(labels: NDArray[Any], n_classes: int) -> Floats:
    """(…, output, observation) of ±1 for (…, observation) labels: each class against the rest."""
    outputs = np.arange(n_classes)[1 if n_classes == 2 else 0 :]
    return np.where(labels[..., None, :] == outputs[:, None], 1.0, -1.0)


def pair_codes(n_classes: int) -> Floats:
    """(pair, class): −1 for a pair's first class, +1 for its second, 0 for the others."""
    first, second = np.triu_indices(n_classes, 1)
    return np.asarray(np.eye(n_classes)[second] - np.eye(n_classes)[first])
