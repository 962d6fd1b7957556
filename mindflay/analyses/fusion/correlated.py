"""Spatial filters whose outputs correlate between subjects: correlated components and multiway CCA.

Each subject's samples are (sensor, time). Both models need only the sums of products of the subjects' stacked
samples, which add up over stretches of time.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np
from scipy import linalg

from mindflay.compute.arrays import Floats, Indices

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
    return np.asarray((1 - _SHRINKAGE) * covariance + _SHRINKAGE * mean_variance * np.eye(len(covariance)))


def corrca(parts: Sequence[Sequence[Floats]], n_components: int) -> list[list[Floats]]:
    """One filter w for all subjects maximises wᵀR_b w / wᵀR_w w (Parra et al., 2019).

    R_w sums each subject's own covariance, and R_b the covariances between different subjects.
    """
    within = accumulate(np.sum([_products(samples) for samples in part], axis=0) for part in parts)
    total = accumulate(_products(np.sum(part, axis=0)) for part in parts)
    filters: list[list[Floats]] = []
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
    filters: list[list[Floats]] = []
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


def outputs(samples: Sequence[Floats], filters: Sequence[Floats]) -> Floats:
    """(subject, component, time)."""
    return np.stack(_filtered(samples, filters))


def _detrended(samples: Floats) -> Floats:
    """Less the mean and the slope along the last axis, which no stimulus need cause."""
    ramp = _unit_length(np.linspace(-1, 1, samples.shape[-1], dtype=samples.dtype))
    centred = samples - samples.mean(axis=-1, keepdims=True)
    return np.asarray(centred - (centred @ ramp)[..., None] * ramp)


def part_places(n_times: int) -> list[Indices]:
    return np.array_split(np.arange(n_times), N_PARTS)


def detrended_parts(samples: Floats) -> list[Floats]:
    """The parts of (sensor, time) samples."""
    return [_detrended(samples[:, places]) for places in part_places(samples.shape[1])]


def with_others(courses: Floats, places: Indices, shifts: Indices) -> Floats:
    """(subject, component) correlation of each subject's course with the mean of the others', at ``places``.

    Each subject's whole course is first moved in a circle by its entry of ``shifts``. The part is detrended afterwards,
    since that shapes slow noise alike in all subjects, and must do so under the null too.
    """
    moved = [own.take(places + shift, axis=1, mode="wrap") for own, shift in zip(courses, shifts, strict=True)]
    units = _unit_length(_detrended(np.stack(moved)))
    total = units.sum(axis=0)
    with_total = np.einsum("sct,ct->sc", units, total)
    own = np.einsum("sct,sct->sc", units, units)
    others_squared = np.einsum("ct,ct->c", total, total) - 2 * with_total + own
    return np.asarray((with_total - own) / np.sqrt(np.maximum(others_squared, 1e-12)), dtype=float)
