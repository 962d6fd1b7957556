"""Panels that belong to one analysis: trial counts, class matrices, decisions, tuning, attention and components."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mindflay.viz.curves import add_legend, curve_panel, draw_curves, spread_words
from mindflay.viz.labels import capitalised, joined, place_words, with_unit, wrapped
from mindflay.viz.matrices import class_panel
from mindflay.viz.measures import Measure, by_channel_type, measure_of, simple_parts
from mindflay.viz.options import Content
from mindflay.viz.page import GREY, Panel, line_style
from mindflay.viz.sensors import draw_heads
from mindflay.viz.topography import Layout

MOST_COMPONENTS = 12


def by_subject(values: xr.DataArray) -> xr.DataArray:
    """With a subject dimension, even after one was picked."""
    return values if "subject" in values.dims else values.expand_dims("subject")


def _draw_counts(result: xr.Dataset, label: str, part: SubFigure) -> None:
    ax, used = part.add_subplot(), by_subject(result["n_trials"])
    classes, places = used["class"].values, np.arange(used.sizes["subject"])
    width, entries = 0.8 / len(classes), {}
    for index, name in enumerate(classes):
        x, colour = places + (index + 0.5) * width - 0.4, line_style(index)["color"]
        if "available" in result:
            ax.bar(x, by_subject(result["available"]).sel({"class": name}), width, color=colour, alpha=0.3)
        entries[str(name)] = ax.bar(x, used.sel({"class": name}), width, color=colour, gid="used")[0]
    extra = {"available, beyond the floor": Patch(color=GREY, alpha=0.3)} if "available" in result else {}
    names = [wrapped(name, 24) for name in used["subject"].values]
    step = -(-len(names) // 50)
    ax.set_xticks(places[::step], names[::step], rotation=90 * (sum(map(len, names)) > 11 * part.bbox.width / part.dpi))
    ax.set(ylabel=wrapped(with_unit("Trials", label), 24), xmargin=0.02)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    add_legend(ax, entries | extra)


def count_panel(result: xr.Dataset, label: str) -> Panel:
    words = "Trials of each class that one draw uses" + ", and in pale those available" * ("available" in result)
    return Panel(partial(_draw_counts, result, label), words + ".", 2.5, by_subject(result["n_trials"]).shape[0] <= 8)


def peak_of(scores: xr.DataArray) -> dict[str, int]:
    """Where the mean over subjects is highest."""
    score = by_subject(scores).mean("subject").fillna(-np.inf)
    place = np.unravel_index(score.values.argmax(), score.shape) if score.dims else ()
    return dict(zip(map(str, score.dims), map(int, place), strict=True))


def class_matrix_panel(result: xr.Dataset, name: str, label: str) -> Panel:
    place = peak_of(result["score"])
    matrix = by_subject(result[name]).isel(place).mean("subject", keep_attrs=True).transpose("class", ...)
    where = place_words(result, place)
    what = "Confusion matrix" if name == "confusion" else "Crossnobis distances between the classes"
    return class_panel(matrix, joined(label, where), what + f" at the highest score ({where})" * bool(where) + ".")


def _draw_predictions(result: xr.Dataset, title: str, part: SubFigure) -> None:
    ax, decisions = part.add_subplot(), result["decision"].isel(peak_of(result["score"]))
    truth = result["truth"].transpose(*decisions.dims)
    ax.scatter(truth, decisions, s=6, color=line_style(0)["color"], alpha=0.5, linewidths=0, rasterized=True)
    ax.set(xlabel="Target", ylabel="Held-out prediction", title=wrapped(title), xmargin=0.04)


def decision_panel(result: xr.Dataset, label: str, content: Content) -> Panel:
    """Held-out decision values by true class, or predictions against a continuous target."""
    if result.attrs["metric"] in ("r", "r2"):
        title = joined(label, place_words(result, peak_of(result["score"])))
        return Panel(partial(_draw_predictions, result, title), "Each trial's prediction at the best time.", 2.5, True)
    decisions, classes = result["decision"], result["class"].values
    if "class" in decisions.dims:  # Only the differences between a trial's values have a meaning.
        decisions = decisions - decisions.mean("class")
    own = [decisions.isel({"class": index}, drop=True, missing_dims="ignore") for index in range(len(classes))]
    means = [values.where(result["truth"] == index).mean("trial") for index, values in enumerate(own)]
    values = xr.concat(means, "condition").assign_coords(condition=classes).assign_attrs(long_name="decision value")
    measure = replace(measure_of(values.to_dataset(name="decision"), "decision", label), baseline=0.0)
    what = "Held-out decision value" + " for the true class minus the mean of all" * ("class" in decisions.dims)
    return curve_panel([measure], content, f"{what}, by true class")


def trf_panels(result: xr.Dataset, label: str, content: Content) -> Iterator[Panel]:
    """The validation curve, and how well attention is decoded."""
    if "validation" in result and "candidate" in result["validation"].dims and "field" not in result.dims:
        curve = replace(measure_of(result, "validation", label), baseline=None)
        yield curve_panel([curve], content, "Correlation on the validation folds for each penalty")
    if "accuracy" in result and "window" in result["accuracy"].dims:
        accuracy = measure_of(result, "accuracy", label)
        rules = (
            [accuracy.cut(str(rule), rule=i) for i, rule in enumerate(result["rule"].values)]
            if "rule" in result.dims
            else [accuracy]
        )
        yield curve_panel(rules, content, "Attention decoding by window length and rule")
    if "attention" in result and "window_end" in result["attention"].dims:
        first = {dim: 0 for dim in ("subject", "trial") if dim in result.dims}
        tested = result["attention"].isel(subject=0, missing_dims="ignore").notnull()
        if "trial" in first:
            first["trial"] = int(tested.any([dim for dim in tested.dims if dim != "trial"]).values.argmax())
        track = replace(
            measure_of(result.isel(first), "attention", label), baseline=0.5, quantity="belief in speaker 1"
        )
        which = joined(*(f"{dim} {result[dim].values[index]}" for dim, index in first.items()))
        what = "Belief that the first speaker is attended, from the shortest windows" + f" ({which})" * bool(which)
        yield curve_panel(list(simple_parts(track)), content, what)


def _draw_component(maps: list[Measure], curve: Measure, is_first: bool, content: Content, part: SubFigure) -> None:
    """A topography for each modality, then the time courses. The first component has the legend for all."""
    heads = [(each, layout) for each in maps if each.dims == ["channel"] and (layout := Layout.of(each.data))]
    places = part.subfigures(1, len(heads) + 1, width_ratios=[1] * len(heads) + [3], squeeze=False)[0]
    for place, (each, layout) in zip(places, heads, strict=False):
        draw_heads(place, [place.add_subplot()], layout, [each], content, each.unit)
    ax = places[-1].add_subplot()
    entries = draw_curves(ax, [curve], content)
    add_legend(ax, entries if is_first else {})


def component_panels(result: xr.Dataset, label: str, content: Content) -> Iterator[Panel]:
    """Each component's topographies and time courses; then the objective and the held-out loss."""
    # Where the conditions' own mixing is biased apart, the result names a version that can be compared.
    prefix = "contrast_" if "contrast_mixing" in result else ""
    result = result if "component" in result.dims else result.expand_dims("component")
    for index, number in enumerate(result["component"].values[:MOST_COMPONENTS]):
        one = result.isel(component=index)
        maps = list(by_channel_type(replace(measure_of(one, prefix + "topography"), baseline=0.0)))
        mixing = one[prefix + "mixing"]
        pooled = "modality" in mixing.dims and mixing.sizes["modality"] > 1
        mixing = mixing.mean("modality") if "modality" in mixing.dims else mixing
        mixing = mixing.assign_attrs(long_name=joined(label, f"component {number}"), units="")
        curve = measure_of(mixing.to_dataset(name="mixing"), "mixing")
        words = f"{prefix}topography and {prefix}mixing{', averaged over modalities' * pooled}"
        words = f"{capitalised(curve.quantity)}" + f": {words}; {spread_words([curve], content)}" * (index == 0) + "."
        yield Panel(partial(_draw_component, maps, curve, index == 0, content), words, 1.7 if index else 1.9)
    for name, what in (("objective", "Objective of the final fit"), ("held_out_loss", "Held-out loss")):
        if name in result and result[name].squeeze().ndim:
            loss = replace(measure_of(result.isel(component=0), name, label), baseline=None)
            yield replace(curve_panel([loss], content), caption=f"{what}.", height=2.0)
