"""Convert between MNE's objects and `Epochs`."""

import json
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import mne
import numpy as np
import pandas as pd
from mne.io.constants import FIFF

from mindflay.epochs import Channels, Epochs, join_trials, trial_table
from mindflay.errors import DataError, listing
from mindflay.names import natural_key
from mindflay.selection import require_equal_lengths

_UNIT_NAMES = {FIFF.FIFF_UNIT_V: "V", FIFF.FIFF_UNIT_T: "T", FIFF.FIFF_UNIT_T_M: "T/m", FIFF.FIFF_UNIT_V_M2: "V/m²"}
_mne_lock = threading.RLock()


@contextmanager
def quiet_mne() -> Iterator[None]:
    """Silence MNE. Its log level is global, so threads take turns."""
    with _mne_lock, mne.use_log_level("critical"), warnings.catch_warnings(action="ignore"):
        yield


def _info_as_json(info: mne.Info) -> str:
    return json.dumps(info.to_json_dict())


def channels_from_info(info: mne.Info) -> Channels:
    positions = np.array([channel["loc"][:3] for channel in info["chs"]], dtype=np.float64)
    positions[~positions.any(axis=1)] = np.nan
    return Channels(
        names=tuple(info["ch_names"]),
        types=tuple(info.get_channel_types()),
        units=tuple(_UNIT_NAMES.get(channel["unit"], "") for channel in info["chs"]),
        positions=positions,
        bads=frozenset(info["bads"]),
    )


def _assemble(source: Any, data: Any, metadata: pd.DataFrame | None = None, **trial_columns: Any) -> Epochs:
    if np.iscomplexobj(data):
        raise DataError("The samples are complex numbers. Take their magnitude or real part first.")
    n_times = data.shape[2]
    return Epochs(
        data=data,
        times=np.array(source.times[:n_times], dtype=np.float64),
        sfreq=float(source.info["sfreq"]),
        channels=channels_from_info(source.info),
        trials=trial_table(len(data), n_times, **trial_columns),
        metadata=pd.DataFrame(metadata).reset_index(drop=True).rename(columns=str),
        mne_info=partial(_info_as_json, source.info),
    )


def from_mne_epochs(source: Any, header_only: bool = False) -> Epochs:
    with quiet_mne():
        data = np.empty((len(source), len(source.ch_names), 0)) if header_only else source.get_data(copy=False)
    names = {code: name for name, code in source.event_id.items()}
    onsets, _, codes = source.events.T
    events = [names.get(code, str(code)) for code in codes]
    return _assemble(source, data, source.metadata, event=events, code=codes, onset=onsets)


def from_mne_averages(averages: Sequence[Any]) -> Epochs:
    """One trial for each average, labelled with its comment."""
    parts = [
        _assemble(average, average.data[None], event=average.comment or "", n_averaged=max(1, round(average.nave)))
        for average in averages
    ]
    joined = join_trials(parts, [f"Average '{average.comment}'" for average in averages])
    return replace(joined, trials=joined.trials.assign(recording=0))


def from_mne(source: Any) -> Epochs:
    """Convert ``mne.Epochs``, an ``Evoked`` or a list of them, or a ``Raw``, which becomes one long trial."""
    if isinstance(source, mne.BaseEpochs):
        return from_mne_epochs(source)
    if isinstance(source, mne.io.BaseRaw):
        with quiet_mne():
            return _assemble(source, source.get_data()[None], onset=source.first_samp)
    return from_mne_averages(source if isinstance(source, Sequence) else [source])


def to_mne_info(channels: Channels, sfreq: float, stored: str | None = None) -> mne.Info:
    """Measurement info for these channels. ``stored`` is the JSON of the info that they were read with."""
    known_types = mne.io.get_channel_type_constants(include_defaults=True)
    types = [kind if kind in known_types else "misc" for kind in channels.types]
    with quiet_mne():
        info = mne.Info.from_json_dict(json.loads(stored)) if stored else None
        if info is not None and set(channels.names) <= set(info["ch_names"]):
            info = mne.pick_info(info, [info["ch_names"].index(name) for name in channels.names])
        if info is None or info["ch_names"] != list(channels.names) or info.get_channel_types() != types:
            info = mne.create_info(list(channels.names), sfreq, types)
        elif info["sfreq"] != sfreq:
            with info._unlock():  # MNE has no public way to change the rate of an Info alone.
                info["sfreq"], info["lowpass"] = sfreq, min(info["lowpass"], sfreq / 2)
        _place_sensors(info, channels)
    info["bads"] = [name for name in channels.names if name in channels.bads]
    return info


def _place_sensors(info: mne.Info, channels: Channels) -> None:
    located: Any = np.isfinite(channels.positions).all(axis=1)
    if np.allclose(channels_from_info(info).positions[located], channels.positions[located]):
        return
    electrodes = {
        name: position
        for name, kind, position, known in zip(channels.names, channels.types, channels.positions, located, strict=True)
        if known and kind in ("eeg", "ecog", "seeg", "dbs")
    }
    if electrodes:
        info.set_montage(mne.channels.make_dig_montage(electrodes, coord_frame="head"), on_missing="ignore")
    for index in np.flatnonzero(located):
        info["chs"][index]["loc"][:3] = channels.positions[index]


def _events(epochs: Epochs) -> tuple[Any, dict[str, int]]:
    """MNE's event array and codes. Stored codes and onsets are kept wherever MNE's rules allow."""
    trials = epochs.trials.assign(event=epochs.trials["event"].replace("", "unlabelled"))
    pairs = trials[["event", "code"]].drop_duplicates()
    event_id = {str(name): int(code) for name, code in pairs.to_numpy()}
    if not (pairs["event"].is_unique and pairs["code"].is_unique and pairs["code"].all()):
        event_id = {name: code for code, name in enumerate(sorted(event_id, key=natural_key), 1)}
    # Each recording starts after the last one ends, which keeps the recording order.
    ends = trials.groupby("recording")["onset"].max() + len(epochs.times)
    onsets = trials["onset"] + trials["recording"].map(ends.cumsum() - ends)
    if (trials["onset"] < 0).any() or not onsets.is_unique or onsets.max() >= 2**31:
        onsets = np.arange(len(epochs)) * len(epochs.times)
    return np.column_stack([onsets, np.zeros(len(epochs), int), trials["event"].map(event_id)]), event_id


def to_mne(epochs: Epochs) -> Any:
    """``mne.EpochsArray``, or a list of ``mne.EvokedArray`` for averages."""
    require_equal_lengths(epochs)
    if epochs.sfreq is None:
        raise DataError("MNE's formats need a sampling rate, and the data store none. Give --sfreq.")
    channels = epochs.channels
    described = zip(channels.names, channels.types, channels.units, strict=True)
    if unitless := [name for name, kind, unit in described if kind in ("eeg", "mag", "grad", "ecog") and not unit]:
        raise DataError(f"MNE's formats hold volts and teslas, but {listing(unitless, 3)} state no unit. Give --unit.")
    info = to_mne_info(channels, epochs.sfreq, epochs.mne_info() if epochs.mne_info else None)
    with quiet_mne():
        if epochs.is_average:
            return [
                mne.EvokedArray(data, info, epochs.times[0], comment=trial.event, nave=trial.n_averaged)
                for data, trial in zip(epochs.data, epochs.trials.itertuples(), strict=True)
            ]
        events, event_id = _events(epochs)
        metadata = None if epochs.metadata.columns.empty else epochs.metadata
        return mne.EpochsArray(epochs.data, info, events, epochs.times[0], event_id, metadata=metadata, proj=False)
