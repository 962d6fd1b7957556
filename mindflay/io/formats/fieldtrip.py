"""FieldTrip's raw and timelock structures, as pymatreader returns them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mindflay.data.accounts import note
from mindflay.data.channels import BRAIN_TYPES, MEG_UNITS, METRES, stated_type, type_from_name
from mindflay.data.epochs import Epochs, join_trials
from mindflay.data.names import as_name
from mindflay.data.stored_power import with_power
from mindflay.errors import DataError, listing

Structure = dict[str, Any]


def _sample_field(structure: Structure) -> str | None:
    """The field that holds waveforms, as opposed to spectra or statistics."""
    fields = ("trial", "individual", "avg") if "time" in structure and "freq" not in structure else ()
    return next((field for field in fields if field in structure), None)


def is_data(structure: Structure) -> bool:
    return "label" in structure and ("dimord" in structure or _sample_field(structure) is not None)


def elements(structure: Structure) -> Structure | list[Structure]:
    """An array of structures, which arrives as one structure of lists, as a list. A single one stays as it is."""
    labels = structure["label"]
    if not (isinstance(labels, list) and labels and isinstance(labels[0], list)):
        return structure
    return [dict(zip(structure, values, strict=True)) for values in zip(*structure.values(), strict=True)]


def _texts(cell: Any) -> list[str]:
    return [as_name(text) for text in ([cell] if isinstance(cell, str) else cell)]


def _by_label(structure: Structure, holder: str, field: str) -> dict[str, Any]:
    """What ``hdr``, ``elec``, ``grad`` or, without a ``holder``, the structure itself says about each channel."""
    described = structure.get(holder) if holder else structure
    if not isinstance(described, dict) or not {"label", field} <= described.keys():
        return {}
    values = described[field]
    if field == "chanpos":
        values = np.reshape(values, (-1, 3)) * METRES.get(as_name(described.get("unit")), np.nan)
        if as_name(described.get("coordsys")).lower() in ("ctf", "4d", "bti", "eeglab", "als"):
            values = values[:, [1, 0, 2]] * [-1, 1, 1]  # Their x points to the nose, and their y to the left.
    return dict(zip(_texts(described["label"]), values if field == "chanpos" else _texts(values), strict=False))


def _types(structure: Structure, names: list[str]) -> list[str]:
    """The first type that is stated, else the one that the name shows, else EEG.

    FieldTrip calls all channels of some systems ``unknown``. Beside sensors that it does know, those are not EEG.
    """
    texts: dict[str, str] = {}
    for holder in ("", "grad", "hdr", "elec"):
        for name, text in _by_label(structure, holder, "chantype").items():
            if not stated_type(texts.get(name, "")):
                texts[name] = text
    stated = {name: stated_type(text) for name, text in texts.items()}
    knows_sensors = not BRAIN_TYPES.isdisjoint(stated.values())
    return [
        stated.get(name) or type_from_name(name) or ("misc" if knows_sensors and name in stated else "eeg")
        for name in names
    ]


def _channels(structure: Structure) -> dict[str, Any]:
    names = _texts(structure["label"])
    types = _types(structure, names)
    # The units in grad and elec describe the sensor model, not the samples.
    units = _by_label(structure, "hdr", "chanunit") | _by_label(structure, "", "chanunit")
    positions = _by_label(structure, "elec", "chanpos") | _by_label(structure, "grad", "chanpos")
    return {
        "channels": names,
        "types": types,
        "units": [units.get(name, MEG_UNITS.get(kind, "")) for name, kind in zip(names, types, strict=True)],
        "positions": [positions.get(name, [np.nan] * 3) for name in names],
    }


def _trials(structure: Structure, n_channels: int) -> tuple[list[Any], list[Any]]:
    """Each trial's samples as (channel, time), and its times."""
    field = str(_sample_field(structure))
    samples = structure[field]
    times = structure["time"]
    if isinstance(samples, list):
        return [np.reshape(each, (n_channels, -1)) for each in samples], [np.ravel(each) for each in times]
    stated = as_name(structure.get(f"{field}dimord", structure.get("dimord")))
    if stated and not stated.endswith("chan_time"):
        raise DataError(f"Its dimord is '{stated}'. Permute the samples to rpt_chan_time.")
    trials = list(np.reshape(samples, (-1, n_channels, np.size(times))))
    return trials, [np.ravel(times)] * len(trials)


