"""Made-up subjects whose noise is real EEG: the eeglab and dtu-speech recordings in MINDFLAY_TEST_DATA."""

import os
from functools import cache
from pathlib import Path

import numpy as np

import mindflay

RATE = 64


def _standardised(samples):
    centred = samples - samples.mean(axis=1, keepdims=True)
    return (centred / centred.std(axis=1, keepdims=True)).astype(np.float32)


@cache
def recordings():
    """Each recording as (channel, sample) at 64 Hz, with unit variance in every channel."""
    from scipy.signal import resample_poly

    folder = Path(os.environ["MINDFLAY_TEST_DATA"])
    found = []
    for source in ("eeglab/eeglab_data.set", "dtu-speech"):
        epochs = mindflay.read(folder / source)
        is_eeg = np.array(epochs.channels.types) == "eeg"
        samples = np.concatenate(epochs.data[:, is_eeg], axis=1)
        found.append(_standardised(resample_poly(samples, RATE, round(epochs.sfreq or RATE), axis=1, padtype="line")))
    return found


def consecutive_trials(rng, n_studies, n_trials, n_channels, n_times):
    """(trial, channel, study × time): each study takes its own channels, start and pace from one recording."""
    studies = []
    for _ in range(n_studies):
        recording = recordings()[rng.integers(len(recordings()))]
        n_samples = recording.shape[1]
        pace = rng.integers(RATE // 2, min(2 * RATE, n_samples // n_trials))
        onsets = rng.integers(n_samples) + pace * np.arange(n_trials)
        samples = (onsets[:, None] + 4 * np.arange(n_times)) % n_samples
        channels = rng.choice(len(recording), n_channels, replace=False)
        studies.append(recording[channels[:, None], samples[:, None, :]])
    return np.concatenate(studies, axis=2)
