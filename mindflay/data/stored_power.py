"""Power that another program computed, held as `Epochs`.

Each pair of a frequency and a sensor is one channel, named as in ``Oz 10 Hz``, frequency by frequency. So such trials
are joined, floored, selected and streamed like any others. Points that the program did not compute are 0.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mindflay.compute.arrays import Floats
from mindflay.data.accounts import note
from mindflay.data.channels import Channels
from mindflay.data.epochs import Epochs
from mindflay.errors import DataError

_UNIT = "power"
_SIGNED_UNIT = "relative power"
_NAME = re.compile(r"(.+) (\S+) Hz")


def _are_power(channels: Channels) -> bool:
    is_named = len(channels) > 0 and _NAME.fullmatch(channels.names[0]) is not None
    return is_named and all(unit.startswith((_UNIT, _SIGNED_UNIT)) for unit in channels.units)


def holds_power(epochs: Epochs) -> bool:
    return _are_power(epochs.channels)


def require_waveforms(epochs: Epochs) -> None:
    if holds_power(epochs):
        raise DataError(
            "It holds time-frequency data, which only floor, decode, patterns, rsa and cluster-test analyse, and FIF "
            "cannot store. Give the epochs that it was made from."
        )


def sensor_names(channels: Channels) -> tuple[str, ...]:
    """Each channel's name, without the frequency of stored power."""
    return tuple(name.rsplit(" ", 2)[0] for name in channels.names) if _are_power(channels) else channels.names


def is_relative(epochs: Epochs) -> bool:
    """Whether the values have signs, as after a logarithm or the subtraction of a baseline."""
    return epochs.channels.units[0] == _SIGNED_UNIT


def _clear_edges(power: Floats) -> None:
    """Set to 0 the points of (trial, frequency, channel, time) ``power`` that any trial lacks, since they would tell it
    from the others. A channel that a trial lacks throughout stays NaN, and is refused as in any recording."""
    is_missing = np.isnan(power)
    has_signal = ~is_missing.all(axis=(1, 3), keepdims=True)
    lacking = (is_missing & has_signal).any(axis=(0, 2), keepdims=True)
    if (n_partial := (lacking & ~is_missing.all(axis=(0, 2), keepdims=True)).sum()) > 0:
        note(
            f"{n_partial} of its {lacking.size} time-frequency points are NaN in some trials, and are not used in any."
        )
    np.copyto(power, 0, where=lacking & has_signal)


def with_power(epochs: Epochs, power: Floats, frequencies: Floats, *, relative: bool = False) -> Epochs:
    """``epochs``, which describe the trials, sensors and times, with (trial, channel, frequency, time) ``power``.

    Complex coefficients are squared. NaN marks the points that were not computed. Values are taken as ``relative`` if
    any is negative.
    """
    if np.iscomplexobj(power):
        power = np.abs(power) ** 2
    if len(np.unique(frequencies)) < len(frequencies):
        raise DataError("Its frequencies repeat. Compute each once.")
    order = np.argsort(frequencies)
    data = power.transpose(0, 2, 1, 3).take(order, axis=1)
    _clear_edges(data)
    sensors = epochs.channels
    units = (
        (_SIGNED_UNIT,) * len(sensors)
        if relative or (data < 0).any()
        else tuple(f"{_UNIT} {u}".strip() for u in sensors.units)
    )
    names = {
        f"{name} {frequency:.7g} Hz": name in sensors.bads for frequency in frequencies[order] for name in sensors.names
    }
    channels = Channels(
        names=tuple(names),
        types=sensors.types * len(order),
        units=units * len(order),
        positions=np.tile(sensors.positions, (len(order), 1)),
        bads=frozenset(name for name, is_bad in names.items() if is_bad),
    )
    return replace(epochs, data=data.reshape(len(data), len(channels), -1), channels=channels, mne_info=None)


def split_power(epochs: Epochs) -> dict[float, Epochs]:
    """The stored power at each frequency, under the sensors' own names and with the units of their signals."""
    places: dict[float, dict[str, int]] = {}
    for index, name in enumerate(epochs.channels.names):
        match = _NAME.fullmatch(name)
        if match is None:
            raise DataError(f"Channel '{name}' holds power, but its name gives no frequency. Read the original file.")
        places.setdefault(float(match[2]), {})[match[1]] = index
    parts = {}
    for frequency, sensors in sorted(places.items()):
        indices = list(sensors.values())
        channels = epochs.channels.take(indices)
        bads = frozenset(name.rsplit(" ", 2)[0] for name in channels.bads)
        units = tuple("" if is_relative(epochs) else unit.removeprefix(_UNIT).strip() for unit in channels.units)
        is_stretch = indices == list(range(indices[0], indices[-1] + 1))
        data = epochs.data[:, indices[0] : indices[-1] + 1] if is_stretch else epochs.data[:, indices]
        parts[frequency] = replace(
            epochs, data=data, channels=replace(channels, names=tuple(sensors), units=units, bads=bads)
        )
    if len({part.channels.names for part in parts.values()}) > 1:
        raise DataError("Its frequencies have different sensors. Select channels in this command, not before it.")
    return parts


def sensor_amplitudes(epochs: Epochs) -> Epochs:
    """Each sensor's amplitude over all frequencies, at the times that were computed, by which it can be judged."""
    parts = list(split_power(epochs).values())
    amplitudes = np.sqrt(sum(np.abs(part.data) for part in parts))
    computed = np.flatnonzero(amplitudes.any(axis=(0, 1)))
    if not len(computed):
        raise DataError("Every value is zero or NaN. Compute the power again, with shorter wavelets.")
    return replace(parts[0], data=amplitudes).crop(slice(computed[0], computed[-1] + 1))


def with_sensors(epochs: Epochs, sensors: Collection[str]) -> Epochs:
    """Keep every frequency of these sensors."""
    channels = zip(epochs.channels.names, sensor_names(epochs.channels), strict=True)
    return epochs.pick([name for name, sensor in channels if sensor in sensors])
