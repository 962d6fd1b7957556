"""The structures of EEGLAB (``.set``) and ERPLAB (``.best``, ``.erp``), as pymatreader returns them."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from mindflay.compute.limits import require_memory
from mindflay.data.accounts import leave_out, note
from mindflay.data.channels import HEAD_RADIUS, Channels, stated_type, type_from_name, unique_names
from mindflay.data.epochs import Epochs, marker_table
from mindflay.data.names import as_name
from mindflay.errors import DataError, listing
from mindflay.io.safety import note_input

Structure = dict[str, Any]

_BOOKKEEPING = ["type", "latency", "epoch", "urevent", "duration"]
_TURN_TO_NOSE = {"+X": 1j, "+Y": 1, "-X": -1j, "-Y": -1}
_REJECTION_FIELD = re.compile(r"(ica)?rej(manual|thresh|const|jp|kurt|freq|global)")
_BOUNDARIES = ("boundary", "-99")


def _cell_value(value: Any) -> Any:
    """One number or text, None for MATLAB's ``[]``, and several values joined as tags."""
    if isinstance(value, str | int | float):
        return (value.strip() or None) if isinstance(value, str) else value
    items = np.asarray(value, dtype=object).ravel().tolist()
    if not items or isinstance(items[0], dict):
        return None
    return items[0] if len(items) == 1 else "/".join(map(as_name, items))


def _records(structures: Any, anchor: str) -> pd.DataFrame:
    """An array of structures as a table. ``anchor`` is a field that holds one value in each."""
    if isinstance(structures, list) and structures and isinstance(structures[0], dict):
        structures = {field: [each.get(field) for each in structures] for field in structures[0]}
    if not isinstance(structures, dict) or anchor not in structures:
        return pd.DataFrame({anchor: []})
    single = not isinstance(structures[anchor], list)
    fields = {name: [structures[name]] if single else structures[name] for name in sorted(structures)}
    return pd.DataFrame({name: list(map(_cell_value, values)) for name, values in fields.items()})


def _positions(locations: pd.DataFrame, nose: str) -> Any:
    """Head coordinates in metres, from Cartesian ones in any metric unit or else from the flat polar ones."""
    x, y, z, theta, radius = locations.reindex(columns=["X", "Y", "Z", "theta", "radius"]).to_numpy(float).T
    if np.isnan(x).all():
        around = np.sin(np.pi * radius) * np.exp(-1j * np.radians(theta))
        x, y, z = HEAD_RADIUS * np.array([around.real, around.imag, np.cos(np.pi * radius)])
    turned = (x + 1j * y) * _TURN_TO_NOSE.get(nose, 1j)
    positions = np.column_stack([turned.real, turned.imag, z])
    distances = np.linalg.norm(positions, axis=1)
    positions[~(distances > 0)] = np.nan
    if (distances > 0).any():
        positions /= 10 ** max(0, np.ceil(np.log10(distances[distances > 0].mean() / 0.25)))
    return positions


def located_channels(structure: Structure, n_channels: int) -> Channels:
    locations = _records(structure.get("chanlocs"), "labels")
    if locations.empty:
        return Channels.named(n_channels)
    names = unique_names([as_name(label) for label in locations["labels"]])
    details = structure.get("chaninfo")
    nose = as_name(_cell_value(details.get("nosedir"))) if isinstance(details, dict) else ""
    positions = _positions(locations, nose)
    stated = [stated_type(as_name(kind)) for kind in locations.get("type", [""] * len(names))]
    # EEGLAB's look-up of locations types and places every channel that it knows, eye channels too, as EEG. So the
    # name counts first, and a channel that the look-up passed over is no known electrode.
    is_placed = np.isfinite(positions).all(axis=1)
    was_looked_up = any(kind == "eeg" and placed for kind, placed in zip(stated, is_placed, strict=True))
    types = [
        type_from_name(name) or kind or ("misc" if was_looked_up and not placed else "eeg")
        for name, kind, placed in zip(names, stated, is_placed, strict=True)
    ]
    return Channels.named(names, types, positions=positions)


def _epochs(structure: Structure, samples: Any, labels: Any = None, metadata: Any = None) -> Epochs:
    """``samples`` are channel × time × trial in µV."""
    channels = located_channels(structure, len(samples))
    return Epochs.from_arrays(
        np.ascontiguousarray(samples.transpose(2, 0, 1)),
        labels,
        sfreq=float(structure["srate"]),
        first_time=float(structure.get("xmin", 0.0)),
        channels=channels.names,
        types=channels.types,
        units="uV",
        positions=channels.positions,
        metadata=metadata,
    )


