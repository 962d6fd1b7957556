"""From a `Sample` to the design that tests it."""

import numpy as np
from numpy.typing import NDArray

from mindflay.stats import designs
from mindflay.stats.sample import Sample, flattened
from mindflay.stats.scale import Floats
from mindflay.stats.unequal_variances import allowing_unequal_variances


def linear_design(
    sample: Sample, design: str, values: Floats, chance: Floats | float, tail: str
) -> designs.LinearDesign:
    """``values`` are (subject[, level], point)."""
    if design == "one-sample":
        return designs.one_sample(values, chance, tail)
    if design == "paired":
        return designs.one_sample(values[:, 0], values[:, 1], tail)
    if design == "within":
        return designs.within_subjects(values)
    if design == "correlation":
        return designs.correlation(values, sample.data["covariate"].values, tail)
    groups = np.array([sample.groups.index(name) for name in sample.data["group"].values])
    return designs.between_groups(values, groups, tail, as_f=design == "between")


def _without_gaps(values: Floats, design: str, chance: float) -> Floats:
    """Give what is missing no deviation from the null hypothesis, so that it counts for neither side.

    Zero stays zero under sign flips and shuffles of a subject's conditions, which therefore stay exact.
    """
    if not np.isnan(values.sum()):
        return values
    missing = np.isnan(values)
    if design in ("paired", "within"):
        return np.where(missing.any(axis=1, keepdims=True), 0.0, values)
    return np.where(missing, chance if design == "one-sample" else np.nanmean(values, axis=0), values)


def sample_design(
    sample: Sample, name: str, included: NDArray[np.bool_], chance: float, tail: str, equal_variances: bool
) -> designs.LinearDesign:
    values = _without_gaps(flattened(sample.data, included), name, chance)
    design = linear_design(sample, name, values, chance * included.ravel(), tail)
    return design if equal_variances else allowing_unequal_variances(design, tail)
