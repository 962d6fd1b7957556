"""The noise covariance of each fold's training trials (Guggenmos et al., 2018).

Σ = (1 − γ) S + γ diag S. S is the covariance within a class at one time, and γ its Ledoit–Wolf shrinkage, each
averaged over classes and times. A Σ that had seen the test trials would lift every distance above 0.
"""

import numpy as np

from mindflay.analyses.rsa.samples import Samples
from mindflay.compute.arrays import ArrayBackend, Floats, Indices, Mask
from mindflay.compute.limits import require_memory
from mindflay.compute.shrinkage import ledoit_wolf

_CELLS_FOR_SHRINKAGE = 256
"""Combinations of a class and a time over which γ is averaged, which fixes it to within about 1%."""
_LEAST_SHRINKAGE = 1e-3
"""Keeps Σ invertible at any rank."""
_CACHE_ELEMENTS = 2**18


def _scatter(arrays: ArrayBackend, samples: Samples, members: Indices, train: Mask) -> Floats:
    """(fold, channel, channel) sums of the training trials' outer products about their classes' means."""
    xp = arrays.xp
    n_folds, n_classes, n_places = train.shape
    x = arrays.asarray(samples.trials(members))
    n_channels = x.shape[2]
    x = x - xp.mean(x, axis=1, keepdims=True)
    to_means = (train / np.sqrt(train.sum(axis=2, keepdims=True))).astype(np.float32).transpose(1, 0, 2)
    means = arrays.asarray(np.ascontiguousarray(to_means)) @ xp.reshape(x, (n_classes, n_places, -1))
    means = xp.reshape(means, (n_classes, n_folds, n_channels, -1))
    scatter = -arrays.to_numpy(xp.sum(means @ means.mT, axis=0)).astype(np.float64)
    trials = xp.reshape(x, (n_classes * n_places, n_channels, -1))
    counted = arrays.asarray(train.reshape(n_folds, -1).astype(np.float32))
    step = max(1, _CACHE_ELEMENTS // n_channels**2)
    for start in range(0, n_classes * n_places, step):
        some = trials[start : start + step]
        products = xp.reshape(some @ some.mT, (some.shape[0], -1))
        scatter += arrays.to_numpy(counted[:, start : start + step] @ products).reshape(scatter.shape)
    return scatter


def _shrinkage(samples: Samples, members: Indices, train: Mask) -> Floats:
    """(fold) γ, as scikit-learn's LDA finds it in a class. Two trials always give 0, so they get full shrinkage."""
    n_classes, n_times = len(members), samples.data.shape[2]
    cells = np.random.default_rng(0).permutation(n_classes * n_times)[:_CELLS_FOR_SHRINKAGE]
    classes, times = np.divmod(cells, n_times)
    values = samples.data[samples.rows[members[classes]], :, times[:, None]].astype(np.float64)
    values -= values[:, :1].copy()
    found = []
    for mask in train[:, classes, :, None]:
        n_trials = mask.sum(axis=1, keepdims=True)
        centred = (values - (values * mask).sum(axis=1, keepdims=True) / n_trials) * mask
        spread = np.sqrt((centred**2).sum(axis=1, keepdims=True) / n_trials)
        z = centred / np.where(spread > 0, spread, 1)
        counts = n_trials.ravel()
        gram = z @ z.mT if z.shape[1] < z.shape[2] else z.mT @ z
        squared_norm = (gram**2).sum(axis=(1, 2)) / counts**2
        fourth_power = (np.vecdot(z, z) ** 2).sum(axis=1) / counts
        n_varying = np.count_nonzero(spread, axis=(1, 2))
        each = ledoit_wolf(np, squared_norm, fourth_power, n_varying, counts)
        found.append(np.where((counts > 2) & (n_varying > 0), each, 1.0).mean())
    return np.maximum(found, _LEAST_SHRINKAGE)


def noise_covariances(arrays: ArrayBackend, samples: Samples, members: Indices, train: Mask) -> Floats:
    """(fold, channel, channel) Σ, for the (class, place) ``members`` and their (fold, class, place) training mask."""
    _, n_channels, n_times = samples.data.shape
    remedy = "Use fewer --channels, or --metric euclidean."
    require_memory(48.0 * len(train) * n_channels**2, "The noise covariance", remedy)
    if train.sum(axis=2).max() < 2:  # One trial has no scatter, so that between the classes stands in.
        members, train = members.reshape(1, -1), train.reshape(len(train), 1, -1)
    step = max(1, _CACHE_ELEMENTS // (members.shape[1] * n_channels * max(n_times, n_channels)))
    scatter = np.zeros((len(train), n_channels, n_channels))
    for start in range(0, len(members), step):
        scatter += _scatter(arrays, samples, members[start : start + step], train[:, start : start + step])
    covariances = scatter / (n_times * train.sum(axis=(1, 2)))[:, None, None]
    variances = np.einsum("fii->fi", covariances).copy()
    covariances *= 1 - _shrinkage(samples, members, train)[:, None, None]
    np.einsum("fii->fi", covariances)[...] = np.where(variances > 0, variances, 1)
    return np.asarray(covariances)
