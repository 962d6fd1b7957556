"""False positives and power of conditions, confounds, angles and between-subject decoding, on real EEG noise.

python benchmarks/pipelines_conditions.py [STUDIES [cells|confounds|transfer|angles|patients ...]]

A study is 12 subjects of 120 trials, 8 channels and 3 times, unless the row says otherwise. Many studies lie side by
side along the time axis of one analysis, and are cut apart for the test.
"""

import logging
import sys
import zlib
from functools import partial

import numpy as np
from real_noise import consecutive_trials

import mindflay

N_CHANNELS, N_TIMES, N_TRIALS, N_SUBJECTS = 8, 3, 120, 12
STUDIES_AT_ONCE = 50

logging.getLogger("mindflay").setLevel(logging.ERROR)


def encoded(rng, causes, n_studies):
    """(trial, channel, study × time) signal of (trial, cause) values, each with a topography for each study."""
    topographies = rng.choice([-1, 1], (causes.shape[1], N_CHANNELS, n_studies))
    return np.repeat(np.tensordot(causes, topographies, 1), N_TIMES, axis=2)


def subject(rng, name, n_studies, causes, labels=None, gain=1.0, **metadata):
    data = gain * consecutive_trials(rng, n_studies, len(causes), N_CHANNELS, N_TIMES)
    data = data + encoded(rng, causes, n_studies)
    return mindflay.Epochs.from_arrays(
        10 * data, labels, sfreq=16, types="eeg", units="uV", metadata=metadata or None, subject=f"s{name}"
    )


def halves(rng, n_trials=N_TRIALS):
    return rng.permutation(np.arange(n_trials) % 2)


def cells(rng, n_studies, effects):
    """One cell has three times the other's trials."""
    subjects = []
    for name in range(N_SUBJECTS):
        load = rng.permutation(np.arange(2 * N_TRIALS) % 4 > 0).astype(int)
        labels = halves(rng, len(load))
        subjects.append(subject(rng, name, n_studies, (np.array(effects)[load] * labels)[:, None], labels, load=load))
    return mindflay.decode(mindflay.floor(subjects, by="load", jobs=1), jobs=1)


def confounded(rng, n_studies, size, effect=0.0, n_subjects=N_SUBJECTS, **options):
    """The confound correlates with the classes at 0.6."""
    subjects = []
    for name in range(n_subjects):
        labels = halves(rng)
        sizes = 1.5 * labels + rng.standard_normal(N_TRIALS)
        subjects.append(subject(rng, name, n_studies, np.c_[size * sizes, effect * labels], labels, size=sizes))
    return mindflay.decode(subjects, jobs=1, **{"confounds": "size"} | options)


def transfer(rng, n_studies, effect):
    """The training classes always differ. The test classes, in the same recording, do so by ``effect``."""
    subjects = []
    for name in range(N_SUBJECTS):
        labels = rng.permutation(np.arange(2 * N_TRIALS) % 4)
        causes = np.array([0, 0.3, 0, effect])[labels, None]
        subjects.append(subject(rng, name, n_studies, causes, labels))
    return mindflay.decode(subjects, classes="0,1", test_classes="2,3", jobs=1)


def angles(rng, n_studies, concentration=0.0, effect=0.0, is_slow=False, n_subjects=N_SUBJECTS, **options):
    subjects = []
    for name in range(n_subjects):
        radians = rng.normal(0, 0.6, N_TRIALS).cumsum() if is_slow else rng.vonmises(0, concentration, N_TRIALS)
        causes = effect * np.c_[np.cos(radians), np.sin(radians)]
        subjects.append(subject(rng, name, n_studies, causes, angle=np.degrees(radians)))
    return mindflay.decode(subjects, target="angle", circular=360, jobs=1, **options)


