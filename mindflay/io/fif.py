"""FIF files of epochs, averages or continuous data, through MNE."""

from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import xarray as xr

from mindflay.epochs import Channels, Epochs, trial_table
from mindflay.errors import DataError, UsageError
from mindflay.io.fif_remarks import add_remarks, with_remarks
from mindflay.io.mne_export import event_samples, to_mne
from mindflay.io.mne_objects import from_mne, from_mne_epochs, from_mne_file, quiet_mne, reading_with_mne
from mindflay.io.safety import note_input, reading_file
from mindflay.limits import require_memory
from mindflay.options import Reading

_TAG_HEADER_BYTES = 16


def _open(path: Path) -> Any:
    """MNE's epochs without their samples, averages, or continuous data, whichever the file holds."""
    for read_as in (
        partial(mne.read_epochs, preload=False, proj=False),
        mne.read_evokeds,
        partial(mne.io.read_raw_fif, allow_maxshield=True),
    ):
        try:
            if not isinstance(stored := read_as(path), list) or stored:
                return stored
        except ValueError as error:
            if not str(error).startswith(("Could not find", "No raw data")):
                raise
    raise DataError("It holds no epochs, averages or continuous data. Give the file of a recording.")


def _samples(stored: Any) -> Any:
    """The samples at the place where MNE found them, in their stored precision.

    MNE's own loading widens them to double and copies them three times, all while other threads must wait.
    """
    parts = stored._raw
    shape = (len(stored), len(stored.ch_names), len(stored.times))
    dtype = np.result_type(*(part.fmt for part in parts)).newbyteorder("=")
    require_memory(dtype.itemsize * np.prod(shape, dtype=float), "Its content", "Split it into runs.")
    data = np.empty(shape, dtype)
    trials = iter(data)
    for part in parts:
        note_input(part.fid.name)
        part.fid.seek(part.data_tag.pos + _TAG_HEADER_BYTES)
        stored_trial, calibration = np.empty(shape[1:], part.fmt), part.cals.astype(dtype)
        for _ in part.event_samps:
            if part.fid.readinto(stored_trial.reshape(-1).view(np.uint8)) < stored_trial.nbytes:
                raise DataError("It is cut short. Copy or export it again.")
            np.multiply(stored_trial, calibration, out=next(trials))
    return data


def _from_epochs(stored: Any) -> Epochs:
    data = _samples(stored)
    if not all(projector["active"] for projector in stored.info["projs"]):
        with quiet_mne():
            projector = stored.apply_proj()._projector
        data = data if projector is None else projector.astype(data.dtype) @ data
    return from_mne_epochs(stored, data)


def read(path: Path, reading: Reading) -> Epochs:
    """Read by content, whatever the name ends in. Projectors that are not yet applied are applied."""
    if not path.suffix:
        raise DataError("MNE cannot open a FIF file that has no suffix. Give it a name that ends in .fif.")
    with reading_with_mne(path):
        stored = _open(path)
    if isinstance(stored, mne.BaseEpochs):
        return with_remarks(_from_epochs(stored), stored.info["description"])
    if isinstance(stored, mne.io.BaseRaw):
        return with_remarks(from_mne_file(stored, path), stored.info["description"])
    if not (averages := [evoked for evoked in stored if evoked.kind == "average"]):
        raise DataError("It holds standard errors but no averages. Save the averages themselves.")
    return with_remarks(from_mne(averages), averages[0].info["description"])


def next_part(path: Path) -> Path | None:
    """The file in which a split recording continues."""
    from mne._fiff.open import _get_next_fname, fiff_open

    with reading_file(path, "fif"), quiet_mne():
        file, tree, _ = fiff_open(path)
        with file:
            following: Path | None = _get_next_fname(file, path, tree)
    return following


def write(epochs: Epochs, path: Path) -> None:
    converted, recording_starts = to_mne(epochs), event_samples(epochs)[1]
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
    times, channels = maps["time"].values, Channels.from_coords(result)
    sfreq = (len(times) - 1) / (times[-1] - times[0]) if maps["time"].attrs.get("units") != "samples" else None
    trials = trial_table(len(names), len(times), event=names, n_averaged=n_subjects)
    write(Epochs(maps.values.reshape(-1, *maps.shape[-2:]), times, sfreq, channels, trials), path)
