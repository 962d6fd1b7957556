"""Choose the moments and the channel that a figure shows, so that it does not show off noise."""

from typing import NamedTuple

import numpy as np

from mindflay.compute.arrays import Floats, Mask
from mindflay.errors import UsageError
from mindflay.viz.labels import moment
from mindflay.viz.measures import LEVEL, Measure
from mindflay.viz.options import Content

_MOST_PEAKS = 4
_FEWEST_BEFORE_EVENT = 3
_ABOVE_USUAL_NOISE = 4.0
_ABOVE_GREATEST_NOISE = 2.0
_SHARE_OF_HIGHEST = 1 / 3


class Peaks(NamedTuple):
    """Samples of an axis, perhaps none, and the channel that is strongest at them."""

    samples: list[int]
    channel: int


def _before_event(measure: Measure) -> Mask:
    """The samples before time 0, if there are enough of them to measure noise and some after."""
    before = measure.data[measure.axes[0]].values < 0
    is_usable = before.sum() >= _FEWEST_BEFORE_EVENT and not before.all()
    return before if is_usable else np.zeros_like(before)


def _power(measure: Measure) -> Floats:
    """(channel, sample): the variance between levels, or the square of a single level about its baseline."""
    mean = measure.data["mean"].transpose(LEVEL, "channel", measure.axes[0])
    if len(measure.levels) > 1:
        return mean.var(LEVEL).fillna(0).values
    deviations = mean.isel({LEVEL: 0}) - (measure.baseline or 0)
    if measure.is_score:  # Below chance there is only noise.
        deviations = deviations.clip(min=0)
    return (deviations**2).fillna(0).values


def _noise(measure: Measure, power: Floats) -> Floats | None:
    """(channel,): the power that noise alone gives, by the time before the event or the subjects' spread.

    The larger counts, as a subtracted baseline is quieter than what follows. No channel counts as quieter than the
    median one, or a flat channel would win.
    """
    before = _before_event(measure)
    noise = power[:, before].mean(axis=1) if before.any() else np.zeros(len(power))
    if "sem" in measure.data:
        variance = (measure.data["sem"] ** 2).mean([LEVEL, measure.axes[0]])
        noise = np.fmax(noise, variance.values)
    usual = np.median(noise)
    return np.maximum(noise, usual) if usual else None


def _summits(strength: Floats, is_eligible: Mask) -> list[int]:
    """The highest local maxima that lie well apart, in the order of the axis."""
    padded = np.pad(strength, 1)
    is_summit = (strength >= padded[:-2]) & (strength >= padded[2:])
    candidates = np.flatnonzero(is_summit & is_eligible).tolist()
    peaks: list[int] = []
    for sample in sorted(candidates, key=lambda sample: -strength[sample]):
        if all(abs(sample - peak) > len(strength) / 10 for peak in peaks):
            peaks.append(sample)
    return sorted(peaks[:_MOST_PEAKS])


def find_peaks(measure: Measure) -> Peaks:
    """The peaks over all channels that follow the event and, if the noise is known, stand well above it."""
    power = _power(measure)
    before = _before_event(measure)
    noise = _noise(measure, power)
    if noise is not None:
        power = power / noise[:, None]
    strength = power.mean(axis=0)
    least = _SHARE_OF_HIGHEST * strength[~before].max()
    if noise is not None:
        least = max(least, _ABOVE_USUAL_NOISE, _ABOVE_GREATEST_NOISE * strength[before].max(initial=0))
    samples = _summits(strength, ~before & (strength >= least))
    at_peaks = power[:, samples] if samples else power[:, ~before]
    return Peaks(samples, int(at_peaks.sum(axis=1).argmax()))


def largest_difference(measure: Measure) -> tuple[int, int, str]:
    """The channel and the sample at which the levels differ most, and that in words."""
    before = _before_event(measure)
    power = _power(measure)
    noise = _noise(measure, power) if before.any() else None
    if noise is not None:
        power = power / noise[:, None] * ~before
    channel = int(power.sum(axis=1).argmax())
    words = "where the conditions differ most"
    if noise is not None:
        words += ", relative to the time before the event"
    return channel, int(power[channel].argmax()), words


def requested_samples(measure: Measure, content: Content) -> list[int]:
    """The samples nearest to --times."""
    axis = measure.data[measure.axes[0]]
    slack = np.diff(axis.values).max() / 2
    samples = []
    for time in map(float, content.times):
        if not axis.values[0] - slack <= time <= axis.values[-1] + slack:
            raise UsageError(f"--times {time:g} is outside {moment(axis, 0, -1)}. Give times in seconds.")
        samples.append(int(np.abs(axis.values - time).argmin()))
    return samples
