"""HDF5 files of trials: mindflay's own, and plain arrays from any other program."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.io import epochs_dataset, netcdf
from mindflay.io.named_arrays import epochs_from_named_arrays
from mindflay.limits import require_memory
from mindflay.names import as_name
from mindflay.options import Reading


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
        elif "scale_factor" in self.attrs or "add_offset" in self.attrs:  # netCDF packs samples as integers.
            values = values * self.attrs.get("scale_factor", 1.0) + self.attrs.get("add_offset", 0.0)
        return np.asarray(values, dtype)


def _is_array(item: Any) -> bool:
    """Whether this is a dataset of numbers or text, rather than of references or of lists."""
    has_values = isinstance(item, h5py.Dataset) and item.shape is not None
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
            if is_group or item.ndim == 3 or name in ("sfreq", "fs", "srate"):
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