def patients(rng, n_studies, sizes, effect=0.0, gain=1.0, trials=(20, 20)):
    """The patients come first. They have ``gain`` times the noise, and the first number of ``trials``."""
    seed = rng.integers(2**32)
    subjects = []
    for name, group in enumerate(np.repeat([0, 1], sizes)):
        n_trials = trials[group]
        epochs = subject(rng, name, n_studies, np.zeros((n_trials, 1)), gain=(gain, 1)[group], group=[group] * n_trials)
        epochs.data[:] += 1e-5 * encoded(np.random.default_rng(seed), np.array([[effect * group]]), n_studies)
        subjects.append(epochs)
    return mindflay.decode(subjects, label="group", leave_subject_out=True, permutations=39, jobs=1)


ONE_SUBJECT = {"n_subjects": 1, "permutations": 39}
ROWS = {
    "cells": {
        "the same effect in cells of 60 and 180 trials, compared": partial(cells, effects=(0.15, 0.15)),
        "an effect in one cell, compared (power)": partial(cells, effects=(0, 0.15)),
    },
    "confounds": {
        "noise": partial(confounded, size=0),
        "only the confound is encoded": partial(confounded, size=0.5),
        "the same without --confounds": partial(confounded, size=0.5, confounds=()),
        "only the confound, one subject's permutations": partial(confounded, size=0.5, **ONE_SUBJECT),
        "confound and effect (power)": partial(confounded, size=0.5, effect=0.15),
    },
    "transfer": {
        "only the training classes differ": partial(transfer, effect=0),
        "the test classes differ too (power)": partial(transfer, effect=0.1),
    },
    "angles": {
        "uniform": angles,
        "not uniform": partial(angles, concentration=1.5),
        "not uniform, iem": partial(angles, concentration=1.5, model="iem"),
        "changing slowly": partial(angles, is_slow=True),
        "not uniform, one subject's permutations": partial(angles, concentration=1.5, **ONE_SUBJECT),
        "changing slowly, one subject's permutations": partial(angles, is_slow=True, **ONE_SUBJECT),
        "planted (power)": partial(angles, concentration=1.5, effect=0.1),
        "planted, iem (power)": partial(angles, concentration=1.5, effect=0.1, model="iem"),
    },
    "patients": {
        "5 and 5": partial(patients, sizes=(5, 5)),
        "10 and 10": partial(patients, sizes=(10, 10)),
        "8 and 20": partial(patients, sizes=(8, 20)),
        "8 and 20, a quarter of the trials": partial(patients, sizes=(8, 20), trials=(10, 40)),
        "8 and 20, twice the noise": partial(patients, sizes=(8, 20), gain=2),
        "20 and 8, twice the noise": partial(patients, sizes=(20, 8), gain=2),
        "10 and 10, planted (power)": partial(patients, sizes=(10, 10), effect=0.15),
    },
}


def is_significant(result):
    if "load" in result.dims:
        tested = mindflay.cluster_test(result, formula="load", term="load", permutations=400, jobs=1)
    else:
        tested = mindflay.cluster_test(result, permutations=400, jobs=1)
    return bool(tested["p_value"].min() <= 0.05)


def report(kind, name, analyse, n_studies):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    outcomes = []
    distances = []
    for _ in range(-(-n_studies // STUDIES_AT_ONCE)):
        result = analyse(rng, STUDIES_AT_ONCE)
        distances.append(result["score"].mean().item() - result.attrs["chance"])
        for start in range(0, result.sizes["time"], N_TIMES):
            outcomes.append(is_significant(result.isel(time=slice(start, start + N_TIMES))))
    print(f"| {kind} | {name} | {np.mean(distances):+.3f} | {np.mean(outcomes):.1%} of {len(outcomes)} |", flush=True)


if __name__ == "__main__":
    print("| Analysis | Case | Mean score less chance | Significant |\n|---|---|---|---|")
    for kind in sys.argv[2:] or ROWS:
        for name, analyse in ROWS[kind].items():
            report(kind, name, analyse, int(sys.argv[1]) if sys.argv[1:] else 500)
