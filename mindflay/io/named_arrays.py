"""Build `Epochs` from a container of named arrays, such as an HDF5 file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mindflay.epochs import Epochs
from mindflay.errors import DataError, UsageError, listing, unknown
from mindflay.limits import require_memory
from mindflay.names import as_name, match_name
from mindflay.options import Reading

_USUAL_NAMES = {
    "data": ("X", "data"),
    "labels": ("y", "labels"),
    "times": ("times", "time"),
    "sfreq": ("sfreq", "fs", "srate"),
    "channels": ("ch_names", "channels", "channel_names"),
    "types": ("ch_types", "channel_types"),
    "units": ("units", "unit"),
    "positions": ("positions", "ch_pos"),
}


def _locate(arrays: Mapping[str, Any], reading: Reading) -> dict[str, str]:
    """The name of the array that plays each role."""
    found = {}
    for role, name in (reading.map or {}).items():
        if role not in _USUAL_NAMES:
            raise UsageError(unknown("--map key", role, _USUAL_NAMES))
        if not (match := match_name(name.strip("/"), arrays)):
            raise DataError(unknown("array", name, arrays))
        found[role] = match
    for role, usual in _USUAL_NAMES.items():
        matches = [match for name in usual if (match := match_name(name, arrays))]
        if role not in found and matches:
            if len(matches) > 1 and role in ("data", "labels"):
                raise DataError(f"Both {' and '.join(matches)} could be the {role}. Choose with --map {role}=NAME.")
            found[role] = matches[0]
    if "data" not in found:
        held = listing(f"{name} {np.shape(array)}" for name, array in arrays.items())
        raise DataError(f"It has no array called X or data, but holds {held}. Name one with --map data=NAME.")
    return found


def _texts(values: Any) -> list[str] | None:
    return None if values is None else [as_name(value) for value in np.asarray(values).ravel()]


def _seconds(times: Any, unit: str | None, sfreq: float | None) -> Any:
    """Convert stored times to seconds, refusing to guess where they look like milliseconds."""
    times = np.asarray(times, dtype=np.float64).ravel()
    step = np.ptp(times) / (times.size - 1) if times.size > 1 else 0.0
    if unit is None and sfreq:
        unit = "ms" if abs(step * sfreq - 1000) < 10 else "s"
    if unit is None and step >= 0.1 and np.ptp(times) > 20:
        raise DataError(
            f"Its times run from {times[0]:g} to {times[-1]:g} with no unit, and look like milliseconds. "
            "Give --time-unit ms or --time-unit s."
        )
    return times / 1000 if unit in ("ms", "msec", "milliseconds") else times


def epochs_from_named_arrays(arrays: Mapping[str, Any], reading: Reading) -> Epochs:
    """``arrays`` maps paths to arrays or lazy datasets. Every other vector with one value for each trial
    that lies beside the labels, or under ``metadata/``, becomes a metadata column."""
    found = _locate(arrays, reading)
    declared = sum(getattr(arrays[name], "nbytes", 0) for name in found.values())
    require_memory(2 * declared, "Its content", "If the file is not damaged, split it into runs.")
    value: dict[str, Any] = dict.fromkeys(_USUAL_NAMES) | {role: np.asarray(arrays[n]) for role, n in found.items()}
    sfreq = reading.sfreq if value["sfreq"] is None else float(value["sfreq"].item())
    times = value["times"]
    if times is not None:
        stated = as_name(getattr(arrays[found["times"]], "attrs", {}).get("units"))
        times = _seconds(times, stated or reading.time_unit, sfreq)
    units, types = _texts(value["units"]), _texts(value["types"])
    n_trials = len(value["data"]) if value["data"].ndim else 0
    folders = ("metadata", found.get("labels", found["data"]).rpartition("/")[0])
    metadata = {
        name.rpartition("/")[2]: _texts(array) if array.dtype.kind in "OS" else np.asarray(array).ravel()
        for name, array in arrays.items()
        if name not in found.values()
        and name.rpartition("/")[0] in folders
        and np.shape(array) in ((n_trials,), (n_trials, 1), (1, n_trials))
        and array.dtype.kind in "OSUfiub"
    }
    return Epochs.from_arrays(
        value["data"],
        value["labels"],
        times=times,
        sfreq=sfreq,
        first_time=reading.first_time or 0.0,
        channels=_texts(value["channels"]),
        types=types[0] if types and len(types) == 1 else types,
        units=(units[0] if len(units) == 1 else units) if units else reading.unit,
        positions=value["positions"],
        metadata=metadata,
    )
