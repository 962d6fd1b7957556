"""Turn the columns of a table of scores into labels and numbers, and its rows into a grid."""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from mindflay.compute.limits import require_memory
from mindflay.data.accounts import note
from mindflay.data.description import axis_attributes
from mindflay.data.names import as_name, is_time
from mindflay.errors import DataError, listing
from mindflay.io.tables.reading import is_percentages, numbers_in

AXIS_COLUMNS = ("permutation", "component", "contrast", "condition", "class", "channel", "input", "output", "frequency")
"""Columns that label rows even where they hold numbers."""


def labels_in(column: pd.Series) -> Any:
    """Text as it was before a tidy table guarded it against spreadsheets."""
    codes, distinct = pd.factorize(column)
    return np.array([re.sub(r"^'(?=[-=+@])", "", as_name(value)) for value in distinct], dtype=object)[codes]


def make_numeric(table: pd.DataFrame, columns: list[str]) -> None:
    for name in columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            if is_percentages(table[name]):
                note("Percentages are read as fractions: 50% is 0.5.")
            table[name] = numbers_in(table, name)


def require_labels(table: pd.DataFrame, columns: list[str]) -> None:
    if blank := [name for name in columns if table[name].isna().any()]:
        row = table[table[blank[0]].isna()].iloc[0].dropna()
        raise DataError(
            f"Column '{blank[0]}' has empty cells, first in the row with {listing(map(as_name, row), 4)}. "
            f"Give every row its {blank[0]}, and remove rows of units or totals."
        )


def levels_in(column: pd.Series) -> Any:
    """Each row's place on a dimension: numbers stay numbers."""
    return column.to_numpy() if pd.api.types.is_numeric_dtype(column) else labels_in(column)


def _attributes(dim: str) -> dict[str, Any]:
    """A dimension that is none of the axes of mindflay's own results is a factor of the experiment."""
    is_own_axis = dim == "subject" or is_time(dim) or dim.rpartition("_")[2] in AXIS_COLUMNS
    return {} if is_own_axis and dim != "condition" else axis_attributes("condition")


def as_grid(dims: dict[str, Any], variables: dict[str, NDArray[Any]]) -> xr.Dataset:
    """``dims`` maps each dimension to its label in every row, and ``variables`` each variable to its value."""
    codes = {}
    levels = {}
    for dim, labels in dims.items():
        codes[dim], levels[dim] = pd.factorize(labels, sort=labels.dtype != object)
    shape = [len(each) for each in levels.values()]
    require_memory(8.0 * np.prod(shape, dtype=float) * len(variables), "The table as a grid", "Remove extra columns.")
    cells = np.ravel_multi_index(list(codes.values()), shape)
    counts = np.bincount(cells, minlength=np.prod(shape))
    if (counts != 1).any():
        wrong = int(counts.argmax() if counts.max() > 1 else counts.argmin())
        indices = np.unravel_index(wrong, shape)
        place = ", ".join(f"{dim} {levels[dim][index]}" for dim, index in zip(dims, indices, strict=True))
        raise DataError(
            f"There are {counts[wrong]} rows for {place}. "
            "Give every subject the same times and labels, once each; average folds or runs first."
        )
    order = np.argsort(cells)
    gridded = {name: (list(dims), values[order].reshape(shape)) for name, values in variables.items()}
    coords = {dim: (dim, levels[dim], _attributes(dim)) for dim in dims}
    return xr.Dataset(gridded, coords)
