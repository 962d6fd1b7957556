"""Data with known structure, for the tests of `fuse`."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mindflay import Epochs
from mindflay.data.epochs import trial_table

TIMES = np.arange(-10, 50) / 100


def bumps(peaks, width=0.02):
    """(source, time) Gaussian time courses."""
    return np.exp(-0.5 * ((TIMES - np.asarray(peaks)[:, None]) / width) ** 2)


def smooth_noise(rng, *shape):
    return gaussian_filter1d(rng.standard_normal(shape), 1.0)


def sources(rng, n_subjects=4, n_sensors=12, jitter=0.0, noise=0.02, repeats=1):
    """Three sources: data (repeat, subject, sensor, time), topographies and time courses."""
    courses = np.stack([bumps(rng.normal([0.08, 0.22, 0.38], jitter)) for _ in range(n_subjects)])
    maps = rng.standard_normal((n_subjects, n_sensors, 3)) * [1.5, 1.2, 1]
    return maps @ courses + noise * rng.standard_normal((repeats, n_subjects, n_sensors, len(TIMES))), maps, courses


def archetypes(rng, n_subjects=3, n_sensors=8, n_samples=50):
    """Convex mixtures of three archetypes, which are samples 0 to 2: data, archetypes and weights."""
    weights = rng.dirichlet([0.8] * 3, (n_subjects, n_samples)).mT
    weights[:, :, :3] = np.eye(3)
    corners = rng.standard_normal((n_subjects, n_sensors, 3)) + 2 * rng.standard_normal((n_subjects, n_sensors, 1))
    return corners @ weights, corners, weights


def recording(values, labels=("A", "B"), kind="eeg", n_averaged=0, **details):
    """Epochs on `TIMES` or, with ``n_averaged``, averages."""
    names = [f"{kind}{index}" for index in range(values.shape[1])]
    epochs = Epochs.from_arrays(values, labels, times=TIMES, **{"channels": names, "types": kind} | details)
    trials = trial_table(len(values), len(TIMES), event=list(labels), n_averaged=n_averaged)
    return Epochs(epochs.data, epochs.times, epochs.sfreq, epochs.channels, trials)


def study(rng, n_subjects=4, trials=(1, 1), effect=0.0, noise=0.3, interleaved=False):
    """Subjects with two sources, of which the later is larger by ``effect`` in condition B."""
    labels = np.repeat(["A", "B"], trials)
    labels = rng.permutation(labels) if interleaved else labels
    gains = np.where(labels[:, None] == "B", [1, 1 + effect], 1)[:, None, :]
    return {
        f"sub-{index:02d}": recording(
            rng.standard_normal((10, 2)) * gains @ bumps([0.1, 0.3], 0.03)
            + noise * smooth_noise(rng, len(labels), 10, len(TIMES)),
            labels,
            n_averaged=40 * (trials == (1, 1)),
        )
        for index in range(n_subjects)
    }


def cosines(ours, theirs):
    """|cos| between the rows of two (…, row, feature) arrays, as (…, ours, theirs)."""
    ours, theirs = (rows / np.linalg.norm(rows, axis=-1, keepdims=True) for rows in (ours, theirs))
    return np.abs(ours @ theirs.mT)


def matrices(result):
    """G (sample, component) and S (…, component, sample), with conditions joined in time."""
    mixing = result["mixing"].values
    return result["generator"].values.reshape(-1, result.sizes["component"]), mixing.reshape(*mixing.shape[:-2], -1)
