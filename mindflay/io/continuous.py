"""Continuous recordings in EDF, BDF and BrainVision files, through MNE."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne

from mindflay.channels import type_from_name
from mindflay.epochs import Epochs
from mindflay.io.mne_objects import from_mne_file, reading_with_mne
from mindflay.limits import require_memory
from mindflay.options import Reading

log = logging.getLogger("mindflay")
_BIOSEMI_EXTRAS = ("EXG", "GSR", "Erg", "Resp", "Plet", "Temp")


def _typed_by_name(epochs: Epochs, extras: tuple[str, ...] = ()) -> Epochs:
    """These formats store no channel types, so MNE calls nearly every channel EEG."""
    channels = epochs.channels
    types = tuple(
        type_from_name(name) or ("misc" if name.rstrip("0123456789") in extras else kind) if kind == "eeg" else kind
        for name, kind in zip(channels.names, channels.types, strict=True)
    )
    return replace(epochs, channels=replace(channels, types=types))


def read_edf(path: Path, reading: Reading) -> Epochs:
    """EDF or BDF, by the first byte. MNE gets an open file, since it would judge a path by its suffix."""
    require_memory(8 * path.stat().st_size, "Its content", "Split it into runs.")
    with path.open("rb") as file:
        header = file.read(256)
        file.seek(0)
        is_bdf = header.startswith(b"\xff")
        if header[195:197] == b"+D":
            log.warning(
                "%s: It is marked as discontinuous. Events after a gap, if it has one, will be misplaced.", path
            )
        read: Any = mne.io.read_raw_bdf if is_bdf else mne.io.read_raw_edf
        with reading_with_mne(path):
            raw = read(file, preload=True, infer_types=True)
    return _typed_by_name(from_mne_file(raw, path), _BIOSEMI_EXTRAS if is_bdf else ())


def read_brainvision(path: Path, reading: Reading) -> Epochs:
    with reading_with_mne(path):
        raw = mne.io.read_raw_brainvision(path)
    return _typed_by_name(from_mne_file(raw, path))
