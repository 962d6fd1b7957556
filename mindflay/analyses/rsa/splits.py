"""One draw of the plan as weights, so that every class's fold means and drift come from a few products."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.errors import DataError
from mindflay.trials.drift import Covariates, fit_terms
from mindflay.trials.plans import Layout, Plan

_SAME_PLACE = 0.5
_BEYOND_CHANCE = 2.5
"""A correlation of the classes' places between folds, and its standard errors, from which the order counts as fixed."""


def _shares(mask: Mask) -> Floats:
    return np.asarray(mask / mask.sum(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class FoldWeights:
    """``members`` is (class, place): the design's trial at each place. ``train`` and ``test`` are (fold, class, place).

    A fold's drift is ``loadings`` (fold, class, place, term) times ``estimator`` (fold, term, class × place) times the
    trials. As in `decode`, it is fitted to the training trials beside their classes, and changes only those.
    """

    members: Indices
    train: Mask
    test: Mask
    loadings: Floats | None
    estimator: Floats | None

    @classmethod
    def of(cls, layout: Layout, members: Indices, covariates: Covariates | None) -> Self:
        by_class = np.argsort(layout.labels, kind="stable").reshape(layout.n_classes, -1)
        members, train, test = members[by_class], layout.train[:, by_class], layout.test[:, by_class]
        if covariates is None:
            return cls(members, train, test, None, None)
        fitted = train.reshape(len(train), -1)
        terms = covariates.terms(members.ravel(), round(fitted.sum(axis=1).mean()), test.reshape(fitted.shape))
        terms = np.broadcast_to(terms, (*fitted.shape, terms.shape[-1])).reshape(*train.shape, -1)
        class_means = _shares(train)[:, :, None, :] @ terms
        # Centring within the classes fits them too, without a column for each.
        _, estimator = fit_terms((terms - class_means).reshape(*fitted.shape, -1), fitted, None)
        loadings = terms - class_means.mean(axis=1, keepdims=True)
        return cls(members, train, test, loadings, estimator)

    @property
    def train_shares(self) -> Floats:
        return _shares(self.train)

    @property
    def test_shares(self) -> Floats:
        return _shares(self.test)

    def keeps_trend(self, values: Floats) -> bool:
        """Whether a trend, given for each of the design's trials, outlives the correction and is the same in the
        training and the test trials. It would then pass for a difference between classes."""
        assert self.loadings is not None and self.estimator is not None
        drawn = values[self.members]
        slopes = self.estimator @ drawn.ravel()
        corrected = drawn - np.vecdot(self.loadings, slopes[:, None, None, :])
        trained = np.vecdot(self.train_shares, corrected)
        tested = np.vecdot(self.test_shares, drawn)
        trained -= trained.mean(axis=1, keepdims=True)
        tested -= tested.mean(axis=1, keepdims=True)
        likeness = np.sum(trained * tested) / max(np.sum(tested**2), 1e-9)
        return bool(likeness > max(_SAME_PLACE, _BEYOND_CHANCE / np.sqrt(len(drawn))))


def splits_of(plan: Plan) -> list[FoldWeights]:
    """The plan's draws. An order in which drift cannot be told from the classes is refused."""
    assert plan.scheme is not None
    covariates = plan.scheme.covariates
    splits = [FoldWeights.of(draws.layout, members, covariates) for draws in plan.draws for members in draws.members]
    trends = () if covariates is None else (covariates.progress, covariates.run_progress)
    if any(splits[0].keeps_trend(trend) for trend in trends if trend is not None):
        raise DataError(
            "The classes come in the same order in every run or repetition, so neighbours would look alike through "
            "drift alone, and no correction can tell the two apart. If the trials were sorted after recording, "
            "give --groups none."
        )
    return splits
