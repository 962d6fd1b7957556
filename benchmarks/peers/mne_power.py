"""Decode oscillations as an MNE script does: python mne_power.py map|csp|none OUT.npy FREQUENCIES FILE…

Frequencies run side by side on all cores. ``none`` only starts up and reads.
"""

import sys

import mne
import numpy as np
from joblib import Parallel, delayed
from mne.decoding import CSP, SlidingEstimator, cross_val_multiscore
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

WINDOW_CENTRES = np.arange(0.0, 1.01, 0.1)


def power_scores(samples, labels, sfreq, times, frequency):
    """Only the times that mindflay scores are decoded."""
    power = mne.time_frequency.tfr_array_morlet(
        samples, sfreq, [frequency], frequency / 2, decim=5, output="power", verbose="error"
    )
    margins = np.minimum(times - times[0], times[-1] - times)[::5]
    features = np.log(power[:, :, 0, margins >= 3 / (4 * np.pi)])
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    sliding = SlidingEstimator(model, scoring="roc_auc", verbose="error")
    return cross_val_multiscore(sliding, features, labels, cv=StratifiedKFold(5), verbose="error").mean(axis=0)


def csp_scores(samples, labels, sfreq, times, frequency):
    """The real part of the wavelet is the band-pass filter, so that both sides use the same band."""
    mne.set_log_level("error")
    filtered = mne.time_frequency.tfr_array_morlet(samples, sfreq, [frequency], frequency / 2)[:, :, 0].real
    model = make_pipeline(CSP(4, log=True), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"))
    windows = (filtered[:, :, np.abs(times - centre) < 0.25] for centre in WINDOW_CENTRES)
    return [cross_val_score(model, x, labels, cv=StratifiedKFold(5), scoring="roc_auc").mean() for x in windows]


def start_up(*given):
    """Make a worker import what the others use, so that this time is not scaled with theirs."""
    return len([CSP, SlidingEstimator, LinearDiscriminantAnalysis, StratifiedKFold, mne.time_frequency.morlet])


if __name__ == "__main__":
    kind, out, frequencies, *files = sys.argv[1:]
    score = delayed({"map": power_scores, "csp": csp_scores, "none": start_up}[kind])
    scores = []
    with Parallel(n_jobs=-1) as parallel:
        for file in files:
            epochs = mne.read_epochs(file, verbose="error")
            given = epochs.get_data(), epochs.events[:, 2], epochs.info["sfreq"], epochs.times
            scores.append(parallel(score(*given, float(frequency)) for frequency in frequencies.split(",")))
    np.save(out, scores)
