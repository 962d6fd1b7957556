"""Recordings as labelled amplitudes, for tests and figures of ERPs, and for `fuse`."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.options import Selection
from mindflay.selection import class_codes, require_whole_trials, select


def checked_selection(epochs: Epochs, selection: Selection) -> tuple[Epochs, list[str]]:
    epochs, notes = select(epochs, selection)
    require_whole_trials(epochs)
    if not epochs.data.any():
        raise DataError("Every sample is zero. Export it again, or leave the file out.")
    return epochs, notes


def conditions(epochs: Epochs, selection: Selection) -> tuple[NDArray[np.intp], tuple[str, ...]]:
    """`class_codes`, or a single condition for trials that have no labels."""
    if selection.label or selection.classes or epochs.trials["event"].any() or epochs.markers is not None:
        return class_codes(epochs, selection.label, selection.classes)
    return np.zeros(len(epochs), np.intp), ("all trials",)


def amplitudes(values: NDArray[np.floating], dims: list[str], epochs: Epochs) -> xr.DataArray:
    """Label (…dims, channel, time) values with the axes of ``epochs``."""
    units = set(epochs.channels.units)
    coords = epochs.channels.to_coords() | {"time": ("time", epochs.times, {"units": epochs.time_unit})}
    attrs = {"long_name": "amplitude", "units": units.pop() if len(units) == 1 else "see channel_unit"}
    return xr.DataArray(values, coords, [*dims, "channel", "time"], "amplitude", attrs)


def trial_means(epochs: Epochs, members: NDArray[np.bool_]) -> tuple[NDArray[np.floating], NDArray[np.int64]]:
    """The mean (…, channel, time) of each set that ``members`` (…, trial) marks, and the trials (…) in it.

    Averages count by the trials that they hold.
    """
    weights = members * np.maximum(epochs.trials["n_averaged"].to_numpy(np.int64), 1)
    counts = weights.sum(axis=-1)
    return np.tensordot((weights / counts[..., None]).astype(epochs.data.dtype), epochs.data, 1), counts


def condition_means(epochs: Epochs, codes: NDArray[np.intp], names: Sequence[str]) -> xr.DataArray:
    """``amplitude(condition, channel, time)``."""
    means = trial_means(epochs, codes == np.arange(len(names))[:, None])[0]
    return amplitudes(means, ["condition"], epochs).assign_coords(condition=np.array(names, dtype=object))
