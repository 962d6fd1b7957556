"""Made-up studies of many classes."""

import numpy as np

from mindflay import Epochs


def in_cycles(rng, n_classes, n_repetitions):
    """Labels in which each repetition holds every class once, in a fresh order."""
    return np.concatenate([rng.permutation(n_classes) for _ in range(n_repetitions)])


def geometry(n_classes, n_channels):
    """(class, channel) patterns: the two halves of the classes lie apart, and classes differ in a size."""
    patterns = np.zeros((2, n_classes, n_channels))
    patterns[0, :, 0] = np.arange(n_classes) < n_classes // 2
    patterns[1, :, 1] = sizes(n_classes) / 3
    return patterns


def sizes(n_classes):
    return np.arange(n_classes) * 3 % 4


def as_epochs(data, labels, name="sub-01", **columns):
    """Trials in µV at 100 Hz, with the columns image, half and size."""
    n_classes = labels.max() + 1
    metadata = {"image": labels, "half": np.where(labels < n_classes // 2, "a", "b"), "size": sizes(n_classes)[labels]}
    return Epochs.from_arrays(data, labels, sfreq=100, units="uV", metadata=metadata | columns, subject=name)


def subject(seed, n_classes=8, n_repetitions=10, n_channels=6, n_times=12, effect=1.5, **columns):
    """The halves differ at times 3 to 5, and the sizes at times 8 to 10."""
    rng = np.random.default_rng(seed)
    labels = in_cycles(rng, n_classes, n_repetitions)
    mixing = np.eye(n_channels) + 0.3 * rng.normal(size=(n_channels, n_channels))
    data = rng.normal(size=(len(labels), n_channels, n_times))
    by_half, by_size = effect * geometry(n_classes, n_channels)
    data[:, :, 3:6] += by_half[labels, :, None]
    data[:, :, 8:11] += by_size[labels, :, None]
    return as_epochs(mixing @ data, labels, f"sub-{seed:02d}", **columns)
