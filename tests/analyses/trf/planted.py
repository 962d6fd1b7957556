"""Simulated stimuli and responses, and the dense lag matrix that the tests compare with."""

import numpy as np

import mindflay

SFREQ = 50


def lag_matrix(trial, lags):
    """(frame, lag × channel) for a (channel, frame) trial: row t holds x[t − lag], and zero outside the trial."""
    frames = np.arange(trial.shape[1])[:, None] - np.asarray(lags)
    inside = (frames >= 0) & (frames < trial.shape[1])
    return (trial.T[np.where(inside, frames, 0)] * inside[..., None]).reshape(trial.shape[1], -1)


def delayed(signal, lag):
    return lag_matrix(signal, [lag]).T


def epochs_of(sfreq=SFREQ, metadata=None, subject="subject", **fields):
    """Each field is a list of (channel, frame) trials."""
    types = [name for name, trials in fields.items() for _ in trials[0]]
    names = [
        f"{name}{i}" if len(trials[0]) > 1 else name for name, trials in fields.items() for i in range(len(trials[0]))
    ]
    trials = [np.vstack(parts) for parts in zip(*fields.values(), strict=True)]
    return mindflay.Epochs.from_arrays(
        trials, sfreq=sfreq, channels=names, types=types, metadata=metadata, subject=subject
    )


def planted(lengths=(300,) * 6, n_channels=4, n_features=1, lag=5, effect=1.0, seed=0):
    """Fields in which every EEG channel follows the stimulus by ``lag`` frames."""
    rng = np.random.default_rng(seed)
    mixing = effect * np.linspace(0.5, 1.5, n_channels * n_features).reshape(n_channels, n_features)
    sound = [rng.standard_normal((n_features, n)) for n in lengths]
    return {
        "sound": sound,
        "eeg": [mixing @ delayed(s, lag) + rng.standard_normal((n_channels, s.shape[1])) for s in sound],
    }


def fit(fields, **options):
    """One subject's result, from fields or from epochs."""
    epochs = epochs_of(**fields) if isinstance(fields, dict) else fields
    lags = {} if {"lags", "load_model", "post_context"} & options.keys() else {"tmax": 0.2}
    return mindflay.trf(epochs, **lags | options).isel(subject=0)
