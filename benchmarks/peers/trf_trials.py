"""What the peers of `mindflay trf` share: reading, lags, folds and the score."""

from pathlib import Path

import h5py
import numpy as np

PENALTIES = np.logspace(-5, 3, 9)
"""Nine of mindflay's ten, as multiples of the variance."""


def read(path, *fields, dtype=float):
    """The fields side by side, as (trial, frame, channel). Each trial is centred, and each channel has variance 1."""
    with h5py.File(path) as file:
        values = np.stack([np.hstack([trial[field][()] for field in fields]) for trial in file.values()], dtype=dtype)
    values -= values.mean(1, keepdims=True)
    return values / values.std((0, 1))


def lagged(trials, first, last):
    """(trial, frame, lag × channel), with zeros outside each trial."""
    padded = np.pad(trials, [(0, 0), (-first, last), (0, 0)])
    return np.concatenate([padded[:, i : i + trials.shape[1]] for i in range(last - first + 1)], axis=2)


def splits(folds):
    """Each fold after the others."""
    return [([*folds[:i], *folds[i + 1 :]], fold) for i, fold in enumerate(folds)]


def network_splits(eeg, sound):
    """Training, stopping and test frames of lagged EEG and of sound, in mindflay's five folds."""
    for index, (others, test) in enumerate(splits(np.array_split(np.arange(len(eeg)), 5))):
        stopping = others.pop(index % 4)
        flat = (
            [np.concatenate(side[trials]) for side in (eeg, sound)] for trials in (np.concatenate(others), stopping)
        )
        yield *flat, (eeg[test], sound[test])


def mean_r(a, b):
    """Pearson's r within each trial of (trial, frame, output), averaged."""
    a, b = a - a.mean(1, keepdims=True), b - b.mean(1, keepdims=True)
    return float(np.mean((a * b).mean(1) / (a.std(1) * b.std(1))))


def write(scores):
    Path("peer.txt").write_text(str(np.mean(scores)))
