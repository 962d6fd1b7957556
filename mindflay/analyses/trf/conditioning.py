"""Filter signals, and read stretches of them off at a new rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mindflay.analyses.trf.options import Preparing
from mindflay.analyses.trf.rates import resting_level
from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.compute.parallel import spread


class Window(NamedTuple):
    """``n_frames`` at the new rate, of which the first lies at the sample ``start``, or between two samples."""

    start: float
    n_frames: int

    def positions(self, step: float) -> Floats:
        return self.start + step * np.arange(self.n_frames)


def kernels_for(sfreq: float, rate: float, preparing: Preparing, *, is_stimulus: bool = False) -> list[Floats]:
    """The filters on the way from ``sfreq`` to ``rate``. A stimulus may hold nothing as high as ``--lowpass``."""
    if not (preparing.highpass or preparing.lowpass or rate < sfreq):
        return []
    from mindflay.preprocessing.filters import fir_kernels

    lowpass = None if is_stimulus and (preparing.lowpass or 0) >= sfreq / 2 else preparing.lowpass
    return fir_kernels(sfreq, highpass=preparing.highpass, lowpass=lowpass, resample=rate)


def at_nearest_frames(frames: Floats, heights: Floats, n_frames: int) -> Floats:
    """(frame,): impulses summed into their nearest frame. Those outside are lost."""
    nearest = np.floor(frames + 0.5).astype(np.intp)
    inside = (nearest >= 0) & (nearest < n_frames)
    return np.bincount(nearest[inside], heights[inside], n_frames).astype(np.float64)


def _impulses_in(signal: Floats, window: Window, step: float) -> Floats:
    level = resting_level(signal[None]).item()
    samples = np.flatnonzero(signal != level)
    return level + at_nearest_frames((samples - window.start) / step, signal[samples] - level, window.n_frames)


def _smooth_at(
    signal: Floats, positions: Floats, kernels: Sequence[Floats], bad: Mask | None, breaks: Indices
) -> Floats:
    from mindflay.preprocessing.filters import filter_in_place, sample_continuous

    good = signal if bad is None else signal[~bad]
    level = good.mean(dtype=np.float64) if len(good) else 0.0
    # Without its level, a flat channel stays exactly flat, and a short stretch has no step at its ends.
    centred = np.subtract(signal, level, dtype=np.float64)[None]
    if bad is not None:
        centred[:, bad] = 0
    with np.errstate(invalid="ignore"):
        filter_in_place(centred, kernels, breaks)
    passes_level = all(kernel.sum() > 0.5 for kernel in kernels)
    return np.asarray(sample_continuous(centred, positions)[0] + level * passes_level)


def conditioned(
    signals: Floats,
    windows: Sequence[Window],
    step: float,
    kernels: Sequence[Floats],
    *,
    impulses: Mask | None = None,
    held: Mask | None = None,
    bad: Mask | None = None,
    breaks: Sequence[int] = (),
    jobs: int | None = None,
) -> list[Floats]:
    """Each window of (channel, sample) ``signals``, as (channel, frame) with frames ``step`` samples apart.

    Channels of ``impulses`` are summed into the nearest frame, and ``held`` ones keep their nearest value. The others
    are filtered whole, so that a window's edges do not ring, but not across ``breaks`` or ``bad`` samples.
    """
    positions = np.concatenate([window.positions(step) for window in windows]).clip(0, signals.shape[1] - 1)
    nearest = np.rint(positions).astype(np.intp)
    needs_no_filter = not kernels and np.allclose(positions, nearest, rtol=0, atol=1e-3)
    edges = np.concatenate([breaks, [] if bad is None else np.flatnonzero(np.diff(bad)) + 1]).astype(np.intp)

    def one_channel(index: int) -> Floats:
        signal = signals[index]
        if impulses is not None and impulses[index]:
            return np.concatenate([_impulses_in(signal, window, step) for window in windows])
        if needs_no_filter or (held is not None and held[index]):
            return np.asarray(signal[nearest])
        return _smooth_at(signal, positions, kernels, bad, edges)

    frames = np.array(list(spread(one_channel, range(len(signals)), jobs)), signals.dtype)
    return np.split(frames, np.cumsum([window.n_frames for window in windows])[:-1], axis=1)


def marks_in(bad: Mask, window: Window, step: float) -> Mask:
    """(frame,): whether any of the samples that are nearest to a frame is ``bad``."""
    counts = np.cumulative_sum(bad, include_initial=True)
    positions = window.positions(step)
    reach = max(step, 1) / 2
    firsts, stops = (np.ceil(edge).astype(np.intp).clip(0, len(bad)) for edge in (positions - reach, positions + reach))
    return np.asarray(counts[stops] > counts[firsts])
