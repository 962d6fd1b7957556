"""MAT-files of any version: EEGLAB, ERPLAB and FieldTrip structures or plain arrays in, and results out."""

import re
import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader
import scipy.io
import xarray as xr
from scipy.io.matlab import MatlabOpaque

from mindflay.data.accounts import note
from mindflay.data.channels import same_unit
from mindflay.data.epochs import Epochs
from mindflay.errors import DataError, listing, unknown
from mindflay.io.formats import cnd, eeglab, fieldtrip, netcdf
from mindflay.io.formats.named_arrays import epochs_from_named_arrays
from mindflay.io.inputs.corrections import without_marked
from mindflay.io.inputs.option_use import acted
from mindflay.options import Reading

_OBJECT_MARK = 0xDD000000
# pymatreader locks the file and `open_hdf5` does not, and HDF5 refuses to have one file open in both ways.
_one_hdf5_at_a_time = threading.Lock()


def _unpacked(value: Any) -> Any:
    """SciPy's value as pymatreader gives it for version 7.3. Its own unpacking loses most of a matrix of structures."""
    if isinstance(value, MatlabOpaque):
        return None
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.names:
        fields = {name: value[name].ravel("F") if value.ndim else value[name].item() for name in value.dtype.names}
        return {name: _unpacked(field) for name, field in fields.items()}
    return [_unpacked(item) for item in value] if value.dtype == object and value.ndim else value


def load(path: Path) -> dict[str, Any]:
    """The variables. A structure is a dictionary, an array of them a dictionary of lists in MATLAB's linear order,
    and a cell a list. Axes of length 1 are dropped."""
    with warnings.catch_warnings(action="ignore"):
        if h5py.is_hdf5(path):
            with _one_hdf5_at_a_time:
                with netcdf.open_hdf5(path) as file:
                    netcdf.require_room_for(file)
                variables = pymatreader.read_mat(path, ignore_fields=["previous", "#subsystem#"])
        else:
            stored = scipy.io.loadmat(path, appendmat=False, squeeze_me=True)
            variables = {name: _unpacked(value) for name, value in stored.items()}
    return {name: variables[name] for name in sorted(variables) if not name.startswith("__")}


def _is_object(value: Any) -> bool:
    """Whether this stands for a table, string, categorical or the like, whose content only MATLAB can read."""
    if isinstance(value, dict):
        return "s0" in value or "_TypeSystem" in value
    is_handle = isinstance(value, np.ndarray) and value.dtype == np.uint32 and value.size > 0
    return value is None or (is_handle and value.flat[0] == _OBJECT_MARK)


def _is_label(item: Any) -> bool:
    return isinstance(item, str | int | float) or (isinstance(item, np.ndarray) and not item.size)


