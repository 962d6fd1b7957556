"""The options of every command that reads recordings."""

import re
from dataclasses import dataclass

from mindflay.errors import UsageError
from mindflay.options.base import Names, Options, Pairs, Table, option

AXES: Names = ("trial", "channel", "time")


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """What a file does not say about itself."""

    panel = "Reading"

    input_format: str | None = option(None, "Read files as this format, whatever their names.", metavar="NAME")
    subject_pattern: str | None = option(
        None,
        "Part of each path that names its subject, e.g. 'P[0-9]+'. Files that share it are joined.",
        metavar="REGEX",
    )
    metadata: Table | None = option(None, "Table of trial or subject information to add as columns.", metavar="TABLE")
    map: Pairs = option(None, "Array that holds the data, labels, times, sfreq or channels, e.g. data=/eeg/trials.")
    axes: Names = option((), "Order of a stored array's axes, e.g. channel,time,trial.", metavar="A,B,C")
    sfreq: float | None = option(None, "Sampling rate, for data that store none.", metavar="HZ", above=0)
    first_time: float | None = option(
        None, "Time of the first sample, for data that store no times (default 0).", metavar="SECONDS"
    )
    time_unit: str | None = option(None, "Unit of stored times that state none.", choices=("s", "ms"))
    unit: str | None = option(None, "Unit of samples that state none: V, mV, uV, T, fT, T/m or fT/cm.")
    channel_types: Pairs = option(None, "Correct the type of channels, e.g. 'EXG*=eog'.", metavar="PATTERN=TYPE")
    montage: str | None = option(None, "Electrode positions: a standard montage or a montage file.", metavar="NAME")
    allow_copies: bool = option(
        False, "Take files and subjects as distinct even if they look like versions of one recording."
    )
    keep_marked: bool = option(False, "Keep the epochs that EEGLAB or ERPLAB has marked for rejection.")
    allow_maxshield: bool = option(False, "Read MEG with active shielding that has not been through MaxFilter.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "axes", tuple(axis.lower().removesuffix("s") for axis in self.axes))
        if self.axes and sorted(self.axes) != sorted(AXES):
            raise UsageError(f"--axes {','.join(self.axes)} must name trial, channel and time, once each.")
        try:
            re.compile(self.subject_pattern or "")
        except re.error as error:
            raise UsageError(f"--subject-pattern is no regular expression ({error}). Try 'P[0-9]+'.") from error
