"""Keep slow drift from passing for an effect when the labels or the target change slowly too.

A model learns contrasts A X of its training trials, and is scored by the same contrasts T X of its test trials. If
the noise has covariance K between trials, the two agree by ⟨A, T K⟩ without any effect, whichever trials are held
out. So each fold's A is moved, by the least Δ that leaves a real effect as it is, until that sum is 0 for every K in
a family of slow processes. For two classes, this is an analysis of covariance with the rows T K as covariates.

Δ depends on the labels and the order of the trials alone. No test sample enters it, and none is changed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mindflay.decoding.flooring import Indices
from mindflay.sequences import follows_ramps

if TYPE_CHECKING:
    from mindflay.decoding.plans import Draws

Floats = NDArray[np.float64]

_RIDGE = 1e-6
"""Keeps Δ small where two processes differ too little to matter."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """For each trial of a design, its place in the recording order, and the share of its run that lies before it."""

    places: Indices
    progress: Floats

    @property
    def _ramps(self) -> Floats:
        """(2, trial) steady trends of about unit variance: through the session, and through each run."""
        return np.asarray(np.sqrt(12) * (np.stack([self.places / len(self.places), self.progress]) - 0.5))

    def has_trend(self, predictors: Floats, trials: Indices) -> bool:
        """Whether, among ``trials``, (trial, column) values rise or fall far beyond chance."""
        return follows_ramps(predictors[trials], self._ramps.T[trials])

    def trend(self, values: Floats) -> Floats:
        """The least-squares fit to (trial,) values of a parabola through the session plus one through each run."""
        basis = np.vstack([np.ones(len(values)), self._ramps, self._ramps**2]).T
        return np.asarray(basis @ np.linalg.lstsq(basis, values, rcond=1e-9)[0])

    @cached_property
    def _spectra(self) -> NDArray[np.complex128]:
        """(process, frequency) of rough and of smooth drift, on scales from the session down to a few trials."""
        n = len(self.places)
        lags = np.abs(np.fft.fftfreq(2 * n, 1 / (2 * n)))
        scales = n / 4.0 ** np.arange(max(2, int(np.log(n / 2) / np.log(4)) + 1))[:, None]
        return np.fft.rfft(np.vstack([np.exp(-lags / scales), np.exp(-((lags / scales[1:3]) ** 2) / 2)]))

    def _echoes(self, contrasts: Floats, tested: Indices, trained: Indices) -> Floats:
        """T K as (…, process, column, training trial), for (…, column, test trial) contrasts T."""
        n, ramps = len(self.places), self._ramps
        laid_out = np.zeros((*contrasts.shape[:-1], 2 * n))
        np.add.at(laid_out.T, self.places[tested], contrasts.T)
        waves = np.fft.irfft(np.fft.rfft(laid_out)[..., None, :, :] * self._spectra[:, None])
        slopes = (contrasts @ ramps[:, tested].T).mT[..., None] * ramps[:, None, trained]
        return np.concatenate([waves[..., self.places[trained]], slopes], axis=-3)

    def correction(
        self, codes: NDArray[Any], trials: Indices, train: NDArray[np.bool_], test: NDArray[np.bool_]
    ) -> tuple[Floats, Floats]:
        """The centred training codes Y as (…, training trial, column), and Δ as (…, column, training trial).

        ``codes`` is (…, trial, column): one-hot labels, or a target. ``train`` and ``test`` are masks of ``trials``.
        """
        y, y_test = (side - side.mean(axis=-2, keepdims=True) for side in (codes[..., train, :], codes[..., test, :]))
        learnt, scored = np.linalg.pinv(y, 1e-9), np.linalg.pinv(y_test, 1e-9)
        size = np.linalg.norm(scored, axis=(-2, -1), keepdims=True) * np.sqrt(test.sum() * train.sum())
        echoes = self._echoes(scored / np.where(size > 0, size, 1), trials[test], trials[train])
        echoes -= echoes.mean(axis=-1, keepdims=True)
        biases = np.einsum("...pct,...ct->...p", echoes, learnt)
        free = echoes - echoes @ y[..., None, :, :] @ learnt[..., None, :, :]
        flat = free.reshape(*biases.shape, -1)
        weights = np.linalg.solve(flat @ flat.mT + _RIDGE * np.eye(biases.shape[-1]), biases[..., None])
        return y, -(weights.mT @ flat).reshape(learnt.shape)


def corrected_samples(drift: Timeline, draws: "Draws", fold: int) -> tuple[Floats, Floats]:
    """(draw, observation, column) U and (draw, column, trial) Δ such that X + U Δ X trains the fold.

    The class means, or the slope on a target, move by Δ X, which is also taken out of the residuals.
    """
    layout = draws.layout
    owners = np.arange(len(layout.labels)) if layout.owners is None else layout.owners
    codes = np.eye(layout.n_classes)[layout.labels] if layout.targets is None else layout.targets[:, None]
    train, test = layout.train[fold, owners], layout.test[fold, owners]
    loadings = np.zeros((len(draws.members), *codes.shape))
    mixtures = np.zeros((len(draws.members), codes.shape[1], len(drift.places)))
    for trials, loading, mixture in zip(draws.members, loadings, mixtures, strict=True):
        y, delta = drift.correction(codes[owners], trials, train, test)
        mixture[:, trials[train]] = delta
        np.add.at(loading, owners[train], y - np.linalg.pinv(delta, 1e-6))
    return loadings / np.bincount(owners)[:, None], mixtures


def corrected_targets(drift: Timeline, draws: "Draws", fold: int, targets: Floats) -> Floats:
    """(row, observation) targets whose slopes move by Δ X too, so that all rows can share the samples."""
    train, corrected = draws.layout.train[fold], targets.copy()
    y, delta = drift.correction(targets[..., None], draws.members[0], train, draws.layout.test[fold])
    corrected[:, train] += (y.mT @ y @ delta)[:, 0]
    return corrected
