"""Re-reference, filter and cut a recording, or prepare existing epochs alike. The filters are MNE's defaults."""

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
from scipy.interpolate import make_interp_spline
from scipy.signal import oaconvolve

from mindflay.compute.limits import require_memory
from mindflay.data.accounts import note
from mindflay.data.channels import BRAIN_TYPES, Channels
from mindflay.data.epochs import Epochs, trial_table
from mindflay.data.names import match_name
from mindflay.data.selection import unusable_channels
from mindflay.errors import DataError, UsageError, listing, unknown
from mindflay.io.formats.mne_objects import quiet_mne
from mindflay.preprocessing.events import BAD, EDGE
from mindflay.preprocessing.options import Epoching

Samples = NDArray[np.floating[Any]]
_CHANNELS_AT_ONCE = 4
_SPLINE_ORDER = 5


def _reference(recording: Epochs, names: tuple[str, ...]) -> Samples:
    """(trial, time): the signal to subtract from each EEG channel."""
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
    if not chosen:
        raise DataError("No good EEG channel is left for --reference average. Name channels instead.")
    if missing := [name for name in chosen if name not in channels.names]:
        raise DataError(unknown("channel", missing[0], ["average", *channels.names]))
    signal: Samples = recording.data[:, channels.indices(chosen)].mean(axis=1, dtype=np.float64)
    return signal


def _filters(options: Epoching, sfreq: float) -> list[Samples]:
    """Zero-phase FIR kernels."""
    for flag in ("highpass", "lowpass", "notch"):
        if (getattr(options, flag) or 0) >= sfreq / 2:
            raise UsageError(f"--{flag} must be below {sfreq / 2:g} Hz, half the sampling rate.")
    bands: list[dict[str, Any]] = []
    if options.highpass or options.lowpass:
        bands.append({"l_freq": options.highpass, "h_freq": options.lowpass})
    if options.notch:
        lines = np.arange(options.notch, 0.995 * sfreq / 2 - 1, options.notch)
        if not lines.size:
            raise UsageError(f"--notch {options.notch:g} is too near half the sampling rate. Use --lowpass instead.")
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


def _are_whole(positions: Samples) -> bool:
    return bool(np.allclose(positions, np.rint(positions), rtol=0, atol=1e-6))


def _at(signals: Samples, positions: Samples, order: int) -> Samples:
    """(channel, trial, time) at sample ``positions`` (trial, time). Between samples, a spline of this order."""
    if order == 0 or _are_whole(positions):
        return signals.take(np.rint(positions).astype(np.intp), axis=1)
    return np.array([ndimage.map_coordinates(signal, [positions], order=order, mode="mirror") for signal in signals])


def _require_finite(signals: Samples, rows: NDArray[np.intp], channels: Channels) -> None:
    """``signals`` have the channels ``rows`` along their first axis."""
    is_finite = np.isfinite(signals).reshape(len(rows), -1).all(axis=1)
    if names := {channels.names[row] for row in rows[~is_finite]} - channels.bads:
        raise DataError(f"{listing(sorted(names))} have NaN or infinite samples, which filters spread. Repair them.")


def _blocks(types: NDArray[np.str_]) -> list[NDArray[np.intp]]:
    """The channels that are no triggers, a few at a time to spare memory."""
    rows = np.flatnonzero(types != "stim")
    return [rows[start : start + _CHANNELS_AT_ONCE] for start in range(0, len(rows), _CHANNELS_AT_ONCE)]


def _cut(recording: Epochs, times: Samples, positions: Samples, edges: NDArray[np.int64], options: Epoching) -> Samples:
    """(trial, channel, time) at the sample ``positions`` (trial, time)."""
    whole, types = recording.trial(0), np.array(recording.channels.types)
    filters = _filters(options, float(recording.sfreq or 1))
    reference = _reference(recording, options.reference)[0, : whole.shape[1]] if options.reference else None
    baseline = _within(options.baseline_window(*options.window()), times, options)
    require_memory(8.0 * positions.size * len(whole), "Cutting it", "Choose fewer --events, or --resample.")
    data = np.empty((len(positions), len(whole), positions.shape[1]), np.float32)
    data[:, types == "stim"] = _at(whole[types == "stim"], positions, 0).swapaxes(0, 1)
    for block in _blocks(types):
        signals = whole[block].astype(np.float64, copy=False)
        if reference is not None:
            signals[types[block] == "eeg"] -= reference
        if filters or not _are_whole(positions):
            _require_finite(signals, block, recording.channels)
        cut = _at(_filtered(signals, filters, edges), positions, _SPLINE_ORDER)
        if baseline is not None:
            cut -= cut[..., baseline].mean(axis=-1, keepdims=True)
        data[:, block] = cut.swapaxes(0, 1)
    return data