def _samples(dataset: Structure, path: Path) -> Any:
    """The samples in the structure, or those of the file beside it: ``.fdt``, or the transposed ``.dat`` of old."""
    shape = int(dataset["nbchan"]), int(dataset["pnts"]), int(dataset.get("trials", 1))
    if not isinstance(dataset["data"], str):
        return np.reshape(dataset["data"], shape)
    # A renamed pair still names the old file, which may now belong to another recording.
    suffix = ".dat" if dataset["data"].lower().endswith(".dat") else ".fdt"
    named = [path.with_suffix(suffix), path.with_name(PureWindowsPath(dataset["data"]).name).with_suffix(suffix)]
    file = next((each for each in named if each.is_file()), None)
    if file is None:
        raise DataError(f"Its samples are in {named[1].name}, which is missing. Put that file beside it.")
    note_input(file)
    n_bytes = 4 * shape[0] * shape[1] * shape[2]
    if file.stat().st_size != n_bytes:
        raise DataError(f"{file.name} has {file.stat().st_size:,} bytes instead of {n_bytes:,}. Copy both files again.")
    require_memory(3 * n_bytes, "Its content", "Split it into runs.")
    samples = np.fromfile(file, "<f4")
    if suffix == ".dat":
        return samples.reshape(shape[0], shape[2], shape[1]).swapaxes(1, 2)
    return samples.reshape(shape, order="F")


def _own_fields(events: pd.DataFrame) -> pd.DataFrame:
    return events.drop(columns=_BOOKKEEPING, errors="ignore").dropna(axis=1, how="all").infer_objects()


def _epoch_of(events: pd.DataFrame, dataset: Structure) -> pd.Series:
    """Each event's epoch, from 0. Latencies count samples from 1, through all the epochs."""
    by_latency = (events["latency"].astype(float) - 0.5) // int(dataset["pnts"])
    stated = events["epoch"].astype(float) - 1 if "epoch" in events else by_latency
    return stated.fillna(by_latency).astype(int)


def _locking_events(events: pd.DataFrame, dataset: Structure, n_trials: int) -> pd.DataFrame:
    """For each epoch, its event nearest time 0. The others are listed."""
    epoch = _epoch_of(events, dataset)
    position = events["latency"].astype(float) - 1 - epoch * int(dataset["pnts"])
    distance = (position + dataset.get("xmin", 0) * dataset["srate"]).abs()
    nearest = distance.round(3).groupby(epoch).idxmin()
    leave_out("event", events.index.difference(nearest), "not the time-locking event of its epoch")
    return events.loc[nearest].set_axis(nearest.index).reindex(range(n_trials))


def _onsets(locking: pd.DataFrame, dataset: Structure) -> Any:
    """Samples of the events in the continuous recording, which the list of original events still knows."""
    original = _records(dataset.get("urevent"), "latency")["latency"]
    if "urevent" not in locking or original.empty:
        return -1
    latencies = original.reindex(pd.to_numeric(locking["urevent"], errors="coerce") - 1).to_numpy(float)
    return np.rint(latencies - 1).astype(np.int64) if np.isfinite(latencies).all() else -1


def _rejection(dataset: Structure) -> Structure:
    return dataset["reject"] if isinstance(dataset.get("reject"), dict) else {}


def _marks(dataset: Structure, events: pd.DataFrame, locking: pd.DataFrame) -> Any:
    """Why EEGLAB or ERPLAB's averager would leave each epoch out; empty for those that they would keep."""
    numbers = np.arange(len(locking))
    epoch = _epoch_of(events, dataset)
    is_artefact = np.zeros(len(numbers), bool)
    for method, flags in _rejection(dataset).items():
        if _REJECTION_FIELD.fullmatch(method) and np.size(flags) == len(numbers):
            is_artefact |= np.ravel(flags) > 0
    has_boundary = np.isin(numbers, epoch[events["type"].str.lower().isin(_BOUNDARIES)])
    is_invalid = np.zeros(len(numbers), bool)
    if "enable" in events and "bini" in events:  # ERPLAB's 0 is an event to ignore, and −1 one in invalid data.
        is_invalid = np.isin(numbers, epoch[events["enable"] == -1]) | (locking["enable"] == 0).to_numpy()
    reasons = ["marked as an artefact", "contains a boundary", "has an event that ERPLAB has disabled"]
    return np.select([is_artefact, has_boundary, is_invalid], reasons, "")


