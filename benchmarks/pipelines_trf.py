"""Null rates and power of `trf | cluster-test`, with default options, on real EEG noise.

MINDFLAY_TEST_DATA=FOLDER python benchmarks/pipelines_trf.py [STUDIES [WORD ...]]

A simulated listener hears 5 trials of a new sound with the spectrum of real speech. Each of its 2 channels is a
stretch of the EEG in dtu-speech, plus the sound's convolution with a kernel. A group has 12 listeners. To save time,
several studies lie side by side as further channels of one `trf` call, and are cut apart for `cluster_test`.
Words choose the cases whose names hold them. Exits with 1 if a null rate is too high.
"""

import logging
import os
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.stats import binom

import mindflay

SFREQ = 64
N_TRIALS = 5
N_LISTENERS = 12
N_CHANNELS = 2
LAGS = np.arange(17)
KERNEL = 0.04 * (np.exp(-((LAGS - 4) ** 2) / 4) - np.exp(-((LAGS - 10) ** 2) / 8))


@dataclass(frozen=True)
class Group:
    """``effect`` and ``noise`` multiply the kernel and the EEG. ``rival`` is the gain of an ignored second sound."""

    effect: float = 1.0
    noise: float = 1.0
    frames: int = 1920
    rival: float = 0.0


@dataclass(frozen=True)
class Case:
    groups: tuple[Group, ...]
    var: str | None = None
    is_null: bool = True
    options: dict = field(default_factory=dict)

    @property
    def side_by_side(self):
        """A decoder's accuracy draws on all channels, and its cost grows with them."""
        if self.var == "accuracy":
            return 1
        return 10 if self.options.get("direction") == "backward" else 50


BACKWARD = {"direction": "backward"}
ATTENTION = BACKWARD | {"competing": "rival", "windows": "2", "folds": 3}
USUAL = Group()
SHORT = Group(frames=480)
CASES = {
    "weights, no response": Case((Group(effect=0),)),
    "weights, a quarter of the data": Case((USUAL, SHORT)),
    "weights, twice the noise": Case((USUAL, Group(noise=2))),
    "pattern, no response": Case((Group(effect=0),), options=BACKWARD),
    "pattern, a quarter of the data": Case((USUAL, SHORT), options=BACKWARD),
    "pattern, twice the noise": Case((USUAL, Group(noise=2)), options=BACKWARD),
    "score, no response": Case((Group(effect=0),), "score"),
    "score, equal groups": Case((USUAL, USUAL), "score"),
    "score, a quarter of the data": Case((USUAL, SHORT), "score"),
    "score, a quarter of the data, --duration": Case((USUAL, SHORT), "score", options={"duration": 37.5}),
    "score, 1.3 times the noise": Case((USUAL, Group(noise=1.3)), "score"),
    "accuracy, no response, louder rival": Case((Group(effect=0, frames=480, rival=5),), "accuracy", True, ATTENTION),
    "weights, weak response": Case((Group(effect=0.2),), is_null=False),
    "weights, half the response": Case((USUAL, Group(effect=0.5)), is_null=False),
    "pattern, weak response": Case((Group(effect=0.2),), is_null=False, options=BACKWARD),
    "pattern, half the response": Case((USUAL, Group(effect=0.5)), is_null=False, options=BACKWARD),
    "score, half the response": Case((USUAL, Group(effect=0.5)), "score", is_null=False),
}


