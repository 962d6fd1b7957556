"""False positives of power decoding and spatial filters on real EEG noise: python benchmarks/power_noise.py [STUDIES]

Each study has 10 subjects of 60 consecutive trials on 8 channels. The studies lie one after the other along the time
axis of the same epochs, and each gives a one-sided t-test against chance at 6 Hz and at 11 Hz.
"""

import sys

import numpy as np
from real_noise import RATE, recordings
from scipy.stats import ttest_1samp

import mindflay

N_SUBJECTS = 10
N_TRIALS = 60
N_CHANNELS = 8
N_TIMES = 48
ONE_POINT = {"decimate": N_TIMES}
TWO_POINTS = {"decimate": N_TIMES // 2, "window": N_TIMES / RATE}
METHODS = {
    "power": ONE_POINT,
    "induced power": ONE_POINT | {"induced": True},
    "csp": TWO_POINTS | {"model": "csp"},
    "spoc": TWO_POINTS | {"model": "spoc", "target": "value"},
}
PROGRESS = np.linspace(0, 1, N_TRIALS)
DESIGNS = {
    "interleaved": lambda rng: rng.random(N_TRIALS),
    "one class more often late": lambda rng: rng.random(N_TRIALS) + 0.7 * PROGRESS,
    "blocks of 5": lambda rng: np.repeat(np.arange(N_TRIALS // 5) % 2 + 0.5 * rng.random(N_TRIALS // 5), 5),
}


def noise(rng):
    """(trial, channel, time) of one subject in one study."""
    recording = recordings()[rng.integers(len(recordings()))]
    onsets = rng.integers(recording.shape[1]) + rng.integers(RATE, 3 * RATE) * np.arange(N_TRIALS)
    samples = (onsets[:, None] + np.arange(N_TIMES)) % recording.shape[1]
    channels = rng.choice(len(recording), N_CHANNELS, replace=False)
    return recording[channels[:, None], samples[:, None, :]]


def subject(number, design, n_studies):
    rng = np.random.default_rng(number)
    values = design(rng)
    samples = np.concatenate([noise(rng) for _ in range(n_studies + 1)], axis=2)
    labels = (values > np.median(values)).astype(int)
    first_time = -N_TIMES / 2 / RATE
    return mindflay.Epochs.from_arrays(
        samples, labels, sfreq=RATE, first_time=first_time, metadata={"value": values}, subject=f"sub-{number}"
    )


def false_positives(subjects, options):
    score = mindflay.decode(subjects, freqs="6,11", jobs=1, **options)["score"].dropna("time")
    if "window" in options:
        score = score.isel(time=slice(None, None, 2))
    p_values = ttest_1samp(score.values, score.attrs["chance"], alternative="greater").pvalue
    return f"{np.mean(p_values <= 0.05):.1%} of {p_values.size}"


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 200
    print("| Design |", " | ".join(METHODS), "|")
    for name, design in DESIGNS.items():
        study = [subject(number, design, studies) for number in range(N_SUBJECTS)]
        print(f"| {name} |", " | ".join(false_positives(study, each) for each in METHODS.values()), "|", flush=True)
