"""Models and scores as labelled variables, and saved models back from them."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from mindflay.analyses.trf import attention
from mindflay.analyses.trf.attention import Contest, Judge, Verdict
from mindflay.analyses.trf.decisions import RULES
from mindflay.analyses.trf.design import Lagging
from mindflay.analyses.trf.lags import Segment, Signals
from mindflay.analyses.trf.models import Predictor
from mindflay.compute.arrays import Floats
from mindflay.data.channels import Channels
from mindflay.data.description import axis_attributes, testable, with_axes

MODEL_VARIABLES = ("weights", "intercept", "output_weights", "layer_", "judge_", "training_")
"""How the names of a saved model's variables begin."""

SCORE_PLAN = ("duration", "folds")
"""The items of a plan that set how much data a tested model has learnt from."""

AXES = {
    "candidate": axis_attributes("ordered", "Penalty", logarithmic=True),
    "window": axis_attributes("ordered", logarithmic=True),
    "match_window": axis_attributes("ordered", logarithmic=True),
    "window_end": axis_attributes("ordered", "Time in the trial"),
    "frame": axis_attributes("ordered"),
}

_HERTZ = re.compile(r"_(\d+)Hz$")
_FEWEST_BANDS = 4


def described(dims: Sequence[Hashable], values: Any, long_name: str, units: str = "") -> xr.Variable:
    return xr.Variable(dims, values, {"long_name": long_name} | ({"units": units} if units else {}))


def texts(dim: str, values: Sequence[str]) -> xr.Variable:
    return xr.Variable(dim, np.array(values, dtype=object))


def _feature_coords(features: Channels) -> dict[str, Any]:
    """Each feature gets a panel, and the bands of one field share an image: by their Hz, or else by their number."""
    coords: dict[str, Any] = {"input": ("input", np.array(features.names, object), axis_attributes("panel"))}
    hertz = np.array([found[1] if (found := _HERTZ.search(name)) else "nan" for name in features.names], float)
    numbers = np.full(len(features), np.nan)
    for field in set(features.types):
        rows = features.indices(features.of_type(field))
        are_numbered = all(re.fullmatch(rf"{re.escape(field)}\W?_?\d+", features.names[row]) for row in rows)
        if len(rows) >= _FEWEST_BANDS and are_numbered:
            numbers[rows] = np.arange(1, len(rows) + 1)
    for name, values in {"input_frequency": hertz, "input_band": numbers}.items():
        if np.isfinite(values).any():
            coords[name] = "input", values
    return coords


@dataclass(frozen=True)
class Axes:
    """The labels of one subject's model. ``components`` is how many a CCA has, and 0 for any other model."""

    lagging: Lagging
    inputs: Channels
    outputs: Channels
    sfreq: float | None
    components: int = 0

    def clock(self, dim: str, frames: Any, long_name: str) -> xr.Variable:
        return described([dim], np.asarray(frames) / (self.sfreq or 1), long_name, "s" if self.sfreq else "samples")

    def dataset(self) -> xr.Dataset:
        coords: dict[str, Any] = {"lag": self.clock("lag", self.lagging.lags, "Lag of the brain behind the stimulus")}
        coords |= self.inputs.to_coords("input") | self.outputs.to_coords("target" if self.components else "output")
        if not self.lagging.is_backward:
            coords |= _feature_coords(self.inputs)
        if self.components:
            coords["output"] = texts("output", [f"cc{i + 1}" for i in range(self.components)])
            coords["target_lag"] = self.clock("target_lag", self.lagging.output_offsets, "Offset of the target")
        attrs = {"direction": self.lagging.direction, "normalise": self.lagging.normalise}
        return xr.Dataset(coords=coords, attrs=attrs | ({"sfreq": self.sfreq} if self.sfreq else {}))

    def by_lag(self, columns: Floats) -> Floats:
        """(offset × channel, …) as (lag, channel, …)."""
        values = columns.reshape(len(self.lagging.lags), len(self.inputs), -1)
        return values if self.lagging.is_backward else values[::-1]

    def units(self, *, inverse: bool = False) -> str:
        """Of an output for each unit of input, where all channels agree on it."""
        sides = [{""} if self.components else set(self.outputs.units), set(self.inputs.units)]
        if self.lagging.normalise == "zscore" or max(map(len, sides)) > 1:
            return ""
        above, below = (units.pop() for units in sides[:: -1 if inverse else 1])
        return f"{above or 1}/({below})" if "/" in below else f"{above or 1}/{below}" if below else above


def linear_variables(model: Predictor, axes: Axes) -> dict[str, xr.Variable]:
    ((weights, bias),) = model.layers
    variables = {
        "weights": described(["lag", "input", "output"], axes.by_lag(weights), "Weight", axes.units()),
        "intercept": described(["output"], bias, "Intercept"),
    }
    if model.output_weights is not None:
        values = model.output_weights.reshape(-1, len(axes.outputs), axes.components)
        variables["output_weights"] = described(["target_lag", "target", "output"], values, "Weight of the target")
    return variables


def network_variables(model: Predictor, axes: Axes) -> dict[str, xr.Variable]:
    variables = {}
    dims = ["lag", "input"]
    for number, (weights, bias) in enumerate(model.layers, 1):
        unit = "output" if number == len(model.layers) else f"unit_{number}"
        values = axes.by_lag(weights) if number == 1 else weights
        variables[f"layer_{number}_weights"] = described([*dims, unit], values, f"Weights of layer {number}")
        variables[f"layer_{number}_bias"] = described([unit], bias, f"Bias of layer {number}")
        dims = [unit]
    return variables


