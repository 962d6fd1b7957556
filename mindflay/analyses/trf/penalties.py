"""The penalties that are tried, and what they mean for each input channel."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mindflay.analyses.trf.lags import Segment, Signals, convolve, reach
from mindflay.analyses.trf.moments import Covariance
from mindflay.analyses.trf.options import Regression
from mindflay.compute import shrinkage
from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.options.base import numbers_in

DEFAULT_GRID = np.array([float(f"1e{power}") for power in range(-5, 5)])
FOR_IMPULSES = 1e-3
"""For impulses a penalty smooths nothing. It only scales the response down, and brings back the overlap of events."""
_MOST_CANDIDATES = 200
_SHORTLISTED = 3


def candidates(options: Regression, n_fields: int, seed: int) -> Floats:
    """(candidate, field). Banded ridge tries every combination or, if there are too many, the equal penalties and
    a seeded sample of the others."""
    grid = np.unique(numbers_in("--penalty", options.penalty)) if options.penalty else DEFAULT_GRID
    equal = np.tile(grid[:, None], n_fields)
    if options.model != "banded":
        return equal
    if len(grid) ** n_fields <= _MOST_CANDIDATES:
        return np.array(list(product(grid, repeat=n_fields)))
    return np.unique(np.vstack([equal, np.random.default_rng(seed).choice(grid, (_MOST_CANDIDATES, n_fields))]), axis=0)


def best(curve: Floats, tried: Floats, scaling: str) -> Indices:
    """For validation r (candidate, problem), each problem's choice among the candidates ``tried``.

    r ignores the weights' size, so on a level curve noise could pick a penalty that shrinks them a thousandfold.
    A penalty therefore forfeits 1% of its r for each decade above 0.1.
    """
    least = tried.min(axis=1, keepdims=True) * (scaling != "none")
    return np.asarray((curve - 0.01 * np.abs(curve) * np.log10(np.maximum(least / 0.1, 1))).argmax(axis=0))


def promising_without(field: int, curve: Floats, tried: Floats) -> Mask:
    """(candidate,): the banded penalties to try once a field is gone, given their validation r with it.

    These are the equal ones, the best, and the best of those that all but switched the field off already.
    """
    is_off = tried[:, field] >= 1000 * tried.min(axis=1)
    ranked = np.argsort(-curve, kind="stable")
    promising = np.ptp(tried, axis=1) == 0
    promising[ranked[:_SHORTLISTED]] = True
    promising[ranked[is_off[ranked]][:_SHORTLISTED]] = True
    return np.asarray(promising)


def channel_factors(gain: Floats, fields: Indices, scaling: str) -> Floats:
    """What a penalty of 1 adds to each standardised channel's variance. ``gain`` is 1/SD, or 0 if constant."""
    varies = gain > 0
    if scaling == "channel":
        return np.ones(len(gain))
    reference = np.ones(len(gain))
    if scaling == "field":
        variance = np.where(varies, gain, np.inf) ** -2.0
        reference = (np.bincount(fields, variance) / np.maximum(np.bincount(fields, varies), 1))[fields]
    return np.where(varies, reference * gain**2, 1)


def ledoit_wolf(
    signals: Signals, segments: Sequence[Segment], covariance: Covariance, matrix: Floats, factors: Floats
) -> float:
    """Ledoit and Wolf's shrinkage of the lag matrix, for the standardised covariance ``matrix``.

    Its rows z are scaled so that the target is the identity. Each ‖z‖² is a moving sum, so they are never formed.
    """
    n_lags = len(signals.offsets)
    rescale = np.tile(1 / factors, n_lags)
    precision = covariance.column_gain**2 * rescale
    mean = covariance.input_mean
    fourth_powers = 0.0
    for chunk in (chunk for segment in segments for chunk in segment.chunks()):
        energy = precision[: len(factors)] @ reach(signals.inputs, chunk, signals.offsets) ** 2
        overlap = convolve(signals.inputs, chunk, signals.offsets, (precision * mean)[:, None])[0]
        norms = np.convolve(energy, np.ones(n_lags), "valid") - 2 * overlap + precision @ mean**2
        fourth_powers += norms @ norms / covariance.n_frames
    squared_norm = np.einsum("ij,ij,j->i", matrix, matrix, rescale) @ rescale
    return float(
        shrinkage.ledoit_wolf(np, squared_norm, fourth_powers, np.count_nonzero(precision), covariance.n_frames)
    )
