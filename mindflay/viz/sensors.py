"""Figures of measures that have channels: topographies, their time courses, and clusters among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import SubFigure
from numpy.typing import NDArray

from mindflay.analyses.group.wording import p_text
from mindflay.errors import UsageError
from mindflay.viz.curves import (
    add_legend,
    curve_panel,
    dot_panel,
    draw_curves,
    map_words,
    significance_words,
    spread_words,
)
from mindflay.viz.labels import axis_of, capitalised, joined, moment, stacked, wrapped
from mindflay.viz.matrices import add_colour_bar, colour_scale, draw_map
from mindflay.viz.measures import Measure
from mindflay.viz.options import Content
from mindflay.viz.page import GREY, Panel
from mindflay.viz.topography import Layout

FEW_CHANNELS = 6
"""Up to this many channels, each gets its own curve."""
_PEAKS, _CLUSTERS, _HEADS_IN_ROW = 4, 3, 5


def _values(measure: Measure, name: str = "mean") -> NDArray[Any]:
    """(channel[, axis]) of a measure with one level."""
    return measure.data[name].isel(level=0, missing_dims="ignore").transpose("channel", ...).values


def draw_heads(
    part: SubFigure, axes: Sequence[Axes], layout: Layout, maps: Sequence[Measure], content: Content, bar: str = ""
) -> None:
    """One topography for each measure of channels alone, under its label, with one bar of colours."""
    first = maps[0]
    as_magnitude = layout.is_paired and not first.is_score
    values = [layout.at_sites(_values(each), as_magnitude) for each in maps]
    scale = colour_scale(values, None if as_magnitude else first.baseline, content.value_range)
    for ax, each, at_sites in zip(axes, maps, values, strict=True):
        layout.draw(ax, at_sites, scale, _values(each, "significant") if "significant" in each.data else None)
        ax.set_title(stacked(each.label, each.place, width=26), fontsize=7)
    label = (bar or first.value_label) + ", RMS" * as_magnitude
    add_colour_bar(part, ScalarMappable(**scale), list(axes), label, 0.7, below=bool(bar))


def _head_panel(layout: Layout, maps: Sequence[Measure], content: Content, caption: str) -> Panel:
    columns = min(len(maps), _HEADS_IN_ROW)
    rows = -(-len(maps) // columns)

    def draw(part: SubFigure) -> None:
        draw_heads(part, [part.add_subplot(rows, columns, i + 1) for i in range(len(maps))], layout, maps, content)

    return Panel(
        draw, caption, 2.2 if len(maps) == 1 else 0.3 + 1.45 * rows, narrow=len(maps) <= 2, square=len(maps) <= 2
    )


def _each_channel(measure: Measure) -> list[Measure]:
    return [measure.cut(str(name), channel=index) for index, name in enumerate(measure.data["channel"].values)]


def _chosen_moments(measure: Measure, content: Content) -> list[int]:
    """The samples nearest to --times, or else the highest peaks of the root mean square that lie well apart."""
    axis = measure.data[measure.axes[0]]
    if content.times:
        times, slack = np.array(content.times, dtype=float), np.diff(axis.values).max() / 2
        if (outside := times[(times < axis.values[0] - slack) | (times > axis.values[-1] + slack)]).size:
            raise UsageError(f"--times {outside[0]:g} is outside {moment(axis, 0, -1)}. Give times in seconds.")
        return [int(np.abs(axis.values - time).argmin()) for time in times]
    strength = np.nansum((_values(measure) - (measure.baseline or 0)) ** 2, axis=0)
    peaks: list[int] = []
    least = strength.max() / 3
    while len(peaks) < _PEAKS and strength.max() >= least:
        peaks.append(int(strength.argmax()))
        strength[np.abs(np.arange(axis.size) - peaks[-1]) <= axis.size / 10] = -1
    return sorted(peaks)


def _draw_butterfly(
    measure: Measure, layout: Layout | None, moments: list[int], content: Content, part: SubFigure
) -> None:
    dim = measure.axes[0]
    if layout:
        top, part = part.subfigures(2, 1, height_ratios=[1, 1.35], squeeze=False).flat
        maps = [replace(measure.cut(**{dim: i}), label=moment(measure.data[dim], i)) for i in moments]
        if len(maps) == 1:
            top = top.subfigures(1, 3, squeeze=False)[0, 1]
        draw_heads(top, list(top.subplots(1, len(maps), squeeze=False)[0]), layout, maps, content)
    ax, values, x = part.add_subplot(), _values(measure), axis_of(measure.data[dim])[0]
    ax.plot(x, values.T, color="#888888", linewidth=0.4, alpha=0.6)
    strongest = int(np.nanmax(np.abs(values - (measure.baseline or 0)), axis=1).argmax())
    entries = draw_curves(ax, [measure.cut(str(measure.data["channel"].values[strongest]), channel=strongest)], content)
    for index in moments:
        ax.axvline(x[index], color=GREY, linewidth=0.6, linestyle=":")
    add_legend(ax, entries)


def _draw_raster(measure: Measure, layout: Layout | None, content: Content, part: SubFigure) -> None:
    if layout and layout.on_scalp:
        measure = measure.cut(channel=np.argsort(layout.sites[:, 1] @ layout.members, kind="stable"))
    ax, names = part.add_subplot(), measure.data["channel"].values
    scale = colour_scale([_values(measure)], measure.baseline, content.value_range)
    image = draw_map(ax, measure, np.arange(len(names), dtype=float), ["channel", *measure.axes], scale)
    step = -(-len(names) // 16)
    ax.set_yticks(range(0, len(names), step), [wrapped(name, 16) for name in names[::step]], fontsize=6)
    ax.set_ylabel("Channel, back to front" if layout and layout.on_scalp else "Channel")
    add_colour_bar(part, image, ax, measure.value_label)


def _cluster_panel(measure: Measure, number: int, layout: Layout | None, content: Content) -> Panel:
    """The effect over a cluster's span, and the data at the channel where the cluster's effect is largest."""
    (effect,), dim = measure.maps(), measure.axes[0]
    inside = (_values(measure, "cluster") == number) & _values(measure, "significant")
    first, last = np.flatnonzero(inside.any(axis=0))[[0, -1]]
    best = int(np.where(inside, np.abs(_values(effect) - (effect.baseline or 0)), 0).sum(axis=1).argmax())
    name, span = str(measure.data["channel"].values[best]), moment(measure.data[dim], first, last)
    averaged = effect.data[["mean"]].isel({dim: slice(first, last + 1)}).mean(dim)
    head = replace(effect, data=averaged.assign(significant=("channel", inside.any(axis=1))))
    curve = replace(measure.cut(channel=best), label="", place=name)
    p_value = f"p = {p_text(_values(measure, 'p_value')[inside].min())}"
    heading = joined(measure.label, f"cluster {number}", f"smallest {p_value}")
    head = replace(head, label=f"Cluster {number}, {span}")

    def draw(part: SubFigure) -> None:
        if layout:
            left, part = part.subfigures(1, 2, width_ratios=[1, 2.1], squeeze=False).flat
            draw_heads(left, [left.add_subplot()], layout, [head], replace(content, limits=()))
        ax = part.add_subplot()
        add_legend(ax, draw_curves(ax, [curve], replace(content, limits=())))

    words = f"{capitalised(heading)}. "
    words += f"The map is {'the mean over' if last > first else 'at'} {span}, with its channels in white. " * bool(
        layout
    )
    words += f"The curves are at {name}, chosen for its large effect: {spread_words([curve], content)}."
    return Panel(draw, words, 2.2)


def _tested_panels(measure: Measure, layout: Layout | None, content: Content) -> list[Panel]:
    (shown,) = measure.maps()
    words = map_words(shown, " at each channel")
    panels = [Panel(partial(_draw_raster, shown, layout, content), words + significance_words([shown], "Outlines"))]
    numbers = np.unique(_values(measure, "cluster")[_values(measure, "significant")])
    numbers = numbers[numbers > 0]
    panels += [_cluster_panel(measure, int(number), layout, content) for number in numbers[:_CLUSTERS]]
    if len(numbers) > _CLUSTERS:
        more = f" The {_CLUSTERS} strongest of its {len(numbers)} clusters follow."
        panels[0] = replace(panels[0], caption=panels[0].caption + more)
    if content.times and layout:
        dim = shown.axes[0]
        maps = [shown.cut(moment(shown.data[dim], i), **{dim: i}) for i in _chosen_moments(shown, content)]
        panels.append(_head_panel(layout, maps, content, words + significance_words(maps, "White dots")))
    return panels


def _largest_difference(measure: Measure) -> tuple[int, int, str]:
    """The channel and the sample at which the conditions differ most, and that in words.

    They differ most at the noisiest channel, so each channel's difference before the event is its yardstick.
    """
    dim = measure.axes[0]
    variance = measure.data["mean"].var("level").transpose("channel", dim).fillna(0).values
    before = measure.data[dim].values < 0
    noise = variance[:, before].mean(axis=1) if before.any() and not before.all() else np.zeros(1)
    if not (usual := np.median(noise)):
        best = int(variance.sum(axis=1).argmax())
        return best, int(variance[best].argmax()), "where the conditions differ most"
    variance = variance * ~before
    best = int((variance.sum(axis=1) / np.maximum(noise, usual)).argmax())
    return best, int(variance[best].argmax()), "where the conditions differ most, relative to the time before the event"


def _condition_panels(measure: Measure, layout: Layout | None, content: Content) -> list[Panel]:
    """Conditions at the channel where they differ most, and each one's topography."""
    dim, (best, peak, why) = measure.axes[0], _largest_difference(measure)
    name = str(measure.data["channel"].values[best])
    curve, what = measure.cut(channel=best).placed(name), f"{capitalised(measure.quantity)} at {name}, {why}"
    panels = [curve_panel([curve], content, what, narrow=len(measure.levels) == 2)]
    if layout is None:
        return panels
    for index in _chosen_moments(measure, content) if content.times else [peak]:
        when = moment(measure.data[dim], index)
        maps = replace(measure.cut(**{dim: index}), label="").maps()
        maps = [replace(each, place=when) for each in maps]
        panels.append(_head_panel(layout, maps, content, f"Topographies at {when}."))
    return panels


