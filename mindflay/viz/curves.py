"""Curves with error bands, chance and significance; and dots, for values without an axis."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from mindflay.errors import UsageError
from mindflay.viz.labels import axis_of, capitalised, joined, stacked, with_unit, wrapped
from mindflay.viz.measures import Measure
from mindflay.viz.options import Content
from mindflay.viz.page import COLOURS, GREY, Panel, line_style

_BAR_SPACING = 0.035
"""Between the bars of several tests, as a share of the height."""
_REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "zorder": 1}
_LOGARITHMIC = ("candidate", "window")


def cell_edges(centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each sample reaches halfway to its neighbours."""
    if len(centres) == 1:
        return np.array([centres[0] - 0.5, centres[0] + 0.5])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def _half_band(level: xr.Dataset, band: str) -> Any:
    if band == "none" or "sem" not in level or level["sem"].isnull().all():
        return None
    if band == "sem":
        return level["sem"].values
    if "n" not in level:
        raise UsageError("This test does not store how many trials each condition has. Use --band sem.")
    from scipy.special import stdtrit

    return level["sem"].values * stdtrit(level["n"].values - 1, 0.975)


def _individuals(level: xr.Dataset) -> NDArray[np.float64] | None:
    if "each" not in level or level.sizes["subject"] < 2:
        return None
    each = level["each"].transpose("subject", ...).values
    return each[level["group"].values == level["level"].item()] if "group" in level.coords else each


def _levels(measures: Sequence[Measure]) -> list[tuple[Measure, str, xr.Dataset]]:
    """Every line or column of dots: its measure, its name and its data."""
    return [
        (measure, joined(measure.label, name if len(measure.levels) > 1 else ""), measure.data.isel(level=index))
        for measure in measures
        for index, name in enumerate(measure.levels)
    ]


