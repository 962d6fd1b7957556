"""Electrode positions from MNE's standard montages, or from a montage file."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import mne
import numpy as np

from mindflay.data.channel_names import find_rows
from mindflay.data.channels import ELECTRODE_TYPES, Channels
from mindflay.data.names import match_name
from mindflay.data.stored_power import sensor_names
from mindflay.data.vertices import are_sources
from mindflay.errors import DataError, UsageError, listing, unknown
from mindflay.io.formats.mne_objects import channels_from_info
from mindflay.io.safety import reading_file
from mindflay.preprocessing.mne_log import quiet_mne

# Its names mean the same place on every cap, which names such as A1 or E12 do not.
_TEN_FIVE = "colin27_1005"


def _electrodes(montage: mne.channels.DigMontage) -> Channels:
    return channels_from_info(mne.create_info(montage.ch_names, 1.0, "eeg").set_montage(montage))


@cache
def standard_channels(name: str) -> Channels:
    """The electrodes of a standard montage, in head coordinates."""
    builtin = mne.channels.get_builtin_montages()
    with quiet_mne():
        try:
            return _electrodes(mne.channels.make_standard_montage(match_name(name, builtin) or name))
        except ValueError as error:
            raise UsageError(unknown("montage", name, builtin)) from error


def _montage_channels(name: str) -> Channels:
    path = Path(name).expanduser()
    if not path.is_file():
        return standard_channels(name)
    with reading_file(path, "a montage"), quiet_mne():
        is_fif = path.suffix.lower() == ".fif"
        return _electrodes(mne.channels.read_dig_fif(path) if is_fif else mne.channels.read_custom_montage(path))


def with_positions(channels: Channels, montage: str | None) -> Channels:
    """Place the electrodes by name, in any letter case.

    A named montage replaces the stored positions of the electrodes that it has. With None, scalp electrodes
    that lack a position get their place in the 10-05 system, provided that most of their names belong to it.
    The montage of vertices is their source space.
    """
    if are_sources(channels):
        from mindflay.io.inputs.source_spaces import placed

        return placed(channels, montage) if montage else channels
    scalp = [index for index, kind in enumerate(channels.types) if kind in ("eeg", "csd")]
    unplaced: Any = np.isnan(channels.positions).any(axis=1)
    if montage is None and not unplaced[scalp].any():
        return channels
    source = _montage_channels(montage or _TEN_FIVE)
    found = find_rows(sensor_names(channels), source.names, may_share=True)
    rows = {index: row for index, row in found.items() if channels.types[index] in ELECTRODE_TYPES}
    if montage is None:
        fits = 2 * len(rows.keys() & scalp) > len(scalp)
        rows = {index: row for index, row in rows.items() if fits and index in scalp and unplaced[index]}
    elif not rows:
        raise DataError(
            f"No electrode ({listing(channels.names, 4)}) is in the montage {montage} ({listing(source.names, 4)}). "
            "Choose another --montage."
        )
    positions = channels.positions.copy()
    positions[list(rows)] = source.positions[list(rows.values())]
    return replace(channels, positions=positions)
