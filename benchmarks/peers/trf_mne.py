"""A nested forward model with MNE's ReceptiveField: ``trf_mne.py DATA.h5 SFREQ TMAX`` writes the mean r."""

import sys
from pathlib import Path

import h5py
import mne
import numpy as np
from mne.decoding import ReceptiveField

mne.set_log_level("ERROR")
path, sfreq, tmax = sys.argv[1:]
with h5py.File(path) as file:
    sound, eeg = (np.stack([trial[name][()] for trial in file.values()], 1).astype(float) for name in ("sound", "eeg"))
sound, eeg = ((values - values.mean(0)) / values.std((0, 1)) for values in (sound, eeg))


def score(train, test, penalty):
    train = np.concatenate(train)
    alpha = penalty * len(train) * len(eeg)
    model = ReceptiveField(0, float(tmax), int(sfreq), estimator=alpha, scoring="corrcoef", n_jobs=-1)
    return model.fit(sound[:, train], eeg[:, train]).score(sound[:, test], eeg[:, test]).mean()


def splits(folds):
    return [(folds[:i] + folds[i + 1 :], fold) for i, fold in enumerate(folds)]


scores = []
for train, test in splits(np.array_split(np.arange(eeg.shape[1]), 5)):
    best = max(np.logspace(-5, 3, 9), key=lambda penalty: np.mean([score(*split, penalty) for split in splits(train)]))
    scores.append(score(train, test, best))
Path("peer.txt").write_text(str(np.mean(scores)))
