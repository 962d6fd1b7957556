"""Dissimilarities and features as other programs save them: NumPy and MATLAB files, and tables."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.analyses.rsa.comparison import matrices_of
from mindflay.compute.arrays import Floats
from mindflay.data.names import as_name
from mindflay.errors import DataError, listing
from mindflay.io.safety import reading_file

CONTAINERS = (".npz", ".mat")
TABLES = (".csv", ".tsv", ".txt", ".xlsx")
SUFFIXES = (".npy", *CONTAINERS, *TABLES)

_CLASS_KEYS = ("classes", "class", "labels", "names", "conditions")
_TIME_KEYS = ("times", "time")
_SUBJECT_KEYS = ("subjects", "subject")
_SESSION = re.compile(r"\s*\|\s*session\W*\d+\s*$", re.IGNORECASE)
_ASYMMETRY = 1e-4
"""Share of a matrix's range by which rounding may set its two triangles apart."""


@dataclass(frozen=True)
class Saved:
    """A file's numeric ``arrays`` by name, with any names of their classes and subjects, and their times.

    ``is_structure`` says that they are the elements of one structure of the MATLAB toolbox. A table that does not
    consist of numbers alone is kept as ``table``.
    """

    arrays: dict[str, NDArray[Any]]
    classes: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    times: Floats | None = None
    is_structure: bool = False
    table: pd.DataFrame | None = None


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list):
        for item in nested:
            yield from _leaves(item)
    else:
        yield nested


