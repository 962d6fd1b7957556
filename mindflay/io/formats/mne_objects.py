"""Convert MNE's objects to `Epochs`."""

import json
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

from mindflay.compute.limits import require_memory
from mindflay.data.accounts import leave_out, note
from mindflay.data.channels import type_from_name
from mindflay.data.epochs import Channels, Epochs, join_trials, marker_table, trial_table
from mindflay.errors import DataError, listing
from mindflay.io.inputs.bids import bad_channels
from mindflay.io.inputs.option_use import acted
from mindflay.io.safety import note_input
from mindflay.options import Reading
from mindflay.preprocessing.mne_log import MNE_LOCK, quiet_mne

_UNIT_NAMES = {FIFF.FIFF_UNIT_V: "V", FIFF.FIFF_UNIT_T: "T", FIFF.FIFF_UNIT_T_M: "T/m", FIFF.FIFF_UNIT_V_M2: "V/m²"}
_SIGNS_OF_A_CUT = ("Invalid tag", "does not match the file size")
# MNE's warnings about names of files, dates, persons and filter settings, none of which bears on an analysis.
_HARMLESS = re.compile(
    r"naming conventions|meas(urement)?[ _]date|patient|birthday|(high|low) ?-?pass|software filter"
    r"|Physical range is not defined|Consider setting the channel types|Not setting positions?|Fiducial point"
    r"|expanding outside the data range|unit for channel|No coordinate information|No PNT file exists",
    re.IGNORECASE,
)
_DROP_CAUSES = {
    "IGNORED": "not chosen",
    "NO_DATA": "outside the recording",
    "TOO_SHORT": "outside the recording",
    "EQUALIZED_COUNT": "to equalize counts",
    "USER": "by the user",
}
UNLABELLED = "unlabelled"


@contextmanager
def reading_with_mne(path: Path) -> Iterator[None]:
    """`quiet_mne` for opening a file, with MNE's warnings kept as notes.

    MNE only warns about a file that is cut short, and returns what is left.
    """
    caught: list[str] = []
    reader = threading.get_ident()

    def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if threading.get_ident() == reader and issubclass(category, RuntimeWarning):
            caught.append(str(message))

    with MNE_LOCK, mne.use_log_level("warning"), warnings.catch_warnings(action="always"):
        warnings.showwarning = keep
        mne.utils.logger.disabled = True
        try:
            yield
        finally:
            mne.utils.logger.disabled = False
            if any(sign in text for text in caught for sign in _SIGNS_OF_A_CUT):
                raise DataError("It is cut short or damaged. Copy or export it again.")
    for text in dict.fromkeys(caught):
        if text.startswith("Omitted"):
            count = text.split()[1]
            note(
                f"{path.name}: {count} of its events lie outside the samples. Check that the file is complete.",
                warning=True,
            )
        elif not _HARMLESS.search(text):
            without_folder = text.replace(str(path.absolute()), path.name)
            note(f"MNE, on reading {path.name}: {without_folder}", warning=True)


def unescaped(text: str) -> str:
    """Restore the characters that FIF cannot hold, which MNE writes as ``&#955;`` and mindflay as ``&#955#``."""
    return re.sub(r"&#(\d{2,6})[;#]", lambda match: chr(int(match[1])), text)


def _info_as_json(info: mne.Info) -> str:
    return json.dumps(info.to_json_dict())


def _channel_type(info: mne.Info, index: int) -> str:
    """The name decides where the stored kind or unit makes no sense, or where EEG is only MNE's default."""
    by_name = type_from_name(info["ch_names"][index])
    with suppress(ValueError, KeyError):
        stored = str(mne.channel_type(info, index))
        return "misc" if stored == "eeg" and by_name == "misc" else stored
    return by_name or "misc"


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


def require_processed(info: mne.Info, reading: Reading) -> None:
    """Refuse data that were recorded with internal active shielding and have not been through MaxFilter."""
    acted("--allow-maxshield")
    if not info.get("maxshield"):
        return
    cause = "It was recorded with internal active shielding (MaxShield), which distorts MEG until it is processed."
    if not reading.allow_maxshield:
        raise DataError(f"{cause} Run MaxFilter or MNE's maxwell_filter on it, or give --allow-maxshield.")
    note(cause, warning=True)


def _projected(data: Any, info: mne.Info, path: Path | None) -> tuple[Any, mne.Info]:
    """(trial, channel, time) ``data`` and their info after any pending projectors. Neither argument is changed.

    A projector leaves bad channels out, so those that BIDS marks for ``path`` must be known first.
    """
    pending = [projector["desc"] for projector in info["projs"] if not projector["active"]]
    if not pending:
        return data, info
    marked = bad_channels(path) if path else frozenset()
    identity = np.eye(len(info["ch_names"]))
    with quiet_mne():
        probe = mne.EvokedArray(identity.copy(), info)
        probe.info["bads"] = [name for name in info["ch_names"] if name in info["bads"] or unescaped(name) in marked]
        matrix = probe.apply_proj().data
    if np.array_equal(matrix, identity):
        return data, probe.info
    note(f"Pending projectors were applied: {listing(pending, 4)}.")
    return matrix.astype(data.dtype) @ data, probe.info


def _assemble(
    source: Any, data: Any, path: Path | None, metadata: pd.DataFrame | None = None, **trial_columns: Any
) -> Epochs:
    """The one way from any of MNE's objects to `Epochs`. ``path`` is the file that it was opened from, if any."""
    if np.iscomplexobj(data):
        raise DataError("The samples are complex numbers. Take their magnitude or real part first.")
    data, info = _projected(data, source.info, path)
    n_times = data.shape[2]
    sfreq = float(info["sfreq"])
    # For the times of continuous data, MNE would load Numba, which takes half a second.
    times = np.arange(n_times) / sfreq if isinstance(source, mne.io.BaseRaw) else source.times[:n_times]
    return Epochs(
        data=data,
        times=np.array(times, dtype=np.float64),
        sfreq=sfreq,
        channels=channels_from_info(info),
        trials=trial_table(len(data), n_times, **trial_columns),
        metadata=_own_columns(pd.DataFrame(metadata)),
        mne_info=partial(_info_as_json, info),
    )


