"""Maps of two dimensions: generalization matrices, channels by time, and classes by classes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mindflay.viz.curves import cell_edges, map_words, significance_words
from mindflay.viz.labels import axis_of, capitalised, with_unit, wrapped
from mindflay.viz.measures import Measure
from mindflay.viz.options import Content
from mindflay.viz.page import DIVERGING, GREY, SEQUENTIAL, Panel

Floats = NDArray[np.float64]

_MOST_PRINTED = 8
"""Classes up to which each cell shows its value."""


def colour_scale(values: Sequence[Any], baseline: float | None, limits: tuple[float, float] | None) -> dict[str, Any]:
    """One scale for all ``values``. A diverging one is white at the baseline, and darkens as fast on both sides."""
    finite = np.concatenate([np.ravel(part) for part in values])
    finite = np.append(finite[np.isfinite(finite)], [] if np.isfinite(finite).any() else [0.0])
    if baseline is not None and limits is None:
        reach = np.abs(finite - baseline).max() or 1.0
        limits = max(baseline - reach, 0 if baseline > 0 <= finite.min() else -np.inf), baseline + reach
    low, high = limits or (finite.min(), finite.max() if np.ptp(finite) else finite.min() + 1)
    if baseline is None or not low < baseline < high:
        return {"cmap": SEQUENTIAL, "norm": Normalize(low, high)}
    shades = 0.5 + (np.linspace(low, high, 256) - baseline) / (2 * max(baseline - low, high - baseline))
    return {"cmap": ListedColormap(colormaps[DIVERGING](shades)), "norm": Normalize(low, high)}


def add_colour_bar(part: SubFigure, image: Any, ax: Any, label: str, shrink: float = 0.9, below: bool = False) -> None:
    bar = part.colorbar(image, ax=ax, shrink=shrink, pad=0.02, aspect=22 * shrink, location="bottom" if below else None)
    if below:
        bar.locator = MaxNLocator(2)
    bar.set_label(wrapped(label, 28))


def outline(mask: NDArray[np.bool_], x_edges: Floats, y_edges: Floats) -> Floats:
    """(segment, end, xy): the cell edges between the points of a (y, x) mask and the others."""
    padded = np.pad(mask, 1)
    row, column = np.nonzero(np.diff(padded[1:-1], axis=1))
    upright = np.stack([[x_edges[column], y_edges[row]], [x_edges[column], y_edges[row + 1]]])
    row, column = np.nonzero(np.diff(padded[:, 1:-1], axis=0))
    level = np.stack([[x_edges[column], y_edges[row]], [x_edges[column + 1], y_edges[row]]])
    return np.concatenate([upright, level], axis=2).transpose(2, 0, 1)


def draw_map(ax: Axes, measure: Measure, y: Floats, dims: Sequence[str], scale: dict[str, Any]) -> Any:
    """The mean as an image of (``dims[0]`` at heights ``y``, ``dims[1]``), with significant points outlined."""
    data = measure.data.isel(level=0).transpose(..., *dims)
    x, name, unit = axis_of(data[dims[1]])
    edges = cell_edges(x), cell_edges(y)
    image = ax.pcolormesh(*edges, data["mean"].values, rasterized=True, **scale)
    if "significant" in data:
        lines = outline(data["significant"].values, *edges)
        colour = "white" if scale["cmap"] == SEQUENTIAL else "black"
        style: dict[str, Any] = {"colors": colour, "linewidths": 0.6, "capstyle": "projecting", "gid": "significant"}
        ax.add_collection(LineCollection(list(lines), **style))
    if x[0] < 0 < x[-1]:
        ax.axvline(0, color=GREY, linewidth=0.6)
    ax.set(xlabel=wrapped(with_unit(name, unit)), xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    ax.set_title(wrapped(measure.label))
    ax.spines[:].set_visible(True)
    return image


def _draw_matrix(measure: Measure, scale: dict[str, Any], part: SubFigure) -> None:
    ax, (y, name, unit) = part.add_subplot(), axis_of(measure.data[measure.axes[0]])
    add_colour_bar(part, draw_map(ax, measure, y, measure.axes, scale), ax, measure.value_label)
    ax.set_ylabel(wrapped(with_unit(name, unit)))
    if y[0] < 0 < y[-1]:
        ax.axhline(0, color=GREY, linewidth=0.6)
    if measure.axes == ["train_time", "test_time"]:
        ax.plot(y[[0, -1]], y[[0, -1]], color=GREY, linewidth=0.6, linestyle=":")
        ax.set_aspect("equal")


def matrix_panels(measures: Sequence[Measure], content: Content) -> list[Panel]:
    """One matrix for each measure, on one scale of colours."""
    maps = [part for measure in measures for part in measure.maps()]
    scale = partial(colour_scale, [part.data["mean"].values for part in maps], limits=content.value_range)
    return [
        Panel(
            partial(_draw_matrix, part, scale(baseline=part.baseline)),
            map_words(part)
            + " White is chance." * (part.is_score and not content.limits)
            + significance_words([part], "Outlines"),
            3.0,
            narrow=True,
            square=True,
        )
        for part in maps
    ]


def _draw_classes(matrix: xr.DataArray, title: str, names: tuple[str, str], part: SubFigure) -> None:
    ax, values = part.add_subplot(), matrix.values
    is_share = matrix.name == "confusion"
    scale = colour_scale([values], None, (0, np.nanmax(values) or 1) if is_share else None)
    image = ax.imshow(values, **scale)
    labels = [wrapped(label, 14) for label in matrix["class"].values]
    step = -(-len(labels) // 24)
    crowded = sum(map(len, labels)) > 28
    ax.set_xticks(range(0, len(labels), step), labels[::step], rotation=90 * crowded)
    ax.set_yticks(range(0, len(labels), step), labels[::step])
    for (row, column), value in np.ndenumerate(values if len(labels) <= _MOST_PRINTED else np.empty((0, 0))):
        colour = "black" if scale["norm"](value) > 0.55 else "white"
        ax.text(column, row, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=7 - (len(labels) > 5))
    ax.set(title=wrapped(title), ylabel=names[0], xlabel=names[1])
    ax.spines[:].set_visible(False)
    add_colour_bar(part, image, ax, capitalised(matrix.attrs["long_name"]))


def class_panel(matrix: xr.DataArray, title: str, caption: str) -> Panel:
    """``matrix`` is (class, predicted) or (class, other_class)."""
    names = ("True class", "Predicted class") if "predicted" in matrix.dims else ("Class", "Class")
    return Panel(partial(_draw_classes, matrix, title, names), caption, 2.7, narrow=True, square=True)
