"""What must hold before a sample is tested."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.analyses.group.sample import Sample, is_ordered
from mindflay.data.accounts import WARNING_PREFIX
from mindflay.errors import DataError, UsageError, listing


def where(template: xr.DataArray, mask: NDArray[np.bool_]) -> str:
    """Name some points of a map, by the labels that they do not span in full."""
    places = []
    for axis, dim in enumerate(template.dims):
        hit = mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis))
        if not hit.all():
            labels = template[dim].values[hit]
            places.append(f"{dim} {listing((f'{x:g}' for x in labels) if is_ordered(dim) else labels, 6)}")
    return f"{mask.sum():,} of {mask.size:,} points" + (f" ({'; '.join(places)})" if places else "")


def _held_by_most(sample: Sample, present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The points that more than half of each group has, for (subject, point) ``present``."""
    labels = sample.data["group"].values if sample.groups else np.zeros(len(present))
    shares = np.array([present[labels == label].mean(axis=0) for label in set(labels)])
    return np.asarray(shares.min(axis=0) > 0.5)


def tested_points(sample: Sample, needs_all: bool) -> tuple[NDArray[np.bool_], list[str]]:
    """The map of points that most observations have, or with ``needs_all`` every one, and notes on the gaps."""
    template, names = sample.template, np.array(sample.names)
    values = sample.data.values.reshape(len(names), -1, template.size)
    if np.isfinite(values.sum()):
        return np.ones(template.shape, dtype=bool), []

    def places(mask: NDArray[np.bool_]) -> str:
        return where(template, mask.reshape(template.shape))

    if (infinite := np.isinf(values).any(axis=1)).any():
        raise DataError(
            f"{listing(names[infinite.any(axis=1)])} have infinite values at {places(infinite.any(axis=0))}. "
            "Repair them, or use --exclude."
        )
    present = ~np.isnan(values).any(axis=1)
    included = present.all(axis=0) if needs_all else _held_by_most(sample, present)
    if (idle := ~present[:, included].any(axis=1)).any():
        empty = ~present.any(axis=1)
        raise DataError(
            f"No point has a value from every {sample.unit}, because of NaNs or differing labels in "
            f"{listing(names[empty if empty.any() else idle], 6)}. "
            "Give them the same channels, or leave some out with --exclude."
        )

    def lacking(mask: NDArray[np.bool_]) -> str:
        return listing(names[~present[:, mask].all(axis=1)], 6)

    notes = []
    if (nowhere := ~present.any(axis=0)).any():
        notes.append(f"Not tested, as no {sample.unit} has them: {places(nowhere)}.")
    if (partly := included & ~present.all(axis=0)).any():
        notes.append(
            f"Missing in {lacking(partly)}, and tested with the {sample.unit}s that have them: {places(partly)}."
        )
    if (rare := ~included & ~nowhere).any():
        notes.append(
            f"{WARNING_PREFIX}Not tested, as they are missing or NaN in {lacking(rare)}: {places(rare)}. "
            "Interpolate them, or use --exclude."
        )
    return included.reshape(template.shape), notes


def chance_level(sample: Sample, given: float | None) -> float:
    """What a one-sample test is against: as given, else as the variable states it. There is no default."""
    chance = sample.attrs.get("chance", sample.data.attrs.get("chance")) if given is None else given
    if chance is None:
        raise UsageError(
            f"'{sample.data.name}' states no chance level, or its values were changed after it was computed. "
            "Give --chance (in Python, chance=): its value without an effect, such as 0.5 for the AUC, or 0 for a "
            "difference."
        )
    if given is not None and sample.data.name == "score":
        values = sample.data.values[np.isfinite(sample.data.values)]
        if values.size and 0 < given < 1 and np.median(values) > 1.5:
            raise UsageError(f"The scores look like percentages, but --chance is {given:g}. Give {100 * given:g}.")
        if values.size and given > 1 and values.max() <= 1:
            raise UsageError(f"The scores are at most 1, but --chance is {given:g}. Give {given / 100:g}.")
    return float(chance)
