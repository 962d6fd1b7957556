"""Recognise one subject under two names, from a few hundred bytes that a result can store.

Each of a subject's first trials gets 256 bits: the signs of a hashed sum of its whitened slopes (SimHash). The hash
depends on a channel's name and on the time, so dropping channels or cropping changes only some of the bits.
"""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from functools import lru_cache
from itertools import compress

import numpy as np

from mindflay.data.epochs import Epochs
from mindflay.data.versions import Values, in_pieces, is_continuous, signal_channels, whitened, without_evoked

_N_BITS = 256
_N_TRIALS = 16
_N_CHANNELS = 16
_TRIALS_FOR_MEANS = 128
_FEWEST_FOR_MEANS = 4
_BIN_SECONDS = 0.025
_N_BINS = 32
_FEWEST_FOR_SLOPES = 8
_FEWEST_FEATURES = 16
_NOISE = "n"
_SIGNAL = "s"
"""Whether the evoked response is taken out. If it is not, subjects resemble each other, and must agree more closely."""
_LEAST_AGREEMENT = {_NOISE: 0.45, _SIGNAL: 0.8}
_LEAST_LEAD = 0.2
_LEAST_Z = 5


@lru_cache(maxsize=2**16)  # Subjects share their names, and a source space has tens of thousands.
def _hashed(name: str) -> bytes:
    return hashlib.shake_128(name.encode(errors="replace")).digest(_N_BITS)


def _binned(epochs: Epochs, names: list[str]) -> tuple[Values, Values]:
    """(trial, channel, bin) means over 25 ms from time 0 on, at any sampling rate, and the bins' numbers."""
    step = 1 / (epochs.sfreq or 1)
    width = max(step, _BIN_SECONDS)
    rows = epochs.channels.indices(names)
    times = epochs.times[: epochs.trials["length"].iloc[:_TRIALS_FOR_MEANS].min()]
    if len(times) < 2 * _FEWEST_FOR_SLOPES:
        return epochs.data[:_TRIALS_FOR_MEANS, rows, : len(times)], np.arange(len(times))
    numbers = np.arange(np.ceil(times[0] / width), np.floor(times[-1] / width))
    first = max(0, min(int(np.searchsorted(numbers, 0)), len(numbers) - _N_BINS))
    numbers = numbers[first : first + _N_BINS]
    if not len(numbers):
        return epochs.data[:_TRIALS_FOR_MEANS, rows, :1], np.arange(1)
    start, stop = np.searchsorted(times, [(numbers[0] - 1) * width, (numbers[-1] + 1) * width])
    weights = np.maximum(0, 1 - np.abs(times[start:stop, None] / width - numbers))
    samples = epochs.data[:_TRIALS_FOR_MEANS, rows, start:stop]
    with np.errstate(invalid="ignore"):
        means = samples.reshape(-1, stop - start) @ (weights / weights.sum(axis=0)).astype(samples.dtype)
    return means.reshape(*samples.shape[:2], -1), numbers.astype(int)


def fingerprint(epochs: Epochs) -> str:
    """A subject's fingerprint as text, empty where there are too few samples to tell subjects apart."""
    continuous = len(epochs) > 0 and is_continuous(epochs)
    epochs = in_pieces(epochs, _N_TRIALS) if continuous else epochs
    names = sorted(signal_channels(epochs), key=_hashed)[:_N_CHANNELS]
    if not names or not epochs.data.size:
        return ""
    values, numbers = _binned(epochs, names)
    values = np.nan_to_num(values.astype(float), nan=0, posinf=0, neginf=0)
    is_eeg = np.array(epochs.channels.types)[epochs.channels.indices(names)] == "eeg"
    if is_eeg.sum() > 2:  # Whatever the reference was.
        values[:, is_eeg] -= values[:, is_eeg].mean(axis=1, keepdims=True)
    if len(numbers) >= _FEWEST_FOR_SLOPES:
        values = np.diff(values)
        numbers = numbers[1:]
    if values[0].size < _FEWEST_FEATURES:
        return ""
    events = epochs.trials["event"].iloc[: len(values)]
    repeated = events.map(events.value_counts()).to_numpy() >= _FEWEST_FOR_MEANS
    kind = _NOISE if repeated.mean() > 0.5 and not (continuous or epochs.is_average) else _SIGNAL
    if kind == _NOISE:
        values = without_evoked(values, events)[repeated]
    features = whitened(values)[:_N_TRIALS]
    sums = np.zeros((len(features), _N_BITS))
    for channel, name in enumerate(names):
        random = np.frombuffer(_hashed(name), np.uint8) - 127.5
        rotations = (numbers[:, None] + np.arange(_N_BITS)) % _N_BITS
        sums += features[:, channel] @ random[rotations]
    bits = sums[sums.any(axis=1)] > 0
    return kind + b64encode(np.packbits(bits).tobytes()).decode()


def _signs(text: str) -> Values:
    """(trial, bit) unit vectors. Their product is 1 − 2θ/π, where θ is the angle between two trials."""
    bits = np.unpackbits(np.frombuffer(b64decode(text[1:]), np.uint8)).reshape(-1, _N_BITS)
    return np.asarray((2.0 * bits - 1) / np.sqrt(_N_BITS), dtype=np.float32)


def _are_one(agreement: Values, least: float) -> bool:
    """Whether enough trials of one subject each have a single close match in the other."""
    if agreement.shape[0] == agreement.shape[1] and (agreement.diagonal() > 0.99).all():
        return True
    ranked = np.sort(agreement, axis=1)
    best = ranked[:, -1]
    others = ranked[:, :-1]
    if not others.size:
        return False
    # With few channels and times, unrelated trials agree more by chance.
    by_chance = _LEAST_Z * np.sqrt((others**2).mean()) if len(best) > _FEWEST_FOR_MEANS else 0
    matched = (best > max(least, by_chance)) & (best - others[:, -1] > _LEAST_LEAD)
    return bool(matched.sum() >= min(4, *agreement.shape))


def same_subjects(fingerprints: Mapping[str, str]) -> list[tuple[str, str]]:
    """The pairs of names whose fingerprints are those of the same recording."""
    signs = {name: _signs(text) for name, text in fingerprints.items() if len(text) > 1}
    if len(signs) < 2:
        return []
    names = list(signs)
    everyone = np.concatenate(list(signs.values()))
    starts = np.cumsum([0, *map(len, signs.values())])
    pairs = []
    for index, first in enumerate(names[:-1]):
        later = starts[index + 1 : -1]
        closest_by_trial = (signs[first] @ everyone[later[0] :].T).max(axis=0)
        closest = np.maximum.reduceat(closest_by_trial, later - later[0])
        for second in compress(names[index + 1 :], closest > _LEAST_AGREEMENT[_NOISE]):
            least = max(_LEAST_AGREEMENT[fingerprints[name][0]] for name in (first, second))
            if _are_one(signs[first] @ signs[second].T, least):
                pairs.append((first, second))
    return pairs
