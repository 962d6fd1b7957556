"""Options of `epoch`."""

from dataclasses import dataclass

from mindflay.errors import UsageError
from mindflay.options.base import Names, Options, option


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
    events_from: str | None = option(
        None,
        "'annotations', a trigger channel, or a table of onsets (default: a BIDS events.tsv, else the file's own).",
        metavar="SOURCE",
    )
    event_column: str | None = option(
        None, "Column of the table that names the events (default: trial_type).", metavar="COLUMN"
    )
    trigger_mask: int | None = option(None, "Keep only these bits of the trigger, e.g. 255.", minimum=1)


@dataclass(frozen=True, kw_only=True)
class Epoching(Options):
    """How the recording is prepared and cut."""

    panel = "Epochs"

    tmin: float = option(-0.2, "Start of each epoch, from its event.", metavar="SECONDS")
    tmax: float = option(0.8, "End of each epoch.", metavar="SECONDS")
    reference: Names = option((), "New EEG reference: average, or channel names.")
    highpass: float | None = option(None, "Remove frequencies below this.", metavar="HZ", above=0)
    lowpass: float | None = option(None, "Remove frequencies above this.", metavar="HZ", above=0)
    notch: float | None = option(None, "Remove this line frequency and its harmonics.", metavar="HZ", above=0)
    resample: float | None = option(None, "New sampling rate.", metavar="HZ", above=0)
    baseline: str | None = option(
        "auto", "Window whose mean is subtracted, none, or auto: all samples up to 0.", metavar="START,END"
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
        if self.tmin >= self.tmax:
            raise UsageError(f"--tmin {self.tmin:g} is not before --tmax {self.tmax:g}. Swap them.")
        if self.highpass and self.lowpass and self.highpass >= self.lowpass:
            raise UsageError(f"--highpass {self.highpass:g} is not below --lowpass {self.lowpass:g}. Swap them.")
        self.baseline_window()
        self.limits()

    def limits(self) -> tuple[dict[str, float], dict[str, float]]:
        """The largest and smallest allowed sizes by channel type. The key is empty for a bare number."""
        return _limits("--reject", self.reject), _limits("--flat", self.flat)

    def baseline_window(self) -> tuple[float, float] | None:
        """Seconds, with an infinite bound for an end that was left open."""
        if self.baseline in ("none", "auto"):
            return (-float("inf"), 0.0) if self.baseline == "auto" and self.tmin < 0 else None
        try:
            first, last = (text.strip().removeprefix("none") for text in str(self.baseline).split(","))
            start, end = float(first or "-inf"), float(last or "inf")
        except ValueError:
            raise UsageError(f"--baseline takes START,END, none or auto, and got '{self.baseline}'.") from None
        if not start <= end or not all(self.tmin <= float(text) <= self.tmax for text in (first, last) if text):
            raise UsageError(
                f"--baseline {self.baseline} is no window within {self.tmin:g} to {self.tmax:g}. Times are seconds."
            )
        return start, end
