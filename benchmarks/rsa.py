"""rsa beside rsatoolbox, mne-rsa and scikit-learn, as whole processes. Usage: rsa.py [crossnobis|accuracy|things ...]

MINDFLAY_RSA_PYTHON names a Python that has rsatoolbox and mne-rsa, if this one does not.
"""

import os
import sys

import numpy as np
from harness import HERE, Timing, folder, report, timed

import mindflay

PYTHON = os.environ.get("MINDFLAY_RSA_PYTHON", "python")
PEER = f"{PYTHON} {HERE / 'peers/rsa_distances.py'}"
N_SUBJECTS, N_CLASSES, N_TIMES, N_CHANNELS = 4, 92, 200, 64
UPPER = np.triu_indices(N_CLASSES, 1)


def study(name, n_subjects, n_classes, n_repetitions, n_times):
    """Classes differ in the middle half of the epoch, along features that are saved as ten models."""
    home = folder(name)
    features = np.random.default_rng(0).normal(size=(10, n_classes, 3))
    for number, own in enumerate(features):
        np.save(home / f"model{number}.npy", own)
    for number in range(1, n_subjects + 1):
        if (path := home / f"sub-{number:02d}_epo.fif").exists():
            continue
        rng = np.random.default_rng(number)
        labels = np.concatenate([rng.permutation(n_classes) for _ in range(n_repetitions)])
        data = rng.standard_normal((len(labels), N_CHANNELS, n_times), np.float32)
        data[:, :3, n_times // 4 : -n_times // 4] += features[0, labels, :, None]
        mixing = np.eye(N_CHANNELS) + 0.05 * rng.normal(size=(N_CHANNELS, N_CHANNELS))
        data = (1e-5 * mixing).astype(np.float32) @ data
        mindflay.write(
            mindflay.Epochs.from_arrays(data, labels, sfreq=200, units="V", metadata={"image": labels}), path
        )
    return home


def pairs_in(path):
    """(subject, time, pair)."""
    return mindflay.read(path)["distance"].values[:, UPPER[0], UPPER[1]].transpose(0, 2, 1)


def crossnobis():
    """A peer's time for four subjects is that for two, plus twice what the second added to the first."""
    home = study("rsa", N_SUBJECTS, N_CLASSES, 20, N_TIMES)
    ours = timed("mindflay rsa sub-*_epo.fif --label image -o ours.nc", home, repeats=2)
    found = pairs_in(home / "ours.nc")[:2]
    for tool, noise in (("mne-rsa", "cells"), ("mne-rsa", "pooled"), ("rsatoolbox", "pooled")):
        one = timed(f"{PEER} {tool} {noise} peer.npy sub-01_epo.fif", home)
        two = timed(f"{PEER} {tool} {noise} peer.npy sub-0[12]_epo.fif", home)
        peer = Timing(two.seconds + 2 * (two.seconds - one.seconds), two.peak_mb)
        agreement = np.corrcoef(found.ravel(), np.load(home / "peer.npy").ravel())[0, 1]
        assert agreement > 0.9, agreement
        report("crossnobis", ours, f"{tool}, {noise} covariance, from 2 subjects", peer, f"r = {agreement:.4f}")


def accuracy():
    """The loop is timed on 400 pairs at one time of one subject."""
    home = study("rsa", N_SUBJECTS, N_CLASSES, 20, N_TIMES)
    ours = timed("mindflay rsa sub-*_epo.fif --label image --metric accuracy -o ours.nc", home, repeats=2)
    part = timed(f"{PEER} sklearn pooled peer.npy sub-01_epo.fif", home)
    *expected, seconds = np.load(home / "peer.npy")[0]
    peer = Timing(seconds * N_SUBJECTS * N_TIMES * len(UPPER[0]) / len(expected), part.peak_mb)
    found = pairs_in(home / "ours.nc")[0, N_TIMES // 2, : len(expected)]
    agreement = np.corrcoef(found, expected)[0, 1]
    assert agreement > 0.8, agreement
    means = f"r = {agreement:.2f}, means {found.mean():.3f} and {np.mean(expected):.3f}"
    report("pairwise accuracy", ours, f"scikit-learn, from {len(expected)} pairs at one time", peer, means)


def things():
    """Two subjects of the size of THINGS-EEG, their ceiling, and ten models, of which the first is planted."""
    home = study("rsa-things", 2, 1854, 12, 100)
    models = ",".join(f"model{number}.npy" for number in range(10))
    ours = timed(f"mindflay rsa sub-*_epo.fif --label image --models {models} -o ours.nc", home)
    score = mindflay.read(home / "ours.nc")["score"].values[0, :, 50]
    assert score[0] > 0.5 > 0.1 > score[1:].max(), score
    print(f"| 2 subjects of 1,854 classes | {ours.seconds:.1f} s, {ours.peak_mb:.0f} MB | | | rho-a {score[0]:.2f} |")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (crossnobis, accuracy, things)}
    for name in sys.argv[1:] or cases:
        cases[name]()
