"""MNE's source spaces: where the vertices of an estimate lie, and which are neighbours."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import mne
import numpy as np
from scipy import sparse

from mindflay.compute.arrays import Floats, Indices
from mindflay.data.channels import Channels
from mindflay.data.vertices import HEMISPHERES, VOLUME, vertex_names
from mindflay.errors import DataError, UsageError, about, listing
from mindflay.io.safety import note_input, reading_file
from mindflay.preprocessing.mne_log import quiet_mne

_REACH = 1.1
"""In grid steps: takes in the six voxels that share a face, and no diagonal."""
_FEWEST_TO_JUDGE = 8


@dataclass(frozen=True)
class SourceSpace:
    """``positions`` are (vertex, 3) in metres. ``neighbours`` is symmetric without a diagonal, or None for a surface
    whose vertices in use were not triangulated."""

    names: tuple[str, ...]
    positions: Floats
    neighbours: sparse.csr_array | None


def _linked(pairs: Indices, size: int) -> sparse.csr_array:
    """The symmetric matrix of (pair, 2) rows."""
    one_way = sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(size, size))
    return one_way + one_way.T


def _surface_neighbours(surface: Any) -> sparse.csr_array | None:
    """Vertices in use that share an edge of a triangle."""
    is_whole = surface["nuse"] == surface["np"]
    triangles = surface["tris"] if is_whole and surface["use_tris"] is None else surface["use_tris"]
    if triangles is None:
        return None
    row_of = np.full(surface["np"], -1)
    row_of[surface["vertno"]] = np.arange(surface["nuse"])
    edges = row_of[triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)]
    return _linked(edges[(edges >= 0).all(axis=1)], surface["nuse"])


def _grid_neighbours(positions: Floats) -> sparse.csr_array:
    from scipy.spatial import KDTree

    tree = KDTree(positions)
    step = np.median(tree.query(positions, k=[2])[0])
    return _linked(tree.query_pairs(_REACH * step, output_type="ndarray"), len(positions))


@lru_cache(maxsize=2)
def _read(path: Path, version: tuple[int, int]) -> SourceSpace:
    """``version`` keeps a file that has changed from being served from the cache."""
    with reading_file(path, "a source space"), quiet_mne():
        try:
            spaces = list(mne.read_source_spaces(path))
        except ValueError as error:
            if "No source spaces" not in str(error):
                raise
            raise DataError("It holds no source space. Give the -src.fif or -fwd.fif file of the estimates.") from None
    surfaces = dict(zip(HEMISPHERES, (space for space in spaces if space["type"] == "surf"), strict=False))
    volumes = [space for space in spaces if space["type"] != "surf"]
    vertices = {part: surface["vertno"] for part, surface in surfaces.items()}
    positions = [surface["rr"][surface["vertno"]] for surface in surfaces.values()]
    blocks = list(map(_surface_neighbours, surfaces.values()))
    if volumes:
        vertices[VOLUME] = np.concatenate([volume["vertno"] for volume in volumes])
        positions.append(np.concatenate([volume["rr"][volume["vertno"]] for volume in volumes]))
        blocks.append(_grid_neighbours(positions[-1]))
    is_linked = all(block is not None for block in blocks)
    neighbours = sparse.csr_array(sparse.block_diag(blocks)) if is_linked else None
    return SourceSpace(tuple(vertex_names(vertices)), np.concatenate(positions), neighbours)


def read_source_space(name: str | os.PathLike[str]) -> SourceSpace:
    path = Path(name).expanduser()
    if not path.is_file():
        raise UsageError(f"{name}: There is no such file. Sources take the file of their source space, FILE-src.fif.")
    note_input(path)
    status = path.stat()
    return _read(path.absolute(), (status.st_mtime_ns, status.st_size))


def _counts(names: tuple[str, ...]) -> str:
    parts, counts = np.unique([name.partition(".")[0] for name in names], return_counts=True)
    return ", ".join(f"{count:,} {part}" for part, count in zip(parts, counts, strict=True))


def _rows(space: SourceSpace, channels: Channels) -> Indices:
    """Each channel's row in the source space."""
    row_of = {name: row for row, name in enumerate(space.names)}
    if absent := [name for name in channels.names if name not in row_of]:
        raise DataError(
            f"This source space ({_counts(space.names)}) does not fit the data ({_counts(channels.names)}): it lacks "
            f"{len(absent):,} of their vertices, such as {listing(absent, 3)}. Give the one that the estimates were "
            "computed on or morphed to. Subjects must all be morphed to the same."
        )
    return np.array([row_of[name] for name in channels.names])


def _neighbours_among(space: SourceSpace, channels: Channels) -> sparse.csr_array:
    rows = _rows(space, channels)
    if space.neighbours is None:
        raise DataError("Its vertices in use have no triangles, and so no neighbours. Use an ico or oct spacing.")
    neighbours = space.neighbours[rows][:, rows]
    # A finer icosahedron contains every vertex of a coarser one, with others in between.
    n_alone = int((neighbours.sum(axis=1) == 0).sum())
    if len(rows) >= _FEWEST_TO_JUDGE and n_alone > len(rows) / 2:
        raise DataError(
            f"This source space ({_counts(space.names)}) is finer than that of the data ({_counts(channels.names)}): "
            f"{n_alone:,} of their vertices would have no neighbour. Give the one with their spacing."
        )
    return neighbours


def source_neighbours(channels: Channels, adjacency: str | os.PathLike[str] | None) -> sparse.csr_array:
    """Sparse (channel, channel) neighbours of vertices, from the file of their source space, or ``none``."""
    if len(channels) == 1 or str(adjacency or "").lower() == "none":
        return sparse.csr_array((len(channels), len(channels)), dtype=bool)
    if not adjacency:
        raise UsageError(
            "A source estimate does not say which vertices are neighbours. Give its source space, as in "
            "--adjacency fsaverage-ico-5-src.fif, or --adjacency none to take each vertex alone."
        )
    space = read_source_space(adjacency)
    with about(adjacency):
        return _neighbours_among(space, channels)


def placed(channels: Channels, name: str | os.PathLike[str]) -> Channels:
    """The vertices, with their positions in the source space of this file."""
    space = read_source_space(name)
    with about(name):
        return replace(channels, positions=space.positions[_rows(space, channels)].astype(np.float64))
