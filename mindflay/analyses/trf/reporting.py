"""The reported models: every subject's weights at one penalty for the study.

A subject's cross-validation ends with the moments of its training frames, which are far smaller than its recording.
Once all validation curves are known, one solve from those moments gives the weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from mindflay.analyses.trf import datasets, penalties
from mindflay.analyses.trf.datasets import SCORE_PLAN, Axes, described
from mindflay.analyses.trf.fitting import Fitter, Setup
from mindflay.analyses.trf.moments import Moments
from mindflay.analyses.trf.options import Regression
from mindflay.compute.arrays import ArrayBackend, Floats
from mindflay.compute.parallel import each_in_thread, own_threading
from mindflay.data.description import plan_coordinate, testable
from mindflay.data.results import lines
from mindflay.options import Running

IMPULSE_PENALTY = 1e-3
"""For impulses a penalty smooths nothing. It only scales the response down, and brings back the overlap of events."""

_PENDING = "pending_"


def pending_variables(moments: Moments, setup: Setup, impulses: Any, plan: Mapping[str, float]) -> dict[str, Any]:
    """What `at_one_penalty` needs of a subject, as variables, so that the cache and a cluster can carry it."""
    arrays = vars(moments) | {"input_fields": setup.input_fields, "output_fields": setup.output_fields}
    arrays |= {"impulses": impulses, **plan}
    variables = {}
    for name, values in arrays.items():
        dims = [f"{_PENDING}{name}_{axis}" for axis in range(np.ndim(values))]
        variables[_PENDING + name] = xr.Variable(dims, values)
    return variables


def _pending(result: xr.Dataset, name: str) -> Any:
    return result[_PENDING + name].values


def _bands(result: xr.Dataset) -> tuple[str, ...]:
    return tuple(result["field"].values) if "field" in result.coords else ()


def _common_penalty(results: Sequence[xr.Dataset], options: Regression, seed: int) -> Floats:
    """(band,): the best on the subjects' mean validation curve, or the median of their shrinkages."""
    if options.model == "shrinkage":
        return np.median([result["penalty"].values for result in results], keepdims=True)
    tried = penalties.candidates(options, len(_bands(results[0])) or 1, seed)
    if len(tried) == 1:
        return np.asarray(tried[0])
    curve = np.mean([result["validation"].values for result in results], axis=0)
    return np.asarray(tried[penalties.best(curve[:, None], tried, options.scaling)[0]])


def _map_attributes(axes: Axes) -> dict[str, dict[str, Any]]:
    """Forward weights are linear in the response, so only the penalty moves their expectation. A backward model
    inverts the response's covariance, and z-scores divide by its spread: both let noise in."""
    scaled_noise = "noise" if axes.design.normalise == "zscore" else None
    linear = testable([], 0, plan=["penalty"], noise=scaled_noise)
    inverted = testable([], 0, plan=["penalty", "duration"], noise="noise")
    if axes.components:
        return dict.fromkeys(("weights", "pattern", "output_weights"), inverted)
    if not axes.design.is_backward:
        return {"weights": linear}
    return {
        "weights": inverted,
        "pattern": testable([], 0, plan=["penalty"], contrast_variable="unbiased_pattern"),
        "unbiased_pattern": testable([], 0, noise=scaled_noise),
    }


def _maps(result: xr.Dataset, setup: Setup, by_channel: Floats) -> dict[str, xr.Variable]:
    axes = datasets.axes_of(result)
    fitter = Fitter(Moments(*(_pending(result, field.name) for field in fields(Moments))), setup)
    matrix = fitter.whole.matrix(setup.arrays, setup.arrays.xp.float64)
    model = fitter.fit(fitter.whole, matrix, by_channel[None])
    variables = datasets.linear_variables(model, axes)
    dims = variables["weights"].dims
    units = axes.units(inverse=True)
    if axes.design.is_backward:
        patterns = fitter.patterns(matrix, model.layers[0][0])
        variables["pattern"] = described(dims, axes.by_lag(patterns), "Pattern", units)
    if axes.design.is_backward and not axes.components:
        variables["unbiased_pattern"] = described(dims, axes.by_lag(fitter.unbiased_patterns()), "Pattern", units)
    for name, attrs in _map_attributes(axes).items():
        if name in variables:
            variables[name].attrs |= attrs
    return variables


def _completed(
    options: Regression, arrays: ArrayBackend, running: Running, task: tuple[xr.Dataset, Floats]
) -> xr.Dataset:
    result, penalty = task
    setup = Setup(options, _pending(result, "input_fields"), _pending(result, "output_fields"), arrays, running)
    band_of_channel = setup.input_fields if _bands(result) else np.zeros_like(setup.input_fields)
    impulses = _pending(result, "impulses")
    variables = _maps(result, setup, np.where(impulses, IMPULSE_PENALTY, penalty[band_of_channel]))

    has_tuned_channels = np.bincount(band_of_channel, ~impulses) > 0
    penalty = np.where(has_tuned_channels, penalty, IMPULSE_PENALTY)
    long_name = "Shrinkage" if options.model == "shrinkage" else "Penalty"
    plan = {name: _pending(result, name).item() for name in SCORE_PLAN}
    if _bands(result):
        variables["penalty"] = described(["field"], penalty, long_name)
        plan["penalty"] = " ".join(f"{value:g}" for value in penalty)
    else:
        variables["penalty"] = described([], penalty[0], long_name)
        plan["penalty"] = float(penalty[0])
    notes = lines(result, "notes")
    if impulses.any():
        notes.append(f"Impulses have a penalty of {IMPULSE_PENALTY:g} in the weights, so responses keep their size.")
    result = result.drop_vars([name for name in result.variables if str(name).startswith(_PENDING)])
    return result.assign(variables).assign_coords(plan_coordinate(plan)).assign_attrs(notes="\n".join(notes))


def at_one_penalty(
    options: Regression, arrays: ArrayBackend, running: Running, results: Sequence[xr.Dataset]
) -> list[xr.Dataset]:
    """Single subjects' results, each with its weights, patterns and plan in place of the pending variables."""
    common = {}
    for bands in set(map(_bands, results)):
        alike = [result for result in results if _bands(result) == bands]
        common[bands] = _common_penalty(alike, options, running.seed)
    tasks = [(result, common[_bands(result)]) for result in results]
    with own_threading():
        complete = partial(_completed, options, arrays, running)
        return list(each_in_thread(complete, tasks, arrays.usable_jobs(running.jobs)))
