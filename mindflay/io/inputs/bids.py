"""The tables that BIDS keeps beside a recording, found by its rules of inheritance."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mindflay.data.accounts import note
from mindflay.data.channel_names import find_rows
from mindflay.data.channels import ELECTRODE_TYPES, OPTICAL_TYPES, stated_type, to_si
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name
from mindflay.errors import DataError, about, listing

_INDEXED = ("run", "split")
_VOLTAGE_TYPES = ELECTRODE_TYPES | {"eog", "ecg", "emg"}


def entities(name: str) -> dict[str, str]:
    """The ``key-label`` pairs of a file's name. An index is the same with or without its leading zeros."""
    pairs = (part.partition("-") for part in name.split("_")[:-1])
    return {key: label.lstrip("0") if key in _INDEXED else label for key, _, label in pairs}


def _levels(recording: Path) -> tuple[list[Path], bool]:
    """The folders whose tables may apply, nearest first, and whether the last is the root of a dataset."""
    folders = list(recording.absolute().parents[:4])
    for depth, folder in enumerate(folders, 1):
        if (folder / "dataset_description.json").is_file():
            return folders[:depth], True
    # Part of a dataset that was copied without its description.
    if not re.match(r"sub-[^_]+(_[a-z]+-[^_]+)*_[a-z]+\.", recording.name):
        return [], False
    for depth, folder in enumerate(folders[:3], 2):
        if recording.name.startswith(f"{folder.name}_") and folder.name.startswith("sub-"):
            return folders[:depth], False
    return folders[:1], False


def inherited(recording: Path, ending: str, free: Sequence[str] = ()) -> list[Path]:
    """The files that apply to a recording in the nearest folder that has any, the most specific only.

    A file applies if the recording has each of its entities, except those that are ``free``.
    """
    own = entities(recording.name).items()
    folders, in_dataset = _levels(recording)
    if ending == "events.tsv" and not in_dataset:
        return []  # Loose runs may well lie beside one table of them all.
    for folder in folders:
        candidates = sorted(folder.glob(f"*_{ending}")) + ([folder / ending] if in_dataset else [])
        keys = {
            path: {pair for pair in entities(path.name).items() if pair[0] not in free}
            for path in candidates
            if path.is_file() or path.is_symlink()
        }
        fitting = [path for path in keys if keys[path] <= own and (keys[path] or in_dataset)]
        if fitting:
            return [path for path in fitting if not any(keys[path] < keys[other] for other in fitting)]
    return []


def sidecar(recording: Path, kind: str) -> Path | None:
    """The ``_<kind>.tsv`` that is named after a recording or, in a BIDS dataset, the nearest that it inherits."""
    stem = Path(recording.name.removesuffix(".gz")).stem
    for base in (stem, re.sub(r"(_split-\d+)?[-_](i?eeg|meg|nirs|raw)$", "", stem)):
        if (path := recording.with_name(f"{base}_{kind}.tsv")).is_file():
            return path
    found = inherited(recording, f"{kind}.tsv", free=("space",) if kind == "electrodes" else ())
    if kind == "electrodes":
        # The same electrodes in several spaces. CapTrak's is the one that MNE and mindflay use.
        return min(found, key=lambda path: "_space-CapTrak_" not in path.name, default=None)
    if len(found) > 1:
        raise DataError(f"{listing(path.name for path in found)} all apply to it, and BIDS allows one. Merge them.")
    return found[0] if found else None


def _channel_table(path: Path) -> pd.DataFrame:
    """The columns ``name``, ``type`` and ``units`` as text, and ``bad``."""
    from mindflay.io.tables.reading import find_column, read_table

    table = read_table(path)
    with about(path):
        columns = {name: find_column(table, name) for name in ("name", "type", "units", "status")}
        if not columns["name"]:
            raise DataError(f"It has no column name, only {listing(table.columns)}. Add one.")
    texts = pd.DataFrame({name: table[column].map(as_name) if column else "" for name, column in columns.items()})
    texts = texts.assign(bad=texts["status"].str.lower() == "bad")
    return texts[~texts["name"].isin(["EDF Annotations", "BDF Annotations"])].reset_index(drop=True)


def bad_channels(recording: Path) -> frozenset[str]:
    """The names that the recording's ``channels.tsv`` marks as bad. Readers need them before they project."""
    if not (path := sidecar(recording, "channels")):
        return frozenset()
    table = _channel_table(path)
    return frozenset(table["name"][table["bad"]])


def _check_unmatched(table: pd.DataFrame, row_of: dict[int, int], channels: Sequence[str], path: Path) -> None:
    strays = table.drop(index=list(row_of.values()))
    unlisted = [name for index, name in enumerate(channels) if index not in row_of]
    if unlisted and strays["bad"].any():
        raise DataError(
            f"{path.name} marks {listing(strays['name'][strays['bad']], 4)} as bad, but the recording has no such "
            f"channel, and the table lacks its {listing(unlisted, 4)}. Give the rows the names of the channels."
        )
    if len(strays):
        note(f"The recording lacks {listing(strays['name'], 6)}, which its channels.tsv lists.", warning=True)


def _with_channel_table(epochs: Epochs, path: Path) -> Epochs:
    """Take types and bad channels from a ``channels.tsv``, and the voltage units that the recording does not state."""
    table = _channel_table(path)
    channels = epochs.channels
    row_of = find_rows(channels.names, list(table["name"]))
    _check_unmatched(table, row_of, channels.names, path)
    types = list(channels.types)
    units = list(channels.units)
    bads = set(channels.bads)
    factors = np.ones(len(channels), epochs.data.dtype)
    listed_units, listed_factors = to_si(list(table["units"]), len(table))
    for index, row in row_of.items():
        if types[index] not in OPTICAL_TYPES:  # SNIRF's own types are finer than those of BIDS.
            types[index] = stated_type(table["type"].iat[row]) or types[index]
        if table["bad"].iat[row]:
            bads.add(channels.names[index])
        if not units[index] and types[index] in _VOLTAGE_TYPES and listed_units[row] == "V":
            units[index] = "V"
            factors[index] = listed_factors[row]
    described = replace(channels, types=tuple(types), units=tuple(units), bads=frozenset(bads))
    data = epochs.data * factors[:, None] if (factors != 1).any() else epochs.data
    return replace(epochs, data=data, channels=described)


def with_sidecars(epochs: Epochs, recording: Path) -> Epochs:
    """Apply the ``channels.tsv`` and ``electrodes.tsv`` of the file that the epochs were read from."""
    if channel_table := sidecar(recording, "channels"):
        epochs = _with_channel_table(epochs, channel_table)
    if electrode_table := sidecar(recording, "electrodes"):
        from mindflay.io.inputs.electrodes import with_electrodes

        epochs = replace(epochs, channels=with_electrodes(epochs.channels, electrode_table))
    return epochs
