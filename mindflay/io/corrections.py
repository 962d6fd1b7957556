"""Apply the `Reading` options that fill in or correct what the data say about themselves."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from mindflay.channels import BRAIN_TYPES, Channels, standard_type, to_si
from mindflay.epochs import Epochs
from mindflay.errors import DataError, UsageError, unknown
from mindflay.options import Reading

_OTHER_SENSORS = frozenset({"meg", "eog", "ecg", "emg"})


def _retyped(channels: Channels, corrections: Mapping[str, str]) -> Channels:
    """Keys are names, patterns or stored types. A later key overrides an earlier one."""
    types = list(channels.types)
    for pattern, stated in corrections.items():
        if not (kind := standard_type(stated)):
            raise UsageError(
                unknown("channel type", stated, [*sorted(BRAIN_TYPES), "eog", "ecg", "emg", "stim", "misc"])
            )
        named = [i for i, n in enumerate(channels.names) if n == pattern or fnmatchcase(n.lower(), pattern.lower())]
        if not (matches := named or [i for i, old in enumerate(channels.types) if old == pattern.lower()]):
            raise DataError(unknown("channel or type", pattern, [*dict.fromkeys(channels.types), *channels.names]))
        for index in matches:
            types[index] = kind
    return replace(channels, types=tuple(types))


def _in_unit(epochs: Epochs, unit: str) -> Epochs:
    """Give ``unit`` to the sensors that state none. Triggers and stimulus features are not in volts."""
    channels = epochs.channels
    sensors = BRAIN_TYPES | _OTHER_SENSORS
    measured = sensors if sensors & set(channels.types) else set(channels.types) - {"stim"}
    stated = [
        own or (unit if kind in measured else "") for own, kind in zip(channels.units, channels.types, strict=True)
    ]
    units, factors = to_si(stated, len(stated))
    if units == channels.units:
        return epochs
    data = epochs.data * np.asarray(factors, epochs.data.dtype)[:, None]
    return replace(epochs, data=data, channels=replace(channels, units=units))


def complete(epochs: Epochs, reading: Reading) -> Epochs:
    """Fill in the sampling rate and units that the data did not state, and correct types and positions."""
    if epochs.sfreq is None and reading.sfreq:
        times = (reading.first_time or 0.0) + epochs.times / reading.sfreq
        epochs = replace(epochs, times=times, sfreq=reading.sfreq)
    if reading.channel_types:
        epochs = replace(epochs, channels=_retyped(epochs.channels, reading.channel_types))
    if reading.unit:
        epochs = _in_unit(epochs, reading.unit)
    if reading.montage:
        from mindflay.io.montages import with_positions

        epochs = replace(epochs, channels=with_positions(epochs.channels, reading.montage))
    return epochs
