"""A simulated speech study: sounds, word tables, and raw recordings in which the stories come in any order."""

import mne
import numpy as np
import pandas as pd
import soundfile
from scipy import signal

SOUND_RATE = 8000
SFREQ = 250
STORIES = ("ant", "bee", "cat", "dog", "elk")
CHANNELS = ["Fz", "Cz", "Pz", "Oz"]
LATENCY = 0.125
WORD_LATENCY = 0.3125


def write_story(folder, name, seconds, rng, rate=SOUND_RATE, gain=0.02):
    """The story's log loudness at `SFREQ` and its words' onsets. The column ``useless`` is noise."""
    slow = rng.standard_normal(round(seconds * 12))
    loudness = np.exp(signal.resample(slow, round(seconds * rate)))
    for kind in ("audio", "words"):
        (folder / kind).mkdir(exist_ok=True)
    samples = gain * loudness * rng.standard_normal(len(loudness))
    soundfile.write(folder / "audio" / f"{name}.wav", samples, rate, "FLOAT")
    onsets = np.sort(rng.uniform(0, seconds - 0.2, round(3 * seconds))).round(3)
    words = pd.DataFrame({"word": "la", "onset": onsets, "useless": rng.standard_normal(len(onsets))})
    words.to_csv(folder / "words" / f"{name}.tsv", sep="\t", index=False)
    return signal.resample(slow, round(seconds * SFREQ)), onsets


def write_stories(folder, seconds=12, seed=0):
    rng = np.random.default_rng(seed)
    rates = (SOUND_RATE, 11025, SOUND_RATE, 16000, SOUND_RATE)
    described = zip(STORIES, rates, (0.02, 0.002, 0.01, 0.005, 0.02), strict=True)
    return {name: write_story(folder, name, seconds, rng, rate, gain) for name, rate, gain in described}


def listener(stories, seed, effect=1.0, order=None):
    """Every channel follows the loudness by `LATENCY`, and each word by `WORD_LATENCY`. A key ends each story."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(list(stories)) if order is None else order
    response = np.zeros(sum(len(stories[name][0]) + 2 * SFREQ for name in order) + 8 * SFREQ)
    times = np.arange(len(response)) / SFREQ
    marks, start = [], 1.0
    for name in order:
        loudness, onsets = stories[name]
        response += np.interp(times - start - LATENCY, np.arange(len(loudness)) / SFREQ, loudness, 0, 0)
        for onset in onsets:
            near = slice(round((start + onset) * SFREQ), round((start + onset + 0.6) * SFREQ))
            response[near] += 2 * np.exp(-(((times[near] - start - onset - WORD_LATENCY) / 0.03) ** 2))
        end = start + len(loudness) / SFREQ
        marks += [(start, str(name)), (end + 0.5, "key")]
        start = end + 1.5 + rng.integers(100) / SFREQ
    noise = 4 * rng.standard_normal((len(CHANNELS), len(response)))
    info = mne.create_info(CHANNELS, SFREQ, "eeg").set_montage("colin27_1020")
    raw = mne.io.RawArray(1e-6 * (effect * response + noise + 500), info, first_samp=1234, verbose=False)
    onsets, names = zip(*marks, strict=True)
    return raw.set_annotations(mne.Annotations(onsets, 0, names))
