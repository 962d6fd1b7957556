"""NumPy's ``.npz`` archives of named arrays. Nothing is unpickled."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np

from mindflay.compute.limits import require_memory
from mindflay.data.epochs import Epochs
from mindflay.errors import DataError
from mindflay.io.formats.named_arrays import epochs_from_named_arrays
from mindflay.options import Reading


def read(path: Path, reading: Reading) -> Epochs:
    arrays = {}
    with ZipFile(path) as members:
        declared = sum(member.file_size for member in members.infolist())
    require_memory(2 * declared, "Its content", "If the file is not damaged, split it into runs.")
    with np.load(path, allow_pickle=False) as archive:
        for name in archive.files:
            try:
                arrays[name] = np.asarray(archive[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise DataError(
                    f"'{name}' holds Python objects, and loading those could run code. "
                    "Save it as numbers or text, for example with .astype(str)."
                ) from error
    return epochs_from_named_arrays(arrays, reading)