def _note_marked_components(dataset: Structure, path: Path) -> None:
    if count := np.count_nonzero(np.ravel(_rejection(dataset).get("gcompreject", ())) == 1):
        note(
            f"{path.name}: {count} ICA components are marked for rejection, but are still in the data. "
            "Remove them with EEGLAB's pop_subcomp.",
            warning=True,
        )


def _read_dataset(dataset: Structure, path: Path) -> Epochs:
    samples = _samples(dataset, path)
    n_trials = samples.shape[2]
    events = _records(dataset.get("event"), "latency")
    leave_out("event", np.flatnonzero(events["latency"].isna()), "has no latency")
    types = pd.Series([as_name(kind) for kind in events.get("type", [""] * len(events))], dtype=str)
    events = events.assign(type=types).dropna(subset="latency")
    _note_marked_components(dataset, path)
    if n_trials == 1 and not len(dataset.get("epoch", ())):
        epochs = _epochs(dataset, samples)
        times = epochs.times[0] + (events["latency"].to_numpy(float) - 1) / dataset["srate"]
        durations = events.reindex(columns=["duration"])["duration"].astype(float).fillna(0) / dataset["srate"]
        markers = marker_table(times, durations, events["type"], _own_fields(events))
        return replace(epochs, trials=epochs.trials.assign(onset=0), markers=markers)
    locking = _locking_events(events, dataset, n_trials)
    marks = _marks(dataset, events, locking)
    metadata = _own_fields(locking)
    # A run without marks gets the column too, so that one --where fits all runs and subjects.
    if _rejection(dataset) or (marks != "").any():
        metadata = metadata.assign(marked=(marks != "").astype(int))
    epochs = _epochs(dataset, samples, locking["type"], metadata)
    return replace(epochs, trials=epochs.trials.assign(onset=_onsets(locking, dataset), mark=marks))


def _bin_names(descriptions: Any, n_bins: int) -> list[str]:
    texts = descriptions if isinstance(descriptions, list) else np.atleast_1d(descriptions).tolist()
    given = dict(enumerate(as_name(_cell_value(text)) for text in texts))
    return unique_names([given.get(index) or f"bin{index + 1}" for index in range(n_bins)])


def _read_bins(best: Structure, path: Path) -> Epochs:
    stored = best["binwise_data"]["data"]
    shape = int(best["nbchan"]), int(best["pnts"])
    bins = [
        np.reshape(each, (*shape, np.size(each) // np.prod(shape)))
        for each in (stored if isinstance(stored, list) else [stored])
    ]
    counts = [each.shape[2] for each in bins]
    labels = np.repeat(_bin_names(best.get("bindesc", []), len(bins)), counts)
    numbers = np.repeat(np.arange(len(bins)) + 1, counts)
    epochs = _epochs(best, np.concatenate([each for each in bins if each.size], axis=2), labels, {"bin": numbers})
    if (repeated := pd.Series([hash(trial.tobytes()) for trial in epochs.data]).duplicated(keep=False)).any():
        shared = listing(dict.fromkeys(labels[repeated]))
        note(f"{path.name}: Bins {shared} share trials. Compare only separate bins, with --classes.", warning=True)
    return replace(epochs, sorted_by_class=True)


def _read_averages(erp: Structure, path: Path) -> Epochs:
    if "FFT" in as_name(_cell_value(erp.get("datatype"))):
        raise DataError("It holds spectra, not waveforms. Give the ERP set that they were made from.")
    samples = np.reshape(erp["bindata"], (int(erp["nchan"]), int(erp["pnts"]), -1))
    n_bins = samples.shape[2]
    epochs = _epochs(erp, samples, _bin_names(erp.get("bindescr", []), n_bins), {"bin": np.arange(n_bins) + 1})
    accepted = np.ravel(erp["ntrials"]["accepted"]).astype(np.int64)
    counts = np.maximum(1, accepted) if len(accepted) == n_bins else 1
    epochs = replace(epochs, trials=epochs.trials.assign(n_averaged=counts))
    # ERPLAB fills a bin that got no trial with zeros. A difference wave also counts none, but is not flat.
    return epochs.without(~epochs.data.any(axis=(1, 2)), "a bin without trials")


def reader_for(structure: Structure) -> Callable[[Structure, Path], Epochs] | None:
    """The function for this kind of structure, or None if it is neither EEGLAB's nor ERPLAB's."""
    readers = {"binwise_data": _read_bins, "bindata": _read_averages, "nbchan": _read_dataset}
    if not {"srate", "pnts"} <= structure.keys():
        return None
    return next((reader for field, reader in readers.items() if field in structure), None)


def read_structure(structure: Structure, path: Path) -> Epochs:
    reader = reader_for(structure)
    assert reader is not None
    return reader(structure, path)
