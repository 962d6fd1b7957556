"""Decode from parts of the channels: each one's searchlight, or each region."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from mindflay.analyses.decoding.engine import Engine
from mindflay.analyses.decoding.features import Features
from mindflay.analyses.decoding.options import Mapping
from mindflay.compute.arrays import Floats, Indices
from mindflay.data.accounts import note
from mindflay.data.channels import Channels
from mindflay.data.epochs import Epochs
from mindflay.data.selection import without_channels
from mindflay.data.vertices import are_sources
from mindflay.errors import DataError, UsageError, listing
from mindflay.io.inputs.adjacency import neighbours_of
from mindflay.io.inputs.regions import read_regions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_STACKED_BYTES = 2**26
_TIMES = ("time", "train_time", "test_time")


def _region_rows(regions: str, subject: str, channels: Channels) -> dict[str, Indices]:
    """The rows of each region's channels, which may be none."""
    row_of = {name: row for row, name in enumerate(channels.names)}
    rows = {}
    for region, members in read_regions(regions, subject, channels).items():
        rows[region] = np.array(sorted({row_of[name] for name in members if name in row_of}), np.intp)
    return rows


def in_regions(epochs: Epochs, mapping: Mapping) -> Epochs:
    """Keep the channels that are in some region, and list the others."""
    if mapping.regions is None:
        return epochs
    names = epochs.channels.names
    rows = _region_rows(mapping.regions, epochs.subject, epochs.channels)
    empty = [region for region, own in rows.items() if not len(own)]
    if len(empty) == len(rows):
        raise DataError(
            f"No region ({listing(rows, 3)}) holds any of the channels ({listing(names, 3)}). Give regions of the "
            "brain that the estimates were computed on or morphed to."
        )
    if empty:
        note(f"Regions {listing(empty)} hold none of the channels, and are not decoded.", warning=True)
    outside = np.setdiff1d(np.arange(len(names)), np.concatenate(list(rows.values())))
    return without_channels(epochs, {names[row]: "in none of --regions" for row in outside})


def _grown(steps: "csr_array", positions: Floats, radius: float) -> "csr_array":
    """What each centre reaches by ``steps`` without leaving a ball of ``radius`` metres.

    The ball alone would take in the facing wall of a sulcus, and the other hemisphere.
    """
    from scipy import sparse

    reached = frontier = sparse.eye_array(len(positions), dtype=bool, format="csr")
    while frontier.nnz:
        new = ((frontier @ steps) > reached).tocoo()
        is_near = np.linalg.norm(positions[new.row] - positions[new.col], axis=1) <= radius * (1 + 1e-6)
        frontier = sparse.csr_array((new.data[is_near], (new.row[is_near], new.col[is_near])), shape=new.shape)
        reached = reached + frontier
    return reached


def searchlights(channels: Channels, mapping: Mapping) -> list[Indices]:
    """The rows of each channel and its neighbours or, with a radius, of all vertices that lie so near."""
    from scipy import sparse

    near = sparse.csr_array(neighbours_of(channels, mapping.adjacency, None))
    if mapping.radius is None:
        near = near + sparse.eye_array(len(channels), dtype=bool, format="csr")
    elif not are_sources(channels) or np.isnan(channels.positions).any():
        raise UsageError("--radius is for source estimates, with their source space as --adjacency. Leave it out.")
    else:
        near = _grown(near, channels.positions, mapping.radius / 1000)
        if near.nnz == len(channels):
            raise UsageError(f"No two vertices lie within --radius {mapping.radius:g}. Give it in millimetres.")
    near.sort_indices()
    return [near.indices[start:stop].astype(np.intp) for start, stop in pairwise(near.indptr)]


def _can_stack(engine: Engine) -> bool:
    """Whether each sample is fitted by itself, so that several areas can pass for one long epoch."""
    is_plain = type(engine) is Engine and type(engine.features) is Features and not engine.learner.plugin
    return is_plain and not engine.across and engine.features.width == 1 and engine.learner.modelling.scale != "channel"


def _stacks(areas: Sequence[Indices], features: Features) -> Iterator[Indices]:
    """The numbers of areas that have one size, as many at a time as fit in memory."""
    sizes = np.array([len(area) for area in areas])
    n_times, n_trials, _ = features.samples.shape
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        most = max(1, _STACKED_BYTES // (4 * n_times * n_trials * size))
        yield from np.split(alike, range(most, len(alike), most))


def _stacked(engine: Engine, areas: Indices) -> Engine:
    """The engine whose times are those of the first of the (area, channel) ``areas``, then of the second, …"""
    xp = engine.features.arrays.xp
    n_areas, size = areas.shape
    picked = engine.features.channels(areas.ravel())
    n_times, n_trials, _ = picked.samples.shape
    by_area = xp.permute_dims(xp.reshape(picked.samples, (n_times, n_trials, n_areas, size)), (2, 0, 1, 3))
    features = replace(
        picked,
        samples=xp.reshape(by_area, (n_areas * n_times, n_trials, size)),
        gains=picked.gains[:size],
        sample_times=np.tile(picked.sample_times, n_areas),
    )
    return replace(engine, features=features)


def _each_area(
    measure: Callable[[Engine], xr.Dataset], engine: Engine, areas: Sequence[Indices], dim: str
) -> xr.Dataset:
    if not _can_stack(engine):
        return xr.concat([measure(engine.channels(area)) for area in areas], dim)
    stacks = list(_stacks(areas, engine.features))
    parts = []
    for numbers in stacks:
        measured = measure(_stacked(engine, np.array([areas[number] for number in numbers])))
        steps = np.arange(measured.sizes["time"]).reshape(len(numbers), -1)
        parts.append(measured.rename_dims(time="step").isel(step=xr.Variable((dim, "time"), steps)))
    return xr.concat(parts, dim).isel({dim: np.argsort(np.concatenate(stacks))})


def over_areas(
    measure: Callable[[Engine], xr.Dataset], engine: Engine, channels: Channels, subject: str, mapping: Mapping
) -> xr.Dataset:
    """What ``measure`` gives in each area, along a dimension ``region`` or ``channel`` just before the times."""
    if mapping.regions is None:
        dim = "channel"
        areas = searchlights(channels, mapping)
        coords = channels.to_coords()
    else:
        dim = "region"
        regions = {name: own for name, own in _region_rows(mapping.regions, subject, channels).items() if len(own)}
        areas = list(regions.values())
        coords = {dim: np.array(list(regions), dtype=object)}
    measured = _each_area(measure, engine, areas, dim).assign_coords(coords)
    return measured.transpose(..., dim, *(time for time in _TIMES if time in measured.dims))