def training_checksums(checksums: Iterable[str]) -> xr.Variable:
    return described(
        [], np.array(" ".join(checksums), dtype=object), "Checksums of the trials that the model learnt from"
    )


def judge_variables(judge: Judge) -> dict[str, xr.Variable]:
    return {
        "judge_axis": described(["output"], judge.axis, "Weight in a speaker's score"),
        "judge_slope": described(["window"], judge.slopes, "Log likelihood ratio for each unit of lead"),
        "judge_switch_rate": described([], judge.switch_rate, "Switches of attention for each frame"),
    }


def attention_variables(verdicts: Sequence[Sequence[Verdict]], contest: Contest, axes: Axes) -> dict[str, xr.Variable]:
    """``verdicts`` are by segment, then by window length. The track is for the shortest window."""
    by_window = list(zip(*verdicts, strict=True))
    accuracy, d_prime, counts = map(np.array, zip(*map(attention.summarise, by_window), strict=True))
    lengths = contest.speakers[0].lengths
    width = contest.windows[0]
    stops = np.arange(width, max(*lengths, width) + 1, attention.hop_of(width))
    track = np.full((len(RULES), len(lengths), len(stops)), np.nan)
    for verdict in by_window[0]:
        track[:, verdict.trial, np.searchsorted(stops, verdict.stops)] = verdict.chances
    return {
        "rule": texts("rule", RULES),
        "window": axes.clock("window", contest.windows, "Decision window"),
        "window_end": axes.clock("window_end", stops, "End of the window, from the trial's start"),
        "accuracy": described(["rule", "window"], accuracy.T, "Share of right decisions"),
        "d_prime": described(["window"], d_prime, "d′ of attended against ignored"),
        "n_windows": described(["window"], counts, "Windows tested"),
        "attention": described(["rule", "trial", "window_end"], track, "Belief that the first speaker is attended"),
    }


def prediction_variables(tests: Sequence[tuple[Predictor, Segment]], signals: Signals) -> dict[str, xr.Variable]:
    """Frames that were not tested are NaN."""
    lengths = signals.lengths
    values = np.full((len(lengths), len(tests[0][0].layers[-1][1]), max(lengths)), np.nan, np.float32)
    for model, segment in tests:
        values[segment.trial, :, segment.start : segment.stop] = model.predict(signals, segment)
    return {
        "frame": described(["frame"], np.arange(max(lengths)), "Frame"),
        "prediction": described(["trial", "output", "frame"], values, "Prediction"),
    }


def frames_of(saved: xr.Dataset, dim: str) -> list[int]:
    return [round(value * saved.attrs.get("sfreq", 1)) for value in saved[dim].values.tolist()]


def axes_of(result: xr.Dataset) -> Axes:
    """The labels of one subject's result or saved model."""
    is_cca = "target" in result.dims
    lags = frames_of(result, "lag")
    offsets = frames_of(result, "target_lag") if is_cca else [0]
    spans = range(lags[0], lags[-1] + 1), range(offsets[0], offsets[-1] + 1)
    lagging = Lagging(result.attrs["direction"], spans[0], result.attrs["normalise"], spans[1])
    channels = Channels.from_coords(result, "input"), Channels.from_coords(result, "target" if is_cca else "output")
    return Axes(lagging, *channels, result.attrs.get("sfreq"), result.sizes["output"] * is_cca)


def saved_model(saved: xr.Dataset) -> tuple[Predictor, Axes]:
    """One subject's model. Channels that only other subjects have are left out."""
    for dim in ("input", "output", "target"):
        if dim in saved.dims:
            saved = saved.dropna(dim, how="all", subset=["output_weights" if dim == "target" else "weights"])
    axes = axes_of(saved)
    n_layers = sum(str(name).startswith("layer_") for name in saved) // 2
    names = [(f"layer_{i + 1}_weights", f"layer_{i + 1}_bias") for i in range(n_layers)] or [("weights", "intercept")]
    layers = [(saved[weights].values, saved[bias].values) for weights, bias in names]
    layers[0] = np.concatenate(axes.by_lag(layers[0][0])), layers[0][1]
    return Predictor(layers, np.concatenate(saved["output_weights"].values) if axes.components else None), axes


def saved_judge(saved: xr.Dataset, axes: Axes) -> Judge:
    saved = saved.sel(output=axes.dataset()["output"].values)
    return Judge(saved["judge_axis"].values, saved["judge_slope"].values, float(saved["judge_switch_rate"]))


def with_described_scores(
    result: xr.Dataset, trials: Sequence[int], plan: Sequence[str], *, dependent: bool = False
) -> xr.Dataset:
    """Say how each measure of performance is tested, and number the ``trials`` as the recording does, from 1."""
    chances = dict.fromkeys(("score", "linear_score", "fold_score", "gain", "d_prime"), 0.0)
    chances |= dict.fromkeys(("accuracy", "match_accuracy"), 0.5)
    noise = "noise" if "noise" in result else None
    for name in chances.keys() & result.keys():
        null = "null" if name == "score" and "null" in result else None
        # Windows that fit in no trial leave nothing but NaN, which has no range.
        values = result[name].values if result[name].notnull().any() else chances[name]
        result[name].attrs |= testable(
            values, chances[name], tail="greater", plan=plan, noise=noise, null=null, dependent=dependent
        )
    if "trial" in result.dims:
        result = result.assign_coords(trial=described(["trial"], np.add(trials, 1), "Trial"))
    return with_axes(result, AXES).assign_attrs(metric="r", chance=0.0)
