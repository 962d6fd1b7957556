"""Nested, regularised CCA in NumPy: ``trf_cca.py DATA.h5 SFREQ TMAX`` writes the mean r of five pairs.

Each fold's products are formed once, and one eigendecomposition of a training set serves all the penalties.
"""

import sys
from functools import cache

import numpy as np
from trf_trials import PENALTIES, lagged, mean_r, read, splits, write

path, sfreq, tmax = sys.argv[1:]
context = round(0.1 * int(sfreq))
eeg = np.array_split(lagged(read(path, "eeg"), 0, round(float(tmax) * int(sfreq))), 5)
sound = np.array_split(lagged(read(path, "sound"), -context, context), 5)
rows = [[side.reshape(-1, side.shape[2]) for side in fold] for fold in zip(eeg, sound, strict=True)]
products = [(x.T @ x, y.T @ y, x.T @ y, len(x)) for x, y in rows]


@cache
def projections(train):
    """Both sides' projections, for each penalty."""
    xx, yy, xy, n_frames = map(sum, zip(*(products[fold] for fold in train), strict=True))
    (x_variances, x_axes), (y_variances, y_axes) = np.linalg.eigh(xx / n_frames), np.linalg.eigh(yy / n_frames)
    cross, pairs = x_axes.T @ xy @ y_axes, []
    for penalty in PENALTIES:
        x_gains, y_gains = ((variances[:, None] + penalty) ** -0.5 for variances in (x_variances, y_variances))
        left, _, right = np.linalg.svd(x_gains * cross * y_gains.T, full_matrices=False)
        pairs.append((x_axes @ (x_gains * left[:, :5]), y_axes @ (y_gains * right[:5].T)))
    return pairs


def scores(train, test):
    return [mean_r(eeg[test] @ left, sound[test] @ right) for left, right in projections(tuple(train))]


write(
    [
        scores(train, test)[np.mean([scores(*split) for split in splits(train)], axis=0).argmax()]
        for train, test in splits(range(5))
    ]
)