def _within(window: tuple[float, float] | None, times: Samples, options: Epoching) -> NDArray[np.bool_] | None:
    """Whether each time lies in the baseline, or None if there is no baseline."""
    if window is None:
        return None
    inside: NDArray[np.bool_] = (times >= window[0] - 1e-9) & (times <= window[1] + 1e-9)
    if not inside.any():
        raise UsageError(f"--baseline {options.baseline} holds no sample. Widen it.")
    return inside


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


def _new_times(recording: Epochs, options: Epoching) -> Samples:
    """The time axis of the epochs that are cut, in seconds."""
    start, end = options.window()
    sfreq = float(recording.sfreq or 1)
    is_longer = end - start > recording.trials["length"].iat[0] / sfreq
    if end - start >= 100 or (max(abs(start), abs(end)) >= 10 and is_longer):
        raise UsageError(f"--tmin and --tmax are seconds. Did you mean {start / 1000:g} to {end / 1000:g}?")
    rate = options.resample or sfreq
    return np.arange(round(start * rate), round(end * rate) + 1) / rate


def _obstacles(recording: Epochs, positions: Samples, marks: pd.DataFrame) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Why each epoch at ``positions`` (trial, time) cannot be cut, or an empty text; and the samples after breaks."""
    sfreq, n_samples = float(recording.sfreq or 1), recording.trials["length"].iat[0]
    first, last = positions[:, :1].round(6), positions[:, -1:].round(6)
    marks = marks.dropna(subset="time")
    starts = ((marks["time"].to_numpy() - recording.times[0]) * sfreq).round(3)
    stops = starts + marks["duration"].fillna(0).to_numpy() * sfreq
    bad, edge = (marks["event"].str.match(pattern).to_numpy(bool) for pattern in (BAD, EDGE))
    edges = np.clip(np.ceil(np.concatenate([starts[edge], stops[edge & bad]])), 0, n_samples).astype(np.int64)
    reasons = np.full(len(positions), "", object)
    reasons[((starts[bad] < last + 1) & (stops[bad] > first)).any(axis=1)] = "marked bad"
    reasons[((edges > first) & (edges <= last)).any(axis=1)] = "across a break"
    reasons[((first < 0) | (last > n_samples - 1)).ravel()] = "outside the recording"
    reasons[np.isnan(first).ravel()] = "without an onset"
    return reasons, edges


def cut_epochs(
    recording: Epochs, events: pd.DataFrame, marks: pd.DataFrame, options: Epoching
) -> tuple[Epochs, NDArray[Any]]:
    """The epochs that are kept, and for each event the reason why it was dropped, or an empty text.

    ``recording`` is one trial, ``events`` are the wanted ones of `sort_markers`, and ``marks`` the bad stretches and
    breaks. Resampled and shifted epochs are read off the filtered recording at their exact times, so no event is
    rounded twice. A trial's ``number`` is its row in ``events``.
    """
    sfreq = float(recording.sfreq or 1)
    times = _new_times(recording, options)
    positions = events["event_sample"].to_numpy(float)[:, None] + (times + options.shift) * sfreq
    reasons, edges = _obstacles(recording, positions, marks)
    numbers = np.flatnonzero(reasons == "")
    whole = events.iloc[numbers].reset_index(drop=True)
    first_sample = max(0, recording.trials["onset"].iat[0]) + round(recording.times[0] * sfreq)
    onsets = whole["event_sample"].astype(np.int64) + first_sample + round(options.shift * sfreq)
    known = {"event": whole["event"], "code": whole["event_code"], "onset": onsets, "number": numbers}
    epochs = replace(
        recording,
        data=_cut(recording, times, positions[numbers], edges, options),
        times=times,
        sfreq=options.resample or sfreq,
        trials=trial_table(len(whole), len(times), file=recording.trials["file"].iat[0], **known),
        metadata=pd.DataFrame(),
        markers=None,
        mne_info=recording.mne_info and partial(_info_after, recording.mne_info, options),
    )
    rejected = _outside_limits(epochs, options, set(unusable_channels(recording)))
    reasons[numbers] = rejected
    return epochs.take(rejected == ""), reasons


def _filtered_epochs(signals: Samples, kernels: list[Samples]) -> Samples:
    """Filter along the last axis. As in MNE's ``Epochs.filter``, the first and last value are held beyond the ends."""
    n_times = signals.shape[-1]
    for kernel in kernels:
        margin = min(len(kernel), n_times) - 1
        padded = np.pad(signals, ((0, 0), (0, 0), (margin, margin)), "edge")
        first = margin + len(kernel) // 2
        signals = oaconvolve(padded, kernel[None, None], axes=-1)[..., first : first + n_times]
    return signals