def list_dropped(source: Any) -> None:
    """List the events whose epochs MNE has dropped, by their place in its drop log and their first cause."""
    by_cause: dict[str, list[int]] = {}
    channels = set(source.ch_names)
    for number, causes in enumerate(source.drop_log):
        if causes:
            cause = "by amplitude" if causes[0] in channels else _DROP_CAUSES.get(causes[0], causes[0])
            by_cause.setdefault(cause, []).append(number)
    for cause, numbers in by_cause.items():
        leave_out("event", numbers, f"dropped earlier in MNE: {cause}")


def from_mne_epochs(source: Any, data: Any = None, path: Path | None = None) -> Epochs:
    """``data`` stands in for the samples, where they have been read some other way."""
    if data is None:
        with quiet_mne():
            data = source.get_data(copy=False)
    list_dropped(source)
    names = {code: "" if name == UNLABELLED else unescaped(name) for name, code in source.event_id.items()}
    onsets, _, codes = source.events.T
    events = [names.get(code, str(code)) for code in codes]
    return _assemble(source, data, path, source.metadata, event=events, code=codes, onset=onsets)


def _from_mne_average(average: Any, path: Path | None, number: int) -> Epochs:
    name = unescaped(average.comment or "")
    n_averaged = max(1, round(average.nave))
    return _assemble(average, average.data[None], path, event=name, n_averaged=n_averaged, number=number)


def from_mne_averages(evokeds: Sequence[Any], path: Path | None = None) -> Epochs:
    """One trial for each average, labelled with its comment. MNE keeps standard errors in the same kind of object."""
    averages = {number: each for number, each in enumerate(evokeds) if each.kind == "average"}
    if not averages:
        raise DataError("It holds standard errors but no averages. Give the averages themselves.")
    leave_out("trial", (n for n in range(len(evokeds)) if n not in averages), "a standard error, not an average")
    parts = [_from_mne_average(each, path, number) for number, each in averages.items()]
    joined = join_trials(parts, [f"Average '{each.comment}'" for each in averages.values()])
    return replace(joined, trials=joined.trials.assign(recording=0))


def _from_mne_raw(raw: Any, data: Any, path: Path | None = None) -> Epochs:
    notes = raw.annotations
    names = list(map(unescaped, notes.description))
    markers = marker_table(notes.onset - raw.first_time, notes.duration, names, map(dict, notes.extras))
    return replace(_assemble(raw, data[None], path, onset=raw.first_samp), markers=markers)


def from_mne_file(raw: Any, path: Path) -> Epochs:
    """Load the continuous recording that was opened from ``path``, which may be a folder."""
    for file in map(Path, filter(None, raw.filenames)):
        is_beside = file.parent.resolve() in (path.parent.resolve(), path.resolve().parent)
        if not (is_beside or file.parent.resolve().is_relative_to(path.resolve())):
            raise DataError(f"It points to {file} in another folder, which mindflay does not follow. Put it beside it.")
        note_input(file)
    require_memory(
        16 * len(raw.ch_names) * int(raw.n_times), "Its content", "If it is not damaged, split it into runs."
    )
    return _from_mne_raw(raw, raw.get_data(), path)  # This logs nothing, so other threads need not wait.


def from_mne(source: Any, reading: Reading) -> Epochs:
    """Convert ``mne.Epochs``, an ``Evoked`` or a list of them, or a ``Raw``, which becomes one long trial."""
    items = source if isinstance(source, Sequence) else [source]
    if hasattr(items[0], "freqs") and hasattr(items[0], "times"):
        from mindflay.io.formats.mne_power import from_mne_power

        return from_mne_power(items)
    if not isinstance(items[0], mne.BaseEpochs | mne.io.BaseRaw | mne.Evoked):
        raise DataError(
            f"MNE's {type(items[0]).__name__} holds no sensor waveforms, and spectra "
            "are not read. Give the Epochs, Evoked or Raw that it was made from."
        )
    require_processed(items[0].info, reading)
    if isinstance(source, mne.BaseEpochs):
        return from_mne_epochs(source)
    if isinstance(source, mne.io.BaseRaw):
        with quiet_mne():
            data = source.get_data()
        return _from_mne_raw(source, data)
    return from_mne_averages(items)


def are_subjects(evokeds: Sequence[Any]) -> bool:
    """Whether a list has one average for each subject, rather than one subject's conditions.

    Subjects share the comment, and conditions the measurement. Where the two signs disagree, the user must say.
    """
    averages = [each for each in evokeds if getattr(each, "kind", "average") == "average"]
    # MNE names a pooled average by each event's share of the trials, which differs between subjects.
    comments = {re.sub(r"[\d.]+ × ", "", each.comment or "") for each in averages}
    origins = {(each.info["meas_date"], str(each.info["subject_info"])) for each in averages}
    if len(averages) < 2 or (len(comments) == len(averages) and len(origins) == 1):
        return False
    is_one_measurement = len(origins) == 1 and averages[0].info["meas_date"] is not None
    if len(comments) == 1 and not is_one_measurement and len(averages) == len(evokeds):
        return True
    raise DataError(
        f"These {len(averages)} averages ({listing(sorted(comments), 4)}) could be subjects or conditions. "
        "Give one list for each subject: [[a], [b]] for two subjects, or [[a, b]] for one."
    )
