"""Order in a sequence of trials."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FAR_BEYOND_CHANCE = 3.5
"""Standard errors: about one random order in a thousand, or fewer, gets there."""
VISIBLE_DRIFT = 2.0
"""Standard errors of the data's own autocorrelation. Lower, because missing a drift costs more than doubting one."""


def follows_neighbours(centred: NDArray[Any], z: float) -> bool:
    """Whether centred (trial, …) values have a lag-one autocorrelation over ``z`` standard errors, 1/√n each."""
    return bool((centred[1:] * centred[:-1]).sum() * np.sqrt(len(centred)) > z * (centred**2).sum())


def comes_in_blocks(predictors: NDArray[Any]) -> bool:
    """Whether like trials follow each other far beyond chance, for (trial, column) one-hot labels or a covariate.

    For labels this is the large-sample runs test: in a random order, Σₜ xₜ·xₜ₊₁ has variance ‖XᵀX‖² / n.
    """
    centred = predictors - predictors.mean(axis=0)
    gram = centred.T @ centred
    return follows_neighbours(centred, FAR_BEYOND_CHANCE * float(np.linalg.norm(gram) / (np.trace(gram) or 1)))
