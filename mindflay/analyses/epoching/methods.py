"""What `epoch` did, for a paper."""

from collections.abc import Iterator

import xarray as xr

from mindflay.data.history import Step
from mindflay.errors import listing
from mindflay.preprocessing.options import ALREADY_EPOCHS, Epoching


def _preparations(options: Epoching) -> Iterator[str]:
    if options.reference:
        yield f"re-referenced to {listing(options.reference)}"
    if options.highpass:
        yield f"high-pass filtered at {options.highpass:g} Hz"
    if options.lowpass:
        yield f"low-pass filtered at {options.lowpass:g} Hz"
    if options.notch:
        yield f"notch filtered at {options.notch:g} Hz and its harmonics"
    if options.resample:
        yield f"resampled to {options.resample:g} Hz"


def _cutting(options: Epoching, prepared: str) -> Iterator[str]:
    tmin, tmax = options.window()
    cut = f"cut into epochs from {tmin:g} to {tmax:g} s"
    yield f"Recordings were {prepared}, and {cut}." if prepared else f"Recordings were {cut}."
    if window := options.baseline_window(tmin, tmax):
        yield f"The mean from {max(window[0], tmin):g} to {min(window[1], tmax):g} s was subtracted."


def methods(step: Step, result: xr.Dataset) -> Iterator[str]:
    options = step.group(Epoching)
    prepared = ", ".join(_preparations(options))
    if ALREADY_EPOCHS not in str(result.attrs.get("notes", "")):
        yield from _cutting(options, prepared)
    else:
        if prepared:
            yield f"Existing epochs were {prepared}."
        if options.baseline not in ("auto", "none"):
            yield f"The mean of the window {options.baseline} s was subtracted."
    if options.shift:
        yield f"Events were shifted by {1000 * options.shift:g} ms."
    for limits, side in ((options.reject, "above"), (options.flat, "below")):
        if limits:
            yield f"Epochs with a peak-to-peak size {side} {listing(limits)} (µV, fT or fT/cm) were dropped."
