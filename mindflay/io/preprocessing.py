"""Re-reference, filter and cut one continuous recording. The filters are MNE's defaults."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import Any

import mne
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage
from scipy.signal import oaconvolve

from mindflay.channels import BRAIN_TYPES
from mindflay.epochs import Epochs, trial_table
from mindflay.errors import DataError, UsageError, listing, unknown
from mindflay.io.events import BAD, EDGE
from mindflay.io.mne_objects import quiet_mne
from mindflay.limits import require_memory
from mindflay.names import match_name
from mindflay.options.epoching import Epoching
from mindflay.selection import unusable_channels

Samples = NDArray[np.floating[Any]]
_CHANNELS_AT_ONCE = 4


def _reference(recording: Epochs, names: tuple[str, ...]) -> Samples:
    """The signal to subtract from each EEG channel."""
    channels = recording.channels
    if "eeg" not in channels.types:
        raise DataError("--reference is for EEG, and there is no such channel. Leave it out, or see --channel-types.")
    if [name.lower() for name in names] == ["average"]:
        unusable = unusable_channels(recording)
        chosen = [
            n for n, kind in zip(channels.names, channels.types, strict=True) if kind == "eeg" and n not in unusable
        ]
    else:
        chosen = [match_name(name, channels.names) or name for name in names]
    if missing := [name for name in chosen if name not in channels.names]:
        raise DataError(unknown("channel", missing[0], ["average", *channels.names]))
    signal: Samples = recording.trial(0)[channels.indices(chosen)].mean(axis=0, dtype=np.float64)
    return signal


def _filters(options: Epoching, sfreq: float) -> list[Samples]:
    """Zero-phase FIR kernels."""
    for flag in ("highpass", "lowpass", "notch"):
        if (getattr(options, flag) or 0) >= sfreq / 2:
            raise UsageError(f"--{flag} must be below {sfreq / 2:g} Hz, half the sampling rate.")
    bands: list[dict[str, Any]] = []
    if options.highpass or options.lowpass:
        bands.append({"l_freq": options.highpass, "h_freq": options.lowpass})
    if options.notch and (lines := np.arange(options.notch, 0.995 * sfreq / 2 - 1, options.notch)).size:
        reach = lines / 400 + 0.5  # As MNE's notch_filter: stop bands 0.5% wide, and 1 Hz of transition.
        bands.append(
            {"l_freq": lines + reach, "h_freq": lines - reach, "l_trans_bandwidth": 0.5, "h_trans_bandwidth": 0.5}
        )
    rate = options.resample
    if rate and rate < sfreq and (options.lowpass or np.inf) > 0.4 * rate:
        # The stop band begins at half the new rate, so nothing folds back.
        bands.append({"l_freq": None, "h_freq": 0.4 * rate, "h_trans_bandwidth": 0.1 * rate})
    with quiet_mne():
        return [mne.filter.create_filter(None, sfreq, **band) for band in bands]


def _filtered(signals: Samples, kernels: list[Samples], edges: NDArray[np.int64]) -> Samples:
    """Filter each unbroken stretch by itself, so that the jump at a break does not ring.

    This is MNE's padding and convolution, which here need not wait for other threads that use MNE.
    """
    for start, stop in pairwise(np.unique([0, *edges, signals.shape[1]])):
        for kernel, signal in product(kernels, signals):
            margin = min(len(kernel), stop - start) - 1
            padded = np.pad(signal[start:stop], margin, "reflect", reflect_type="odd")
            first = margin + len(kernel) // 2
            signal[start:stop] = oaconvolve(padded, kernel)[first : first + stop - start]
    return signals


def _at(signals: Samples, positions: Samples, order: int) -> Samples:
    """(channel, trial, time) at sample ``positions`` (trial, time). Between samples, a spline of this order."""
    whole = np.rint(positions).astype(np.intp)
    if order == 0 or np.allclose(positions, whole, rtol=0, atol=1e-6):
        return signals.take(whole, axis=1)
    return np.array([ndimage.map_coordinates(signal, [positions], order=order, mode="mirror") for signal in signals])


def _cut(recording: Epochs, positions: Samples, edges: NDArray[np.int64], options: Epoching) -> Samples:
    """(trial, channel, time), worked out for a few channels at a time to spare memory."""
    whole, types = recording.trial(0), np.array(recording.channels.types)
    filters = _filters(options, float(recording.sfreq or 1))
    reference = _reference(recording, options.reference) if options.reference else None
    require_memory(8.0 * positions.size * len(whole), "Cutting it", "Choose fewer --events, or --resample.")
    data = np.empty((len(positions), len(whole), positions.shape[1]), np.float32)
    data[:, types == "stim"] = _at(whole[types == "stim"], positions, 0).swapaxes(0, 1)
    rows = np.flatnonzero(types != "stim")
    for block in (rows[start : start + _CHANNELS_AT_ONCE] for start in range(0, len(rows), _CHANNELS_AT_ONCE)):
        signals = whole[block].astype(np.float64, copy=False)
        if reference is not None:
            signals[types[block] == "eeg"] -= reference
        broken = block[~np.isfinite(signals).all(axis=1)]
        if (filters or options.resample) and (
            names := {recording.channels.names[i] for i in broken} - recording.channels.bads
        ):
            raise DataError(
                f"{listing(sorted(names))} have NaN or infinite samples, which filters spread. Repair them."
            )
        cut = _at(_filtered(signals, filters, edges), positions, 5)
        cut -= _baseline(cut, _times(options, recording), options)
        data[:, block] = cut.swapaxes(0, 1)
    return data


def _times(options: Epoching, recording: Epochs) -> NDArray[np.float64]:
    rate = options.resample or float(recording.sfreq or 1)
    return np.arange(round(options.tmin * rate), round(options.tmax * rate) + 1) / rate


def _baseline(cut: Samples, times: Samples, options: Epoching) -> Any:
    if (window := options.baseline_window()) is None:
        return 0.0
    inside = (times >= window[0] - 1e-9) & (times <= window[1] + 1e-9)
    if not inside.any():
        raise UsageError(f"--baseline {options.baseline} holds no sample. Widen it.")
    return cut[..., inside].mean(axis=-1, keepdims=True)


def _outside_limits(epochs: Epochs, options: Epoching, unusable: set[str]) -> NDArray[Any]:
    """For each epoch, the first channel whose peak-to-peak size breaks a limit, or an empty text."""
    channels, reasons = epochs.channels, np.full(len(epochs), "", object)
    types, (_, factors) = np.array(channels.types), channels.customary()
    sizes = np.ptp(epochs.data, axis=2) * factors
    for limits, breaks, word in zip(options.limits(), (np.greater, np.less), ("large", "flat"), strict=True):
        for kind, limit in limits.items():
            kinds = [kind] if kind else sorted(BRAIN_TYPES & set(channels.types))
            if len(kinds) != 1 or kinds[0] not in channels.types:
                present = listing(dict.fromkeys(channels.types))
                raise DataError(f"Give each limit of --reject and --flat as TYPE=SIZE, with a type from: {present}.")
            ignored = unusable if kinds[0] in BRAIN_TYPES else channels.bads
            for index in np.flatnonzero(types == kinds[0]):
                if not channels.units[index]:
                    raise DataError(f"Channel {channels.names[index]} states no unit to compare sizes in. Give --unit.")
                if channels.names[index] not in ignored:
                    reasons[breaks(sizes[:, index], limit) & (reasons == "")] = f"{word} in {channels.names[index]}"
    return reasons


def _info_after(stored: Callable[[], str], options: Epoching) -> str:
    info = json.loads(stored())
    info["highpass"] = max(info["highpass"], options.highpass or 0)
    info["lowpass"] = min(info["lowpass"], options.lowpass or np.inf, 0.4 * (options.resample or np.inf))
    return json.dumps(info)


def cut_epochs(
    recording: Epochs, events: pd.DataFrame, markers: pd.DataFrame, options: Epoching
) -> tuple[Epochs, NDArray[Any]]:
    """The epochs that are kept, and for each event the reason why it was dropped, or an empty text.

    ``recording`` is one trial, ``events`` come from `chosen_events`, and ``markers`` hold the bad stretches and
    breaks. Resampled epochs are read off the filtered recording at their exact times, so no event is rounded twice.
    """
    sfreq, n_samples = float(recording.sfreq or 1), recording.trials["length"].iat[0]
    reach = max(abs(options.tmin), abs(options.tmax))
    if options.tmax - options.tmin >= 100 or (reach >= 10 and options.tmax - options.tmin > n_samples / sfreq):
        raise UsageError(
            f"--tmin and --tmax are seconds. Did you mean {options.tmin / 1000:g} to {options.tmax / 1000:g}?"
        )
    times = _times(options, recording)
    positions = events["event_sample"].to_numpy()[:, None] + times * sfreq
    first, last = positions[:, :1].round(6), positions[:, -1:].round(6)
    starts = ((markers["time"].to_numpy() - recording.times[0]) * sfreq).round(3)
    stops = starts + markers["duration"].to_numpy() * sfreq
    bad, edge = (markers["event"].str.match(pattern).to_numpy(bool) for pattern in (BAD, EDGE))
    edges = np.clip(np.ceil(np.concatenate([starts[edge], stops[edge & bad]])), 0, n_samples).astype(np.int64)
    reasons = np.full(len(events), "", object)
    reasons[((starts[bad] < last + 1) & (stops[bad] > first)).any(axis=1)] = "marked bad"
    reasons[((edges > first) & (edges <= last)).any(axis=1)] = "across a break"
    reasons[((first < 0) | (last > n_samples - 1)).ravel()] = "outside the recording"
    whole = events[reasons == ""].reset_index(drop=True)
    onsets = whole["event_sample"] + max(0, recording.trials["onset"].iat[0]) + round(recording.times[0] * sfreq)
    epochs = replace(
        recording,
        data=_cut(recording, positions[reasons == ""], edges, options),
        times=times,
        sfreq=options.resample or sfreq,
        trials=trial_table(len(whole), len(times), event=whole["event"], code=whole["event_code"], onset=onsets),
        metadata=pd.DataFrame(),
        markers=None,
        mne_info=recording.mne_info and partial(_info_after, recording.mne_info, options),
    )
    rejected = _outside_limits(epochs, options, set(unusable_channels(recording)))
    reasons[reasons == ""] = rejected
    return epochs.take(rejected == ""), reasons
