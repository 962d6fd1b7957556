"""The figure of `bayes`: each curve, and under it its Bayes factors on a logarithmic scale."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mindflay.analyses.bayes.wording import STRONG, effect_words, power_of_ten
from mindflay.analyses.group.figure import data_measure
from mindflay.data.wording import capitalised, joined
from mindflay.viz import Measure, Panel, View
from mindflay.viz.captions import spread_words
from mindflay.viz.curves import add_legend, draw_curves
from mindflay.viz.labels import axis_of
from mindflay.viz.page import GREY
from mindflay.viz.parts import simple_parts

_LOGS = "log10_bayes_factor"
_MOST_CURVES = 8
_FOR_EFFECT = "#B2182B"
_FOR_NONE = "#2166AC"
_UNDECIDED = "#AAAAAA"


def _tick(exponent: float, _: int) -> str:
    return f"{10**exponent:g}" if abs(exponent) <= 2 else power_of_ten(round(exponent))


def _draw_factors(ax: Axes, x: xr.DataArray, logs: xr.DataArray) -> None:
    """The axis holds the logarithms, and is labelled with the factors, which may overflow."""
    axis = axis_of(x)
    colours = np.select([logs > STRONG, logs < -STRONG], [_FOR_EFFECT, _FOR_NONE], _UNDECIDED).tolist()
    ax.vlines(axis.values, 0, logs.values, colors=colours, linewidth=0.4, alpha=0.6)
    ax.scatter(axis.values, logs.values, s=5, c=colours, linewidths=0, gid="bayes_factor", zorder=3)
    ax.axhline(0, color=GREY, linewidth=0.7)
    for threshold in (-STRONG, STRONG):
        ax.axhline(threshold, color=GREY, linewidth=0.5, linestyle=":")
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.yaxis.set_major_formatter(FuncFormatter(_tick))
    ax.set(xlabel=axis.title, ylabel="Bayes factor")


def _draw(curves: Measure, view: View, part: SubFigure) -> None:
    above, below = part.subplots(2, sharex=True, height_ratios=(3, 2))
    add_legend(above, draw_curves(above, [curves], view.content))
    span = above.get_xlim()
    _draw_factors(below, curves.data[curves.axes[0]], curves.data[_LOGS])
    below.set_xlim(span)
    above.set_xlabel("")
    part.align_ylabels([above, below])


def _stacked_panel(result: xr.Dataset, curves: Measure, view: View) -> Panel:
    what = joined(capitalised(curves.quantity), curves.heading, curves.label, curves.place)
    caption = (
        f"{what}: {spread_words([curves], view.content)}. Below, Bayes factors for an effect "
        f"({effect_words(result)}) against none, on a logarithmic scale: red above 10, and blue below 1/10."
    )
    drawn = partial(_draw, curves.placed(curves.heading), view)
    return Panel(drawn, caption, height=3.5, narrow=True, obeys=("limits",))


def figure(result: xr.Dataset, view: View) -> Iterator[Measure | Panel]:
    data = data_measure(result, view.label)
    if view.variable not in ("bayes_factor", _LOGS):
        yield data if view.variable == "mean" else replace(view.measure(result), observations=data.observations)
        return
    evidence = replace(view.extra(result, _LOGS), baseline=0.0, observations=data.observations)
    if not view.is_default:
        yield replace(evidence, is_extra=False)
        return
    with_logs = replace(data, data=data.data.assign({_LOGS: result[_LOGS]}))
    parts = list(islice(simple_parts(with_logs), _MOST_CURVES + 1))
    if len(parts) <= _MOST_CURVES and all(len(part.axes) == len(part.dims) == 1 for part in parts):
        yield from (_stacked_panel(result, part, view) for part in parts)
    else:
        yield data
        yield evidence