def _references(ax: Axes, measures: Sequence[Measure]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for value, is_score in dict.fromkeys((m.baseline, m.is_score) for m in measures if m.baseline is not None):
        line = ax.axhline(value, linestyle="--" if is_score else "-", **_REFERENCE)
        entries |= {"chance": line} if is_score else {}
    return entries


def _significance_bars(ax: Axes, measures: Sequence[Measure]) -> dict[str, Any]:
    """One row of bars for each test, below the curves: in its line's colour, or grey for a comparison."""
    entries, first_line, row = {}, 0, 0
    for measure in measures:
        if "significant" in measure.data and (marked := measure.data["significant"].values).any():
            edges = cell_edges(axis_of(measure.data[measure.axes[0]])[0])
            starts, stops = edges[np.flatnonzero(np.diff(marked, prepend=False, append=False))].reshape(-1, 2).T
            compares = len(measure.levels) > 1
            colour = "#333333" if compares else line_style(first_line)["color"]
            row += 1
            heights = np.full(len(starts), row * _BAR_SPACING)
            bars = ax.hlines(heights, starts, stops, colors=colour, linewidth=3, transform=ax.get_xaxis_transform())
            bars.set_gid("significant")
            entries[joined(measure.label * (len(measures) > 1), "difference: " * compares + measure.significance)] = (
                bars
            )
        first_line += len(measure.levels)
    return entries


def _style_axis(ax: Axes, coordinate: xr.DataArray) -> None:
    values, name, unit = axis_of(coordinate)
    ax.set_xlabel(wrapped(with_unit(name, unit)))
    if coordinate.name in _LOGARITHMIC and values.min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
        if coordinate.name == "window":
            ax.set_xticks(values)
            ax.set_xticks([], minor=True)
    elif coordinate.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if values[0] < 0 < values[-1]:
        ax.axvline(0, **_REFERENCE)


def _axis_label(measure: Measure) -> str:
    return stacked(measure.place, measure.value_label, width=28)


def _inches(text: str) -> float:
    """The width of a line of a legend."""
    font = FontProperties(size=rcParams["legend.fontsize"])
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def add_legend(ax: Axes, entries: dict[str, Any]) -> None:
    """Above the axes, where it hides no data."""
    if entries:
        names = [wrapped(name, 44) for name in entries]
        widths = np.array([0.36 + max(map(_inches, name.split("\n"))) for name in names])
        room = ax.figure.bbox.width / ax.figure.dpi - 0.55
        fitting = (n for n in range(len(names), 1, -1) if sum(map(max, np.array_split(widths, n))) <= room)
        columns = next(fitting, 1)
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
        ax.legend(entries.values(), names, ncols=columns, columnspacing=1.2, handlelength=1.6, **place)


def draw_curves(ax: Axes, measures: Sequence[Measure], content: Content) -> dict[str, Any]:
    """Draw measures of one axis, and return the entries for their legend."""
    entries: dict[str, Any] = {}
    for index, (measure, name, level) in enumerate(_levels(measures)):
        x, style = axis_of(level[measure.axes[0]])[0], line_style(index)
        mean, fill = level["mean"].values, {"color": style["color"], "linewidth": 0}
        if "null_low" in level:
            null = ax.fill_between(x, level["null_low"], level["null_high"], color="#000000", alpha=0.1, linewidth=0)
            entries["95% of the null"] = null
        if content.individuals and (each := _individuals(level)) is not None:
            ax.plot(x, each.T, color=style["color"], linewidth=0.4, alpha=0.35, gid="individuals")
        if (half := _half_band(level, content.band)) is not None:
            ax.fill_between(x, mean - half, mean + half, alpha=0.2, gid="band", **fill)
        (line,) = ax.plot(x, mean, marker="o" if len(x) <= 12 else "", markersize=3, gid="mean", **style)
        entries |= {name: line} if name else {}
    entries |= _references(ax, measures)
    _style_axis(ax, measures[0].data[measures[0].axes[0]])
    ax.set_ylabel(_axis_label(measures[0]))
    ax.set_xmargin(0.04 if len(x) <= 12 else 0)
    (low, high), span = ax.get_ylim(), ax.get_xlim()
    bars = _significance_bars(ax, measures)
    ax.set_xlim(span)
    ax.set_ylim(content.value_range or (low - 1.3 * _BAR_SPACING * len(bars) * (high - low), high))
    return entries | bars


def spread_words(measures: Sequence[Measure], content: Content) -> str:
    """What the lines and bands stand for."""
    counts = " and ".join(dict.fromkeys(measure.observations for measure in measures))
    if all(_half_band(level, "sem") is None for _, _, level in _levels(measures)):
        return counts
    band = {"sem": " ± standard error", "ci": " with its 95% confidence interval", "none": ""}[content.band]
    return f"mean{band} of {counts}"


def map_words(measure: Measure, where: str = "") -> str:
    averaged = "mean of " * (not measure.observations.startswith("1 "))
    return f"{capitalised(joined(measure.quantity + where, measure.label))}: {averaged}{measure.observations}."


def significance_words(measures: Sequence[Measure], marks: str) -> str:
    if not (tested := [measure for measure in measures if "significant" in measure.data]):
        return ""
    level = " or ".join(dict.fromkeys(measure.significance for measure in tested))
    if not any(measure.data["significant"].any() for measure in tested):
        return f" Nothing here has {level}."
    return f" {marks} mark {level}; their extent is descriptive."


def curve_panel(measures: Sequence[Measure], content: Content, subject: str = "", narrow: bool = True) -> Panel:
    """``subject`` words what is drawn, where the quantity's name does not."""
    n_lines = len(_levels(measures))
    if n_lines > len(COLOURS):  # So many bands would hide the lines.
        content = replace(content, band="none")

    def draw(part: SubFigure) -> None:
        ax = part.add_subplot()
        add_legend(ax, draw_curves(ax, measures, content))

    what = subject or joined(capitalised(measures[0].quantity), measures[0].place)
    words = f"{what}: {spread_words(measures, content)}.{significance_words(measures, 'Bars')}"
    return Panel(draw, words, 2.4 + 0.06 * n_lines, narrow and n_lines <= 6)


def _draw_dots(measures: Sequence[Measure], content: Content, part: SubFigure) -> None:
    ax, columns = part.add_subplot(), _levels(measures)
    is_crowded = len(columns) > len(COLOURS)
    for index, (_, _, level) in enumerate(columns):
        colour = COLOURS[0 if is_crowded else index]
        if "null_low" in level:
            edges = float(level["null_low"]), float(level["null_high"])
            ax.fill_between([index - 0.3, index + 0.3], *edges, color="#000000", alpha=0.1, linewidth=0)
        if (each := _individuals(level)) is not None:
            ax.plot(
                index + np.linspace(-0.22, -0.08, len(each)),
                each,
                "o",
                color=colour,
                alpha=0.45,
                ms=3,
                mew=0,
                gid="individuals",
            )
        half = _half_band(level, content.band)
        ax.errorbar(
            index, float(level["mean"]), half, fmt="o", color=colour, markersize=3 if is_crowded else 5, capsize=3
        )
        if level.get("significant"):
            ax.text(index, 1, "*", transform=ax.get_xaxis_transform(), ha="center", va="top", fontsize=12)
    add_legend(ax, _references(ax, measures))
    names, step = [wrapped(name, 18) for _, name, _ in columns], -(-len(columns) // 16)
    ax.set_xticks(range(0, len(names), step), names[::step], rotation=90 * (sum(map(len, names)) > 40))
    ax.tick_params(bottom=any(names))
    ax.set_ymargin(0.12)
    ax.set(xlim=(-0.7, len(columns) - 0.3), ylabel=_axis_label(measures[0]), ylim=content.value_range)


def dot_panel(measures: Sequence[Measure], content: Content) -> Panel:
    words = f"{capitalised(measures[0].quantity)}: {spread_words(measures, content)}."
    if any(_individuals(level) is not None for _, _, level in _levels(measures)):
        words += " Small dots are subjects."
    if any("null_low" in measure.data for measure in measures):
        words += " Grey covers 95% of the null."
    words += significance_words(measures, "Stars").replace("; their extent is descriptive", "")
    return Panel(partial(_draw_dots, measures, content), words, 2.4, narrow=True)
