"""What must hold before a sample is tested."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.accounts import WARNING_PREFIX
from mindflay.errors import DataError, UsageError, listing
from mindflay.stats.sample import Sample, is_ordered

_ZERO_UNDER_NULL = ("pattern", "filter", "weights", "mixing", "topography")


def where(template: xr.DataArray, mask: NDArray[np.bool_]) -> str:
    """Name some points of a map, by the labels that they do not span in full."""
    places = []
    for axis, dim in enumerate(template.dims):
        hit = mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis))
        if not hit.all():
            labels = template[dim].values[hit]
            places.append(f"{dim} {listing((f'{x:g}' for x in labels) if is_ordered(dim) else labels, 6)}")
    return f"{mask.sum():,} of {mask.size:,} points" + (f" ({'; '.join(places)})" if places else "")


def complete_points(sample: Sample) -> tuple[NDArray[np.bool_], list[str]]:
    """The map of points that every observation has, and a warning about those that only some have."""
    template, names = sample.template, np.array(sample.names)
    values = sample.data.values.reshape(len(names), -1, template.size)
    if np.isfinite(values.sum()):
        return np.ones(template.shape, dtype=bool), []
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise DataError(
            f"{listing(names[infinite.any(axis=1)])} have infinite values at "
            f"{where(template, infinite.any(axis=0).reshape(template.shape))}. Repair them, or use --exclude."
        )
    missing = np.isnan(values).any(axis=1)
    partly = missing.any(axis=0) & ~missing.all(axis=0)
    culprits = listing(names[missing.all(axis=1) if missing.all(axis=1).any() else missing[:, partly].any(axis=1)], 6)
    if missing.any(axis=0).all():
        raise DataError(
            f"No point has a value from every {sample.unit}, because of NaNs or differing labels in {culprits}. "
            "Give them the same channels, or leave some out with --exclude."
        )
    notes = []
    if (nowhere := missing.all(axis=0)).any():
        notes.append(f"Not tested, as no {sample.unit} has them: {where(template, nowhere.reshape(template.shape))}.")
    if partly.any():
        notes.append(
            f"{WARNING_PREFIX}Not tested, as they are missing or NaN in {culprits}: "
            f"{where(template, partly.reshape(template.shape))}. Interpolate them, or use --exclude."
        )
    return ~missing.any(axis=0).reshape(template.shape), notes


def chance_level(sample: Sample, given: float | None) -> float:
    """What a one-sample test is against: as given, else as stored, else zero. Tables have no default."""
    chance = sample.attrs.get("chance") if given is None else given
    if chance is None and sample.attrs.get("tested_analysis") == "table" and sample.data.name not in _ZERO_UNDER_NULL:
        raise UsageError("The table does not state its chance level. Give --chance: 0.5 for two classes, or 0.")
    if given is not None and sample.data.name == "score":
        values = sample.data.values[np.isfinite(sample.data.values)]
        if values.size and 0 < given < 1 and np.median(values) > 1.5:
            raise UsageError(f"The scores look like percentages, but --chance is {given:g}. Give {100 * given:g}.")
        if values.size and given > 1 and values.max() <= 1:
            raise UsageError(f"The scores are at most 1, but --chance is {given:g}. Give {given / 100:g}.")
    return float(chance or 0.0)


def equal_trials(sample: Sample, allowed: bool) -> list[str]:
    """Refuse to compare decoding scores whose trial counts differ, since more trials alone give higher scores."""
    if sample.n_trials is None:
        unchecked = sample.data.name == "score" and sample.attrs.get("tested_analysis") != "trf"
        return ["The inputs state no trial counts. Decoding scores are comparable only at equal counts."] * unchecked
    counts = sample.n_trials.values.reshape(len(sample.names), -1)
    uneven = np.flatnonzero(np.ptp(counts, axis=1) > 0)
    if len(uneven):
        found = listing((f"{sample.names[i]}: {' and '.join(f'{n:g}' for n in counts[i])}" for i in uneven), 4)
    elif not sample.levels and np.ptp(counts) > 0:
        found = ", ".join(
            f"{sample.names[i]}: {counts[i, 0]:g}" for i in (counts.min(1).argmin(), counts.max(1).argmax())
        )
    else:
        return []
    problem = f"The scores come from unequal numbers of trials per class ({found}), which alone makes scores differ."
    if not allowed:
        raise DataError(f"{problem} Run `mindflay floor` on all of them together, or give --allow-unequal-trials.")
    return [WARNING_PREFIX + problem]
