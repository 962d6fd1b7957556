"""The figure of `latency`: the mean curves, and under them each latency with its interval."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from mindflay.analyses.group.figure import data_measure
from mindflay.analyses.latency.wording import by_level, measure_name, with_measures
from mindflay.data.wording import capitalised, joined
from mindflay.viz import Measure, Panel, View
from mindflay.viz.captions import spread_words
from mindflay.viz.curves import add_legend, draw_curves
from mindflay.viz.labels import axis_of
from mindflay.viz.page import GREY, line_style
from mindflay.viz.parts import simple_parts

_ROW_SHIFT = 0.28


def _draw_latencies(ax: Axes, result: xr.Dataset, to_shown: float) -> None:
    names = [measure_name(result, measure) for measure in result["measure"].values]
    levels = by_level(result)
    for index, measured in enumerate(levels.values()):
        colour = line_style(index)["color"]
        rows = [row + _ROW_SHIFT * (index - (len(levels) - 1) / 2) for row in range(len(names))]
        lower, upper = to_shown * measured["interval"].values.T
        ax.hlines(rows, lower, upper, colors=colour, gid="interval")
        ax.plot(to_shown * measured["latency"].values, rows, "o", color=colour, markersize=3.5, gid="latency")
    if result["latency"].isnull().all():
        ax.text(0.5, 0.5, "No effect, so no latency", transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.set_yticks(range(len(names)), map(capitalised, names))
    ax.set_ylim(len(names) - 0.4, -0.6)


def _draw(result: xr.Dataset, curves: Measure, view: View, part: SubFigure) -> None:
    above, below = part.subplots(2, sharex=True, height_ratios=(2.2, 1))
    add_legend(above, draw_curves(above, [curves], view.content))
    span = above.get_xlim()
    times = curves.data[curves.axes[0]]
    axis = axis_of(times)
    to_shown = abs(axis.values).max() / abs(times.values).max()
    _draw_latencies(below, result, to_shown)
    for outside in ((span[0], to_shown * result.attrs["start"]), (to_shown * result.attrs["end"], span[1])):
        if outside[0] < outside[1]:
            below.axvspan(*outside, color="#000000", alpha=0.06, linewidth=0)
    below.set(xlabel=axis.title, xlim=span)
    above.set_xlabel("")


def figure(result: xr.Dataset, view: View) -> Iterator[Measure | Panel]:
    data = data_measure(result, view.label)
    if not view.is_default:
        yield data if view.variable == "mean" else replace(view.measure(result), observations=data.observations)
        return
    for curves in simple_parts(data):
        if not curves.axes:
            yield curves
            continue
        caption = (
            f"{joined(capitalised(curves.quantity), curves.label)}: {spread_words([curves], view.content)}. Below, the "
            "latencies of the mean, with their 95% bootstrap intervals."
        )
        if result.attrs["is_cropped"]:
            caption += " Grey lies outside the window that was measured."
        yield Panel(
            partial(_draw, with_measures(result), curves.placed(), view),
            caption,
            height=3.3,
            narrow=True,
            obeys=("limits",),
        )
