"""Choose part of a result: its times and channels, or the labels that ``--pick`` names."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.data.channels import BRAIN_TYPES, Channels
from mindflay.data.description import is_axis
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name, is_time, match_name, matching
from mindflay.data.results import lines
from mindflay.data.selection import time_slice, unwanted_channels
from mindflay.errors import UsageError, listing, unknown
from mindflay.options import Reading, Selection


def source_of(result: xr.Dataset) -> str:
    return str(result.encoding.get("source", "The input"))


def channel_dims(array: xr.DataArray | xr.Dataset) -> list[str]:
    """The dimensions that hold data channels, such as ``channel`` or a TRF's ``output``."""
    types = {str(dim): array.coords.get(f"{dim}_type") for dim in array.dims}
    return [
        dim
        for dim, kinds in types.items()
        if dim in array.coords and (dim == "channel" if kinds is None else BRAIN_TYPES.intersection(kinds.values))
    ]


def position(result: xr.Dataset, dim: str, label: object) -> int | None:
    found = matching(label, list(result[dim].values))
    return found[0] if len(found) == 1 else None


def picked_place(result: xr.Dataset, dims: Sequence[str], wanted: str, label: object) -> tuple[str, int]:
    """The dimension and the index that ``--pick wanted=label`` means. A time is the nearest sample."""
    if (dim := match_name(wanted, dims)) is None:
        raise UsageError(unknown("dimension", wanted, dims))
    if is_axis(result[dim]) and re.fullmatch(r"[-+]?\d*\.?\d+", str(label)):
        values = result[dim].values
        value = float(str(label))
        if not values.min() - 1e-9 <= value <= values.max() + 1e-9:
            span = f"{values.min():g} to {values.max():g} {result[dim].attrs.get('units', '')}"
            raise UsageError(f"--pick {dim}={label} is outside {span.strip()}.")
        return dim, int(np.abs(values - value).argmin())
    if (index := position(result, dim, label)) is None:
        raise UsageError(unknown(dim, label, map(as_name, result[dim].values)))
    return dim, index


def picked_field(result: xr.Dataset, wanted: str, label: object) -> tuple[str, list[int]] | None:
    """The dimension and the indices that ``--pick wanted=label`` means, if it names several labels by what they share.

    ``wanted`` is a coordinate along a dimension, such as ``group``. It may also be the dimension or the word ``field``
    for the coordinate ``<dimension>_type``, which holds each channel's type and each feature's field.
    """
    if (dim := match_name(wanted, list(map(str, result.dims)))) and position(result, dim, label) is not None:
        return None
    for name, coordinate in result.coords.items():
        if coordinate.ndim != 1 or name in result.dims:
            continue
        along = str(coordinate.dims[0])
        spellings = [str(name), along, "field"] if name == f"{along}_type" else [str(name)]
        if match_name(wanted, spellings) and (rows := matching(label, list(coordinate.values))):
            return along, rows
    return None


def _noting_assumed_unit(result: xr.Dataset, dim: str) -> xr.Dataset:
    """Say so if a table's times were taken as milliseconds."""
    attrs = dict(result[dim].attrs)
    notes = lines(result, "notes")
    if attrs.pop("read_as", None) == "ms":
        notes.append("The table's times are taken as milliseconds. If they are seconds, give --time-unit s.")
    return result.assign_coords({dim: (dim, result[dim].values, attrs)}).assign_attrs(notes="\n".join(notes))


def select_from_result(result: xr.Dataset, name: str, selection: Selection, reading: Reading) -> xr.Dataset:
    """Cut a result to the times and channels of ``selection``, which the variable ``name`` must have."""
    if selection.label or selection.where or selection.classes:
        raise UsageError("--label, --classes and --where are for recordings. For a result, use --contrast or --pick.")
    has_time = any(map(is_time, result[name].dims))
    spatial = channel_dims(result[name])
    window = selection.tmin, selection.tmax, selection.decimate
    if (window != (None, None, 1) and not has_time) or (selection.channels and not spatial):
        raise UsageError(f"'{name}' has only {listing(result[name].dims)}. Leave out the selection of anything else.")
    for dim in map(str, filter(is_time, result.dims)):  # The variables beside it are cut alike.
        result = _noting_assumed_unit(result, dim)
        if window != (None, None, 1):
            result = result.isel({dim: time_slice(result[dim].values, *window)})
    for dim in spatial if selection.channels else ():
        channels = Channels.from_coords(result, dim)
        stand_in = replace(Epochs.from_arrays(np.zeros((1, len(channels), 1))), channels=channels)
        unwanted = unwanted_channels(stand_in, selection.channels)
        result = result.isel({dim: [name not in unwanted for name in channels.names]})
    return result
