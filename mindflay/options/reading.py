"""The options of every command that reads recordings."""

from dataclasses import dataclass

from mindflay.options.base import Options, Pairs, option


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """What a file does not say about itself."""

    panel = "Reading"

    input_format: str | None = option(None, "Read files as this format, whatever their names.", metavar="NAME")
    map: Pairs = option(None, "Where an HDF5 file keeps data, labels, times, sfreq or channels, e.g. data=/eeg/trials.")
    sfreq: float | None = option(None, "Sampling rate, for data that store none.", metavar="HZ", above=0)
    first_time: float | None = option(
        None, "Time of the first sample, for data that store no times (default 0).", metavar="SECONDS"
    )
    time_unit: str | None = option(None, "Unit of stored times that state none.", choices=("s", "ms"))
    unit: str | None = option(None, "Unit of samples that state none: V, mV, uV, T, fT, T/m or fT/cm.")
    montage: str | None = option(None, "Electrode positions: a standard montage or a montage file.", metavar="NAME")
