"""Continuous recordings in EDF, BDF and BrainVision files, through MNE."""

from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import mne

from mindflay.channels import to_si, type_from_name
from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.io.mne_objects import from_mne_file, reading_with_mne
from mindflay.limits import require_memory
from mindflay.options import Reading

_BIOSEMI_EXTRAS = ("EXG", "GSR", "Erg", "Resp", "Plet", "Temp")


def _typed_by_name(epochs: Epochs, extras: tuple[str, ...] = ()) -> Epochs:
    """These formats store no channel types, so MNE calls nearly every channel EEG."""
    channels = epochs.channels
    types = tuple(
        type_from_name(name) or ("misc" if name.rstrip("0123456789") in extras else kind) if kind == "eeg" else kind
        for name, kind in zip(channels.names, channels.types, strict=True)
    )
    return replace(epochs, channels=replace(channels, types=types))


def _in_stated_units(epochs: Epochs, raw: Any) -> Epochs:
    """MNE scales only ``uV`` and ``mV``, and takes all else for EEG in volts, a temperature too."""
    channels = epochs.channels
    named = zip(raw.ch_names, channels.types, strict=True)
    units, factors = to_si(["" if kind == "stim" else raw._orig_units[name] for name, kind in named], len(channels))
    for index, factor in enumerate(factors / raw._raw_extras[0]["units"]):
        if factor != 1 and channels.types[index] != "stim":
            epochs.data[:, index] *= factor
    described = zip(channels.types, units, strict=True)
    types = tuple("misc" if kind == "eeg" and unit != "V" and "V" in units else kind for kind, unit in described)
    return replace(epochs, channels=replace(channels, types=types, units=units))


def _require_no_gap(file: IO[bytes], layout: dict[str, Any]) -> None:
    """MNE joins records end to end, but leaves events at their clock times. A record's text starts with its time."""
    sizes, starts = layout["n_samps"] * layout["dtype_byte"], []
    for record in (0, layout["n_records"] - 1):
        file.seek(layout["data_offset"] + record * int(sizes.sum()) + int(sizes[: layout["tal_idx"][0]].sum()))
        starts.append(float(file.read(32).partition(b"\x14")[0]))
    if (gaps := starts[1] - starts[0] - (layout["n_records"] - 1) * layout["record_length"][0]) > 1e-3:
        raise DataError(
            f"It is discontinuous, with {gaps:g} s of gaps that would misplace its events. "
            "Export each continuous part as its own file."
        )


def read_edf(path: Path, reading: Reading) -> Epochs:
    """EDF or BDF, by the first byte. MNE gets an open file, since it would judge a path by its suffix."""
    require_memory(8 * path.stat().st_size, "Its content", "Split it into runs.")
    with path.open("rb") as file:
        header = file.read(256)
        file.seek(0)
        is_bdf = header.startswith(b"\xff")
        read: Any = mne.io.read_raw_bdf if is_bdf else mne.io.read_raw_edf
        with reading_with_mne(path):
            raw = read(file, preload=True, infer_types=True)
        if header[195:197] == b"+D":
            _require_no_gap(file, raw._raw_extras[0])
    return _in_stated_units(_typed_by_name(from_mne_file(raw, path), _BIOSEMI_EXTRAS if is_bdf else ()), raw)


def read_brainvision(path: Path, reading: Reading) -> Epochs:
    with reading_with_mne(path):
        raw = mne.io.read_raw_brainvision(path)
    return _typed_by_name(from_mne_file(raw, path))
