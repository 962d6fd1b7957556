"""Which channels are neighbours, from their positions."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from mindflay.data.channels import BRAIN_TYPES, INTRACRANIAL_TYPES, SOURCE, Channels
from mindflay.errors import DataError, listing

_SAME_SITE = 1e-5
"""Metres. The two planar gradiometers of a sensor share a site."""
_REACH = 1.5
"""In contact spacings: takes in the diagonals of a grid, but not the next contact but one."""


def channel_neighbours(channels: Channels) -> NDArray[np.bool_]:
    """Symmetric (channel, channel) matrix, with a False diagonal, that links only data channels of one type.

    Sensors around the head are flattened and triangulated, as MNE does. Intracranial contacts, and sensors
    that lie on a line, are linked by distance. Channels at one site are neighbours, and share their neighbours.
    """
    if SOURCE in channels.types:
        raise DataError("The neighbours of vertices come from their source space, which this command does not take.")
    linked = np.zeros((len(channels), len(channels)), dtype=bool)
    for kind in sorted(BRAIN_TYPES.intersection(channels.types)):
        members = np.flatnonzero(np.array(channels.types) == kind)
        if len(members) == 1:
            continue
        positions = channels.positions[members]
        if unplaced := [channels.names[i] for i in members[~np.isfinite(positions).all(axis=1)]]:
            raise DataError(
                f"Channels {listing(unplaced, 6)} have no position, so their neighbours are unknown. "
                "Give --montage, or leave them out with --channels."
            )
        sites, site_of = np.unique((_distances(positions) < _SAME_SITE).argmax(axis=1), return_inverse=True)
        linked[np.ix_(members, members)] = _site_neighbours(positions[sites], kind)[np.ix_(site_of, site_of)]
    np.fill_diagonal(linked, False)
    return linked


def flattened(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """(channel, 2) azimuthal projection about the vertex, in metres."""
    # Regular caps have four points on many a circle, so rounding picks the triangles. This order of operations
    # rounds as MNE's does.
    distance = np.sqrt(np.sum(positions * positions, axis=1, keepdims=True))
    polar = np.arccos(positions[:, 2:] / np.where(distance > 0, distance, 1))
    azimuth = np.arctan2(positions[:, 1], positions[:, 0])
    return np.asarray(polar * np.column_stack([np.cos(azimuth), np.sin(azimuth)]) * (distance / (np.pi / 2)))


def _distances(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(positions[:, None] - positions, axis=-1))


def _site_neighbours(positions: NDArray[np.float64], kind: str) -> NDArray[np.bool_]:
    from scipy.spatial import Delaunay, QhullError

    linked = np.eye(len(positions), dtype=bool)
    if kind not in INTRACRANIAL_TYPES and len(positions) > 2:
        with suppress(QhullError):
            triangles = Delaunay(flattened(positions)).simplices
            linked[triangles[:, :, None], triangles[:, None, :]] = True
            return linked
    distances = _distances(positions)
    spacing = np.where(linked, np.inf, distances).min(axis=1)
    return np.asarray(distances <= _REACH * np.maximum(spacing[:, None], spacing))
