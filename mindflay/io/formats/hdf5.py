"""HDF5 files of trials: mindflay's own, and plain arrays from any other program."""

import warnings
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from mindflay.compute.limits import require_memory
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name
from mindflay.errors import DataError
from mindflay.io.formats import epochs_dataset, netcdf
from mindflay.io.formats.named_arrays import epochs_from_named_arrays
from mindflay.options import Reading

_ENCODINGS = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


class _LazyArray(h5py.Dataset):  # type: ignore[misc]
    """A dataset that is checked and decoded when NumPy loads it, so that one which is not needed does no harm."""

    def _require_readable(self) -> None:
        require_memory(2 * self.nbytes, f"'{self.name}'", "If the file is not damaged, split it into runs.")
        # HDF5 would give zeros for the parts that were never written.
        if self.size and self.id.get_space_status() != h5py.h5d.SPACE_STATUS_ALLOCATED:
            raise DataError(f"'{self.name}' was not written to its end. Export it again, without the unused part.")
        settings = self.id.get_create_plist()
        for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
            if not h5py.h5z.filter_avail(code):
                raise DataError(
                    f"'{self.name}' is compressed with {as_name(name) or f'filter {code}'}, which h5py lacks. "
                    "Save it with gzip or no compression, or set HDF5_PLUGIN_PATH."
                )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        self._require_readable()
        values = super().__array__()
        if codes := h5py.check_enum_dtype(self.dtype):
            names = {code: name for name, code in codes.items()}
            values = np.vectorize(names.get, otypes=[object])(values)
        elif values.dtype.kind in "fiu":
            values = self._decoded(values)
        return np.asarray(values, dtype)

    def _decoded(self, values: Any) -> Any:
        """Unpack by netCDF's conventions, with NaN for missing values."""
        # netCDF stores a single value as a list of one.
        encoding = {name: np.squeeze(self.attrs[name])[()] for name in _ENCODINGS if name in self.attrs}
        if not encoding:
            return values
        packed = xr.Dataset({"values": ([f"axis_{i}" for i in range(values.ndim)], values, encoding)})
        with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
            return xr.decode_cf(packed)["values"].values

    @property
    def axis_names(self) -> list[str]:
        """What netCDF or HDF5's dimension labels call each axis; empty where they do not."""
        return [axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "") for axis in self.dims]


def _is_array(item: Any) -> bool:
    """Whether this is a dataset of numbers or text, rather than of references or of lists."""
    has_values = isinstance(item, h5py.Dataset) and item.shape is not None
    # netCDF stores a dimension that has no coordinate as a dataset that it never writes.
    has_values = has_values and not as_name(item.attrs.get("NAME")).startswith(_BARE_DIMENSION)
    return has_values and (item.dtype.kind != "O" or bool(h5py.check_string_dtype(item.dtype)))


def _named_arrays(file: h5py.File) -> dict[str, Any]:
    """Datasets by each of their paths, and attributes as if they lay in their group or beside their samples."""
    items: dict[str, Any] = {"": file}
    file.visit_links(lambda path: items.__setitem__(path, file.get(path)))
    datasets = {path: _LazyArray(item.id, readonly=True) for path, item in items.items() if _is_array(item)}
    attributes = {}
    for path, item in items.items():
        is_group = isinstance(item, h5py.Group)
        folder = path if is_group else path.rpartition("/")[0]
        for name in item.attrs if is_group or path in datasets else ():
            is_bookkeeping = name.startswith(("_", "DIMENSION_")) or name in _ENCODINGS
            if not is_bookkeeping and (is_group or item.ndim == 3 or name in ("sfreq", "fs", "srate")):
                attributes[f"{folder}/{name}".lstrip("/")] = np.asarray(item.attrs[name])
    return attributes | datasets


def _refuse_other_formats(file: h5py.File) -> None:
    """Formats that are built on HDF5, and whose tables and settings would pass for signals."""
    if "formatVersion" in file and any(name.startswith("nirs") for name in file):
        raise DataError("It is a SNIRF file. Give it a name that ends in .snirf, and no --input-format.")
    if "nwb_version" in file.attrs:
        raise DataError("It is an NWB file, which mindflay does not read. Export the trials as X, with labels as y.")


def read(path: Path, reading: Reading) -> Epochs:
    with netcdf.open_hdf5(path) as file:
        if "data" not in (reading.map or {}):
            _refuse_other_formats(file)
            if "mnepython/key_vertices" in file:
                from mindflay.io.formats import mne_sources

                return mne_sources.read(path, reading)
            if "mnepython" in file:
                from mindflay.io.formats import mne_power

                return mne_power.read(path, file)
        if "analysis" in file.attrs and "format_version" in file.attrs:
            raise DataError("It holds a result. Give it a name that ends in .nc, or use --input-format netcdf.")
        is_own = as_name(file.attrs.get("kind")) == epochs_dataset.KIND
        if not is_own and not any("MATLAB_class" in item.attrs for item in file.values() if item is not None):
            return epochs_from_named_arrays(_named_arrays(file), reading)
    if is_own:
        return epochs_dataset.from_dataset(netcdf.load(path))
    from mindflay.io.formats import matlab

    return matlab.read(path, reading)


def write(epochs: Epochs, path: Path) -> None:
    netcdf.write_result(epochs_dataset.to_dataset(epochs), path)
