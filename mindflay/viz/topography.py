"""Values at the sensors, seen from above with the nose up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Ellipse

from mindflay.compute.arrays import Floats, Mask
from mindflay.data.channels import INTRACRANIAL_TYPES, MEG_UNITS, Channels
from mindflay.data.neighbours import flattened

_HEAD_CENTRE = (0.0, 0.0, 0.04)
"""Metres. Head coordinates start between the ears, below the centre of the scalp's sphere."""
_FEWEST_TO_INTERPOLATE = 12
_PIXELS = 96


def _thin_plate(first: Floats, second: Floats) -> Floats:
    """r² log r between two sets of points, and the affine terms of the first."""
    squares = ((first[:, None] - second) ** 2).sum(axis=2)
    return np.column_stack([squares * np.log(np.maximum(squares, 1e-12)) / 2, np.ones(len(first)), first])


@dataclass(frozen=True)
class Layout:
    """``sites`` is (site, 2), within a head of radius 1. ``members`` (site, channel) marks each site's channels."""

    sites: Floats
    members: Mask
    on_scalp: bool

    @classmethod
    def of(cls, labelled: xr.Dataset) -> Self | None:
        """For channels of one type; None if fewer than two have a position."""
        channels = Channels.from_coords(labelled)
        if np.isnan(channels.positions).any():
            from mindflay.io.inputs.montages import with_positions

            channels = with_positions(channels, None)
        kind = channels.types[0]
        placed = np.flatnonzero(np.isfinite(channels.positions).all(axis=1))
        positions, site_of = np.unique(channels.positions[placed].round(5), axis=0, return_inverse=True)
        if len(positions) < 2:
            return None
        members = np.zeros((len(positions), len(channels)), dtype=bool)
        members[site_of, placed] = True
        if kind in INTRACRANIAL_TYPES:
            centred = positions - positions.mean(axis=0)
            principal_axes = np.linalg.svd(centred, full_matrices=False).Vh
            sites = centred @ principal_axes[:2].T
            return cls(0.9 * sites / np.abs(sites).max(), members, on_scalp=False)
        directions = positions - (0 if kind in MEG_UNITS else np.array(_HEAD_CENTRE))
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        sites = flattened(directions / np.maximum(lengths, 1e-9))
        radius = max(1.1, 1.05 * np.linalg.norm(sites, axis=1).max())
        return cls(sites / radius, members, on_scalp=True)

    @property
    def is_paired(self) -> bool:
        """Planar gradiometers share sites, and only their joint magnitude has a meaning there."""
        return bool(self.members.sum() > 1.5 * len(self.sites))

    def at_sites(self, values: Floats, signed: bool) -> Floats:
        """Each site's value: the root mean square of a ``signed`` pair, else the mean."""
        power = 2 if signed and self.is_paired else 1
        return np.array([np.mean(values[own] ** power) ** (1 / power) for own in self.members])

    @cached_property
    def _spline(self) -> tuple[Floats, Floats]:
        """(pixel, site) weights of a thin-plate spline, and each pixel's opacity, which fades far from any site."""
        n_sites = len(self.sites)
        steps = np.linspace(-1.02, 1.02, _PIXELS)
        pixels = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        own = _thin_plate(self.sites, self.sites)
        system = np.vstack([own, np.pad(own[:, n_sites:].T, ((0, 0), (0, 3)))])
        weights = _thin_plate(pixels, self.sites) @ np.linalg.pinv(system, hermitian=True)[:, :n_sites]
        nearest = np.linalg.norm(pixels[:, None] - self.sites, axis=2).min(axis=1)
        return weights, np.clip((0.55 - nearest) / 0.15, 0, 1).reshape(_PIXELS, _PIXELS)

    def draw(self, ax: Axes, values: Floats, scale: dict[str, Any], marked: Mask | None = None) -> Any:
        """Draw `at_sites` values, with the sites of the ``marked`` channels in white. Returns the coloured artist."""
        ax.set(xlim=(-1.13, 1.13), ylim=(-1.06, 1.17), aspect="equal")
        ax.set_axis_off()
        pen: dict[str, Any] = {"color": "black", "linewidth": 0.7}
        head = Circle((0, 0), 1, fill=False, **pen)
        is_dense = len(self.sites) >= _FEWEST_TO_INTERPOLATE
        if self.on_scalp:
            ears = [Ellipse((x, 0), 0.1, 0.32, fill=False, **pen) for x in (-1.05, 1.05)]
            for patch in (head, *ears):
                ax.add_patch(patch)
            ax.plot([-0.14, 0, 0.14], [0.99, 1.14, 0.99], **pen)
        x, y = self.sites.T
        coloured: Any
        if self.on_scalp and is_dense and np.isfinite(values).all():
            weights, opacity = self._spline
            field = np.clip(weights @ values, values.min(), values.max()).reshape(opacity.shape)
            extent = (-1.02, 1.02, -1.02, 1.02)
            coloured = ax.imshow(field, origin="lower", extent=extent, alpha=opacity, interpolation="bilinear", **scale)
            coloured.set_clip_path(head)
            ax.scatter(x, y, s=0.7, color="black", linewidths=0)
        else:
            size = 18 if is_dense else 70
            coloured = ax.scatter(x, y, c=values, s=size, edgecolors="black", linewidths=0.4, zorder=3, **scale)
        if marked is not None:
            own = self.members @ marked
            ax.scatter(
                x[own], y[own], s=6, color="white", edgecolors="black", linewidths=0.4, zorder=4, gid="significant"
            )
        return coloured
