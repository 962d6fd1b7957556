"""Latencies of curves above chance."""

import numpy as np
import xarray as xr

from mindflay import DataError


def _crossing(times: np.ndarray, values: np.ndarray, level: float) -> float:
    """When ``values``, which end at or above ``level``, last rose through it; NaN if they were never below."""
    below = np.flatnonzero(values < level)
    return float(np.interp(level, values[below[-1] :][:2], times[below[-1] :][:2])) if below.size else np.nan


def _measure(times: np.ndarray, excess: np.ndarray, fraction: float) -> tuple[float, float, float]:
    peak = int(excess.argmax())
    if not excess[peak] > 0:
        return np.nan, np.nan, np.nan
    positive = np.maximum(excess, 0)
    area = np.r_[0, np.cumsum(np.diff(times) * (positive[1:] + positive[:-1]) / 2)]
    onset = _crossing(times[: peak + 1], excess[: peak + 1], fraction * excess[peak])
    return times[peak], onset, _crossing(times, area, fraction * area[-1])


def latencies(scores: object, start: float, end: float | None, fraction: float) -> xr.Dataset:
    """Each subject's ``peak``, and its ``peak_latency``, ``onset_latency`` and ``area_latency`` in seconds."""
    if not isinstance(scores, xr.Dataset) or "score" not in scores or scores["score"].dims != ("subject", "time"):
        raise DataError("The input is not a decoding curve. Pipe `mindflay decode` in.")
    if "chance" not in scores.attrs:
        raise DataError("The scores do not say what chance is. Give the .nc file that `decode` wrote.")
    curves = scores["score"].sel(time=slice(start, end))
    if curves.sizes["time"] < 2:
        raise DataError("Fewer than two times lie between --start and --end, which are seconds. Widen them.")
    measured = [_measure(curves["time"].values, curve, fraction) for curve in curves.values - scores.attrs["chance"]]
    names = ("peak_latency", "onset_latency", "area_latency")
    variables = {
        n: ("subject", list(v), {"units": "s"}) for n, v in zip(names, zip(*measured, strict=True), strict=True)
    }
    return xr.Dataset(variables | {"peak": curves.max("time")})
