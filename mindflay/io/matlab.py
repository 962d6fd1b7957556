"""MAT-files of any version: EEGLAB, ERPLAB and FieldTrip structures or plain arrays in, and results out."""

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
from mindflay.errors import DataError
from mindflay.io import eeglab, fieldtrip, netcdf
from mindflay.io.named_arrays import epochs_from_named_arrays
from mindflay.options import Reading


def _load(path: Path) -> dict[str, Any]:
    """The variables. A structure is a dictionary, an array of them a dictionary of lists, and a cell a list.
    Axes of length 1 are dropped."""
    if h5py.is_hdf5(path):
        with netcdf.open_hdf5(path) as file:
            netcdf.require_room_for(file)
    with warnings.catch_warnings(action="ignore"):
        variables = pymatreader.read_mat(path, ignore_fields=["previous", "#subsystem#"])
    return {name: variables[name] for name in sorted(variables) if not name.startswith("__")}


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Arrays by path. A cell of labels is one array, and each element of any other cell is named by its number."""
    if isinstance(value, list) and not all(isinstance(item, str | int | float) for item in value):
        value = {str(number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(f"{name}/{key}".lstrip("/"), item)
    elif value is not None:
        yield name, np.asarray(value)


def read(path: Path, reading: Reading) -> Epochs:
    """Read by content, whatever the name ends in."""
    variables = _load(path)
    if "mindflay" in variables:
        raise DataError("It holds a result exported for MATLAB. Give the result as .nc or .json instead.")
    structures = {name: value for name, value in variables.items() if isinstance(value, dict)}
    if (chosen := (reading.map or {}).get("data")) in structures:
        structures = {chosen: structures[chosen]}
    # Recent versions of EEGLAB save the fields of the structure as separate variables.
    if found := [each for each in (*structures.values(), variables) if eeglab.reader_for(each)]:
        if len(found) > 1 or isinstance(found[0]["srate"], list):
            raise DataError("It holds several datasets. Save each by itself, or choose one with --map data=NAME.")
        return eeglab.read_structure(found[0], path)
    if conditions := {name: each for name, each in structures.items() if fieldtrip.is_data(each)}:
        return fieldtrip.read_structures(conditions)
    return epochs_from_named_arrays(dict(_flattened("", variables)), reading)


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
