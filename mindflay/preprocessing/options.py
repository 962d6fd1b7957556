"""Options of `epoch`."""

import math
from dataclasses import dataclass

from mindflay.data.time_units import seconds_hint
from mindflay.errors import UsageError
from mindflay.options.base import Names, Options, Table, option

ALREADY_EPOCHS = "The data were already epochs, and went through only the steps that were named."
"""The note by which a result shows that `epoch` did not cut."""

_USUAL_WINDOW = (-0.2, 0.8)
_LONGEST_SHIFT = 5


def _limits(flag: str, entries: Names) -> dict[str, float]:
    limits = {}
    for entry in entries:
        kind, _, text = entry.rpartition("=")
        try:
            limit = float(text)
        except ValueError:
            raise UsageError(f"{flag} takes a number or TYPE=NUMBER, and got '{entry}'.") from None
        if not limit >= 1e-3:
            raise UsageError(f"{flag} {entry} is too small. Limits are in µV, fT and fT/cm, such as 150.")
        limits[kind.strip().lower()] = limit
    return limits


@dataclass(frozen=True, kw_only=True)
class Events(Options):
    """Which moments to cut epochs around."""

    panel = "Events"

    events: Names = option((), "Events to use (default: all): names, patterns, or LABEL=NAME to rename, e.g. face=5.")
    events_from: Table | None = option(
        None,
        "'annotations', a trigger channel, a table of onsets, or a file of annotations or events "
        "(default: a BIDS events.tsv, else the file's own).",
        metavar="SOURCE",
    )
    event_column: str | None = option(
        None, "Column of the table that names the events (default: trial_type).", metavar="COLUMN"
    )
    trigger_mask: int | None = option(None, "Keep only these bits of the trigger, e.g. 255.", minimum=1)
    every_step: bool = option(False, "Take each step of the trigger to a code other than 0 for an event, as it stands.")
    task: Names = option((), "Use only the recordings with this BIDS task label.")

    @property
    def trigger_flag(self) -> str | None:
        """An option that was given and only applies to a trigger channel."""
        if self.trigger_mask:
            return "--trigger-mask"
        return "--every-step" if self.every_step else None


@dataclass(frozen=True, kw_only=True)
class Epoching(Options):
    """How the recording is prepared and cut."""

    panel = "Epochs"

    tmin: float | None = option(None, "Start of each epoch, from its event (default: -0.2).", metavar="SECONDS")
    tmax: float | None = option(None, "End of each epoch (default: 0.8).", metavar="SECONDS")
    shift: float = option(0.0, "Move time 0 this much later, e.g. by the lag of the display.", metavar="SECONDS")
    reference: Names = option((), "New EEG reference: average, or channel names.")
    highpass: float | None = option(None, "Remove frequencies below this.", metavar="HZ", above=0)
    lowpass: float | None = option(None, "Remove frequencies above this.", metavar="HZ", above=0)
    notch: float | None = option(None, "Remove this line frequency and its harmonics.", metavar="HZ", above=0)
    resample: float | None = option(None, "New sampling rate.", metavar="HZ", above=0)
    baseline: str | None = option(
        "auto",
        "Window whose mean is subtracted, or none. auto is all samples up to 0, or no change to existing epochs.",
        metavar="START,END",
    )
    reject: Names = option(
        (),
        "Drop epochs that exceed this peak-to-peak size in µV, fT or fT/cm: 150, or eeg=150,eog=250.",
        metavar="SIZE",
    )
    flat: Names = option((), "Drop epochs in which a channel stays below this peak-to-peak size.", metavar="SIZE")

    def __post_init__(self) -> None:
        # Python callers may give a number, a dictionary, a pair or None where the shell gives text.
        for name in ("reject", "flat"):
            given = getattr(self, name)
            if isinstance(given, dict):
                object.__setattr__(self, name, [f"{kind}={limit}" for kind, limit in given.items()])
            elif isinstance(given, int | float):
                object.__setattr__(self, name, str(given))
        window = ",".join(map(str, self.baseline)) if isinstance(self.baseline, tuple | list) else self.baseline
        object.__setattr__(self, "baseline", str(window).lower())
        super().__post_init__()
        if self.tmin is not None and self.tmax is not None:
            self.window()
        if abs(self.shift) >= _LONGEST_SHIFT:
            raise UsageError(f"--shift must be below {_LONGEST_SHIFT} s. {seconds_hint(self.shift)}")
        if self.highpass and self.lowpass and self.highpass >= self.lowpass:
            raise UsageError(f"--highpass {self.highpass:g} is not below --lowpass {self.lowpass:g}. Swap them.")
        self.baseline_window(-math.inf, math.inf)
        self.limits()

    def window(self, usual: tuple[float, float] = _USUAL_WINDOW) -> tuple[float, float]:
        """The first and last time of an epoch in seconds, with the ``usual`` one where it is not given."""
        start = usual[0] if self.tmin is None else self.tmin
        end = usual[1] if self.tmax is None else self.tmax
        if start >= end:
            raise UsageError(f"--tmin {start:g} is not before --tmax {end:g}. Swap them.")
        return start, end

    def limits(self) -> tuple[dict[str, float], dict[str, float]]:
        """The largest and smallest allowed sizes by channel type. The key is empty for a bare number."""
        return _limits("--reject", self.reject), _limits("--flat", self.flat)

    def baseline_window(self, tmin: float, tmax: float) -> tuple[float, float] | None:
        """Seconds within epochs from ``tmin`` to ``tmax``, with an infinite bound for an end that was left open."""
        if self.baseline in ("none", "auto"):
            return (-float("inf"), 0.0) if self.baseline == "auto" and tmin < 0 else None
        try:
            first, last = (text.strip().removeprefix("none") for text in str(self.baseline).split(","))
            start = float(first or "-inf")
            end = float(last or "inf")
        except ValueError:
            raise UsageError(f"--baseline takes START,END, none or auto, and got '{self.baseline}'.") from None
        if not start <= end or not all(tmin <= float(text) <= tmax for text in (first, last) if text):
            raise UsageError(f"--baseline {self.baseline} is no window within {tmin:g} to {tmax:g}. Times are seconds.")
        return start, end
