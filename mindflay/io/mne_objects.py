"""Convert MNE's objects to `Epochs`."""

import json
import logging
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from mne.io.constants import FIFF

from mindflay.channels import type_from_name
from mindflay.epochs import Channels, Epochs, join_trials, marker_table, trial_table
from mindflay.errors import DataError
from mindflay.io.safety import note_input
from mindflay.limits import require_memory

_UNIT_NAMES = {FIFF.FIFF_UNIT_V: "V", FIFF.FIFF_UNIT_T: "T", FIFF.FIFF_UNIT_T_M: "T/m", FIFF.FIFF_UNIT_V_M2: "V/m²"}
_SIGNS_OF_A_CUT = ("Invalid tag", "does not match the file size")
UNLABELLED = "unlabelled"
_mne_lock = threading.RLock()
log = logging.getLogger("mindflay")


@contextmanager
def quiet_mne() -> Iterator[None]:
    """Silence MNE. Its log level is global, so threads take turns."""
    with _mne_lock, mne.use_log_level("critical"), warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def reading_with_mne(path: Path) -> Iterator[None]:
    """`quiet_mne` for opening a file. MNE only warns about a file that is cut short, and returns what is left."""
    with _mne_lock, mne.use_log_level("warning"), warnings.catch_warnings(record=True, action="always") as caught:
        mne.utils.logger.disabled = True
        try:
            yield
        finally:
            mne.utils.logger.disabled = False
            if any(sign in str(warning.message) for warning in caught for sign in _SIGNS_OF_A_CUT):
                raise DataError("It is cut short or damaged. Copy or export it again.")
    if any(str(warning.message).startswith("Omitted") for warning in caught):
        log.warning("%s: Some of its events lie outside the samples. Check that the file is complete.", path)


def unescaped(text: str) -> str:
    """Restore the characters that FIF cannot hold, which MNE writes as ``&#955;`` and mindflay as ``&#955#``."""
    return re.sub(r"&#(\d{2,6})[;#]", lambda match: chr(int(match[1])), text)


def _info_as_json(info: mne.Info) -> str:
    return json.dumps(info.to_json_dict())


def _channel_type(info: mne.Info, index: int) -> str:
    """A channel whose stored kind or unit makes no sense is typed by its name."""
    with suppress(ValueError, KeyError):
        return str(mne.channel_type(info, index))
    return type_from_name(info["ch_names"][index]) or "misc"


def channels_from_info(info: mne.Info) -> Channels:
    positions = np.array([channel["loc"][:3] for channel in info["chs"]], dtype=np.float64)
    positions[~positions.any(axis=1)] = np.nan
    return Channels(
        names=tuple(map(unescaped, info["ch_names"])),
        types=tuple(_channel_type(info, index) for index in range(len(positions))),
        units=tuple(_UNIT_NAMES.get(channel["unit"], "") for channel in info["chs"]),
        positions=positions,
        bads=frozenset(map(unescaped, info["bads"])),
    )


def _own_columns(metadata: pd.DataFrame) -> pd.DataFrame:
    """Columns with text for names, and with text in place of any list, which could not be compared or counted."""
    table = metadata.reset_index(drop=True).rename(columns=lambda name: unescaped(str(name)))
    mixed = [name for name, dtype in table.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
    return table.assign(
        **{name: table[name].map(lambda x: x if pd.api.types.is_scalar(x) else str(x)) for name in mixed}
    )


def _assemble(source: Any, data: Any, metadata: pd.DataFrame | None = None, **trial_columns: Any) -> Epochs:
    if np.iscomplexobj(data):
        raise DataError("The samples are complex numbers. Take their magnitude or real part first.")
    n_times, sfreq = data.shape[2], float(source.info["sfreq"])
    # For the times of continuous data, MNE would load Numba, which takes half a second.
    times = np.arange(n_times) / sfreq if isinstance(source, mne.io.BaseRaw) else source.times[:n_times]
    return Epochs(
        data=data,
        times=np.array(times, dtype=np.float64),
        sfreq=sfreq,
        channels=channels_from_info(source.info),
        trials=trial_table(len(data), n_times, **trial_columns),
        metadata=_own_columns(pd.DataFrame(metadata)),
        mne_info=partial(_info_as_json, source.info),
    )


def from_mne_epochs(source: Any, data: Any = None) -> Epochs:
    """``data`` stands in for the samples, where they have been read some other way."""
    if data is None:
        with quiet_mne():
            data = source.get_data(copy=False)
    names = {code: "" if name == UNLABELLED else unescaped(name) for name, code in source.event_id.items()}
    onsets, _, codes = source.events.T
    events = [names.get(code, str(code)) for code in codes]
    return _assemble(source, data, source.metadata, event=events, code=codes, onset=onsets)


def from_mne_averages(averages: Sequence[Any]) -> Epochs:
    """One trial for each average, labelled with its comment."""
    parts = [
        _assemble(each, each.data[None], event=unescaped(each.comment or ""), n_averaged=max(1, round(each.nave)))
        for each in averages
    ]
    joined = join_trials(parts, [f"Average '{average.comment}'" for average in averages])
    return replace(joined, trials=joined.trials.assign(recording=0))


def _from_mne_raw(raw: Any, data: Any) -> Epochs:
    notes = raw.annotations
    names = list(map(unescaped, notes.description))
    markers = marker_table(notes.onset - raw.first_time, notes.duration, names, map(dict, notes.extras))
    return replace(_assemble(raw, data[None], onset=raw.first_samp), markers=markers)


def from_mne_file(raw: Any, path: Path) -> Epochs:
    """Load the continuous recording that was opened from ``path``, and apply its projectors."""
    for file in filter(None, raw.filenames):
        if Path(file).parent.resolve() not in (path.parent.resolve(), path.resolve().parent):
            raise DataError(f"It points to {file} in another folder, which mindflay does not follow. Put it beside it.")
        note_input(file)
    require_memory(
        16 * len(raw.ch_names) * int(raw.n_times), "Its content", "If it is not damaged, split it into runs."
    )
    with quiet_mne():
        raw.apply_proj()
    return _from_mne_raw(raw, raw.get_data())  # This logs nothing, so other threads need not wait.


def from_mne(source: Any) -> Epochs:
    """Convert ``mne.Epochs``, an ``Evoked`` or a list of them, or a ``Raw``, which becomes one long trial."""
    if isinstance(source, mne.BaseEpochs):
        return from_mne_epochs(source)
    if isinstance(source, mne.io.BaseRaw):
        with quiet_mne():
            return _from_mne_raw(source, source.get_data())
    return from_mne_averages(source if isinstance(source, Sequence) else [source])
