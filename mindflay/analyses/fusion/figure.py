"""The figure of `fuse`: each component's topographies and time courses, then the objective and the held-out loss."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import xarray as xr
from matplotlib.figure import SubFigure

from mindflay.data.accounts import log
from mindflay.data.description import axis_attributes, with_axes
from mindflay.data.wording import capitalised, joined
from mindflay.viz import Measure, Panel, View
from mindflay.viz.captions import spread_words
from mindflay.viz.curves import add_legend, curve_panel, draw_curves
from mindflay.viz.heads import draw_heads
from mindflay.viz.measures import measure_of
from mindflay.viz.options import Content
from mindflay.viz.parts import by_channel_type
from mindflay.viz.topography import Layout

_MOST_COMPONENTS = 12
_AXES = {"iteration": axis_attributes("ordered"), "n_components": axis_attributes("ordered", "Components")}
_LOSSES = {"objective": "Objective of the final fit.", "held_out_loss": "Held-out loss."}


def _draw_component(maps: list[Measure], curve: Measure, has_legend: bool, content: Content, part: SubFigure) -> None:
    """A topography for each modality, then the time courses."""
    heads = [(each, layout) for each in maps if each.dims == ["channel"] and (layout := Layout.of(each.data))]
    widths = [1] * len(heads) + [3]
    *places, last = part.subfigures(1, len(widths), width_ratios=widths, squeeze=False)[0]
    for place, (each, layout) in zip(places, heads, strict=True):
        draw_heads(place, [place.add_subplot()], layout, [each], content, each.unit)
    ax = last.add_subplot()
    legend = draw_curves(ax, [curve], content)
    add_legend(ax, legend if has_legend else {})


def _component_panel(component: xr.Dataset, view: View, is_first: bool) -> Panel:
    """The first panel has the legend and the caption for all."""
    # Where the conditions' own mixing is biased apart, the result has a version that can be compared.
    prefix = "contrast_" if "contrast_mixing" in component else ""
    topography = replace(measure_of(component, f"{prefix}topography"), baseline=0.0)
    mixing = component[f"{prefix}mixing"]
    shown = f"{prefix}topography and {prefix}mixing"
    if mixing.sizes.get("modality", 1) > 1:
        shown += ", averaged over modalities"
    if "modality" in mixing.dims:
        mixing = mixing.mean("modality")
    name = joined(view.label, f"component {component['component'].item()}")
    curve = measure_of(mixing.assign_attrs(long_name=name, units="").to_dataset(name="mixing"), "mixing")
    caption = capitalised(name)
    if is_first:
        caption += f": {shown}; {spread_words([curve], view.content)}"
    draw = partial(_draw_component, list(by_channel_type(topography)), curve, is_first, view.content)
    return Panel(draw, f"{caption}.", height=1.9 if is_first else 1.7, obeys=("limits",))


def figure(result: xr.Dataset, view: View) -> Iterator[Measure | Panel]:
    result = with_axes(result, _AXES)
    if not view.is_default or "time" not in result.dims:
        yield view.measure(result)
        return
    if "component" not in result.dims:
        result = result.expand_dims("component")
    count = result.sizes["component"]
    if count > _MOST_COMPONENTS:
        log.warning("Only %d of %d components are drawn. Choose with --pick.", _MOST_COMPONENTS, count)
    for index in range(min(count, _MOST_COMPONENTS)):
        yield _component_panel(result.isel(component=index), view, is_first=index == 0)
    for name, caption in _LOSSES.items():
        if name in result and result[name].squeeze().ndim:
            loss = replace(view.extra(result.isel(component=0), name), baseline=None)
            yield replace(curve_panel([loss], view.plain), caption=caption, height=2.0)
