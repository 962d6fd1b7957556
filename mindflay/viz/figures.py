"""Choose the panels for results: like measures share a panel, and each analysis adds its details."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import xarray as xr
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure

from mindflay.data.accounts import log
from mindflay.data.results import TRF_MAPS
from mindflay.errors import DataError, UsageError, listing
from mindflay.viz import details
from mindflay.viz.curves import curve_panel, dot_panel
from mindflay.viz.matrices import matrix_panels
from mindflay.viz.measures import Measure, measure_of, simple_parts
from mindflay.viz.options import Content
from mindflay.viz.page import COLOURS, Panel
from mindflay.viz.sensors import sensor_panels
from mindflay.viz.topography import Layout

_MOST_LINES, _MOST_MAPS = 28, 8
_COUNTS = ("n_trials", "available")
_CLASS_MATRICES = ("confusion", "distance")


def main_variable(result: xr.Dataset) -> str:
    """The variable that a result's figure is about."""
    analysis = result.attrs.get("analysis")
    if analysis == "trf" and "weights" in result:
        return next(name for name in TRF_MAPS if name in result)
    numeric = (str(name) for name, values in result.data_vars.items() if values.dtype.kind in "fiu")
    name = "mean" if analysis == "cluster-test" else result.attrs.get("main_variable")
    if (name := name if name in result else next(numeric, None)) is None:
        raise DataError("It holds no numbers to draw. Give the output of an analysis.")
    return str(name)


def _diagonal(measure: Measure) -> Measure:
    times = measure.data["train_time"]
    common, rows, columns = np.intersect1d(times.round(9), measure.data["test_time"].round(9), return_indices=True)
    data = measure.data.drop_vars("time", errors="ignore").isel(
        train_time=xr.DataArray(rows, dims="time"), test_time=xr.DataArray(columns, dims="time")
    )
    return replace(measure, data=data.assign_coords(time=("time", common, times.attrs)))


def _limited(parts: Iterator[Measure]) -> list[Measure]:
    shown = list(islice(parts, _MOST_LINES + 1))
    most = _MOST_MAPS if shown and (len(shown[0].dims) > 1 or "channel" in shown[0].dims) else _MOST_LINES
    if len(shown) > most:
        log.warning(
            "Only the first %d are drawn: %s. Choose with --pick.", most, listing(p.label for p in shown[:most])
        )
    return shown[:most]


def _is_test_of(test: Measure, other: Measure) -> bool:
    ours, theirs = test.data["mean"], other.data["mean"]
    is_pair = "significant" in test.data and "significant" not in other.data and ours.shape == theirs.shape
    return is_pair and np.allclose(ours, theirs, rtol=1e-6, atol=0, equal_nan=True)


def _without_repeats(parts: Sequence[Measure]) -> list[Measure]:
    """A result that comes with its own test is drawn as that test, under the result's name."""
    return [
        replace(part, label=next((other.label for other in parts if _is_test_of(part, other)), part.label))
        for part in parts
        if not any(_is_test_of(other, part) for other in parts)
    ]


def measure_panels(measures: Sequence[Measure], content: Content) -> list[Panel]:
    """Measures of the same quantity, unit and axes are overlaid, or share a scale of colours."""
    alike: dict[tuple[object, ...], list[Measure]] = {}
    for measure in measures:
        for part in _limited(simple_parts(measure)):
            units = [part.data[dim].attrs.get("units") for dim in part.axes]
            alike.setdefault((part.quantity, part.unit, *part.dims, *units), []).append(part)
    panels = []
    for parts in alike.values():
        parts = _without_repeats(parts)
        if "channel" in parts[0].dims:
            panels += sensor_panels(parts, content)
        elif len(parts[0].axes) == 2:
            panels += matrix_panels(parts, content)
            if parts[0].axes == ["train_time", "test_time"]:
                diagonals = [line for line in map(_diagonal, parts) if line.data.sizes["time"] > 1]
                panels += [curve_panel(diagonals, content, "The diagonal")] if diagonals else []
        elif parts[0].axes and len(parts[0].levels) > 1 and len(parts) > 1:
            panels += [curve_panel([part.placed()], content) for part in parts]
        else:
            panels.append(curve_panel(parts, content) if parts[0].axes else dot_panel(parts, content))
    return panels


