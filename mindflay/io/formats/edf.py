"""What MNE does not tell of an EDF or BDF file: the units that it states, and the gaps between its records."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from mindflay.data.channels import to_si
from mindflay.data.epochs import Epochs
from mindflay.errors import DataError

_GENERAL_BYTES = 256
# For each field of the signals: the bytes of all earlier fields for one signal, and its own width.
_LABELS = (0, 16)
_UNITS = (96, 8)
_SAMPLES_IN_RECORD = (216, 8)
_TEXT_SIGNALS = ("EDF Annotations", "BDF Annotations")
# The bytes of "µV" in Shift JIS and in UTF-8, read as Latin-1.
_OTHER_MICROVOLTS = ("\x83\xcaV", "\xc2\xb5V", "\xce\xbcV")
_SCALED_BY_MNE = {"uV": 1e-6, "\xb5V": 1e-6, "\x83\xcaV": 1e-6, "mV": 1e-3}


def _field(text: str) -> str:
    return text.partition("\0")[0].strip(" ")


@dataclass(frozen=True)
class Header:
    """``labels``, ``units`` and ``sizes`` (bytes in a record) have an entry for each signal, annotations included."""

    is_bdf: bool
    is_discontinuous: bool
    is_unfinished: bool
    record_seconds: float
    labels: list[str]
    units: list[str]
    sizes: list[int]

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            general = file.read(_GENERAL_BYTES).decode("latin-1")
            n_signals = int(_field(general[252:256]))
            signals = file.read(_GENERAL_BYTES * n_signals).decode("latin-1")

        def of_each_signal(before: int, width: int) -> list[str]:
            starts = range(before * n_signals, (before + width) * n_signals, width)
            return [_field(signals[start : start + width]) for start in starts]

        is_bdf = general.startswith("\xff")
        return cls(
            is_bdf=is_bdf,
            is_discontinuous=general[195:197] == "+D",
            is_unfinished=_field(general[236:244]) == "-1",
            record_seconds=float(_field(general[244:252])),
            labels=of_each_signal(*_LABELS),
            units=of_each_signal(*_UNITS),
            sizes=[int(count) * (3 if is_bdf else 2) for count in of_each_signal(*_SAMPLES_IN_RECORD)],
        )


def require_no_gap(path: Path, header: Header) -> None:
    """MNE joins records end to end, but leaves events at their clock times. A record's text starts with its time."""
    texts = [index for index, label in enumerate(header.labels) if label in _TEXT_SIGNALS]
    if not (header.is_discontinuous and texts):
        return
    header_bytes = _GENERAL_BYTES * (len(header.labels) + 1)
    record_bytes = sum(header.sizes)
    last_record = (path.stat().st_size - header_bytes) // record_bytes - 1
    starts = []
    with path.open("rb") as file:
        for record in (0, last_record):
            file.seek(header_bytes + record * record_bytes + sum(header.sizes[: texts[0]]))
            starts.append(float(file.read(32).partition(b"\x14")[0]))
    gaps = starts[1] - starts[0] - last_record * header.record_seconds
    if gaps > 1e-3:
        raise DataError(
            f"It is discontinuous, with {gaps:g} s of gaps that would misplace its events. "
            "Export each continuous part as its own file."
        )


def in_stated_units(recording: Epochs, header: Header, unscaled: set[str]) -> Epochs:
    """MNE scales only ``uV`` and ``mV``, and takes all else for EEG in volts, a temperature too.

    ``unscaled`` are the channels that MNE knew for triggers. The samples are changed in place.
    """
    channels = recording.channels
    stated = [unit for label, unit in zip(header.labels, header.units, strict=True) if label not in _TEXT_SIGNALS]
    named = zip(channels.names, stated, strict=True)
    applied = np.array([1.0 if name in unscaled else _SCALED_BY_MNE.get(unit, 1.0) for name, unit in named])
    spelled = ["uV" if unit in _OTHER_MICROVOLTS else unit for unit in stated]
    meant = ["" if kind == "stim" else unit for kind, unit in zip(channels.types, spelled, strict=True)]
    units, factors = to_si(meant, len(channels))
    for index in np.flatnonzero(factors != applied):
        recording.data[:, index] *= factors[index] / applied[index]
    described = zip(channels.types, units, strict=True)
    types = tuple("misc" if kind == "eeg" and unit != "V" and "V" in units else kind for kind, unit in described)
    return replace(recording, channels=replace(channels, types=types, units=units))
