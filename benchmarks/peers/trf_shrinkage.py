"""Ledoit-Wolf regression with scikit-learn: ``trf_shrinkage.py DATA.h5 SFREQ TMAX`` writes the mean r."""

import sys

import numpy as np
from scipy.linalg import solve
from sklearn.covariance import ledoit_wolf
from trf_trials import lagged, mean_r, read, splits, write

path, sfreq, tmax = sys.argv[1:]
eeg, sound = lagged(read(path, "eeg"), 0, round(float(tmax) * int(sfreq))), read(path, "sound")
scores = []
for train, test in splits(np.array_split(np.arange(len(eeg)), 5)):
    x, y = (side[np.concatenate(train)].reshape(-1, side.shape[2]) for side in (eeg, sound))
    weights = solve(ledoit_wolf(x, assume_centered=True)[0], x.T @ y / len(x), assume_a="pos")
    scores.append(mean_r(eeg[test] @ weights, sound[test]))
write(scores)