def _special_panels(result: xr.Dataset, name: str, label: str, content: Content) -> list[Panel] | None:
    """The panels of a variable that a mean over subjects does not show well; None for any other."""
    if name in _COUNTS and "class" in result[name].dims:
        return [details.count_panel(result, label)]
    if name in _CLASS_MATRICES and "score" in result and {"predicted", "other_class"} & set(result[name].dims):
        if "class" in result[name].dims:
            return [details.class_matrix_panel(result, name, label)]
    elif name == "decision" and {"trial", "time", "class"} <= set(result.dims) and result.sizes["time"] > 1:
        return [details.decision_panel(result, label, content)]
    elif result.attrs.get("analysis") == "fuse" and not content.var and "time" in result.dims:
        if (count := result.sizes.get("component", 1)) > details.MOST_COMPONENTS:
            log.warning("Only %d of %d components are drawn. Choose with --pick.", details.MOST_COMPONENTS, count)
        return list(details.component_panels(result, label, content))
    return None


def _has_topographies_over_time(measure: Measure) -> bool:
    parts = islice(simple_parts(measure), _MOST_LINES)
    return any("channel" in part.dims and part.axes and Layout.of(part.data) for part in parts)


def _require_scope(content: Content, main: Sequence[Measure], has_value_axis: bool) -> None:
    """--times and --limits concern the main variable, and only some figures of it."""
    if content.times and not any(map(_has_topographies_over_time, main)):
        raise UsageError(
            "--times chooses the moments of topographies, and this figure has no such maps. "
            "For one moment use --pick time=SECONDS, and for a span --tmin and --tmax."
        )
    if content.limits and not has_value_axis:
        raise UsageError("--limits cannot act on trial counts or on a matrix of classes. Leave it out.")


def require_drawn(content: Content, figure: Figure) -> None:
    """Refuse --band and --individuals where the figure has nothing for them to act on."""
    if content.band == Content.band and not content.individuals:
        return
    drawn = {artist.get_gid() for artist in figure.findobj()}
    bars = [each for ax in figure.axes for each in ax.containers if isinstance(each, ErrorbarContainer)]
    has_means = "mean" in drawn or bool(bars)
    has_bands = "band" in drawn or any(each.has_yerr for each in bars)
    if content.band != Content.band and not (has_means if content.band == "none" else has_bands):
        raise UsageError(
            f"--band {content.band} cannot act, since this figure has no error bands. They are drawn around at most "
            f"{len(COLOURS)} curves of several subjects. Leave it out, or draw less with --pick."
        )
    if content.individuals and "individuals" not in drawn:
        raise UsageError("--individuals cannot act, since this figure has no curves of several subjects. Leave it out.")


def panels_for(results: Mapping[str, xr.Dataset], content: Content) -> list[Panel]:
    """The figure of named results. A lone result may have an empty name."""
    main, scores, extras = [], [], []
    has_value_axis = False
    plain = replace(content, limits=(), times=())
    for label, result in results.items():
        name = content.var or main_variable(result)
        if (special := _special_panels(result, name, label, content)) is not None:
            extras += special
            has_value_axis |= name not in (*_COUNTS, *_CLASS_MATRICES)
        else:
            main.append(measure_of(result, name, label))
        if content.var:
            continue
        for other in (*_CLASS_MATRICES, "decision"):
            extras += (other in result and _special_panels(result, other, label, plain)) or []
        if result.attrs.get("analysis") == "trf":
            scores += [measure_of(result, s, label) for s in ("score", "linear_score") if s in result and s != name]
            extras += details.trf_panels(result, label, plain)
    _require_scope(content, main, has_value_axis or bool(main))
    if not (panels := measure_panels(main, content) + measure_panels(scores, plain) + extras):
        raise DataError("There are no values to draw. Choose another --var or --pick.")
    return panels
