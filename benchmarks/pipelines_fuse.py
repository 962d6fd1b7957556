"""Null rates and power of `fuse | cluster-test` on real EEG noise.

MINDFLAY_TEST_DATA=FOLDER python benchmarks/pipelines_fuse.py [STUDIES [WORD ...]]

A subject is 12 random channels of a real recording, cut into consecutive trials from a random start, so its slow
drift is real. Two sources with random topographies are added, of which the later is larger in condition B by
``effect``. Only cases whose names hold one of the words are run. Exits with 1 if a null rate is too high.
"""

import logging
import os
import sys
import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly
from scipy.stats import binom, zscore

import mindflay

N_SUBJECTS = 12
N_CHANNELS = 12
SFREQ = 32
TIMES = np.arange(-4, 12) / SFREQ
TRIAL_SAMPLES = 20
SOURCES = np.exp(-0.5 * ((TIMES - np.array([[0.1], [0.25]])) / 0.04) ** 2)
RESPONSE = 0.6
"""Of each source on a typical channel, in SDs of the noise."""
FIT = {"components": 3, "l1": 0.01, "l2": 0.1}


@dataclass(frozen=True)
class Case:
    """``drift`` is the rise over the recording in SDs, and ``noise`` that of B relative to A. ``other_group`` gives
    half of the subjects other trial counts, and tests them against the rest."""

    counts: tuple[int, ...] = (40, 40)
    order: str = "random"
    averaged: bool = False
    effect: float = 0.0
    response: float = RESPONSE
    drift: float = 0.0
    noise: float = 1.0
    other_group: tuple[int, ...] | None = None
    fit: dict = field(default_factory=lambda: FIT)
    test: dict = field(default_factory=lambda: {"contrast": "A,B"})


CASES = {
    "averages, 40/40": Case(averaged=True),
    "averages, 120/30": Case((120, 30), averaged=True),
    "averages, 120/30, no response": Case((120, 30), averaged=True, response=0),
    "averages, 120/30 of three conditions": Case((120, 30, 60), averaged=True),
    "averages, 120/30, aa": Case((120, 30), averaged=True, fit={"model": "aa", "components": 3}),
    "averages, 120/30, daa": Case((120, 30), averaged=True, fit={"model": "daa", "components": 3}),
    "averages, B twice as noisy": Case(averaged=True, noise=2),
    "averages, no response, no contrast": Case(averaged=True, response=0, test={}),
    "averages, no response, topography": Case(
        averaged=True, response=0, test={"var": "topography", "adjacency": "none"}
    ),
    "epochs, 120/30": Case((120, 30)),
    "epochs, B twice as noisy": Case(noise=2),
    "epochs, B from 30% to 70%, drift": Case(order="rising", drift=2),
    "epochs, 4 blocks, drift": Case(order="4 blocks", drift=2),
    "epochs, 8 blocks, drift": Case(order="8 blocks", drift=2),
    "epochs, 8 blocks, B twice as noisy": Case(order="8 blocks", noise=2),
    "epochs, no response, no contrast": Case(response=0, fit=FIT | {"allow_overfit": True}, test={}),
    "epochs, penalty chosen": Case((120, 30), fit={"components": 3, "l2": 0.1}),
    "groups, 40 and 40 trials": Case(other_group=(40, 40), test={}),
    "groups, 80 and 30 trials": Case((80, 80), other_group=(30, 30), test={}),
    "power, averages, 40/40": Case(averaged=True, effect=0.15),
    "power, averages, 120/30": Case((120, 30), averaged=True, effect=0.15),
    "power, epochs, 40/40": Case(effect=0.15),
    "power, epochs, 8 blocks": Case(order="8 blocks", effect=0.15),
}


@cache
def recordings():
    """Continuous EEG as (channel, sample) at `SFREQ`, each channel with unit SD."""
    folder = Path(os.environ["MINDFLAY_TEST_DATA"])
    found = []
    for name, sfreq in (("eeglab/eeglab_data.set", 128), ("dtu-speech", 64)):
        epochs = mindflay.read(folder / name)
        is_eeg = np.array(epochs.channels.types) == "eeg"
        samples = np.concatenate(list(epochs.data[:, is_eeg]), axis=1)
        found.append(zscore(resample_poly(samples, SFREQ, sfreq, axis=1), axis=1))
    return found


def labels(case, counts, rng):
    codes = np.repeat(np.arange(len(counts)), counts)
    if case.order == "random":
        return rng.permutation(codes)
    if case.order == "rising":
        return (rng.random(len(codes)) < np.linspace(0.3, 0.7, len(codes))).astype(int)
    n_blocks = int(case.order.split()[0])
    return np.arange(len(codes)) * n_blocks // len(codes) % 2


def subject(case, counts, rng):
    codes = labels(case, counts, rng)
    recording = recordings()[rng.integers(2)]
    channels = rng.choice(len(recording), N_CHANNELS, replace=False)
    onsets = rng.integers(recording.shape[1]) + TRIAL_SAMPLES * np.arange(len(codes))
    samples = (onsets[:, None] + np.arange(len(TIMES))) % recording.shape[1]
    trials = recording[channels][:, samples].swapaxes(0, 1)
    trials *= np.where(codes == 1, case.noise, 1)[:, None, None]
    maps = case.response * rng.standard_normal((N_CHANNELS, 2))
    trials += maps @ SOURCES
    trials[codes == 1] += case.effect * np.outer(maps[:, 1], SOURCES[1])
    # The drift is a gain, so that it looks like an effect, and does so in every subject.
    trials += case.drift * np.linspace(-0.5, 0.5, len(codes))[:, None, None] * (maps @ SOURCES)
    names = np.array(list("ABC"))
    if not case.averaged:
        return mindflay.Epochs.from_arrays(trials, names[codes], times=TIMES)
    means = np.stack([trials[codes == code].mean(axis=0) for code in range(len(counts))])
    averages = mindflay.Epochs.from_arrays(means, names[: len(counts)], times=TIMES)
    return replace(averages, trials=averages.trials.assign(n_averaged=counts))


def is_significant(case, rng):
    """Whether one study has p ≤ 0.05 anywhere. None if it is refused."""
    half = N_SUBJECTS // 2
    counts = [case.counts] * half + [case.other_group or case.counts] * half
    study = {f"sub-{index:02d}": subject(case, own, rng) for index, own in enumerate(counts)}
    try:
        tested = mindflay.fuse(study, tolerance=1e-4, jobs=1, **case.fit)
        settings = case.test
        if case.other_group:
            tested = {"a": tested.isel(subject=slice(half)), "b": tested.isel(subject=slice(half, None))}
            settings = settings | {"design": "independent"}
        outcome = mindflay.cluster_test(tested, permutations=200, jobs=1, **settings)
    except (mindflay.DataError, mindflay.UsageError):
        return None
    return bool(outcome["p_value"].min() <= 0.05)


def main(n_studies, words):
    logging.getLogger("mindflay").setLevel(logging.ERROR)
    too_high = []
    print("| Case | Significant | Refused |\n|---|---|---|")
    for name, case in CASES.items():
        if words and not any(word in name for word in words):
            continue
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        outcomes = [is_significant(case, rng) for _ in range(n_studies)]
        n_significant = outcomes.count(True)
        print(f"| {name} | {n_significant / n_studies:.1%} | {outcomes.count(None) / n_studies:.1%} |", flush=True)
        if not case.effect and n_significant > binom.ppf(1 - 0.05 / len(CASES), n_studies, 0.05):
            too_high.append(name)
    if too_high:
        sys.exit(f"Too high: {'; '.join(too_high)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:])
