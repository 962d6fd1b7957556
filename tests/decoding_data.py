"""Small simulated recordings for the decoding tests."""

import numpy as np
from scipy.signal import lfilter
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from mindflay import Epochs

REFERENCES = {
    "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "logistic": LogisticRegression(tol=1e-9, max_iter=5000),
    "svm": OneVsRestClassifier(SVC(kernel="linear", tol=1e-5)),  # Below that, libsvm can cycle for ever.
    "ridge": RidgeClassifier(),
}


def interleaved(counts, rng):
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


def noise(rng, n_trials, n_channels, n_times):
    """Spatially correlated noise of about unit variance."""
    mixing = rng.standard_normal((n_channels, n_channels)) * 0.8 ** np.arange(n_channels)
    data = mixing @ rng.standard_normal((n_trials, n_channels, n_times))
    return data / data.std() + 0.4 * rng.standard_normal(data.shape)


def planted(counts=(40, 40), n_channels=8, n_times=6, effect=0.3, seed=0):
    """(trial, channel, time) data whose classes differ in the second half of the epoch, and the labels."""
    rng = np.random.default_rng(seed)
    labels = interleaved(counts, rng)
    data = noise(rng, len(labels), n_channels, n_times)
    data[..., n_times // 2 :] += effect * rng.standard_normal((len(counts), n_channels, 1))[labels]
    return data, labels


def drifting(rng, n_trials, n_channels, n_times, kind="walk"):
    """Noise plus slow drift across trials, independent at each time so that times act as replications."""
    kicks = rng.standard_normal((n_trials, n_channels, n_times))
    if kind == "walk":
        drift = 0.15 * kicks.cumsum(axis=0)
    elif kind == "reverting":
        drift = 0.25 * lfilter([1], [1, -0.95], kicks, axis=0)
    else:
        drift = np.linspace(-1.4, 1.4, n_trials)[:, None, None] * kicks[0]
    return rng.standard_normal(drift.shape) + drift


def epochs_of(data, labels=None, **settings):
    return Epochs.from_arrays(data, labels, **{"sfreq": 100.0, "units": "uV"} | settings)
