"""Turn a generator's components so that its weights are sparser, which changes no other term of the objective."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Floats

_MOST_SWEEPS = 20
_LEAST_GAIN = 1e-4
_QUARTER_TURN = np.pi / 2


def _best_angle(points: NDArray[np.complexfloating[Any]]) -> float:
    """The θ that minimises Σ |Re z e⁻ⁱᶿ| + |Im z e⁻ⁱᶿ|, for the smallest turn.

    The sum repeats every quarter turn and is concave between the angles that put a point on an axis,
    so running sums over those angles find the exact minimum.
    """
    angles = np.angle(points) % _QUARTER_TURN
    order = np.argsort(angles)
    directions = np.exp(1j * angles[order])
    passed = np.cumsum(np.abs(points)[order] * directions)
    sums = ((passed * (1 + 1j) + (passed[-1] - passed) * (1 - 1j)) * directions.conj()).real
    return float((angles[order[sums.argmin()]] + _QUARTER_TURN / 2) % _QUARTER_TURN - _QUARTER_TURN / 2)


def sparsest_rotation(generator: Floats) -> Floats:
    """GR for an orthogonal R that no turn of two components improves much in ‖GR‖₁."""
    rows = generator.T.copy()
    for _ in range(_MOST_SWEEPS):
        before = np.abs(rows).sum()
        for first, second in combinations(range(len(rows)), 2):
            points = rows[first] + 1j * rows[second]
            # With no turn to make, rounding must not disturb exact zeros.
            if points.any() and abs(angle := _best_angle(points[points != 0])) > 1e-12:
                turned = points * np.exp(-1j * angle)
                rows[first], rows[second] = turned.real, turned.imag
        if np.abs(rows).sum() >= (1 - _LEAST_GAIN) * before:
            break
    return rows.T
