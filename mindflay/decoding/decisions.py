"""Each trial's decision values, with what identifies the trial and the user's own columns."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from mindflay.epochs import Epochs


def decision_variables(
    values: NDArray[np.float64], epochs: Epochs, rows: NDArray[np.intp], truth: NDArray[Any]
) -> xr.Dataset:
    """``decision(trial, [class,] time)`` and ``truth(trial)``, from ``values`` (trial, output, time) for ``rows``."""
    decision = (("trial", "class", "time"), values) if values.shape[1] > 1 else (("trial", "time"), values[:, 0])
    numbers = epochs.trials["number"].to_numpy()[rows]
    recordings = pd.factorize(epochs.trials["file"])[0][rows]
    sizes = pd.Series(numbers).groupby(recordings).max() + 1
    starts = (sizes.cumsum() - sizes).loc[recordings].to_numpy()
    variables = {"decision": decision, "truth": ("trial", np.asarray(truth, dtype=float))}
    return xr.Dataset(variables, {"trial": starts + numbers}).sortby("trial")