class Listeners:
    """Draws recordings from one real listener's EEG and the spectrum of what was heard."""

    def __init__(self, folder):
        epochs = mindflay.read(Path(folder) / "dtu-speech")
        epochs = epochs if isinstance(epochs, mindflay.Epochs) else next(iter(epochs))
        is_eeg = np.array(epochs.channels.types) == "eeg"
        eeg = np.concatenate(epochs.data[:, is_eeg], axis=1)
        self.eeg = (eeg - eeg.mean(axis=1, keepdims=True)) / eeg.std(axis=1, keepdims=True)
        envelope = epochs.data[0, ~is_eeg][0].astype(float)
        self.spectrum = np.abs(np.fft.rfft((envelope - envelope.mean()) / envelope.std()))

    def sound(self, rng, frames):
        phases = np.exp(2j * np.pi * rng.random((N_TRIALS, len(self.spectrum))))
        return np.fft.irfft(self.spectrum * phases)[:, :frames]

    def draw(self, rng, group, n_channels, name):
        sound = self.sound(rng, group.frames)
        response = np.array([np.convolve(trial, KERNEL)[: group.frames] for trial in sound])
        starts = rng.integers(self.eeg.shape[1] - N_TRIALS * group.frames, size=n_channels)
        rows = rng.integers(len(self.eeg), size=n_channels)
        stretches = self.eeg[rows[:, None], starts[:, None] + np.arange(N_TRIALS * group.frames)]
        noise = stretches.reshape(n_channels, N_TRIALS, -1).transpose(1, 0, 2)
        gains = group.effect * rng.uniform(0.8, 1.2, (n_channels, 1))
        eeg = gains * response[:, None] + group.noise * rng.lognormal(0, 0.1) * noise
        rival = group.rival * self.sound(rng, group.frames)
        data = np.concatenate([eeg, sound[:, None], rival[:, None]], axis=1)
        types = ["eeg"] * n_channels + ["sound", "rival"]
        return mindflay.Epochs.from_arrays(data, sfreq=SFREQ, types=types, subject=name)


def studies(listeners, case, rng):
    """Results of `trf`, without end."""
    n_channels = case.side_by_side * N_CHANNELS
    dim = "input" if case.options.get("direction") == "backward" else "output"
    while True:
        groups = [group for group in case.groups for _ in range(N_LISTENERS)]
        subjects = [listeners.draw(rng, group, n_channels, f"sub-{i:02d}") for i, group in enumerate(groups)]
        result = mindflay.trf(subjects, stimulus="sound", tmax=0.25, jobs=1, **case.options)
        for start in range(0, n_channels, N_CHANNELS):
            yield result.isel({dim: slice(start, start + N_CHANNELS)})


def outcome(result, case, seed):
    options = {"var": case.var, "adjacency": "none", "permutations": 500, "seed": seed, "jobs": 1}
    source = result
    if len(case.groups) == 2:
        source = {"a": result.isel(subject=slice(N_LISTENERS)), "b": result.isel(subject=slice(N_LISTENERS, None))}
        options["design"] = "independent"
    try:
        test = mindflay.cluster_test(source, **options)
    except mindflay.MindflayError:
        return "refused"
    return "significant" if test["p_value"].min() <= 0.05 else "nothing"


def main(n_studies="200", *words):
    logging.getLogger("mindflay").setLevel(logging.ERROR)
    listeners = Listeners(os.environ["MINDFLAY_TEST_DATA"])
    chosen = {name: case for name, case in CASES.items() if not words or any(word in name for word in words)}
    n_null = sum(case.is_null for case in chosen.values())
    any_too_high = False
    print("| Case | Truth | Studies | Significant | Refused |\n|---|---|---|---|---|")
    for name, case in chosen.items():
        size = int(n_studies) if case.side_by_side > 1 else int(n_studies) // 2
        results = studies(listeners, case, np.random.default_rng(zlib.crc32(name.encode())))
        outcomes = [outcome(next(results), case, seed) for seed in range(size)]
        n_significant = outcomes.count("significant")
        too_high = case.is_null and n_significant > binom.isf(0.05 / n_null, size, 0.05)
        any_too_high |= too_high
        cells = [name, "null" if case.is_null else "effect", str(size)]
        cells += [
            f"{n_significant / size:.1%}" + " (too high)" * int(too_high),
            f"{outcomes.count('refused') / size:.1%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(any_too_high)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
