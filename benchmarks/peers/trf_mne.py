"""A nested forward model with MNE's ReceptiveField: ``trf_mne.py DATA.h5 SFREQ TMAX`` writes the mean r."""

import sys

import mne
import numpy as np
from mne.decoding import ReceptiveField
from trf_trials import PENALTIES, read, splits, write

mne.set_log_level("ERROR")
path, sfreq, tmax = sys.argv[1:]
sound, eeg = (read(path, field).swapaxes(0, 1) for field in ("sound", "eeg"))


def score(train, test, penalty):
    train = np.concatenate(train)
    alpha = penalty * len(train) * len(eeg)
    model = ReceptiveField(0, float(tmax), int(sfreq), estimator=alpha, scoring="corrcoef", n_jobs=-1)
    return model.fit(sound[:, train], eeg[:, train]).score(sound[:, test], eeg[:, test]).mean()


scores = []
for train, test in splits(np.array_split(np.arange(eeg.shape[1]), 5)):
    best = max(PENALTIES, key=lambda penalty: np.mean([score(*split, penalty) for split in splits(train)]))
    scores.append(score(train, test, best))
write(scores)
