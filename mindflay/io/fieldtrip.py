"""FieldTrip's raw and timelock structures, as pymatreader returns them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mindflay.channels import MEG_UNITS, standard_type, type_from_name
from mindflay.epochs import Epochs, join_trials
from mindflay.errors import DataError
from mindflay.names import as_name

Structure = dict[str, Any]
_METRES = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001}


def is_data(structure: Structure) -> bool:
    return {"label", "time"} <= structure.keys() and ("trial" in structure or "avg" in structure)


def _texts(cell: Any) -> list[str]:
    return [as_name(text) for text in ([cell] if isinstance(cell, str) else cell)]


def _by_label(structure: Structure, holder: str, field: str) -> dict[str, Any]:
    """What ``hdr``, ``elec`` or ``grad`` says about each channel that it lists."""
    described = structure.get(holder)
    if not isinstance(described, dict) or not {"label", field} <= described.keys():
        return {}
    values = described[field]
    if field == "chanpos":
        values = np.reshape(values, (-1, 3)) * _METRES.get(as_name(described.get("unit")), np.nan)
        if as_name(described.get("coordsys")).lower() in ("ctf", "4d", "bti", "eeglab", "als"):
            values = values[:, [1, 0, 2]] * [-1, 1, 1]  # Their x points to the nose, and their y to the left.
    return dict(zip(_texts(described["label"]), values if field == "chanpos" else _texts(values), strict=False))


def _channels(structure: Structure) -> dict[str, Any]:
    names = _texts(structure["label"])
    stated = [_by_label(structure, holder, "chantype") for holder in ("grad", "hdr", "elec")]
    types = [
        next(filter(None, [*(standard_type(each.get(name, "")) for each in stated), type_from_name(name), "eeg"]))
        for name in names
    ]
    # The units in grad and elec describe the sensor model, not the samples. Only hdr describes those.
    units = _by_label(structure, "hdr", "chanunit")
    positions = _by_label(structure, "elec", "chanpos") | _by_label(structure, "grad", "chanpos")
    return {
        "channels": names,
        "types": types,
        "units": [units.get(name, MEG_UNITS.get(kind, "")) for name, kind in zip(names, types, strict=True)],
        "positions": [positions.get(name, [np.nan] * 3) for name in names],
    }


def _trials(structure: Structure, n_channels: int) -> tuple[list[Any], list[Any]]:
    """Each trial's samples and times."""
    samples, times = structure["trial" if "trial" in structure else "avg"], structure["time"]
    if isinstance(samples, list):
        return [np.reshape(each, (n_channels, -1)) for each in samples], [np.ravel(each) for each in times]
    trials = list(np.reshape(samples, (-1, n_channels, np.size(times))))
    return trials, [np.ravel(times)] * len(trials)


def _trial_information(structure: Structure, n_trials: int) -> pd.DataFrame:
    information = structure.get("trialinfo")
    if "trial" not in structure or not isinstance(information, np.ndarray | int | float) or not np.size(information):
        return pd.DataFrame()
    values = np.reshape(information, (n_trials, -1))
    if values.dtype.kind not in "fiu":
        return pd.DataFrame()
    return pd.DataFrame(values.astype(float)).rename(columns=lambda index: f"trialinfo_{index + 1}")


def _read_structure(structure: Structure) -> Epochs:
    channels = _channels(structure)
    samples, times = _trials(structure, len(channels["channels"]))
    longest = max(times, key=len)
    starts = [float(each[0]) for each in times]
    if len(longest) > 1 and np.ptp(starts) > 0.5 * (longest[1] - longest[0]):
        raise DataError(
            f"Its trials start at different times ({min(starts):g} to {max(starts):g} s). "
            "Cut them to a common window with ft_selectdata."
        )
    metadata = _trial_information(structure, len(samples))
    epochs = Epochs.from_arrays(samples, metadata.get("trialinfo_1"), times=longest, metadata=metadata, **channels)
    known: dict[str, Any] = {}
    if "trial" not in structure:
        known["n_averaged"] = max(1, int(np.max(structure.get("dof", 1))))
    elif np.size(structure.get("sampleinfo", ())) == 2 * len(samples):
        # The first sample of each trial is enough to order them, and unlike time 0 it is always recorded.
        known["onset"] = np.reshape(structure["sampleinfo"], (-1, 2))[:, 0].astype(np.int64) - 1
    return replace(epochs, trials=epochs.trials.assign(**known))


def read_structures(structures: dict[str, Structure]) -> Epochs:
    """One structure's events are its first column of ``trialinfo``. Several are conditions, named as the variables."""
    parts = []
    for name, structure in structures.items():
        epochs = _read_structure(structure)
        named = len(structures) > 1 or epochs.is_average
        parts.append(replace(epochs, trials=epochs.trials.assign(event=name)) if named else epochs)
    try:
        joined = join_trials(parts, list(structures))
    except DataError as error:
        raise DataError(f"{error} Choose one variable with --map data=NAME.") from error
    return replace(joined, trials=joined.trials.assign(recording=0))
