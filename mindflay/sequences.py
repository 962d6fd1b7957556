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


def follows_ramps(predictors: NDArray[Any], ramps: NDArray[Any]) -> bool:
    """Whether (trial, column) values rise or fall far beyond chance along any of the (trial, ramp) ``ramps``."""
    ramps, values = (each - each.mean(axis=0) for each in (ramps, predictors))
    variances = np.linalg.eigvalsh(values.T @ values / len(values)).clip(0)
    # The slopes of many classes add up by chance alone, so the margin is counted from there.
    limit = np.sqrt(variances[:-1].sum()) + FAR_BEYOND_CHANCE * np.sqrt(variances[-1])
    return bool((np.linalg.norm(ramps.T @ values, axis=1) > limit * np.linalg.norm(ramps, axis=0)).any())
