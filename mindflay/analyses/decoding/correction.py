"""The correction for drift of each draw and fold. It is fitted to the training trials, and changes only those."""

from dataclasses import dataclass

import numpy as np

from mindflay.analyses.decoding.features import Features
from mindflay.compute.arrays import Array, Floats, Mask
from mindflay.compute.solvers.training import Drift
from mindflay.trials.drift import Covariates, fit_terms, one_hot, share_left
from mindflay.trials.plans import Draws


def _by_trial(covariates: Covariates, draws: Draws) -> tuple[Floats, Mask, Floats]:
    """The (draw, fold, place, term) terms, the (fold, place) training mask and the (place, column) codes."""
    layout = draws.layout
    owners = np.arange(len(layout.labels)) if layout.owners is None else layout.owners
    train, test = layout.train[:, owners], layout.test[:, owners]
    codes = one_hot(layout.labels) if layout.targets is None else layout.targets[:, None]
    n_trained = round(train.sum(axis=1).mean())
    return covariates.terms(draws.members[:, None], n_trained, test if test.any() else None), train, codes[owners]


def training_share_left(covariates: Covariates, draws: Draws) -> float:
    """The share of the training trials' worth that the correction leaves, in the first draw."""
    return float(share_left(*_by_trial(covariates, draws.part(slice(1)))).mean())


@dataclass(frozen=True)
class Correction:
    """``loadings`` is (draw, fold, term, observation), and ``estimator`` (draw, fold, term, place)."""

    loadings: Floats
    estimator: Floats

    @classmethod
    def of(cls, covariates: Covariates, draws: Draws, *, blind: bool) -> "Correction":
        """A ``blind`` correction does not use the labels."""
        terms, train, codes = _by_trial(covariates, draws)
        loadings, estimator = fit_terms(terms, train, None if blind else codes)
        if (owners := draws.layout.owners) is None:
            return cls(loadings.mT, estimator)
        return cls(loadings.mT @ (one_hot(owners) / np.bincount(owners)), estimator)

    def drift(self, features: Features, steps: range, draws: Draws, x: Array) -> Drift:
        """The drift in the observations ``x`` (step, draw, observation, feature) of these ``steps`` and ``draws``."""
        arrays, xp = features.arrays, features.arrays.xp
        n_draws, n_folds, n_terms, n_places = self.estimator.shape
        weights = self.estimator.reshape(n_draws, -1, n_places)
        if draws.layout.owners is None:
            courses = xp.astype(arrays.asarray(weights), x.dtype) @ x
        else:  # Drift is estimated from the single trials, which averages no longer show.
            by_trial = np.zeros((*weights.shape[:2], features.samples.shape[1]))
            np.put_along_axis(by_trial, draws.members[:, None], weights, axis=2)
            courses = features.mix(steps, by_trial)
        loadings = xp.astype(arrays.asarray(np.ascontiguousarray(self.loadings)), x.dtype)
        if n_draws > 1:
            loadings = xp.tile(loadings, (len(steps), 1, 1, 1))
        return Drift(loadings, xp.reshape(courses, (-1, n_folds, n_terms, x.shape[3])))
