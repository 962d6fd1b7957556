"""FIF files of epochs, averages or continuous data, through MNE."""

from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import xarray as xr

from mindflay.data.epochs import Channels, Epochs, trial_table
from mindflay.data.stored_power import require_waveforms
from mindflay.errors import DataError, UsageError
from mindflay.io.formats import fif_tags
from mindflay.io.formats.fif_remarks import add_remarks, with_remarks
from mindflay.io.formats.mne_export import event_samples, to_mne
from mindflay.io.formats.mne_objects import (
    from_mne_averages,
    from_mne_epochs,
    from_mne_file,
    reading_with_mne,
    require_processed,
)
from mindflay.io.safety import reading_file
from mindflay.options import Reading
from mindflay.preprocessing.mne_log import quiet_mne


def _open(path: Path) -> Any:
    """MNE's epochs without their samples, averages, or continuous data, whichever the file holds."""
    for read_as in (
        partial(mne.read_epochs, preload=False, proj=False),
        partial(mne.read_evokeds, proj=False, allow_maxshield="yes"),
        partial(mne.io.read_raw_fif, allow_maxshield="yes"),
    ):
        try:
            if not isinstance(stored := read_as(path), list) or stored:
                return stored
        except ValueError as error:
            if not str(error).startswith(("Could not find", "No raw data")):
                raise
    raise DataError("It holds no epochs, averages or continuous data. Give the file of a recording.")


def _from_epochs(stored: Any, path: Path) -> Epochs:
    shape = (len(stored), len(stored.ch_names), len(stored.times))
    calibration = np.array([channel["cal"] * channel.get("scale", 1.0) for channel in stored.info["chs"]])
    return from_mne_epochs(stored, fif_tags.epoch_samples(path, shape, calibration), path)


def read(path: Path, reading: Reading) -> Epochs:
    """Read by content, whatever the name ends in."""
    if not path.suffix:
        raise DataError("MNE cannot open a FIF file that has no suffix. Give it a name that ends in .fif.")
    with reading_with_mne(path):
        stored = _open(path)
    info = stored[0].info if isinstance(stored, list) else stored.info
    require_processed(info, reading)
    if isinstance(stored, mne.BaseEpochs):
        return with_remarks(_from_epochs(stored, path), info["description"], stored.selection, len(stored.drop_log))
    epochs = from_mne_averages(stored, path) if isinstance(stored, list) else from_mne_file(stored, path)
    return with_remarks(epochs, info["description"], np.arange(len(epochs)), len(epochs))


def next_part(path: Path) -> Path | None:
    """The file in which a split recording continues."""
    with reading_file(path, "fif"):
        return fif_tags.next_part(path)


def write(epochs: Epochs, path: Path) -> None:
    require_waveforms(epochs)
    converted = to_mne(epochs)
    recording_starts = event_samples(epochs)[1]
    for each in converted if epochs.is_average else [converted]:
        add_remarks(each.info, epochs, recording_starts)
    with quiet_mne():
        if epochs.is_average:
            mne.write_evokeds(path, converted)
        else:
            converted.save(path, fmt="single" if epochs.data.dtype == np.float32 else "double")


def write_result(result: xr.Dataset, path: Path) -> None:
    """Write channel × time maps as averages: one for each contrast, averaged over subjects."""
    maps = result[result.attrs["main_variable"]]
    if maps.sizes.get("time") == 1:
        raise UsageError("FIF needs at least two times, to tell the sampling rate. Write .nc instead.")
    if not {"channel", "time"} <= set(maps.dims):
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
    times = maps["time"].values
    channels = Channels.from_coords(result)
    sfreq = (len(times) - 1) / (times[-1] - times[0]) if maps["time"].attrs.get("units") != "samples" else None
    trials = trial_table(len(names), len(times), event=names, n_averaged=n_subjects)
    write(Epochs(maps.values.reshape(-1, *maps.shape[-2:]), times, sfreq, channels, trials), path)
