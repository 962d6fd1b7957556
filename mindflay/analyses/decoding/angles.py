"""Scores of decoded angles. Outputs are a cosine and a sine, or the responses of tuned channels."""

from typing import TYPE_CHECKING

import numpy as np

from mindflay.compute.arrays import Array, Floats
from mindflay.compute.solvers.iem import CENTRES, N_CHANNELS
from mindflay.compute.solvers.training import reciprocal
from mindflay.trials.targets import on_the_circle

if TYPE_CHECKING:
    from mindflay.analyses.decoding.metrics import Fold

OFFSETS = np.arange(1 - N_CHANNELS // 2, 1 + N_CHANNELS // 2) / N_CHANNELS
"""The points of a tuning curve, as shares of the period."""


def readout(n_outputs: int) -> Floats:
    """(2, output) weights that give a vector towards the decoded angle: for channels, their population vector."""
    return np.eye(2) if n_outputs == 2 else on_the_circle(CENTRES).T


def decoded_angles(outputs: Floats, period: float) -> Floats:
    """(trial, 1, time) angles from 0 to ``period``, for (trial, output, time) outputs."""
    vectors = readout(outputs.shape[1]) @ outputs
    radians = np.arctan2(vectors[:, 1:], vectors[:, :1])
    return np.asarray(radians / (2 * np.pi) % 1 * period)


def _unit_vectors(fold: "Fold") -> tuple[Array, Array]:
    """(…, 2, trial) towards the decoded and the true angles."""
    arrays = fold.arrays
    xp = arrays.xp
    vectors = xp.astype(fold.outputs, xp.float64)
    if vectors.shape[-2] > 2:
        vectors = arrays.asarray(readout(vectors.shape[-2])) @ vectors
    squared_lengths = xp.sum(vectors * vectors, axis=-2, keepdims=True)
    decoded = vectors * xp.sqrt(reciprocal(arrays, squared_lengths))
    return decoded, arrays.asarray(np.ascontiguousarray(on_the_circle(fold.truth).mT))


def raw_cosine(fold: "Fold") -> Array:
    """The mean cosine of the error. Always guessing the commonest angle scores above 0."""
    xp = fold.arrays.xp
    decoded, true = _unit_vectors(fold)
    return xp.sum(decoded * true, axis=(-2, -1)) / true.shape[-1]


def cosine(fold: "Fold") -> Array:
    """(c − c₀) / (1 − c₀), as in Cohen's κ: c is the mean cosine of the error, and c₀ that of all pairings of a
    decoded with a true angle. So it is 0 on noise and 1 without error, however the angles are distributed."""
    xp = fold.arrays.xp
    decoded, true = _unit_vectors(fold)
    observed = xp.sum(decoded * true, axis=(-2, -1)) / true.shape[-1]
    by_chance = xp.sum(xp.mean(decoded, axis=-1) * xp.mean(true, axis=-1), axis=-1)
    return (observed - by_chance) * reciprocal(fold.arrays, 1 - by_chance)


def tuning(fold: "Fold") -> Array:
    """(…, offset) mean response at each offset from the true angle, less that of all pairings of trials.

    Between the channels' centres the responses are interpolated by their Fourier series.
    """
    xp = fold.arrays.xp
    distances = 2 * np.pi * OFFSETS[:, None, None] - CENTRES[:, None] + fold.truth
    harmonics = np.fft.fftfreq(N_CHANNELS, 1 / N_CHANNELS)
    interpolation = np.cos(distances[..., None] * harmonics).mean(axis=-1)  # (offset, channel, trial)
    centred = (interpolation - interpolation.mean(axis=-1, keepdims=True)) / len(fold.truth)
    weights = fold.arrays.asarray(np.ascontiguousarray(centred.reshape(len(OFFSETS), -1).T))
    responses = xp.reshape(xp.astype(fold.outputs, xp.float64), (*fold.outputs.shape[:-2], -1))
    return responses @ weights
