"""Find stimuli and recordings that occur more than once, so that no split has them on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mindflay.analyses.trf.lags import divisor
from mindflay.compute.arrays import Floats, Indices

_ALIKE = 0.9
"""Correlation between two trials' frame-to-frame changes above which one is a copy of the other."""
_SHARED = 0.05
"""Share of a trial that must repeat another for the two to be held out together."""
_WINDOW = 64
_LEAST_CHANGES = 16
"""A window that changes less often, such as silence or a lone pulse, can recur by chance."""
_MOST_CHANNELS = 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Repeats:
    """``links`` (pair, 2) are trials that share content. ``origins`` gives, for each frame of the joined trials,
    the frame where its stimulus first occurred."""

    links: Indices
    origins: Indices


def _few_channels(trials: Sequence[Floats]) -> list[Floats]:
    return [trial[:: -(-len(trial) // _MOST_CHANNELS)] for trial in trials]


def _aligned_copies(trials: Sequence[Floats]) -> Indices:
    """Pairs that agree from their first frame on, whatever their gain, offset, length or a little noise."""
    changes = [np.diff(trial.astype(np.float64), axis=1) for trial in trials]
    scale = np.sqrt(sum(np.vecdot(change, change) for change in changes))
    mixture = np.sqrt(np.arange(1, len(scale) + 1)) / divisor(scale)
    lengths = np.array([change.shape[1] for change in changes])
    traces = np.zeros((len(trials), lengths.max()))
    for trace, change in zip(traces, changes, strict=True):
        trace[: change.shape[1]] = mixture @ change
    energy = np.cumsum(traces**2, axis=1)
    pairs = []
    for start in range(0, len(trials), 512):
        rows = slice(start, start + 512)
        common = energy[rows][:, lengths - 1] * energy[:, lengths[rows] - 1].T
        alike = np.abs(traces[rows] @ traces.T) > _ALIKE * np.sqrt(common)
        pairs.append(np.argwhere(np.tril(alike, start - 1)) + np.array([start, 0]))
    return np.concatenate(pairs)


def _origins(trials: Sequence[Floats], trial_of: Indices) -> Indices:
    """Trace each frame to its first exact occurrence, at any shift, through hashes of the windows that start there."""
    frames = np.concatenate(trials, axis=1, dtype=np.float64)
    hashes = np.zeros(frames.shape[1], np.uint64)
    for bits in frames.view(np.uint64):
        hashes = (hashes ^ bits ^ bits >> np.uint64(32)) * _MIXER
    changes = np.cumsum(np.diff(hashes, prepend=hashes[:1]) != 0)
    for doubling in range(_WINDOW.bit_length() - 1):
        hashes = (hashes ^ hashes >> np.uint64(29)) * _MIXER + np.roll(hashes, -(2**doubling))
    index = np.arange(len(hashes))
    end = index + _WINDOW - 1
    whole = index[end < len(index)]
    telling = whole[
        (trial_of[whole] == trial_of[end[whole]]) & (changes[end[whole]] - changes[whole] >= _LEAST_CHANGES)
    ]
    _, first, inverse = np.unique(hashes[telling], return_index=True, return_inverse=True)
    shifts = np.zeros_like(index)
    shifts[telling] = telling - telling[first[inverse]]
    # A repeat goes on through the rest of its last window, and through silence, for as long as the frames agree.
    latest = np.maximum.accumulate(np.where(shifts > 0, index, 0))
    origins = index - np.where(trial_of[latest] == trial_of, shifts[latest], 0)
    agrees = (frames == frames[:, origins]).all(axis=0)
    failures = np.cumsum(~agrees)
    origins = np.where(agrees & (failures == failures[latest]), origins, index)
    while not np.array_equal(origins[origins], origins):
        origins = origins[origins]
    return origins


def _shifted_copies(origins: Indices, trial_of: Indices) -> Indices:
    lengths = np.bincount(trial_of)
    codes, counts = np.unique(trial_of * len(lengths) + trial_of[origins], return_counts=True)
    pairs = np.column_stack(np.divmod(codes, len(lengths)))
    return np.asarray(pairs[(pairs[:, 0] != pairs[:, 1]) & (counts > _SHARED * lengths[pairs].min(axis=1))])


def find_repeats(stimulus: Sequence[Floats], response: Sequence[Floats], speakers: Sequence[Floats] = ()) -> Repeats:
    """Compare the trials, before any centring: it would hide exact copies.

    ``speakers`` are the trials of one competing speaker, then of the other: a story may be attended in one
    trial and ignored in another.
    """
    trial_of = np.repeat(np.arange(len(stimulus)), [trial.shape[1] for trial in stimulus])
    views = [_few_channels(stimulus), _few_channels(response)]
    origins = [_origins(view, trial_of) for view in views]
    links = [*map(_aligned_copies, views), *(_shifted_copies(each, trial_of) for each in origins)]
    if speakers:
        links.append(_aligned_copies(_few_channels(speakers)) % len(stimulus))
    return Repeats(np.concatenate(links), origins[0])


def linked_groups(n_trials: int, links: Indices) -> Indices:
    """Number the sets of trials that links connect, in order of first appearance."""
    labels = np.arange(n_trials)
    while (labels[links[:, 0]] != labels[links[:, 1]]).any():
        np.minimum.at(labels, links, labels[links].min(axis=1, keepdims=True))
    return np.unique(labels, return_inverse=True)[1]
