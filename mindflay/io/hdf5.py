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
    """Datasets by path, and the attributes of the file and of its sample arrays by name."""
    datasets: dict[str, Any] = {}
    file.visititems(lambda name, item: datasets.update({name: item} if isinstance(item, h5py.Dataset) else {}))
    holders = [file, *(dataset for dataset in datasets.values() if dataset.ndim == 3)]
    attributes = {name: np.asarray(value) for holder in holders for name, value in holder.attrs.items()}
    return attributes | datasets


def read(path: Path, reading: Reading, header_only: bool = False) -> Epochs:
    with netcdf.open_hdf5(path) as file:
        if "analysis" in file.attrs and "format_version" in file.attrs:
            raise DataError("It holds a result. Give it a name that ends in .nc, or use --input-format netcdf.")
        if as_name(file.attrs.get("kind")) != epochs_dataset.KIND:
            return epochs_from_named_arrays(_named_arrays(file), reading)
    return epochs_dataset.from_dataset(netcdf.load(path))


def write(epochs: Epochs, path: Path) -> None:
    netcdf.write_result(epochs_dataset.to_dataset(epochs), path)
