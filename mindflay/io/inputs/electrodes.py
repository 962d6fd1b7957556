"""Electrode positions from a BIDS ``electrodes.tsv`` and its ``coordsystem.json``."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.data.accounts import note
from mindflay.data.channel_names import find_rows
from mindflay.data.channels import ELECTRODE_TYPES, HEAD_RADIUS, INTRACRANIAL_TYPES, METRES, Channels
from mindflay.data.names import as_name
from mindflay.errors import DataError, about, listing
from mindflay.io.inputs.bids import entities, inherited
from mindflay.io.safety import reading_file
from mindflay.io.tables.reading import find_column, numbers_in, read_table

Positions = NDArray[np.float64]

_PLAUSIBLE_RADII = (0.03, 0.2)
# In these systems x points to the nose and y to the left. In the others of BIDS, x points right and y to the nose.
_NOSE_FIRST = frozenset({"ctf", "4dbti", "kityokogawa", "eeglab", "eeglab-hj"})


def _coordinate_system(table: Path) -> dict[str, Any]:
    """The content of the ``coordsystem.json`` that goes with a table, or nothing."""
    beside = table.with_name(table.name.removesuffix("electrodes.tsv") + "coordsystem.json")
    found = [beside] if beside.is_file() else inherited(table, "coordsystem.json")
    if not found:
        return {}
    with reading_file(found[0], "JSON"):
        return dict(json.loads(found[0].read_bytes()))


def _in_head_frame(positions: Positions, landmarks: Positions) -> Positions:
    """x runs through the ears to the right, and y through the nasion. ``landmarks`` are nasion, left and right ear."""
    nasion, left, right = landmarks
    x_axis = (right - left) / np.linalg.norm(right - left)
    origin = left + np.dot(nasion - left, x_axis) * x_axis
    y_axis = (nasion - origin) / np.linalg.norm(nasion - origin)
    axes = np.array([x_axis, y_axis, np.cross(x_axis, y_axis)])
    in_head_frame: Positions = (positions - origin) @ axes.T
    return in_head_frame


def _landmarks(described: dict[str, Any], system: str, unit: str) -> Positions | None:
    """Nasion, left and right ear in the electrodes' unit, if they are given in the electrodes' system."""
    stated = described.get("AnatomicalLandmarkCoordinates")
    points = {name.upper(): point for name, point in stated.items()} if isinstance(stated, dict) else {}
    if described.get("AnatomicalLandmarkCoordinateSystem", system) != system or {"NAS", "LPA", "RPA"} - points.keys():
        return None
    landmarks = np.array([points["NAS"], points["LPA"], points["RPA"]], dtype=np.float64)
    if not np.linalg.norm(np.cross(*(landmarks[1:] - landmarks[0]))) > 0:
        return None
    own_unit = described.get("AnatomicalLandmarkCoordinateUnits", unit)
    return landmarks * METRES.get(own_unit, 1.0) / METRES.get(unit, 1.0)


def _on_the_scalp(positions: Positions, described: dict[str, Any], table: Path) -> Positions:
    """Metres in head coordinates."""
    system = str(described.get("EEGCoordinateSystem", entities(table.name).get("space", "Other")))
    unit = str(described.get("EEGCoordinateUnits", "n/a"))
    if (landmarks := _landmarks(described, system, unit)) is not None:
        positions = _in_head_frame(positions, landmarks)
    elif system.lower() in _NOSE_FIRST:
        positions = positions[:, [1, 0, 2]] * [-1, 1, 1]
    elif system.lower() in ("other", "n/a"):
        note("The electrodes.tsv has no known axes: x is taken to point right, and y to the nose.")
    radius = float(np.median(np.linalg.norm(positions, axis=1)))
    if unit in METRES and _PLAUSIBLE_RADII[0] < radius * METRES[unit] < _PLAUSIBLE_RADII[1]:
        return positions * METRES[unit]
    note(f"The electrodes.tsv has no unit that fits a head, and is scaled to a radius of {1000 * HEAD_RADIUS:g} mm.")
    return positions * HEAD_RADIUS / radius


def _read_positions(path: Path) -> tuple[list[str], Positions]:
    """The electrodes that have a place. Places on a photograph have no z."""
    table = read_table(path)
    with about(path):
        name, x, y, z = (find_column(table, column) for column in ("name", "x", "y", "z"))
        if not (name and x and y):
            raise DataError(f"It needs the columns name, x, y and z, but has {listing(table.columns)}. Add them.")
        positions = np.full((len(table), 3), np.nan)
        for axis, column in enumerate((x, y, z)):
            if column:
                positions[:, axis] = numbers_in(table, column).to_numpy(float)
    placed = np.isfinite(positions).all(axis=1) & positions.any(axis=1)
    return list(map(as_name, table[name][placed])), positions[placed]


def with_electrodes(channels: Channels, path: Path) -> Channels:
    """Place the electrodes that the table names. Intracranial ones stay in the space of their image."""
    names, stated = _read_positions(path)
    matched = find_rows(channels.names, names)
    row_of = {index: row for index, row in matched.items() if channels.types[index] not in ("mag", "grad")}
    kinds = {channels.types[index] for index in row_of} & ELECTRODE_TYPES
    if not kinds:
        note("The electrodes.tsv gives none of the electrodes a place in three dimensions, and is not used.")
        return channels
    described = _coordinate_system(path)
    if "iEEGCoordinateUnits" in described or (kinds <= INTRACRANIAL_TYPES and "EEGCoordinateUnits" not in described):
        if (unit := described.get("iEEGCoordinateUnits")) not in METRES:
            note("The electrodes.tsv is not used, since no coordsystem.json gives it in m, cm or mm.", warning=True)
            return channels
        in_metres = stated * METRES[unit]
    else:
        in_metres = _on_the_scalp(stated, described, path)
    positions = channels.positions.copy()
    positions[list(row_of)] = in_metres[list(row_of.values())]
    return replace(channels, positions=positions)