def _contents(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Arrays, objects and FieldTrip structures by path. A cell of labels is one array, and each element of any
    other cell is named by its number."""
    # At the top, label, time and trial could be plain arrays, unless a structure was saved with -struct.
    if isinstance(value, dict) and fieldtrip.is_data(value) and (path or value.keys() & {"cfg", "dimord"}):
        value = fieldtrip.elements(value)
        if isinstance(value, dict):
            readable = {field: item for field, item in value.items() if not _is_object(item)}
            yield path, readable | ({"trialinfo": None} if "trialinfo" in value.keys() - readable.keys() else {})
            return
    if _is_object(value):
        yield path, None
    elif isinstance(value, list) and all(map(_is_label, value)):
        missing = "" if any(isinstance(item, str) for item in value) else np.nan
        yield path, np.array([missing if isinstance(item, np.ndarray) else item for item in value])
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _contents(item, f"{path}/{key}".lstrip("/"))
    else:
        yield path, np.asarray(value)


def _blocks_within(value: Any, path: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The paths and shapes of the arrays in a structure, as SciPy returns it with all its axes."""
    if not isinstance(value, np.ndarray):
        return
    if not value.dtype.names:
        yield path, value.shape
    elif value.size == 1:
        for field in value.dtype.names:
            yield from _blocks_within(value[field].item(), f"{path}/{field}")


def _stored_shapes(path: Path, names: list[str]) -> dict[str, tuple[int, ...]]:
    """The shapes that these arrays have in MATLAB, before `load` drops axes of length 1."""
    if h5py.is_hdf5(path):
        with netcdf.open_hdf5(path) as file:
            return {name: file[name].shape[::-1] for name in names if isinstance(file.get(name), h5py.Dataset)}
    shapes = {name: shape for name, shape, _ in scipy.io.whosmat(path, appendmat=False)}
    if holders := {name.partition("/")[0] for name in names if name not in shapes}:
        stored = scipy.io.loadmat(path, appendmat=False, variable_names=holders)
        for holder in holders:
            shapes.update(_blocks_within(stored[holder], holder))
    return shapes


def _with_single_axes(arrays: dict[str, Any], path: Path, chosen: str) -> dict[str, Any]:
    """Give one channel or one trial its axis back, where the samples would otherwise pass for a continuous signal."""
    if not chosen and any(array.ndim == 3 for array in arrays.values()):
        return arrays
    flat = [name for name, array in arrays.items() if array.ndim < 3 and array.size > 1 and array.dtype.kind in "fiu"]
    # The elements of cells are trials of continuous signals, and never hold all the samples.
    flat = [name for name in flat if not any(part.isdecimal() for part in name.split("/"))]
    shapes = _stored_shapes(path, flat)
    return arrays | {name: arrays[name].reshape(shapes[name]) for name in flat if len(shapes.get(name, ())) == 3}


def _cnd_structure(variables: dict[str, Any], chosen: str) -> dict[str, Any] | None:
    """The structure in the CND format, if there is one. Epochs may have fields of its names."""
    found = {name: value for name, value in variables.items() if cnd.is_cnd(value) and chosen in ("", name)}
    found = {name: value for name, value in found.items() if getattr(value["data"], "ndim", 0) != 3}
    if len(found) > 1:
        raise DataError(f"It holds several CND structures ({listing(found)}). Choose one with --map data=NAME.")
    if found and chosen:
        acted("--map data")
    return next(iter(found.values()), None)


def _read_eeglab(structure: dict[str, Any], path: Path, reading: Reading) -> Epochs:
    epochs = eeglab.read_structure(structure, path)
    if reading.unit and same_unit(reading.unit, "uV"):
        acted("--unit")
    if "mark" not in epochs.trials:
        return epochs
    acted("--keep-marked")
    if not reading.keep_marked:
        return epochs if reading.metadata else without_marked(epochs)  # The table is joined first.
    if count := (epochs.trials["mark"] != "").sum():
        note(f"{path.name}: {count} epochs that are marked for rejection are kept, with 1 in the column 'marked'.")
    return replace(epochs, trials=epochs.trials.drop(columns="mark"))


def read(path: Path, reading: Reading) -> Epochs:
    """Read by content, whatever the name ends in."""
    variables = load(path)
    chosen = (reading.map or {}).get("data", "").replace(".", "/")
    if "mindflay" in variables:
        raise DataError("It holds a result exported for MATLAB. Give the result as .nc or .json instead.")
    # Recent versions of EEGLAB save the fields of the structure as separate variables.
    candidates = [variables[chosen]] if chosen in variables else variables.values()
    if found := [each for each in (*candidates, variables) if isinstance(each, dict) and eeglab.reader_for(each)]:
        if len(found) > 1 or isinstance(found[0]["srate"], list):
            raise DataError("It holds several datasets. Save each by itself, or choose one with --map data=NAME.")
        if chosen in variables:
            acted("--map data")
        return _read_eeglab(found[0], path, reading)
    if structure := _cnd_structure(variables, chosen):
        return cnd.read_structure(structure, path)
    contents = dict(_contents(variables))
    structures = {name: value for name, value in contents.items() if isinstance(value, dict)}
    if structures and not isinstance(contents.get(chosen), np.ndarray):
        if chosen and chosen not in structures:
            raise DataError(unknown("FieldTrip structure", chosen, structures))
        acted("--map data")
        return fieldtrip.read_structures({chosen: structures[chosen]} if chosen else structures)
    arrays = {name: value for name, value in contents.items() if isinstance(value, np.ndarray)}
    if objects := [name for name, value in contents.items() if value is None]:
        note(
            f"{path.name}: Only MATLAB can read its strings, categories and tables ({listing(objects)}). "
            "Save them as arrays or with cellstr.",
            warning=True,
        )
    return epochs_from_named_arrays(_with_single_axes(arrays, path, chosen), reading)


def _identifier(name: object) -> str:
    text = re.sub(r"\W", "_", str(name), flags=re.ASCII)
    return (text if text[:1].isalpha() else f"x{text}")[:63]


def write_result(result: xr.Dataset, path: Path) -> None:
    """Each variable and coordinate as an array, text as cells, and their description in the structure ``mindflay``."""
    variables = {_identifier(name): variable for name, variable in result.variables.items()}
    content: dict[str, Any] = {
        name: variable.values.astype(object) if variable.dtype.kind == "U" else variable.values
        for name, variable in variables.items()
    }
    content["mindflay"] = {_identifier(key): value for key, value in result.attrs.items()} | {
        "dimensions": {name: np.array(list(map(_identifier, v.dims)), object) for name, v in variables.items()},
        "units": {name: variable.attrs.get("units", "") for name, variable in variables.items()},
    }
    with path.open("wb") as file:
        scipy.io.savemat(file, content, long_field_names=True, oned_as="row")
