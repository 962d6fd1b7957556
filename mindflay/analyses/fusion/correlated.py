"""Spatial filters whose outputs correlate between subjects: correlated components and multiway CCA.

Each subject's samples are (sensor, time). Both models need only the sums of products of the subjects' stacked
samples, which add up over stretches of time.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np
from scipy import linalg

from mindflay.compute.arrays import Floats

N_PARTS = 5
"""Consecutive parts of the recording. Each but the first is scored by filters from the parts before it."""

_SHRINKAGE = 0.1
"""Of the covariance within subjects, towards the identity. It also covers a rank lost to referencing or ICA."""
_MOST_AXES = 40
"""Principal axes of each subject that multiway CCA keeps."""


class Solver(Protocol):
    def __call__(self, parts: Sequence[Sequence[Floats]], n_components: int) -> list[list[Floats]]:
        """For (part, subject) samples, each subject's (sensor, component) filters from the first 1, 2, … parts."""


def _leading_axes(matrix: Floats, n_axes: int, metric: Floats | None = None) -> tuple[Floats, Floats]:
    """The largest eigenvalues, falling, and their vectors as columns."""
    size = len(matrix)
    values, vectors = linalg.eigh(matrix, metric, subset_by_index=(max(0, size - n_axes), size - 1))
    return values[::-1], vectors[:, ::-1]


def _products(samples: Floats) -> Floats:
    return np.asarray(samples @ samples.T, dtype=np.float64)


def _shrunk(covariance: Floats) -> Floats:
    mean_variance = np.trace(covariance) / len(covariance)
    return (1 - _SHRINKAGE) * covariance + _SHRINKAGE * mean_variance * np.eye(len(covariance))


def corrca(parts: Sequence[Sequence[Floats]], n_components: int) -> list[list[Floats]]:
    """One filter w for all subjects maximises wᵀR_b w / wᵀR_w w (Parra et al., 2019).

    R_w sums each subject's own covariance, and R_b the covariances between different subjects.
    """
    within = accumulate(np.sum([_products(samples) for samples in part], axis=0) for part in parts)
    total = accumulate(_products(np.sum(part, axis=0)) for part in parts)
    filters = []
    for own, of_sum in zip(within, total, strict=True):
        _, shared = _leading_axes(of_sum - own, n_components, _shrunk(own))
        filters.append([shared] * len(parts[0]))
    return filters


def _whitener(covariance: Floats) -> Floats:
    """(sensor, axis)."""
    variances, axes = _leading_axes(_shrunk(covariance), _MOST_AXES)
    return np.asarray(axes / np.sqrt(variances))


def mcca(parts: Sequence[Sequence[Floats]], n_components: int) -> list[list[Floats]]:
    """Each subject is whitened, and the principal axes of all of them stacked give each its own filters
    (de Cheveigné et al., 2019)."""
    filters = []
    by_subject = list(zip(*parts, strict=True))
    covariances = zip(*(accumulate(map(_products, own)) for own in by_subject), strict=True)
    for n_parts, so_far in enumerate(covariances, 1):
        whiteners = [_whitener(covariance) for covariance in so_far]
        joint = np.sum([_products(np.vstack(_filtered(part, whiteners))) for part in parts[:n_parts]], axis=0)
        # What a subject shares with itself would favour those with the strongest axes.
        bounds = np.cumsum([0, *(whitener.shape[1] for whitener in whiteners)])
        for start, stop in pairwise(bounds):
            joint[start:stop, start:stop] = 0
        _, axes = _leading_axes(joint, n_components)
        shares = np.split(axes, bounds[1:-1])
        filters.append([whitener @ share for whitener, share in zip(whiteners, shares, strict=True)])
    return filters


SOLVERS: dict[str, Solver] = {"corrca": corrca, "mcca": mcca}


def _filtered(part: Sequence[Floats], filters: Sequence[Floats]) -> list[Floats]:
    return [own.T.astype(samples.dtype) @ samples for samples, own in zip(part, filters, strict=True)]


def _unit_length(courses: Floats) -> Floats:
    lengths = np.linalg.norm(courses, axis=-1, keepdims=True)
    return np.asarray(courses / np.where(lengths > 0, lengths, 1))


def unit_courses(part: Sequence[Floats], filters: Sequence[Floats]) -> Floats:
    """(subject, component, time) outputs of unit length."""
    return _unit_length(np.stack(_filtered(part, filters)))


def with_others(courses: Floats) -> Floats:
    """(subject, component) correlation of each subject's centred unit course with the mean of the others'."""
    total = courses.sum(axis=0)
    with_total = np.einsum("sct,ct->sc", courses, total)
    own = np.einsum("sct,sct->sc", courses, courses)
    others_squared = np.einsum("ct,ct->c", total, total) - 2 * with_total + own
    return np.asarray((with_total - own) / np.sqrt(np.maximum(others_squared, 1e-12)))


def shifted(courses: Floats, rng: np.random.Generator) -> Floats:
    """Each subject's courses, moved in a circle by its own random number of samples."""
    shifts = rng.integers(courses.shape[2], size=len(courses))
    return np.stack([np.roll(own, shift, axis=1) for own, shift in zip(courses, shifts, strict=True)])


def detrended_parts(samples: Floats) -> list[Floats]:
    """The `N_PARTS` parts of (sensor, time) samples, each less its mean and slope, which no stimulus need cause."""
    parts = []
    for part in np.array_split(samples, N_PARTS, axis=1):
        ramp = _unit_length(np.linspace(-1, 1, part.shape[1]))
        centred = part - part.mean(axis=1, keepdims=True)
        parts.append((centred - np.outer(centred @ ramp, ramp)).astype(np.float32))
    return parts
