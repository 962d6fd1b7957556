"""A backward network in plain Keras: ``trf_keras.py DATA.h5 SFREQ TMAX STEPS`` writes the mean r.

As in mindflay, the weights that did best on the stopping fold, which is checked every 25 steps, are tested.
``train_on_batch`` is used because ``fit`` has a large cost for each epoch, and these would be 25 steps long.
"""

import sys
from itertools import islice

import keras
import numpy as np
from keras.layers import Dense
from trf_trials import lagged, mean_r, network_splits, read, write

path, sfreq, tmax, steps = sys.argv[1:]
eeg = lagged(read(path, "eeg", dtype="f4"), 0, round(float(tmax) * int(sfreq)))
keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)


def batches(n_frames):
    while True:
        yield from np.array_split(rng.permutation(n_frames), n_frames // 256)


def trained(x, y, stopping_x, stopping_y):
    network = keras.Sequential([keras.Input(x.shape[1:]), Dense(64, "relu"), Dense(32, "relu"), Dense(y.shape[1])])
    network.compile("adam", "mse")
    lowest = np.inf
    for step, rows in enumerate(islice(batches(len(x)), int(steps)), 1):
        network.train_on_batch(x[rows], y[rows])
        if step % 25 == 0 and (loss := np.mean((network.predict_on_batch(stopping_x) - stopping_y) ** 2)) < lowest:
            lowest, best = loss, network.get_weights()
    network.set_weights(best)
    return network


scores = []
for train, stopping, (x, y) in network_splits(eeg, read(path, "sound", dtype="f4")):
    predicted = trained(*train, *stopping).predict_on_batch(np.concatenate(x))
    scores.append(mean_r(predicted.reshape(y.shape), y))
write(scores)
