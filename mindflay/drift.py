"""Slow drift, removed by an analysis of covariance.

The covariates are a cubic through the session, a slope through each run, and the runs' own means. They are fitted
beside the classes or the target, so an effect keeps its size: what is subtracted is T β, with β = (T̃ᵀT̃)⁻¹ T̃ᵀ X,
where T̃ is what the classes leave of the covariates T.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mindflay.timeline import Indices, progress_within

Floats = NDArray[np.float64]

_TRIALS_PER_TERM = 10
"""Interleaved classes cannot follow the drift far, so in a small sample they give up at most a tenth of it."""
_COLLINEAR = 1e-9


@dataclass(frozen=True, eq=False)
class Covariates:
    """For each trial in recording order: its ``progress`` through the session and through its run, from −1 to 1.

    ``runs`` is (trial, run), and marks the runs that get a mean of their own. ``blocked`` says that like trials
    follow each other, and ``pooled`` that the trials are those of several subjects.
    """

    progress: Floats
    run_progress: Floats | None
    runs: NDArray[np.bool_]
    blocked: bool
    pooled: bool

    @classmethod
    def of(cls, runs: Indices, values: NDArray[Any], *, blocked: bool, sessions: Indices | None = None) -> Self:
        """``values`` are the classes or the target. Pooled subjects' ``sessions`` share one cubic, and no means."""
        progress = 2 * progress_within(np.zeros_like(runs) if sessions is None else sessions) - 1
        members = runs[:, None] == np.arange(runs.max() + 1)
        # Within a run that holds one class there is nothing to correct, and its mean would take the effect with it.
        mixed = np.array([np.ptp(values[member]) > 0 for member in members.T])
        run_progress = (2 * progress_within(runs) - 1) * mixed[runs]
        has_runs = mixed.any() and not np.allclose(progress, run_progress)
        with_means = mixed & has_runs & (sessions is None)
        return cls(progress, run_progress if has_runs else None, members[:, with_means], blocked, sessions is not None)

    def without_run_means(self) -> Self:
        return replace(self, runs=self.runs[:, :0])

    def terms(self, trials: Indices, n_fitted: int, held_out: Floats | None = None) -> Floats:
        """(…, trial, term) covariates of the ``trials`` (…, trial), of which ``n_fitted`` will estimate them.

        ``held_out`` (…, 1) is the progress at the middle of the test trials. The signal may wander while they are
        recorded, so the trials after them get a mean of their own.
        """
        progress = self.progress[trials]
        smooth = [progress]
        if self.run_progress is not None:
            smooth.append(self.run_progress[trials])
        if held_out is not None:
            smooth.append(progress > held_out)
        smooth += [progress**2, progress**3]
        if not self.blocked:
            smooth = smooth[: max(1, n_fitted // _TRIALS_PER_TERM)]
        stacked = np.stack(np.broadcast_arrays(*smooth), axis=-1)
        runs = np.broadcast_to(self.runs[trials], (*stacked.shape[:-1], self.runs.shape[1]))
        return np.concatenate([stacked, runs], axis=-1, dtype=float)


def fit_terms(terms: Floats, fitted: NDArray[np.bool_], codes: Floats | None) -> tuple[Floats, Floats]:
    """``loadings`` (…, trial, term) and ``estimator`` (…, term, trial), whose product with X is its drift.

    Only the trials in the mask ``fitted`` (…, trial) are used or changed. ``codes`` (trial, column) are one-hot classes
    or a target. Without them the fit is blind to the labels, and so serves all their permutations.
    """
    mask = fitted[..., None]
    shares = mask / mask.sum(axis=-2, keepdims=True)
    loadings = (terms - shares.mT @ terms) * mask
    free = loadings
    if codes is not None:
        centred = (codes - shares.mT @ codes) * mask
        free = loadings - centred @ (np.linalg.pinv(centred, _COLLINEAR) @ loadings)
    variances, axes = np.linalg.eigh(free.mT @ free)
    usable = variances > _COLLINEAR * mask.sum(axis=-2)
    inverse = axes * (usable / np.where(usable, variances, 1))[..., None, :] @ axes.mT
    return loadings, inverse @ free.mT


def share_left(terms: Floats, fitted: NDArray[np.bool_], codes: Floats) -> Floats:
    """(…) the share of the codes' variance that the terms do not explain: what the correction leaves of the trials."""
    loadings, estimator = fit_terms(terms, fitted, None)
    mask = fitted[..., None]
    centred = (codes - (mask / mask.sum(axis=-2, keepdims=True)).mT @ codes) * mask
    residuals = centred - loadings @ (estimator @ centred)
    return np.asarray((residuals**2).sum(axis=(-2, -1)) / (centred**2).sum(axis=(-2, -1)))


def one_hot(labels: Indices) -> Floats:
    """(trial, class)."""
    return np.asarray(labels[:, None] == np.arange(labels.max() + 1), dtype=float)
