"""Pool a block's conditions so that what is fitted to them favours none, however unequal their noise."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.fusion.blocks import Block, Scaled, scale
from mindflay.analyses.fusion.options import Fusion
from mindflay.compute.arrays import Floats

_MOST_SHIFT = 0.5
"""How far a condition's weight may move from its share of the trials."""
_CHANCE_SHIFT = 0.1
"""Twice the SD of the estimated shift in real averages of equal noise. Shifts are shrunk by half at this size."""
_NEGLIGIBLE = 1e-6


def grand_mean(block: Block) -> Floats:
    """(sensor, time): the mean of all of the block's trials."""
    return np.average(block.values, axis=0, weights=block.counts)


def least_noisy_mean(block: Block) -> Floats:
    """(sensor, time): the weighted mean of the conditions whose noise is uncorrelated with their differences.

    That is the grand mean if all trials are equally noisy and the counts are right. So that neither is assumed, the
    grand mean's noise is regressed on that of the differences, and the fitted part is taken away. Second differences
    in time stand for the noise: they hold little of a smooth response, and give the regression many free samples.
    """
    mean = grand_mean(block)
    deviations = block.values - block.values.mean(axis=0)
    noise = np.diff(mean, 2).ravel()
    predictors = np.diff(deviations, 2).reshape(len(deviations), noise.size)
    shifts = np.linalg.lstsq(predictors.T, noise, rcond=_NEGLIGIBLE)[0]
    size = np.ptp(shifts) / 2
    shifts *= size**2 / (size**2 + _CHANCE_SHIFT**2)
    shifts *= _MOST_SHIFT / max(_MOST_SHIFT, np.abs(shifts).max())
    return np.asarray(mean - np.tensordot(shifts, deviations, 1))


def pooled(block: Block, options: Fusion, times: NDArray[np.bool_]) -> Scaled:
    """A block whose source is the `least_noisy_mean` at the ``times`` that the generator may use.

    Sparse PCA sees its target X only through XXᵀ. Here that is the mean's plus the scatter of the conditions, which
    is the same for X_a − X_b as for X_b − X_a. Archetypes have no such symmetry, so they are fitted to the mean alone.
    """
    mean = least_noisy_mean(block)
    if options.model != "spca":
        alike = replace(block, values=np.broadcast_to(mean, block.values.shape))
        in_first_condition = np.pad(times, (0, block.n_columns - len(times)))
        return scale(alike, options, in_first_condition)
    n_conditions = len(block.conditions)
    weights = np.sqrt(block.counts / block.counts.mean())
    deviations = (block.values - grand_mean(block)) * weights[:, None, None]
    target = np.concatenate([np.sqrt(n_conditions) * mean, *deviations], axis=1)
    divisor = np.linalg.norm(target) / np.sqrt(n_conditions) if options.normalise else 1.0
    return Scaled(block, target / divisor, mean[:, times] / divisor, np.full(n_conditions, divisor))
