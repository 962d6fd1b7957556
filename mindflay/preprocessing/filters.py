"""Filter and resample arrays of signals. The filters are MNE's defaults."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import Any

import mne
import numpy as np
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.signal import oaconvolve

from mindflay.compute.arrays import Floats, Indices
from mindflay.errors import UsageError
from mindflay.preprocessing.mne_log import quiet_mne

RESAMPLED_PASSBAND = 0.4
"""The highest frequency that resampling leaves whole, as a share of the new rate."""
_SPLINE_ORDER = 5


def _notch_band(notch: float, sfreq: float) -> dict[str, Any]:
    """As MNE's ``notch_filter``: at each harmonic a stop band 0.5% wide, and 1 Hz of transition."""
    lines = np.arange(notch, 0.995 * sfreq / 2 - 1, notch)
    if not lines.size:
        raise UsageError(f"--notch {notch:g} is too near half the sampling rate. Use --lowpass instead.")
    reach = lines / 400 + 0.5
    return {"l_freq": lines + reach, "h_freq": lines - reach, "l_trans_bandwidth": 0.5, "h_trans_bandwidth": 0.5}


def fir_kernels(
    sfreq: float,
    *,
    highpass: float | None = None,
    lowpass: float | None = None,
    notch: float | None = None,
    resample: float | None = None,
) -> list[Floats]:
    """Zero-phase kernels to apply in turn. All arguments are Hz. A lower ``resample`` adds a filter against aliases."""
    for flag, frequency in {"--highpass": highpass, "--lowpass": lowpass, "--notch": notch}.items():
        if frequency and frequency >= sfreq / 2:
            raise UsageError(f"{flag} must be below {sfreq / 2:g} Hz, half the sampling rate.")
    bands: list[dict[str, Any]] = []
    if highpass or lowpass:
        bands.append({"l_freq": highpass, "h_freq": lowpass})
    if notch:
        bands.append(_notch_band(notch, sfreq))
    if resample and resample < sfreq:
        edge = RESAMPLED_PASSBAND * resample
        if not lowpass or lowpass > edge:
            # The stop band begins at half the new rate, so nothing folds back.
            bands.append({"l_freq": None, "h_freq": edge, "h_trans_bandwidth": 0.1 * resample})
    with quiet_mne():
        return [mne.filter.create_filter(None, sfreq, **band) for band in bands]


def _convolved(signals: Floats, kernel: Floats, **padding: Any) -> Floats:
    """Convolve the last axis without delay, after `numpy.pad` has lengthened it by the keywords ``padding``.

    This is MNE's padding and convolution, which here need not wait for other threads that use MNE.
    """
    n_times = signals.shape[-1]
    n_other_axes = signals.ndim - 1
    margin = min(len(kernel), n_times) - 1
    padded = np.pad(signals, [(0, 0)] * n_other_axes + [(margin, margin)], **padding)
    full: Floats = oaconvolve(padded, kernel.reshape([1] * n_other_axes + [-1]), axes=-1)
    first = margin + len(kernel) // 2
    return full[..., first : first + n_times]


def filter_in_place(signals: Floats, kernels: Sequence[Floats], breaks: Iterable[int] = ()) -> None:
    """Filter continuous (channel, time) ``signals``, as MNE's ``Raw.filter`` does.

    ``breaks`` are the first samples after gaps. Each stretch is filtered by itself, so that the jump does not ring.
    """
    bounds = np.unique([0, *breaks, signals.shape[1]])
    for start, stop in pairwise(bounds):
        for kernel, signal in product(kernels, signals):
            signal[start:stop] = _convolved(signal[start:stop], kernel, mode="reflect", reflect_type="odd")


def filter_epochs(signals: Floats, kernels: Sequence[Floats]) -> Floats:
    """Filter along the last axis. As in MNE's ``Epochs.filter``, the first and last value are held beyond the ends."""
    for kernel in kernels:
        signals = _convolved(signals, kernel, mode="edge")
    return signals


def nearest_samples(positions: Floats) -> Indices:
    return np.rint(positions).astype(np.intp)


def fall_on_samples(positions: Floats) -> bool:
    return bool(np.allclose(positions, np.rint(positions), rtol=0, atol=1e-6))


def sample_continuous(signals: Floats, positions: Floats) -> Floats:
    """(channel, time) ``signals`` at sample ``positions`` of any shape, as (channel, …). Between samples, a spline.

    To resample, filter with `fir_kernels` first, and give the positions 0, 1, 2, … times the old rate over the new.
    """
    if fall_on_samples(positions):
        return signals.take(nearest_samples(positions), axis=1)
    rows = [ndimage.map_coordinates(signal, [positions], order=_SPLINE_ORDER, mode="mirror") for signal in signals]
    return np.array(rows)


def sample_epochs(signals: Floats, positions: Floats) -> Floats:
    """The last axis at sample ``positions``. Between samples, a spline that assumes nothing beyond the ends."""
    if fall_on_samples(positions):
        return signals[..., nearest_samples(positions)]
    n_times = signals.shape[-1]
    order = min(_SPLINE_ORDER, n_times - 1)
    spline = make_interp_spline(np.arange(n_times), signals, order, axis=-1, check_finite=False)
    return np.asarray(spline(positions))
