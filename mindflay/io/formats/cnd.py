"""Continuous-event Neural Data (CND): ``dataSubN.mat`` holds a subject's trials, and ``dataStim.mat`` their stimuli.

The trials of both are stored in one order, whatever the order in which they were heard.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mindflay.data.accounts import leave_out
from mindflay.data.channels import Channels, standard_type, unique_names
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name
from mindflay.errors import DataError, listing
from mindflay.io.formats import eeglab

Structure = dict[str, Any]

STIMULUS_FILE = "cnd_stimulus_file"
"""The metadata column that has the path of a subject's stimuli."""
PLACE = "cnd_trial"
"""The metadata column, from 1, that pairs a trial with its stimulus."""

_SUBJECT_FILE = re.compile(r"(?P<prefix>.*)dataSub(?P<number>\w*)\.mat", re.IGNORECASE)


def is_cnd(value: Any) -> bool:
    if not (isinstance(value, dict) and {"data", "fs"} <= value.keys()):
        return False
    has_features = "names" in value and isinstance(value["data"], list)
    return has_features or bool(value.keys() & {"dataType", "origTrialPosition", "stimIdxs", "condIdxs"})


def stimulus_files(path: Path) -> list[Path]:
    """Where the stimuli of a subject's file may be, its own first. Empty for a file of any other name."""
    parts = _SUBJECT_FILE.fullmatch(path.name)
    if parts is None:
        return []
    own, shared = f"dataStim{parts['number']}.mat", "dataStim.mat"
    return [path.with_name(name) for name in (parts["prefix"] + own, own, parts["prefix"] + shared, shared)]


def _cells(value: Any) -> list[Any]:
    """A cell with one element is read as that element."""
    return value if isinstance(value, list) else [value]


def _signals(cell: Any) -> Any:
    """time × channel, as (channel, time)."""
    return np.atleast_2d(np.asarray(cell).T)


def _columns(structure: Structure, n_trials: int) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for field, name in {"stimIdxs": "stimulus", "condIdxs": "condition", "origTrialPosition": "position"}.items():
        values = np.ravel(structure.get(field, []))
        if len(values) == n_trials:
            columns[name] = values.astype(int)
    names = list(map(as_name, _cells(structure.get("condNames", []))))
    if "condition" in columns and set(columns["condition"]) <= set(range(1, len(names) + 1)):
        columns["condition"] = [names[number - 1] for number in columns["condition"]]
    return pd.DataFrame(columns, index=pd.RangeIndex(n_trials))


def _feature_cells(structure: Structure, n_features: int) -> list[list[Any]]:
    """(feature, trial). Axes of length 1 were dropped in reading."""
    data = _cells(structure["data"])
    rows = list(map(_cells, data))
    if n_features == 1:
        return [[cell for row in rows for cell in row]]
    if len(rows) != n_features and len(rows[0]) == n_features:
        rows = [list(row) for row in zip(*rows, strict=True)]
    if len(rows) != n_features:
        raise DataError(f"It names {n_features} features, and holds {len(rows)}. Store them as features × trials.")
    return rows


def _read_stimuli(structure: Structure) -> Epochs:
    fields = unique_names(list(map(as_name, _cells(structure["names"]))))
    trials: list[Any] = []
    widths: list[int] = []
    for cells in zip(*_feature_cells(structure, len(fields)), strict=True):
        features = list(map(_signals, cells))
        widths = list(map(len, features))
        lengths = [feature.shape[1] for feature in features]
        if min(lengths) < 0.95 * max(lengths):
            raise DataError(
                f"The features of trial {len(trials) + 1} have {listing(lengths)} frames. Give them one length."
            )
        trials.append(np.vstack([feature[:, : min(lengths)] for feature in features]))
    names, types = [], []
    for field, width in zip(fields, widths, strict=True):
        names += [f"{field}_{band}" for band in range(1, width + 1)] if width > 1 else [field]
        types += [field] * width
    columns = _columns(structure, len(trials)).assign(**{PLACE: np.arange(1, len(trials) + 1)})
    return Epochs.from_arrays(trials, sfreq=float(structure["fs"]), channels=names, types=types, metadata=columns)


def _channels(structure: Structure, n_channels: int) -> Channels:
    channels = eeglab.located_channels(structure, n_channels)
    if len(channels) != n_channels:
        raise DataError(f"chanlocs has {len(channels)} channels, and the trials {n_channels}. Store time × channels.")
    stated = as_name(structure.get("dataType", "eeg"))
    kind = "mag" if stated.lower() == "meg" else standard_type(stated) or "eeg"
    return replace(channels, types=tuple(kind if each == "eeg" else each for each in channels.types))


def _read_neural(structure: Structure, path: Path) -> Epochs:
    cells = _cells(structure["data"])
    is_recorded = np.array([np.size(cell) > 0 for cell in cells])
    leave_out("trial", np.flatnonzero(~is_recorded), "empty in the file")
    if not is_recorded.any():
        raise DataError("All its trials are empty. Export it again.")
    columns = _columns(structure, len(cells))
    if "stimulus" not in columns:
        columns[PLACE] = np.arange(1, len(cells) + 1)
    if stimuli := next(filter(Path.is_file, stimulus_files(path)), None):
        columns[STIMULUS_FILE] = str(stimuli.absolute())
    if "extChan" in structure:
        leave_out("channel", ["extChan"], "external channels of a CND file")
    # Some datasets pad each trial with the samples before its stimulus.
    padding = int(np.max(structure.get("paddingStartSample", 0), initial=0))
    trials = [_signals(cell)[:, padding:] for cell in cells if np.size(cell)]
    channels = _channels(structure, len(trials[0]))
    epochs = Epochs.from_arrays(
        trials,
        sfreq=float(structure["fs"]),
        channels=channels.names,
        types=channels.types,
        positions=channels.positions,
        metadata=columns[is_recorded],
    )
    return replace(epochs, trials=epochs.trials.assign(number=np.flatnonzero(is_recorded)))


def read_structure(structure: Structure, path: Path) -> Epochs:
    """The stimuli, with a channel type for each feature, or one subject's trials."""
    return _read_stimuli(structure) if "names" in structure else _read_neural(structure, path)
