"""From a `Sample` to the design that tests it."""

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.group import designs
from mindflay.analyses.group.sample import Sample, flattened
from mindflay.analyses.group.unequal_variances import allowing_unequal_variances
from mindflay.compute.arrays import Floats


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


def plain_p(sample: Sample, design: str, values: Floats) -> Floats:
    """(…map) two-sided p of a comparison of other (subject[, level], …map) values, for normal errors."""
    n_leading = 1 + bool(sample.levels)
    built = linear_design(sample, design, values.reshape(*values.shape[:n_leading], -1), 0.0, "two-sided")
    n_tails = 1 if built.scale.name == "F" else 2
    return n_tails * built.scale.upper_tail(built.scale.height(built.observed)).reshape(values.shape[n_leading:])


def fitted(sample: Sample, values: Floats) -> Floats:
    """The part of (subject[, level], …map) values that goes with the conditions, the groups or the covariate."""
    if sample.levels:
        return np.broadcast_to(values.mean(axis=0), values.shape)
    if sample.covariate:
        covariate = sample.data["covariate"].values
        predictors = np.column_stack([np.ones(len(values)), covariate - covariate.mean()])
    else:
        predictors = 1.0 * (sample.data["group"].values[:, None] == np.array(sample.groups, dtype=object))
    return np.tensordot(predictors @ np.linalg.pinv(predictors), values, 1)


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
