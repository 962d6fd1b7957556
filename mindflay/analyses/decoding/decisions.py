"""Each trial's decision values, with what identifies the trial and the user's own columns."""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from mindflay.compute.arrays import Floats, Indices
from mindflay.data.epochs import Epochs, storable
from mindflay.data.results import TRIAL_COLUMN


def _trial_labels(trials: pd.DataFrame) -> NDArray[np.int64]:
    """Each trial's number, counted on through the subject's files. No selection changes it."""
    labels = trials["offset"] + trials["number"]
    if not labels.is_unique:  # Recordings that were joined by other means.
        sizes = labels.groupby(trials["recording"]).max() + 1
        labels += trials["recording"].map(sizes.cumsum() - sizes)
    return np.asarray(labels if labels.is_unique else trials.index, dtype=np.int64)


def _columns(trials: pd.DataFrame, metadata: pd.DataFrame) -> dict[str, Any]:
    """Variables ``trial_NAME``. The prefix keeps a user's column from replacing a variable of the result."""
    own = [(name, trials[name]) for name in ("file", "number", "event")]
    users = [(str(name), column) for name, column in metadata.items() if name != "subject"]
    variables: dict[str, Any] = {}
    for name, column in [*own, *users]:
        key = "trial_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        while key in variables:
            key += "_"
        variables[key] = "trial", storable(column), {"long_name": name, TRIAL_COLUMN: 1}
    return variables


def decision_variables(values: Floats, epochs: Epochs, rows: Indices, truth: NDArray[Any]) -> xr.Dataset:
    """``decision(trial, [class,] time)`` and ``truth(trial)``, with each trial's file, number, event and metadata.

    ``values`` (trial, output, time) and ``truth`` (trial,) belong to the ``rows`` of ``epochs``.
    """
    trials = epochs.trials.iloc[rows]
    decision = (("trial", "class", "time"), values) if values.shape[1] > 1 else (("trial", "time"), values[:, 0])
    variables = {"decision": decision, "truth": ("trial", np.asarray(truth, dtype=float))}
    columns = _columns(trials, epochs.metadata.iloc[rows])
    return xr.Dataset(variables | columns, {"trial": _trial_labels(trials)}).sortby("trial")
