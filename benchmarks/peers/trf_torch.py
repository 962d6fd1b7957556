"""A backward network in plain PyTorch: ``trf_torch.py DATA.h5 SFREQ TMAX STEPS`` writes the mean r.

As in mindflay, the weights that did best on the stopping fold, which is checked every 25 steps, are tested.
"""

import sys
from copy import deepcopy
from itertools import islice

import torch
from torch.nn import Linear, ReLU, Sequential
from torch.nn.functional import mse_loss
from trf_trials import lagged, mean_r, network_splits, read, write

path, sfreq, tmax, steps = sys.argv[1:]
eeg = lagged(read(path, "eeg", dtype="f4"), 0, round(float(tmax) * int(sfreq)))
torch.manual_seed(0)


def batches(n_frames):
    while True:
        yield from torch.randperm(n_frames).tensor_split(n_frames // 256)


def trained(x, y, stopping_x, stopping_y):
    network = Sequential(Linear(x.shape[1], 64), ReLU(), Linear(64, 32), ReLU(), Linear(32, y.shape[1]))
    adam, lowest = torch.optim.Adam(network.parameters(), fused=True), torch.inf
    for step, rows in enumerate(islice(batches(len(x)), int(steps)), 1):
        adam.zero_grad()
        mse_loss(network(x.index_select(0, rows)), y[rows]).backward()
        adam.step()
        with torch.no_grad():
            if step % 25 == 0 and (loss := mse_loss(network(stopping_x), stopping_y)) < lowest:
                lowest, best = loss, deepcopy(network)
    return best


scores = []
for train, stopping, (x, y) in network_splits(eeg, read(path, "sound", dtype="f4")):
    network = trained(*map(torch.from_numpy, (*train, *stopping)))
    scores.append(mean_r(network(torch.from_numpy(x)).detach().numpy(), y))
write(scores)
