"""Find the matrices of dissimilarities in an array or a table, and check them."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.analyses.rsa.comparison import matrices_of
from mindflay.data.names import as_name
from mindflay.errors import DataError, listing
from mindflay.io.inputs.saved_arrays import Saved

_ASYMMETRY = 1e-4
"""Share of a matrix's range by which rounding may set its two triangles apart."""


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