def _structure_elements(structure: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """The matrices of a structure array with the fields ``RDM`` and ``name``. A name's sessions are averaged."""
    matrices = list(_leaves(structure["RDM"]))
    titles = [title if isinstance(title, str) else "" for title in _leaves(structure.get("name", []))]
    if len(titles) != len(matrices) or len(set(titles) - {""}) < len(titles):
        titles = [str(number) for number in range(1, len(matrices) + 1)]
    sessions: dict[str, list[Any]] = {}
    for title, matrix in zip(titles, matrices, strict=True):
        sessions.setdefault(_SESSION.sub("", title), []).append(matrix)
    return {title: np.mean(own, axis=0, dtype=np.float64) for title, own in sessions.items()}


def _from_variables(variables: Mapping[str, Any]) -> Saved:
    def first_of(keys: tuple[str, ...]) -> Any:
        return next((np.ravel(variables[key]) for key in keys if key in variables), ())

    classes = tuple(map(as_name, first_of(_CLASS_KEYS)))
    structures = [value for value in variables.values() if isinstance(value, dict) and "RDM" in value]
    if len(structures) > 1:
        raise DataError("It holds several structures of dissimilarities. Save each in a file of its own.")
    if structures:
        return Saved(_structure_elements(structures[0]), classes, is_structure=True)
    arrays = {
        name: value
        for name, value in variables.items()
        if name not in _CLASS_KEYS + _TIME_KEYS + _SUBJECT_KEYS
        and isinstance(value, np.ndarray)
        and value.dtype.kind in "fiub"
        and value.size > 1
    }
    times = np.asarray(first_of(_TIME_KEYS), dtype=float)
    return Saved(arrays, classes, tuple(map(as_name, first_of(_SUBJECT_KEYS))), times if times.size else None)


def _matlab_variables(path: Path) -> dict[str, Any]:
    import h5py
    import scipy.io

    from mindflay.io.formats.matlab import load

    variables = load(path)
    names = [name for name, value in variables.items() if isinstance(value, dict) and "RDM" in value]
    if names and not h5py.is_hdf5(path):
        # `load` gives only a part of a structure array with two axes, such as subject × session.
        stored = scipy.io.loadmat(path, appendmat=False, variable_names=names, squeeze_me=True)
        for name in names:
            variables[name] = {field: np.ravel(stored[name])[field].tolist() for field in stored[name].dtype.names}
    return variables


def _from_table(path: Path) -> Saved:
    from mindflay.io.tables.reading import read_table

    try:
        numbers = np.loadtxt(path, delimiter="," if path.suffix.lower() == ".csv" else None, encoding="utf-8-sig")
    except ValueError:  # It has names.
        return Saved({}, table=read_table(path))
    if numbers.ndim == 2 and len(numbers) == numbers.shape[1] + 1 and _is_symmetric(numbers[1:]):
        return Saved({path.stem: numbers[1:]}, tuple(map(as_name, numbers[0])))
    return Saved({path.stem: numbers})


def read_saved(path: Path) -> Saved:
    """Nothing is unpickled."""
    suffix = path.suffix.lower()
    with reading_file(path, "an array of numbers"):
        if suffix == ".npy":
            return _from_variables({"array": np.load(path, allow_pickle=False)})
        if suffix == ".npz":
            with np.load(path, allow_pickle=False) as archive:
                return _from_variables(dict(archive))
        if suffix == ".mat":
            return _from_variables(_matlab_variables(path))
        return _from_table(path)


def labelled_matrix(table: pd.DataFrame) -> tuple[NDArray[Any], tuple[str, ...]] | None:
    """The values and classes of a table whose header names its rows; None for any other table."""
    from mindflay.io.tables.reading import numbers_in

    row_names = [as_name(value) for value in table.iloc[:, 0]]
    if len(set(row_names)) == len(row_names) and set(row_names) == set(table.columns[1:]):
        return np.column_stack([numbers_in(table, name) for name in row_names]), tuple(row_names)
    if table.shape[0] == table.shape[1] and all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        return table.to_numpy(float), tuple(table.columns)
    return None


def _mirrored(matrices: NDArray[Any]) -> NDArray[Any]:
    """(…, class, class) matrices of which only one triangle is filled in, with both."""
    for half in (np.triu, np.tril):
        side = 1 if half is np.triu else -1
        if not np.nan_to_num(half(matrices, side)).any():
            filled = half(matrices.mT, side)
            return np.asarray(filled + filled.mT)
    return matrices


def _differences(matrices: NDArray[Any]) -> NDArray[Any]:
    """How far each cell of (…, class, class) matrices lies from its mirror image, beyond rounding."""
    known = np.nan_to_num(matrices, posinf=0, neginf=0)
    return np.asarray(np.abs(known - known.mT) - _ASYMMETRY * np.ptp(known))


def _as_floats(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.result_type(values.dtype, np.float32), copy=False)


def _is_symmetric(matrices: NDArray[Any]) -> bool:
    return matrices.shape[-1] == matrices.shape[-2] and bool(_differences(_mirrored(_as_floats(matrices))).max() <= 0)


def _layouts(values: NDArray[Any]) -> list[NDArray[Any]]:
    """The ways to read an array as (subject, time, class, class)."""
    found = []
    if values.ndim == 2:
        found = [values[None, None]]
    elif values.ndim == 3:
        found = [values[:, None], np.moveaxis(values, 2, 0)[None]]
    elif values.ndim == 4:
        found = [np.moveaxis(values, 3, 1)]
    return [layout for layout in found if layout.shape[2] == layout.shape[3] > 1]


def holds_matrices(values: NDArray[Any]) -> bool:
    return any(_is_symmetric(layout[:1]) for layout in _layouts(values))


def as_matrices(values: NDArray[Any]) -> NDArray[Any]:
    """(subject, time, class, class) from [subject ×] class × class [× time], or from the pairs of one matrix."""
    values = _as_floats(values)
    if values.ndim == 1 and math.isqrt(8 * len(values) + 1) ** 2 == 8 * len(values) + 1:
        values = matrices_of(values)
    layouts = [_mirrored(layout) for layout in _layouts(values)]
    if not layouts:
        raise DataError(
            f"Its shape is {' × '.join(map(str, values.shape))}, but dissimilarities are class × class, with any "
            "subjects before and any times after. Transpose it."
        )
    matrices = min(layouts, key=lambda layout: float(_differences(layout).max()))
    n_classes = matrices.shape[-1]
    if (gaps := ~np.isfinite(matrices).all(axis=(0, 1)) & ~np.eye(n_classes, dtype=bool)).any():
        row, column = np.argwhere(gaps)[0] + 1
        raise DataError(f"It has no number for {gaps.sum()} cells, first in row {row}, column {column}. Fill them in.")
    if (differences := _differences(matrices)).max() > 0:
        subject, time, row, column = np.unravel_index(differences.argmax(), differences.shape)
        matrix = matrices[subject, time]
        raise DataError(
            f"It is not symmetric: row {row + 1}, column {column + 1} holds {matrix[row, column]:g}, but row "
            f"{column + 1}, column {row + 1} holds {matrix[column, row]:g}. Average it with its transpose, or fill in "
            "one triangle only. If it holds features, give it as a table with the classes in its first column."
        )
    return matrices


def only_array(saved: Saved) -> NDArray[Any]:
    """The one array of a file, or the only one among several that holds matrices."""
    arrays = list(saved.arrays.values())
    found = arrays if len(arrays) == 1 else list(filter(holds_matrices, arrays))
    if len(found) != 1:
        raise DataError(f"It needs one array of numbers, but has {listing(saved.arrays)}. Save just that one.")
    return found[0]
