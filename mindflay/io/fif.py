"""FIF files of epochs, averages or continuous data, through MNE."""

from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
import xarray as xr

from mindflay.epochs import Channels, Epochs, trial_table
from mindflay.errors import DataError, UsageError
from mindflay.io.mne_objects import from_mne, from_mne_epochs, quiet_mne, to_mne
from mindflay.options import Reading


def read(path: Path, reading: Reading, header_only: bool = False) -> Epochs:
    """Read by content, whatever the name ends in. Projectors are applied, as MNE does by default."""
    with quiet_mne():
        try:
            stored = mne.read_epochs(path, preload=not header_only)
        except ValueError as error:
            if "Could not find" not in str(error):
                raise
            return _read_other(path)
    epochs = from_mne_epochs(stored, header_only)
    # MNE widens every sample to double. A file this small held single precision, which halves the memory.
    if path.suffix.lower() == ".fif" and path.stat().st_size < epochs.data.nbytes:
        return replace(epochs, data=epochs.data.astype(np.float32))
    return epochs


def _read_other(path: Path) -> Epochs:
    try:
        averages = [evoked for evoked in mne.read_evokeds(path) if evoked.kind == "average"]
    except ValueError as error:
        if "Could not find" not in str(error):
            raise
        return from_mne(mne.io.read_raw_fif(path, allow_maxshield=True))
    if not averages:
        raise DataError("It holds standard errors but no averages. Save the averages themselves.")
    return from_mne(averages)


def write(epochs: Epochs, path: Path) -> None:
    converted = to_mne(epochs)
    with quiet_mne():
        if epochs.is_average:
            mne.write_evokeds(path, converted)
        else:
            converted.save(path, fmt="single" if epochs.data.dtype == np.float32 else "double")


def write_result(result: xr.Dataset, path: Path) -> None:
    """Write channel × time maps as averages: one for each contrast, averaged over subjects."""
    maps = result[result.attrs["main_variable"]]
    if not {"channel", "time"} <= set(maps.dims) or maps.sizes["time"] < 2:
        raise UsageError(f"FIF holds channel × time maps, but '{maps.name}' has {maps.dims}. Write .nc instead.")
    n_subjects = maps.sizes.get("subject", 1)
    if "subject" in maps.dims:
        maps = maps.mean("subject")
    others = [dim for dim in maps.dims if dim not in ("channel", "time")]
    maps = maps.transpose(*others, "channel", "time")
    names = [
        "/".join(str(maps[dim].values[i]) for dim, i in zip(others, index, strict=True)) or str(maps.name)
        for index in np.ndindex(maps.shape[:-2])
    ]
    times, channels = maps["time"].values, Channels.from_coords(result)
    sfreq = (len(times) - 1) / (times[-1] - times[0]) if maps["time"].attrs.get("units") != "samples" else None
    trials = trial_table(len(names), len(times), event=names, n_averaged=n_subjects)
    write(Epochs(maps.values.reshape(-1, *maps.shape[-2:]), times, sfreq, channels, trials), path)
