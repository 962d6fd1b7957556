"""Order in a sequence of trials."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def follows_neighbours(centred: NDArray[Any], z: float) -> bool:
    """Whether centred (trial, …) values have a lag-one autocorrelation over ``z`` standard errors, 1/√n each."""
    return bool((centred[1:] * centred[:-1]).sum() * np.sqrt(len(centred)) > z * (centred**2).sum())
