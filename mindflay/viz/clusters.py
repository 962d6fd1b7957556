"""A panel for each cluster of a test over channels: its topography, and the data at its strongest channel."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import SubFigure

from mindflay.data.wording import capitalised, joined, p_text
from mindflay.viz.captions import spread_words
from mindflay.viz.curves import add_legend, draw_curves
from mindflay.viz.heads import by_channel, draw_heads
from mindflay.viz.labels import moment
from mindflay.viz.matrices import draw_matrix, scale_for
from mindflay.viz.measures import Measure
from mindflay.viz.options import Content
from mindflay.viz.page import Panel
from mindflay.viz.topography import Layout

MOST_CLUSTERS = 3


def significant_clusters(measure: Measure) -> list[int]:
    """Their numbers, strongest first."""
    if not {"significant", "cluster"} <= measure.data.keys():
        return []
    numbers = np.unique(by_channel(measure, "cluster")[by_channel(measure, "significant")])
    return [int(number) for number in numbers if number > 0]


def _draw_cluster(layout: Layout | None, head: Measure, at_channel: Measure, content: Content, part: SubFigure) -> None:
    if layout:
        left, part = part.subfigures(1, 2, width_ratios=[1, 2.1], squeeze=False).flat
        draw_heads(left, [left.add_subplot()], layout, [head], content)
    if len(at_channel.axes) == 1:
        ax = part.add_subplot()
        add_legend(ax, draw_curves(ax, [at_channel], content))
    else:
        (image,) = replace(at_channel, label=at_channel.place).maps()
        draw_matrix(image, scale_for(image, [image.data["mean"].values], None), part)


def cluster_panel(measure: Measure, number: int, layout: Layout | None, content: Content) -> Panel:
    """The effect over a cluster's span, and the data at the channel where the cluster's effect is largest."""
    (effect,) = measure.maps()
    inside = (by_channel(measure, "cluster") == number) & by_channel(measure, "significant")
    _, *positions = np.nonzero(inside)
    spans = {dim: slice(along.min(), along.max() + 1) for dim, along in zip(measure.axes, positions, strict=True)}
    where = joined(*(moment(measure.data[dim], span.start, span.stop - 1) for dim, span in spans.items()))

    averaged = effect.data[["mean"]].isel(spans).mean(measure.axes)
    averaged["significant"] = "channel", inside.reshape(len(inside), -1).any(axis=1)
    head = replace(effect, data=averaged, label=f"Cluster {number}, {where}")

    sizes = np.where(inside, np.abs(by_channel(effect) - (effect.baseline or 0)), 0)
    strongest = int(np.nansum(sizes.reshape(len(sizes), -1), axis=1).argmax())
    name = str(measure.data["channel"].values[strongest])
    at_channel = replace(measure.cut(channel=strongest), label="", place=name)

    smallest_p = p_text(by_channel(measure, "p_value")[inside].min())
    caption = capitalised(joined(measure.label, f"cluster {number}", f"smallest p = {smallest_p}. "))
    if layout:
        is_one_point = all(span.stop - span.start == 1 for span in spans.values())
        caption += f"The map is {'at' if is_one_point else 'the mean over'} {where}, with its channels in white. "
    shown = "curves are" if len(measure.axes) == 1 else "image is"
    caption += f"The {shown} at {name}, chosen for its large effect: "
    content = replace(content, limits=())
    caption += f"{spread_words([at_channel], content if len(measure.axes) == 1 else replace(content, band='none'))}."
    return Panel(partial(_draw_cluster, layout, head, at_channel, content), caption, height=2.2)
