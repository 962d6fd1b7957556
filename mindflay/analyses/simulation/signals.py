"""Simulated EEG: background activity that is correlated in space and time, plus a planted effect."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.analyses.simulation.options import Simulation
from mindflay.compute.arrays import Floats
from mindflay.compute.limits import require_memory
from mindflay.data.epochs import Channels, Epochs, trial_table
from mindflay.errors import UsageError

_SENSOR_NOISE = 0.3
"""Independent noise of each electrode, relative to the background activity."""
_TRANSIENT_STAGES = 6


def dipole_maps(positions: Floats, n_sources: int, rng: np.random.Generator) -> Floats:
    """(source, channel) potentials q·r / |r|³ of random dipoles inside the head, each with a peak of 1."""
    electrodes = positions - positions.mean(axis=0) * [1, 1, 0.5]
    electrodes /= np.linalg.norm(electrodes, axis=1).mean()
    directions, moments = rng.standard_normal((2, n_sources, 1, 3))
    directions[..., 2] = np.abs(directions[..., 2])
    depths = rng.uniform(0.3, 0.7, (n_sources, 1, 1))
    offsets = electrodes - depths * directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    maps: Floats = (moments * offsets).sum(axis=-1) / np.linalg.norm(offsets, axis=-1) ** 3
    return np.asarray(maps / np.abs(maps).max(axis=1, keepdims=True))


def background(positions: Floats, n_trials: int, n_times: int, sfreq: float, rng: np.random.Generator) -> Floats:
    """(trial, channel, time) activity of unit variance: dipoles with a 1/f spectrum and alpha, and sensor noise."""
    n_sources = max(20, len(positions) // 2)
    frequencies = np.fft.rfftfreq(2 * n_times, 1 / sfreq)
    amplitude = 1 / np.sqrt(1 + frequencies) + 0.3 * np.exp(-(((frequencies - 10) / 1.5) ** 2))
    white = rng.standard_normal((n_trials, n_sources, 2 * n_times), np.float32)
    sources = np.fft.irfft(np.fft.rfft(white) * amplitude.astype(np.float32))[..., :n_times]
    mixing = dipole_maps(positions, n_sources, rng).T * rng.lognormal(0, 0.5, n_sources)
    activity = mixing.astype(np.float32) @ sources
    activity /= activity.std()
    activity += _SENSOR_NOISE * rng.standard_normal(activity.shape, np.float32)
    return np.asarray(activity / activity.std())


def _class_sizes(options: Simulation) -> NDArray[np.int64]:
    valid = all(text.isdecimal() and int(text) > 0 for text in options.trials)
    if not valid or len(options.trials) not in (1, len(options.classes)):
        raise UsageError("--trials takes one positive whole number, or one for each of --classes.")
    return np.broadcast_to([int(text) for text in options.trials], len(options.classes))


def _label_sequence(options: Simulation, rng: np.random.Generator) -> NDArray[np.int64]:
    blocks = [
        np.full(min(options.block_length, size - start), label)
        for label, size in enumerate(_class_sizes(options))
        for start in range(0, size, options.block_length)
    ]
    return np.concatenate([blocks[index] for index in rng.permutation(len(blocks))])


def _time_courses(options: Simulation, times: Floats) -> Floats:
    """(stage, time) weight of each stage's topography."""
    phase = (times - options.onset) / (options.offset - options.onset)
    envelope = np.sqrt(np.sin(np.pi * np.clip(phase, 0, 1))) * ((phase > 0) & (phase < 1))
    if options.code == "transient":
        return np.asarray(envelope * (np.floor(phase * _TRANSIENT_STAGES) == np.arange(_TRANSIENT_STAGES)[:, None]))
    return np.asarray(envelope * (np.where(phase < 0.5, 1, -1) if options.code == "reversing" else 1))[None]


def time_axis(options: Simulation, n_channels: int) -> NDArray[np.float64]:
    """The simulated times, once the options are known to make sense and to fit in memory."""
    if options.tmin >= options.tmax or options.onset >= options.offset:
        raise UsageError("--tmin must be before --tmax, and --onset before --offset.")
    first = round(options.tmin * options.sfreq)
    last = round(options.tmax * options.sfreq)
    n_samples = float(_class_sizes(options).sum()) * max(n_channels, 40) * (last - first + 1)
    require_memory(32 * n_samples, "One simulated subject", "Ask for fewer trials or times, which are seconds.")
    return np.arange(first, last + 1) / options.sfreq


def simulate_subject(options: Simulation, channels: Channels, index: int) -> Epochs:
    """Subjects share the effect's topographies, and differ in its size, their noise and their trial order."""
    times = time_axis(options, len(channels))
    rng = np.random.default_rng([options.seed, index + 1])
    labels = _label_sequence(options, rng)
    courses = _time_courses(options, times)
    n_trials = len(labels)
    n_classes = len(options.classes)

    shared_rng = np.random.default_rng([options.seed, 0])
    maps = dipole_maps(channels.positions, n_classes * len(courses), shared_rng)
    responses = maps.reshape(n_classes, len(courses), -1).mT @ courses  # (class, channel, time)
    effects = responses * options.effect * rng.lognormal(0, 0.25)
    data = options.noise * background(channels.positions, n_trials, len(times), options.sfreq, rng)
    data += effects.astype(np.float32)[labels]
    if options.drift:
        walk = rng.standard_normal((n_trials, len(channels), 1)).cumsum(axis=0)
        data += options.drift * (walk - walk.mean(axis=0)) / walk.std(axis=0).mean()
    onsets = np.arange(n_trials) * 2 * len(times)
    events = np.array(options.classes, dtype=object)[labels]
    runs = {"run": 1 + np.arange(n_trials) * options.runs // n_trials} if options.runs > 1 else {}
    trials = trial_table(n_trials, len(times), event=events, code=labels + 1, onset=onsets)
    return Epochs(data * np.float32(1e-6), times, options.sfreq, channels, trials, pd.DataFrame(runs))
