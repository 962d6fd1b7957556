"""``python benchmarks/speech.py [features] [boosting] [unique]``: sound features and boosting beside Eelbrain.

Eelbrain compiles from source, so it may live in an environment of its own: ``pip install eelbrain gammatone`` there,
and name its interpreter in ``MINDFLAY_EELBRAIN_PYTHON``. It is timed on a stated part of the work, and that time is
scaled up without its start-up.
"""

import os
import sys

import h5py
import mne
import numpy as np
import soundfile
import xarray as xr
from harness import HERE, Timing, folder, report, timed
from scipy import signal
from trf import Case, trials_of

from mindflay.io.stimuli.sound import read_sound
from mindflay.preprocessing.sound import sound_features

EELBRAIN = f"{os.environ.get('MINDFLAY_EELBRAIN_PYTHON', 'python')} {HERE.absolute()}/peers"
RATE = 44100
N_STORIES = 10
SECONDS = 60
PREPARE = (
    "--stimulus-file '{event}.wav' --features envelope,onsets,spectrogram:8 --highpass 1 --lowpass 8 --resample 64"
)


def scaled_up(part: Timing, start_up: Timing, factor: float) -> Timing:
    return Timing(start_up.seconds + factor * (part.seconds - start_up.seconds), part.peak_mb)


def syllables(rng):
    """A minute of noise bursts in four bands, five a second, over a faint floor."""
    samples = 3e-4 * rng.standard_normal(SECONDS * RATE)
    for band in ((100, 600), (600, 2000), (2000, 5000), (5000, 14000)):
        noise = signal.sosfilt(
            signal.butter(2, band, "bandpass", fs=RATE, output="sos"), rng.standard_normal(len(samples))
        )
        loudness = np.repeat(rng.random(5 * SECONDS) ** 4, RATE // 5)
        samples += 0.05 * noise / noise.std() * signal.lfilter([0.005], [1, -0.995], loudness)
    return samples


def compare_features() -> None:
    """Ours is the whole command, with its filters and its fit. Eelbrain only makes the features."""
    place, rng = folder("speech-features"), np.random.default_rng(0)
    names = [f"story{number}" for number in range(N_STORIES)]
    for name in names:
        soundfile.write(place / f"{name}.wav", syllables(rng), RATE)
    for subject in range(1, 5):
        noise = 1e-5 * rng.standard_normal((4, 128 * (SECONDS + 2) * N_STORIES))
        raw = mne.io.RawArray(noise, mne.create_info(4, 128, "eeg"), verbose=False)
        raw.set_annotations(mne.Annotations(1 + (SECONDS + 2) * np.arange(N_STORIES), 0, rng.permutation(names)))
        raw.save(place / f"sub-{subject}_raw.fif", overwrite=True, verbose=False)
    ours = timed(f"mindflay trf sub-1_raw.fif {PREPARE} -o ours.nc", place, 2)
    four = timed(f"mindflay trf sub-*_raw.fif {PREPARE} -o ours.nc", place)
    start_up = timed(f"{EELBRAIN}/eelbrain_features.py", place, 2)
    theirs = scaled_up(timed(f"{EELBRAIN}/eelbrain_features.py story0.wav", place), start_up, N_STORIES)

    features, reference = sound_features(*read_sound(place / "story0.wav")), np.load(place / "peer.npz")
    agreement = []
    for name in ("envelope", "onsets"):
        r = np.corrcoef(getattr(features, name)[: len(reference[name])], reference[name])[0, 1]
        agreement.append(f"{name} r = {r:.3f}")
    agreement.append(f"four subjects take {four.seconds:.2f} s")
    report("features of 10 minutes at 44.1 kHz", ours, "Eelbrain, from 1 of 10 sounds", theirs, ", ".join(agreement))


def write_trials(place, trials) -> None:
    with h5py.File(place / "data.h5", "w") as file:
        for index, trial in enumerate(trials):
            file.create_group(f"trial{index:03d}").update(trial)


def compare_boosting() -> None:
    place, n_timed = folder("speech-boosting"), 8
    case = Case("forward", 20, 60, 64, 8, effect=0.05)
    write_trials(place, trials_of(case))
    ours = timed("mindflay trf data.h5 --sfreq 64 --tmax 0.5 --model boosting -o ours.nc", place, 3)
    score = float(xr.load_dataset(place / "ours.nc")["score"][0, :n_timed].mean())
    peer = f"{EELBRAIN}/eelbrain_boosting.py data.h5 64 0.5"
    start_up = timed(f"{peer} 0", place, 2)
    theirs = scaled_up(timed(f"{peer} {n_timed}", place), start_up, case.channels / n_timed)
    agreement = f"r = {score:.4f} and {float((place / 'peer.txt').read_text()):.4f} on those"
    title = "boosting, 20 × 60 s, 64 channels, 8 features"
    report(title, ours, f"Eelbrain, from {n_timed} channels", theirs, agreement)


def compare_unique() -> None:
    """The target is a cost of at most twice the banded fit's, which is a ratio of 0.5 or more."""
    place = folder("speech-unique")
    columns = {"envelope": [0], "onsets": [1], "spectrogram": range(2, 10), "words": [10], "surprisal": [11]}
    trials = trials_of(Case("forward", 10, 60, 32, 12, effect=0.05))
    write_trials(
        place, ({"eeg": t["eeg"]} | {name: t["sound"][:, own] for name, own in columns.items()} for t in trials)
    )
    line = f"mindflay trf data.h5 --sfreq 64 --stimulus {','.join(columns)}"
    banded = timed(f"{line} --model banded -o banded.nc", place, 2)
    expected = float(xr.load_dataset(place / "banded.nc")["score"].mean())
    for model in ("ridge", "banded"):
        ours = timed(f"{line} --model {model} --unique -o ours.nc", place, 2)
        score = float(xr.load_dataset(place / "ours.nc")["score"].mean())
        report(
            f"--unique by {model}, 5 features", ours, "one banded fit", banded, f"r = {score:.4f} and {expected:.4f}"
        )


CASES = {"features": compare_features, "boosting": compare_boosting, "unique": compare_unique}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name]()