def _kept_times(stored: Samples, sfreq: float, options: Epoching) -> Samples:
    """The times of existing epochs that remain, at the new rate if there is one."""
    start, end = options.window((stored[0], stored[-1]))
    slack = 0.5 / sfreq
    if start < stored[0] - slack or end > stored[-1] + slack:
        raise DataError(
            f"Its epochs run from {stored[0]:g} to {stored[-1]:g} s, and cannot be lengthened. "
            "Give --tmin and --tmax within that."
        )
    times, rate = stored, options.resample or sfreq
    if options.resample:
        steps = np.arange(np.ceil(stored[0] * rate - 1e-6), np.floor(stored[-1] * rate + 1e-6) + 1)
        times = steps / rate
    kept: Samples = times[(times >= start - 0.5 / rate) & (times < end + 0.5 / rate)]
    if len(kept) < 2:
        raise DataError("Fewer than two samples would be left. Widen --tmin and --tmax, or raise --resample.")
    return kept


def _resampled_epochs(signals: Samples, positions: Samples) -> Samples:
    """The last axis at sample ``positions``, by a spline where they fall between samples."""
    if _are_whole(positions):
        return signals[..., np.rint(positions).astype(np.intp)]
    n_times = signals.shape[-1]
    spline = make_interp_spline(
        np.arange(n_times), signals, min(_SPLINE_ORDER, n_times - 1), axis=-1, check_finite=False
    )
    return np.asarray(spline(positions))


def prepare_epochs(epochs: Epochs, options: Epoching) -> tuple[Epochs, NDArray[Any]]:
    """Existing epochs after the steps of `cut_epochs`, and for each why it is to be rejected, or an empty text."""
    sfreq, types = float(epochs.sfreq or 1), np.array(epochs.channels.types)
    stored = epochs.times - options.shift
    times = _kept_times(stored, sfreq, options)
    positions = np.interp(times, stored, np.arange(len(stored)))
    filters = _filters(options, sfreq)
    if (longest := max(map(len, filters), default=0)) > len(stored):
        note(
            f"A filter of {longest / sfreq:.2g} s is longer than the epochs, and distorts them. "
            "Filter the continuous recording instead.",
            warning=True,
        )
    reference = _reference(epochs, options.reference) if options.reference else None
    slack = 0.5 / sfreq
    window = None if options.baseline == "auto" else options.baseline_window(times[0] - slack, times[-1] + slack)
    baseline = _within(window, times, options)
    require_memory(8.0 * len(epochs) * len(types) * len(times), "Preparing it", "Lower --resample.")
    data = np.empty((len(epochs), len(types), len(times)), epochs.data.dtype)
    data[:, types == "stim"] = epochs.data[:, types == "stim"][..., np.rint(positions).astype(np.intp)]
    for block in _blocks(types):
        signals = epochs.data[:, block].astype(np.float64)
        if reference is not None:
            signals[:, types[block] == "eeg"] -= reference[:, None]
        if filters or not _are_whole(positions):
            _require_finite(signals.swapaxes(0, 1), block, epochs.channels)
        signals = _resampled_epochs(_filtered_epochs(signals, filters), positions)
        if baseline is not None:
            signals -= signals[..., baseline].mean(axis=-1, keepdims=True)
        data[:, block] = signals
    prepared = replace(
        epochs,
        data=data,
        times=times,
        sfreq=options.resample or sfreq,
        trials=epochs.trials.assign(length=len(times)),
        mne_info=epochs.mne_info and partial(_info_after, epochs.mne_info, options),
    )
    return prepared, _outside_limits(prepared, options, set(unusable_channels(epochs)))
