"""The terminal summaries of trial counts, scores and patterns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from mindflay.data.accounts import merge_notes
from mindflay.data.channels import Channels
from mindflay.data.summaries import Item, Table, format_time, sparkline

_MOST_SUBJECTS = 40
_CURVE_WIDTH = 26


def counts_summary(counts: xr.Dataset) -> Iterator[Item]:
    rows = []
    for index, name in enumerate(counts["subject"].values):
        kept = counts["n_trials"].values[index]
        classes = zip(counts["available"].values[index], kept, counts["noise"].values[index], strict=True)
        cells = [f"{before} → {after}, noise {noise:.3g}" for before, after, noise in classes]
        rows.append([name, *cells, "" if kept.any() else "left out"])
    title = "Trials before → after, and trial-to-trial SD"
    if unit := counts["noise"].attrs.get("units"):
        title += f" in {unit}"
    yield Table(["subject", *counts["class"].values, ""], rows, title)


def _curves(result: xr.Dataset) -> tuple[Any, str]:
    """(subject, time): a matrix's diagonal, or a searchlight's best channel; and words for that choice."""
    score = result["score"]
    if "channel" in score.dims:
        best = int(score.mean("subject").max("time").argmax("channel"))
        return score.values[:, best], f", around {result['channel'].values[best]}"
    if "test_time" in score.dims:
        return np.diagonal(score.values, axis1=1, axis2=2), ", on the diagonal"
    return score.values, ""


def _trial_counts(result: xr.Dataset, subject: int) -> str:
    """One number if the classes are equal, for the training side and then any other test side."""
    sides = []
    for name in ("n_trials", "n_test_trials"):
        if name in result:
            counts = result[name].values[subject]
            shown = counts if len(set(counts)) > 1 else counts[:1]
            sides.append("/".join(map(str, shown)))
    return ", test ".join(sides)


def _span(times: xr.DataArray) -> str:
    return f"{format_time(times, 0)} to {format_time(times, -1)}"


def scores_summary(result: xr.Dataset) -> Iterator[Item]:
    """One curve for each subject, and their mean."""
    times = result["time"]
    chance = result.attrs["chance"]
    curves, choice = _curves(result)
    top = max(np.nanmax(curves), chance + 1e-9)

    def described(curve: Any) -> list[str]:
        if np.isnan(curve).all():
            return ["", ""]
        peak = f"{np.nanmax(curve):.3f} at {format_time(times, np.nanargmax(curve))}"
        return [peak, sparkline(curve, chance, top, _CURVE_WIDTH)]

    rows = [
        [name, _trial_counts(result, index), result["n_repeats"].values[index], *described(curves[index])]
        for index, name in enumerate(result["subject"].values)
    ]
    if len(rows) > 1:
        mean = [f"mean of {len(rows)}", "", "", *described(np.nanmean(curves, axis=0))]
        rows = [*rows, mean] if len(rows) <= _MOST_SUBJECTS else [mean]
    task = f"{result.attrs['model']} for {', '.join(result['class'].values)}"
    title = f"{result['score'].attrs['long_name']} of {task}{choice}; chance {chance:.3g}"
    yield Table(["subject", "trials", "repeats", "peak", _span(times)], rows, title)

    schemes = zip(result["subject"].values, result["validation"].values, strict=True)
    merged = merge_notes({name: [scheme] for name, scheme in schemes})
    yield f"Validation: {'; '.join(merged)}."


def patterns_summary(result: xr.Dataset) -> Iterator[Item]:
    """Where and when the mean pattern is largest, for each contrast and type of channel."""
    channels = Channels.from_coords(result)
    units, factors = channels.customary()
    times = result["time"]
    mean = result["pattern"].mean("subject")
    if "lag" in mean.dims:
        mean = mean.isel(lag=mean.sizes["lag"] // 2)
    rows = []
    for contrast, pattern in zip(result["contrast"].values, mean.values * factors[:, None], strict=True):
        for kind in dict.fromkeys(channels.types):
            is_of_kind = np.array(channels.types) == kind
            of_kind = np.where(is_of_kind[:, None], pattern, np.nan)
            channel, time = np.unravel_index(np.nanargmax(np.abs(of_kind)), of_kind.shape)
            place = f"{channels.names[channel]}, {format_time(times, time)}"
            peak = f"{of_kind[channel, time]:.3g} {units[channel]} at {place}"
            rms = np.sqrt(np.nanmean(of_kind**2, axis=0))
            rows.append([contrast, kind, peak, sparkline(rms, 0)])
    title = f"Patterns of {result.attrs['model']}, mean of {result.sizes['subject']}"
    yield Table(["contrast", "type", "largest", f"RMS, {_span(times)}"], rows, title)
