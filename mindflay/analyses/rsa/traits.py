"""What the metadata say about each class, such as its category."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.compute.arrays import Indices
from mindflay.data.epochs import storable
from mindflay.data.names import match_name
from mindflay.errors import DataError, listing, unknown

CATEGORY = "category"
"""The attribute of the coordinate ``class`` that names the trait by which figures order it."""
ORDERED = "ordered"
"""Another: 1 if the order of the classes was given, so that a model need not name its rows."""

_PREFIX = "class_"
_MOST_CATEGORIES = 12


def class_traits(table: pd.DataFrame, labels: Indices, classes: Sequence[str]) -> pd.DataFrame:
    """One row for each class, with the columns of the trials' ``table`` that do not vary within a class."""
    by_class = table.replace("", None).groupby(labels)
    is_constant = (by_class.nunique() <= 1).all()
    return by_class.first().loc[:, is_constant].set_axis(list(classes))


def trait(traits: pd.DataFrame, columns: Sequence[str], name: str) -> pd.Series:
    """One of the ``traits``. ``columns`` are all that the trials have."""
    found = match_name(name, columns)
    if found is None:
        raise DataError(unknown("metadata column", name, columns) + " A file needs its suffix, such as .csv or .npy.")
    if found not in traits:
        raise DataError(
            f"Column '{found}' varies within a class. Choose one that describes the classes ({listing(traits)}), or "
            "give a table with one row for each class."
        )
    return traits[found]


def class_coordinates(traits: pd.DataFrame, category: str | None, is_ordered: bool) -> dict[str, Any]:
    """``class`` and ``other_class``, and a ``class_<column>`` for each trait that tells classes apart."""
    n_values = traits.nunique()
    telling = [name for name in traits if n_values[name] > 1 and "/" not in name]
    kinds = [name for name in telling if n_values[name] <= min(_MOST_CATEGORIES, len(traits) // 2)]
    category = category or next(iter(kinds), None)
    names = np.array(traits.index, dtype=object)
    coordinates: dict[str, Any] = {_PREFIX + name: ("class", storable(traits[name])) for name in telling}
    attrs: dict[str, Any] = {CATEGORY: _PREFIX + category} if category in telling and category else {}
    return {"class": ("class", names, attrs | {ORDERED: int(is_ordered)}), "other_class": names, **coordinates}


def stored_traits(distance: xr.DataArray) -> pd.DataFrame:
    """The inverse of `class_coordinates`."""
    columns = {
        str(name).removeprefix(_PREFIX): coordinate.values
        for name, coordinate in distance.coords.items()
        if coordinate.dims == ("class",) and name != "class"
    }
    return pd.DataFrame(columns, index=list(map(str, distance["class"].values))).replace("", None)
