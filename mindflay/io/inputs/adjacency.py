"""Channel neighbours from positions, a montage or a template, always matched by name."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.data.channel_names import find_rows
from mindflay.data.channels import BRAIN_TYPES, Channels
from mindflay.data.names import match_name
from mindflay.data.neighbours import channel_neighbours
from mindflay.data.vertices import are_sources, source_dim
from mindflay.errors import DataError, UsageError, listing, unknown
from mindflay.io.safety import reading_file

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def _read_neighbours(path: Path) -> tuple[NDArray[np.bool_], list[str]]:
    """FieldTrip's array of structures, under any name. MNE reads only the name ``neighbours``, and not version 7.3."""
    from mindflay.io.formats import matlab

    if ".fif" in path.suffixes:
        raise UsageError(
            f"{path}: A source space is for source estimates, and these channels are sensors. Leave it out."
        )
    if path.suffix.lower() != ".mat":
        raise UsageError(f"{path}: --adjacency takes a template's name, or FieldTrip neighbours in a .mat file.")
    with reading_file(path, "FieldTrip neighbours"):
        found = [each for each in matlab.load(path).values() if isinstance(each, dict) and "neighblabel" in each]
        if len(found) != 1:
            raise DataError(f"It holds {len(found)} sets of neighbours. Save one, from ft_prepare_neighbours.")
        names = [str(name) for name in found[0]["label"]]
        return np.array([np.isin(names, np.array(each, str)) for each in found[0]["neighblabel"]]), names


def _read_template(name: str) -> tuple[NDArray[np.bool_], list[str]]:
    import mne

    from mindflay.preprocessing.mne_log import quiet_mne

    path = Path(name).expanduser()
    builtin = mne.channels.get_builtin_ch_adjacencies()
    if known := match_name(name, builtin):
        with quiet_mne():
            matrix, names = mne.channels.read_ch_adjacency(known)
        return matrix.toarray() > 0, list(map(str, names))
    if not path.is_file():
        raise UsageError(unknown("adjacency template or file", name, ["none", *builtin]))
    return _read_neighbours(path)


def _from_templates(channels: Channels, templates: list[str]) -> NDArray[np.bool_]:
    linked = np.zeros((len(channels), len(channels)), dtype=bool)
    found: set[int] = set()
    for template in templates:
        matrix, names = _read_template(template)
        row_of = find_rows(channels.names, names, may_share=True)
        ours = list(row_of)
        theirs = list(row_of.values())
        linked[np.ix_(ours, ours)] |= matrix[np.ix_(theirs, theirs)]
        found.update(ours)
    types = np.array(channels.types)
    if absent := [name for i, name in enumerate(channels.names) if i not in found and types[i] in BRAIN_TYPES]:
        raise DataError(
            f"Channels {listing(absent, 6)} are not in the template {listing(templates)}. "
            "Choose another --adjacency, or leave them out with --channels."
        )
    np.fill_diagonal(linked, False)
    return np.asarray((linked | linked.T) & (types[:, None] == types))


def neighbours_of(channels: Channels, adjacency: str | None, montage: str | None) -> "NDArray[np.bool_] | csr_array":
    """(channel, channel) neighbours. ``adjacency`` is ``none``, or templates separated by commas.

    For vertices it is the file of their source space, and the matrix is sparse.
    """
    if are_sources(channels):
        from mindflay.io.inputs.source_spaces import source_neighbours

        return source_neighbours(channels, adjacency or montage)
    if len(channels) == 1 or (adjacency or "").lower() == "none":
        return np.zeros((len(channels), len(channels)), dtype=bool)
    if adjacency:
        return _from_templates(channels, [name.strip() for name in adjacency.split(",")])
    if montage or np.isnan(channels.positions).any():
        from mindflay.io.inputs.montages import with_positions

        channels = with_positions(channels, montage)
    try:
        return channel_neighbours(channels)
    except DataError as error:
        raise DataError(f"{error} Or give --adjacency: a template, or none to cluster each channel alone.") from error


def with_vertex_positions(result: xr.Dataset, adjacency: str | None) -> xr.Dataset:
    """Store where the source space puts a result's vertices, so that figures can draw them."""
    dim = source_dim(result)
    if dim is None or not adjacency or str(adjacency).lower() == "none":
        return result
    from mindflay.io.inputs.source_spaces import placed

    return result.assign_coords(placed(Channels.from_coords(result, dim), adjacency).to_coords(dim))
