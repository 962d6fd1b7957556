"""An inverted encoding model for angles (Brouwer & Heeger, 2009; Foster et al., 2016).

Each feature is a mixture Z = C W of the responses C of tuned channels. W is fitted to the training set by least
squares, and its pseudo-inverse turns any trial's features back into channel responses.
"""

import numpy as np

from mindflay.compute.arrays import Floats
from mindflay.compute.solvers.problem import Problem, Solution, in_double

N_CHANNELS = 8
CENTRES = 2 * np.pi * np.arange(N_CHANNELS) / N_CHANNELS
"""The channels' preferred angles, in radians."""

_LEAST_RESPONSE = 1e-3
"""The responses sum to almost a constant, and few distinct angles span fewer directions still. Such directions fall
below this share of the strongest, and are not fitted."""


def channel_responses(angles: Floats) -> Floats:
    """(…, channel) responses |cos(Δ/2)|⁷ to angles in radians."""
    return np.asarray(np.abs(np.cos((angles[..., None] - CENTRES) / 2)) ** (N_CHANNELS - 1))


def _fit(problem: Problem) -> Solution:
    sets = problem.sets
    xp = sets.arrays.xp
    responses = channel_responses(problem.truth)
    mean_responses = sets.train @ responses / sets.train.sum(axis=1, keepdims=True)
    centred = (responses - mean_responses[:, None]) * sets.train[..., None]
    least_squares = sets.constant(np.linalg.pinv(centred, _LEAST_RESPONSE)[None])
    scale = problem.scale[:, :, None, :]
    mixing = sets.combine(least_squares) * scale
    weights = xp.linalg.pinv(mixing @ mixing.mT, rtol=1e-10) @ mixing * scale
    bias = sets.constant(mean_responses) - xp.vecdot(weights, sets.mean[:, :, None, :])
    return Solution(weights, bias)


def fit(problem: Problem) -> Solution:
    """The outputs are the channels' responses."""
    return in_double(_fit, problem)