def _trial_information(structure: Structure, n_trials: int) -> pd.DataFrame:
    information = structure.get("trialinfo", np.empty(0))
    is_numeric = isinstance(information, np.ndarray | int | float) and np.asarray(information).dtype.kind in "fiu"
    if "trial" in structure and not is_numeric:
        note("Its trialinfo is no numeric matrix, and is not read. Export it, and give it with --metadata.")
    if "trial" not in structure or not is_numeric or not np.size(information):
        return pd.DataFrame()
    values = np.reshape(information, (n_trials, -1))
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


def _power_field(structure: Structure) -> str | None:
    """The field that holds power, or complex coefficients, over frequency and time."""
    fields = ("powspctrm", "fourierspctrm") if {"time", "freq"} <= structure.keys() else ()
    return next((field for field in fields if field in structure), None)


def _read_power(structure: Structure) -> Epochs:
    field = str(_power_field(structure))
    stated = as_name(structure.get(f"{field}dimord", structure.get("dimord")))
    has_tapers = stated.startswith("rpttap") and np.max(structure.get("cumtapcnt", 1)) > 1
    if has_tapers or stated not in (f"{trials}chan_freq_time" for trials in ("", "rpt_", "rpttap_")):
        raise DataError(
            f"Its dimord is '{stated}'. Give each subject's power as rpt_chan_freq_time or chan_freq_time, "
            "as ft_freqanalysis does with cfg.output = 'pow'."
        )
    frequencies = np.ravel(structure["freq"]).astype(float)
    shape = (-1, len(_texts(structure["label"])), len(frequencies), np.size(structure["time"]))
    power = np.reshape(structure[field], shape)
    # One frequency, read as waveforms, describes the trials, the channels and the times.
    described = {name: value for name, value in structure.items() if name not in ("freq", "dimord", "dof")}
    described["trial" if stated.startswith("rpt") else "avg"] = np.real(power[:, :, 0])
    return with_power(_read_structure(described), power, frequencies)


def read_structures(structures: dict[str, Structure]) -> Epochs:
    """One structure's events are its first column of ``trialinfo``. Several are conditions, named as the variables."""
    has_waveforms = any(map(_sample_field, structures.values()))
    wanted_field = _sample_field if has_waveforms else _power_field
    others = [name for name, each in structures.items() if not wanted_field(each)]
    structures = {name: each for name, each in structures.items() if name not in others}
    if not structures:
        raise DataError(
            "It holds FieldTrip spectra or statistics, but neither waveforms nor power over time. "
            "Give the raw or timelock data that they were made from."
        )
    if others:
        note(f"FieldTrip structures that hold no waveforms are not read: {listing(others)}.")
    if len(structures) > 1 and any(name.rpartition("/")[2].isdecimal() for name in structures):
        raise DataError(
            f"Its FieldTrip structures ({listing(structures, 4)}) could be runs, conditions or subjects. "
            "Choose one with --map data=NAME, or join runs with ft_appenddata."
        )
    parts = []
    for name, structure in structures.items():
        epochs = _read_structure(structure) if has_waveforms else _read_power(structure)
        named = len(structures) > 1 or epochs.is_average
        parts.append(replace(epochs, trials=epochs.trials.assign(event=name.rpartition("/")[2])) if named else epochs)
    try:
        joined = join_trials(parts, list(structures))
    except DataError as error:
        raise DataError(f"{error} Choose one variable with --map data=NAME.") from error
    return replace(joined, trials=joined.trials.assign(recording=0, number=np.arange(len(joined))))
