"""Judge a response's channels by the rules that every command shares, on frames that are not marked bad."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mindflay.compute.arrays import Mask
from mindflay.data.channels import BRAIN_TYPES
from mindflay.data.deviant_channels import REASON, deviant_channels
from mindflay.data.epochs import Epochs
from mindflay.data.selection import unusable_channels

_N_STRETCHES = 16
_STRETCH_FRAMES = 128


def _sample(epochs: Epochs, names: Sequence[str], trials: Sequence[int], bad: Sequence[Mask]) -> Epochs:
    """Stretches from all over the good frames. They are enough to judge by, and spare a copy of the recording."""
    good = [np.flatnonzero(~marks) for marks in bad]
    frames = np.concatenate(good)
    owners = np.repeat(trials, list(map(len, good)))
    width = min(_STRETCH_FRAMES, max(1, len(frames) // _N_STRETCHES))
    starts = np.linspace(0, len(frames) - width, _N_STRETCHES).astype(np.intp)
    chosen = starts[:, None, None] + np.arange(width)
    rows = epochs.channels.indices(list(names))
    stretches = epochs.data[owners[chosen], np.array(rows)[:, None], frames[chosen]]
    return replace(Epochs.from_arrays(stretches), channels=epochs.channels.take(rows))


def faulty_channels(epochs: Epochs, names: Sequence[str], trials: Sequence[int], bad: Sequence[Mask]) -> dict[str, str]:
    """The bad, flat and grossly deviant ones among ``names``, each with the reason. ``bad`` has each trial's marks."""
    sample = _sample(epochs, names, trials, bad)
    brain = [name for name, kind in zip(names, sample.channels.types, strict=True) if kind in BRAIN_TYPES]
    reasons = unusable_channels(sample.pick(brain)) if brain else {}
    # A response may be a field of any name, which is no known type of channel.
    return reasons | dict.fromkeys(deviant_channels(sample, ignored=brain), REASON)
