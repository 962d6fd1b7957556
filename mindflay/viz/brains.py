"""Values at the vertices of a source space, as views of a glass brain."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from scipy.spatial import KDTree

from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.data.channels import Channels
from mindflay.data.vertices import HEMISPHERES, VOLUME, vertex_rows

_RIGHT, _FRONT, _UP = np.eye(3)
_DISC = 1.9
"""A disc's diameter in distances between neighbours. Less would leave holes in a surface."""
_OUTLINE = 0.025
_GAP = 0.16
"""Both in widths of the widest view."""
_FADING = 0.55
"""How much white is mixed into what is not significant, beside something that is."""


@dataclass(frozen=True)
class _View:
    """The channels at ``rows``, seen at (row, 2) ``points``."""

    title: str
    rows: Indices
    points: Floats


def _view(title: str, rows: Indices, positions: Floats, across: Floats, upwards: Floats) -> _View:
    points = positions[rows] @ np.column_stack([across, upwards])
    return _View(title, rows, points - (points.min(axis=0) + points.max(axis=0)) / 2)


def _views(channels: Channels) -> list[_View]:
    """The outer and the inner half of each hemisphere from its own side, and a volume from three sides."""
    positions = channels.positions
    rows_of = {part: rows for part, (_, rows) in vertex_rows(channels).items()}
    outer = []
    inner = []
    for hemisphere, name, side in zip(HEMISPHERES, ("Left", "Right"), (-1, 1), strict=True):
        if not len(rows := rows_of[hemisphere]):
            continue
        outwards = side * positions[rows, 0]
        is_outer = outwards >= (outwards.min() + outwards.max()) / 2
        outer.append(_view(f"{name}, lateral", rows[is_outer], positions, side * _FRONT, _UP))
        if not is_outer.all():
            inner.append(_view(f"{name}, medial", rows[~is_outer], positions, -side * _FRONT, _UP))
    sides = {"From the left": (-_FRONT, _UP), "From behind": (_RIGHT, _UP), "From above": (_RIGHT, _FRONT)}
    voxels = rows_of[VOLUME]
    volume = [_view(title, voxels, positions, *axes) for title, axes in sides.items() if len(voxels)]
    return outer + inner + volume


@dataclass(frozen=True)
class Brain:
    """``spacing`` is the usual distance between neighbours, in the unit of the views' points."""

    views: list[_View]
    spacing: float

    @classmethod
    def of(cls, channels: Channels) -> Self | None:
        """None if the vertices have no positions."""
        positions = channels.positions
        if len(channels) < 2 or np.isnan(positions).any():
            return None
        distances = KDTree(positions).query(positions, k=[min(3, len(channels))])[0]
        return cls(_views(channels), float(np.median(distances)))

    def _discs(self, ax: Axes, points: Floats, extra: float = 0.0, **style: Any) -> None:
        diameter = _DISC * self.spacing + extra
        placing: dict[str, Any] = {"units": "xy", "offsets": points, "offset_transform": ax.transData}
        discs = EllipseCollection(diameter, diameter, 0, linewidths=0, rasterized=True, **placing, **style)
        ax.add_collection(discs, autolim=False)

    def draw(self, ax: Axes, colours: Floats, strength: Floats, marked: Mask, n_columns: int) -> None:
        """Each channel in its (channel, 4) colour. The strongest on a line of sight is on top, as through glass.

        The ``marked`` channels lie above all others, in one outline.
        """
        size = np.max([np.ptp(view.points, axis=0) for view in self.views], axis=0) + _DISC * self.spacing
        cell = size + _GAP * size.max() * np.array([0.4, 1])
        outline = _OUTLINE * size.max()
        if marked.any():
            colours = np.where(marked[:, None], colours, _FADING + (1 - _FADING) * colours)
        for index, view in enumerate(self.views):
            row, column = divmod(index, n_columns)
            centre = cell * (column, -row)
            order = np.argsort(strength[view.rows], kind="stable")
            rows = view.rows[order]
            points = view.points[order] + centre
            self._discs(ax, points, outline / 2, facecolors="#999999")
            self._discs(ax, points, facecolors=colours[rows])
            if (inside := marked[rows]).any():
                self._discs(ax, points[inside], outline, facecolors="black", gid="significant")
                self._discs(ax, points[inside], facecolors=colours[rows[inside]])
            ax.text(centre[0], centre[1] - size[1] / 2 - outline, view.title, fontsize=5, ha="center", va="top")
        n_rows = -(-len(self.views) // n_columns)
        width = cell[0] * min(n_columns, len(self.views))
        top = size[1] / 2 + outline
        ax.set(xlim=(-cell[0] / 2, width - cell[0] / 2), ylim=(top - cell[1] * n_rows, top), aspect="equal")
        ax.set_axis_off()
