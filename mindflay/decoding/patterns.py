"""Activation patterns: what a linear decoder's filters say about the sensors (Haufe et al., 2014)."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.decoding.analysis import (
    Job,
    design_of,
    engine_for,
    fitting_notes,
    select_for_decoding,
    time_coordinate,
    trial_counts,
)
from mindflay.decoding.engine import Block, Engine
from mindflay.decoding.plans import Plan
from mindflay.epochs import Epochs


def haufe(x: NDArray[Any], filters: NDArray[Any], rank: int) -> NDArray[np.float64]:
    """A = Cov(x) W Cov(ŝ)⁺ with ŝ = x W, for (…, trial, feature) data and (…, output, feature) filters.

    The pseudo-inverse keeps at most ``rank`` directions of ŝ.
    """
    centred = x - x.mean(axis=-2, keepdims=True, dtype=np.float64)
    sources = filters @ centred.mT
    values, vectors = np.linalg.eigh(sources @ sources.mT)
    values, vectors = values[..., None, -rank:], vectors[..., -rank:]
    inverse = vectors / np.where(values > 1e-10 * values[..., -1:], values, np.inf) @ vectors.mT
    return np.asarray(inverse @ (sources @ centred))


def _contrasts(classes: tuple[str, ...], pairwise: bool) -> list[str]:
    if len(classes) == 2 or pairwise:
        return [f"{second} - {first}" for i, first in enumerate(classes) for second in classes[i + 1 :]]
    return list(classes)


def _fit_block(engine: Engine, pairwise: bool, block: Block) -> NDArray[np.float64]:
    """(pattern or filter, step, output, feature), summed over the block's draws."""
    x, to_numpy = engine.features.observe(block.steps, block.draws), engine.features.arrays.to_numpy
    filters = to_numpy(engine.fit(block, x).filters(0, x)).astype(np.float64)
    n_outputs = filters.shape[2]
    if pairwise:
        # Pairs of classes are separate models, each with its own pattern.
        labels, pairs = block.draws.layout.labels, np.transpose(np.triu_indices(block.draws.layout.n_classes, 1))
        parts = [haufe(to_numpy(x)[:, :, np.isin(labels, pair)], filters[:, :, [i]], 1) for i, pair in enumerate(pairs)]
        return np.stack([np.concatenate(parts, axis=2), filters]).sum(axis=2)  # type: ignore[no-any-return]
    if n_outputs > 1:  # Only the differences between the classes' decisions matter.
        filters -= filters.mean(axis=2, keepdims=True)
    return np.asarray(np.stack([haufe(to_numpy(x), filters, max(1, n_outputs - 1)), filters]).sum(axis=2))


def subject_patterns(epochs: Epochs, job: Job) -> xr.Dataset:
    """Fit on all the trials of each draw, and average the draws' patterns and filters, in the sensors' SI units."""
    epochs, notes = select_for_decoding(epochs, job)
    design, design_notes = design_of(epochs, job)
    plan = Plan(design, None, job.settings.sampling, job.running.seed)
    engine = engine_for(epochs, plan, job)
    features, pairwise = engine.features, job.settings.modelling.coding == "ovo"
    contrasts = _contrasts(design.classes, pairwise)
    totals = np.zeros((2, engine.n_steps, len(contrasts), features.n_features))
    for block, found in engine.run(partial(_fit_block, engine, pairwise), plan.draws):
        totals[:, block.steps.start : block.steps.stop] += found / plan.n_repeats
    maps = totals.reshape(*totals.shape[:3], len(epochs.channels), -1).transpose(0, 2, 3, 1, 4)
    dims, coords = ["contrast", "channel", "time"], time_coordinate("time", features.times, epochs)
    if job.settings.modelling.window == "all":
        maps, coords = maps.swapaxes(-1, -2), time_coordinate("time", epochs.times, epochs)
    gains = features.gains[:, None, None]
    pattern, weights = maps[0] / gains, maps[1] * gains
    if maps.shape[-1] == 1:
        pattern, weights = pattern[..., 0], weights[..., 0]
    else:
        dims.append("lag")
        coords |= time_coordinate("lag", epochs.times[: features.width] - features.times[0], epochs)
    units = set(epochs.channels.units)
    unit = units.pop() if len(units) == 1 else "channel_unit"
    result = xr.Dataset(
        {
            "pattern": (dims, pattern, {"long_name": "activation pattern", "units": unit}),
            "filter": (dims, weights, {"long_name": "filter weight", "units": unit and f"1/{unit}"}),
        },
        {"contrast": np.array(contrasts, dtype=object)} | coords | epochs.channels.to_coords(),
    )
    return result.merge(trial_counts(plan)).assign_attrs(notes="\n".join(notes + design_notes + fitting_notes(engine)))
