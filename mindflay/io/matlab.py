"""MAT-files of any version: EEGLAB, ERPLAB and FieldTrip structures or plain arrays in, and results out."""

import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader
import scipy.io
import xarray as xr

from mindflay.epochs import Epochs
from mindflay.errors import DataError, unknown
from mindflay.io import eeglab, fieldtrip, netcdf
from mindflay.io.named_arrays import epochs_from_named_arrays
from mindflay.options import Reading

log = logging.getLogger("mindflay")
_OBJECT_MARK = 0xDD000000


def load(path: Path) -> dict[str, Any]:
    """The variables. A structure is a dictionary, an array of them a dictionary of lists, and a cell a list.
    Axes of length 1 are dropped."""
    if h5py.is_hdf5(path):
        with netcdf.open_hdf5(path) as file:
            netcdf.require_room_for(file)
    with warnings.catch_warnings(action="ignore"):
        variables = pymatreader.read_mat(path, ignore_fields=["previous", "#subsystem#"])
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
            yield path, {field: item for field, item in value.items() if not _is_object(item)}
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


def read(path: Path, reading: Reading) -> Epochs:
    """Read by content, whatever the name ends in."""
    variables, chosen = load(path), (reading.map or {}).get("data", "").replace(".", "/")
    if "mindflay" in variables:
        raise DataError("It holds a result exported for MATLAB. Give the result as .nc or .json instead.")
    # Recent versions of EEGLAB save the fields of the structure as separate variables.
    candidates = [variables[chosen]] if chosen in variables else variables.values()
    if found := [each for each in (*candidates, variables) if isinstance(each, dict) and eeglab.reader_for(each)]:
        if len(found) > 1 or isinstance(found[0]["srate"], list):
            raise DataError("It holds several datasets. Save each by itself, or choose one with --map data=NAME.")
        return eeglab.read_structure(found[0], path)
    contents = dict(_contents(variables))
    structures = {name: value for name, value in contents.items() if isinstance(value, dict)}
    if structures and not isinstance(contents.get(chosen), np.ndarray):
        if chosen and chosen not in structures:
            raise DataError(unknown("FieldTrip structure", chosen, structures))
        return fieldtrip.read_structures({chosen: structures[chosen]} if chosen else structures)
    if any(value is None for value in contents.values()):
        log.warning("%s: Its strings, categories and tables are left out. Save them as arrays or with cellstr.", path)
    return epochs_from_named_arrays({n: v for n, v in contents.items() if isinstance(v, np.ndarray)}, reading)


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