def sensor_panels(measures: Sequence[Measure], content: Content) -> list[Panel]:
    """For measures of channels of one type, and at most one axis. Plain topographies share a scale of colours."""
    first, channels = measures[0], measures[0].data["channel"].values
    is_plain = not first.axes and len(channels) > FEW_CHANNELS
    if (
        is_plain
        and all(np.array_equal(m.data["channel"], channels) for m in measures)
        and (layout := Layout.of(first.data))
    ):
        maps = [each for measure in measures for each in measure.maps()]
        if len({(each.quantity, each.baseline) for each in maps}) == 1:
            words = map_words(replace(maps[0], label=""), " at each channel") + significance_words(maps, "White dots")
            return [_head_panel(layout, maps, content, words)]
    return [panel for measure in measures for panel in _own_panels(measure, content)]


def _own_panels(measure: Measure, content: Content) -> list[Panel]:
    is_few = measure.data.sizes["channel"] <= FEW_CHANNELS
    if measure.axes and is_few and not content.times:
        if len(measure.levels) == 1:
            return [curve_panel(_each_channel(measure), content)]
        return [curve_panel([each.placed()], content) for each in _each_channel(measure)]
    layout = Layout.of(measure.data)
    words = map_words(measure, " at each channel")
    if not measure.axes:
        if layout is None or is_few:
            return [dot_panel(_each_channel(measure), content)]
        return [_head_panel(layout, measure.maps(), content, words + significance_words([measure], "White dots"))]
    if "significant" in measure.data:
        return _tested_panels(measure, layout, content)
    if len(measure.levels) > 1:
        return _condition_panels(measure, layout, content)
    if layout is None:
        lines = Panel(partial(_draw_butterfly, measure, None, [], content), words, narrow=True)
        image = partial(_draw_raster, measure, None, content)
        return [lines, Panel(image, "The same as an image, since the channels have no positions.", narrow=True)]
    draw = partial(_draw_butterfly, measure, layout, _chosen_moments(measure, content), content)
    return [Panel(draw, f"{words} The strongest channel is in colour, and dotted lines mark the maps' times.", 3.7)]
