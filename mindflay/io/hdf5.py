"""HDF5 files of trials: mindflay's own, and plain arrays from any other program."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.io import epochs_dataset, netcdf
from mindflay.io.named_arrays import epochs_from_named_arrays
from mindflay.names import as_name
from mindflay.options import Reading


def _named_arrays(file: h5py.File) -> dict[str, Any]:
    """Datasets by path, and attributes as if they lay in their group, or beside the samples that have them."""
    items: dict[str, Any] = {"": file}
    file.visititems(items.__setitem__)
    datasets = {path: item for path, item in items.items() if isinstance(item, h5py.Dataset) and item.shape is not None}
    attributes = {}
    for path, item in items.items():
        folder = path if isinstance(item, h5py.Group) else path.rpartition("/")[0]
        for name in item.attrs:
            if (
                isinstance(item, h5py.Group)
                or (path in datasets and item.ndim == 3)
                or name in ("sfreq", "fs", "srate")
            ):
                attributes[f"{folder}/{name}".lstrip("/")] = np.asarray(item.attrs[name])
    return attributes | datasets


def read(path: Path, reading: Reading) -> Epochs:
    with netcdf.open_hdf5(path) as file:
        if "analysis" in file.attrs and "format_version" in file.attrs:
            raise DataError("It holds a result. Give it a name that ends in .nc, or use --input-format netcdf.")
        is_own = as_name(file.attrs.get("kind")) == epochs_dataset.KIND
        if not is_own and not any("MATLAB_class" in item.attrs for item in file.values() if item is not None):
            return epochs_from_named_arrays(_named_arrays(file), reading)
    if is_own:
        return epochs_dataset.from_dataset(netcdf.load(path))
    from mindflay.io import matlab

    return matlab.read(path, reading)


def write(epochs: Epochs, path: Path) -> None:
    netcdf.write_result(epochs_dataset.to_dataset(epochs), path)
