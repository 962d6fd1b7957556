"""The one linear model: each subject's contrasts of conditions, regressed on the design between subjects.

With C an orthonormal basis of what only the term explains, and r the residuals of the whole model,

    F = df / df_effect · ‖Cᵀy‖² / Σᵢ wᵢ ‖rᵢ‖².

With w = 1 this is the usual F, or t². Welch's weights give each group its own variance instead. The null refits the
model to the residuals e of the model without the term, either with their signs flipped subject by subject (a wild
bootstrap) or shuffled (Freedman–Lane). Neither changes Σ wᵢ ‖eᵢ‖², so each point is scaled to make that 1. Numerator
plus denominator is then 1 + Σₖ λₖ (uₖᵀy)² over a few directions uₖ, and a batch of permutations is one matrix product.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import factorial, prod
from typing import Any, Self

import numpy as np

from mindflay.analyses.group.arrangements import Arrangements, BetweenUnits, WithinUnits
from mindflay.analyses.group.designs import PointTest, Schedule, directed, divisors, lengths_of
from mindflay.analyses.group.scale import MAX_SQUARE, Scale
from mindflay.compute.arrays import Floats, Indices, Mask

_TINY = 1 - MAX_SQUARE
_NEGLIGIBLE = 1e-9
_CACHED_VALUES = 2**19
_VARIANCE_STEPS = 8
_VARIANCE_FLOOR = 0.02
"""Share of the mean variance that each subject is given, so that none gets all the weight by a chance fit."""


def _inverse(predictors: Floats) -> Floats:
    """The pseudo-inverse, whatever the units of the columns."""
    lengths = np.linalg.norm(predictors, axis=0)
    lengths[lengths == 0] = 1
    return np.asarray(np.linalg.pinv(predictors / lengths) / lengths[:, None])


@dataclass(frozen=True, eq=False)
class TermModel:
    """``predictors`` (subject, column) begin with the intercept, and ``tested`` marks the term's columns.

    ``groups`` number the cells of the term's own factors between subjects, each of which has its own variance.
    ``contrasts`` (condition, contrast) are orthogonal, and of one length.
    """

    predictors: Floats
    tested: Mask
    groups: Indices
    contrasts: Floats

    @cached_property
    def span(self) -> Floats:
        return np.linalg.qr(self.predictors).Q

    @cached_property
    def estimator(self) -> Floats:
        """(tested column, subject): the weights that give the term's coefficients."""
        return _inverse(self.predictors)[self.tested]

    @cached_property
    def own_span(self) -> Floats:
        """(subject, tested column): C, signed like the coefficients."""
        basis, triangle = np.linalg.qr(self.estimator.T)
        return np.asarray(basis * np.sign(triangle.diagonal()))

    @cached_property
    def freedom(self) -> Floats:
        """Each subject's share of the residual degrees of freedom: 1 less its leverage."""
        return np.asarray(np.maximum(1 - np.square(self.span).sum(axis=1), _TINY))

    def take(self, rows: Any) -> Self:
        return replace(self, predictors=self.predictors[rows], groups=self.groups[rows])

    def contrasted(self, values: Floats) -> Floats:
        """(subject, condition, point) → (subject, contrast, point)."""
        return values if len(self.contrasts) == 1 else self.contrasts.T @ values

    def residuals(self, values: Floats) -> Floats:
        """What the whole model leaves of (subject, …) values."""
        return values - np.tensordot(self.span, np.tensordot(self.span.T, values, 1), 1)

    def component(self, values: Floats) -> Floats:
        """The term's part of (subject, condition, point) values."""
        coefficients = np.tensordot(self.estimator, self.contrasted(values), 1)
        by_condition = np.linalg.pinv(self.contrasts).T @ coefficients
        return np.tensordot(self.predictors[:, self.tested], by_condition, 1)

    def coefficient(self, values: Floats) -> Floats:
        """(point) estimate of a term of one degree of freedom, among the subjects that have each point."""
        contrasted = self.contrasted(values)
        estimate = np.full(values.shape[-1], np.nan)
        for rows, points in _patterns(contrasted):
            estimate[points] = self.take(rows).estimator[0] @ contrasted[rows, 0][:, points]
        return estimate

    def welch_weights(self) -> Floats:
        """w, such that Σ wᵢ ‖rᵢ‖² / df estimates the variance of the term from each group's own residuals."""
        influence = np.bincount(self.groups, np.square(self.own_span).mean(axis=1))
        df = np.bincount(self.groups, self.freedom)
        return np.asarray((df.sum() * influence / df)[self.groups])


def _patterns(values: Floats) -> Iterator[tuple[Any, Any]]:
    """Each set of subjects that has some points of (subject, contrast, point) values, and those points."""
    if not np.isnan(values.sum()):
        yield slice(None), slice(None)
        return
    present = np.asarray(~np.isnan(values).any(axis=1))
    _, firsts, pattern_of = np.unique(np.packbits(present, axis=0), axis=1, return_index=True, return_inverse=True)
    for pattern, first in enumerate(firsts):
        if present[:, first].any():
            yield present[:, first], np.flatnonzero(pattern_of == pattern)


def _restricted(values: Floats, others: Floats, precisions: Floats) -> Floats:
    """Residuals of a weighted fit of the ``others`` columns. A missing value deviates from the null by zero."""
    if not others.shape[1] and not np.isnan(values.sum()):
        return values
    residuals = np.zeros_like(values)
    for rows, points in _patterns(values):
        own = values[rows][..., points]
        roots = np.sqrt(precisions[rows])
        estimator = _inverse(others[rows] * roots[:, None]) * roots
        own = own - np.tensordot(others[rows], np.tensordot(estimator, own, 1), 1)
        if isinstance(rows, slice):
            return np.asarray(own)
        residuals[np.ix_(rows, range(values.shape[1]), points)] = own
    return residuals


def _precisions(values: Floats, model: TermModel) -> Floats:
    """Each subject's inverse variance over the whole map, as a log-linear function of the predictors.

    An unweighted fit would let noisy subjects pull it their way, and so hand their noise on to the others' residuals.
    """
    residuals = _restricted(values, model.predictors, np.ones(len(values)))
    residuals /= divisors(lengths_of(residuals), lengths_of(np.nan_to_num(values)))
    variances = np.square(residuals).sum(axis=(1, 2)) / model.freedom
    variances = variances / (variances.mean() or 1) + _VARIANCE_FLOOR
    logs = np.zeros(len(values))
    for _ in range(_VARIANCE_STEPS):  # Fisher scoring of a gamma regression, in short steps.
        step = model.span @ (model.span.T @ (variances * np.exp(-logs) - 1))
        logs += step / max(1, np.abs(step).max())
    return np.asarray(np.exp(-logs))


def _corrections(model: TermModel, weights: Floats, is_centred: bool) -> tuple[Floats, Floats]:
    """λ and u (subject, k): the eigenpairs of CCᵀ + MWM − W, where M makes residuals.

    Shuffled residuals stay centred, so the intercept then needs no direction.
    """
    frame = np.linalg.qr(np.hstack([model.span, weights[:, None] * model.span])).Q
    left = model.residuals(frame)
    own = model.own_span.T @ frame
    form = own.T @ own + left.T @ (weights[:, None] * left) - frame.T @ (weights[:, None] * frame)
    if is_centred:
        form += np.outer(frame.sum(axis=0), frame.mean(axis=0))
    sizes, axes = np.linalg.eigh(form)
    kept = np.abs(sizes) > _NEGLIGIBLE
    return sizes[kept], frame @ axes[:, kept]


def _relabellings(model: TermModel, is_symmetric: bool) -> tuple[Indices, BetweenUnits, int]:
    """The subjects in order of their predictors, the ways to shuffle them, and how many ways give one same test."""
    _, labels, counts = np.unique(model.predictors, axis=0, return_inverse=True, return_counts=True)
    order = np.argsort(labels, kind="stable")
    shuffles = BetweenUnits(tuple(counts.tolist()))
    if not (is_symmetric and model.tested[1:].all()):
        return order, shuffles, 1
    if len(counts) == len(model.tested):  # Groups of one size can swap.
        return order, shuffles, prod(map(factorial, Counter(shuffles.sizes).values()))
    covariate = model.predictors[order, 1]
    is_mirrored = np.allclose(covariate, -covariate[::-1], rtol=0, atol=_NEGLIGIBLE * np.ptp(covariate))
    return order, shuffles, 2 if is_mirrored else 1


class LinearTest(PointTest):
    """One term at each point of (subject, condition, point) ``values``, which may hold NaN and are overwritten.

    ``chance`` (point) is subtracted first. The statistic is t for one degree of freedom, unless ``as_f``.
    """

    def __init__(
        self,
        values: Floats,
        model: TermModel,
        tail: str,
        *,
        chance: Floats | float = 0.0,
        equal_variances: bool = False,
        as_f: bool = False,
    ) -> None:
        n_subjects, n_columns = model.predictors.shape
        n_contrasts = model.contrasts.shape[1]
        df_effect = int(model.tested.sum()) * n_contrasts
        name = "F" if as_f or df_effect > 1 else "t"
        self.is_welch = not equal_variances and bool(model.groups.any())
        self.scale = Scale(name, (n_subjects - n_columns) * n_contrasts, df_effect, self.is_welch)
        self.is_wild = not equal_variances and (n_columns > 1 or n_contrasts > 1)
        order = self._choose_arrangements(model, name == "F" or tail == "two-sided", equal_variances)
        self.model = model = model.take(order)
        raw_lengths = lengths_of(np.nan_to_num(values) if np.isnan(values.sum()) else values)
        values -= chance
        values = model.contrasted(values)[order]

        precisions = _precisions(values, model) if self.is_wild and n_columns > 1 else np.ones(n_subjects)
        residuals = _restricted(values, model.predictors[:, ~model.tested], precisions)
        self._weights = model.welch_weights() if self.is_welch else np.ones(n_subjects)
        lengths = np.sqrt(np.einsum("s,scp,scp->p", self._weights, residuals, residuals))
        residuals /= divisors(lengths, raw_lengths)
        self._lengths = lengths
        self.basis = residuals.reshape(n_subjects * n_contrasts, -1)

        sizes, directions = _corrections(model, self._weights, isinstance(self._arrangements, BetweenUnits))
        self._sizes = np.repeat(sizes, n_contrasts)
        by_subject = np.hstack([model.own_span, directions]).T
        self._directions = np.kron(by_subject, np.eye(n_contrasts)).reshape(-1, n_subjects, n_contrasts)
        self.observed = self._strengths(self._directions[None], self.basis)[0]
        self.effect_name = self._effect_name()

    def _choose_arrangements(self, model: TermModel, is_symmetric: bool, equal_variances: bool) -> Indices | slice:
        """Signs are flipped, unless variances are equal and there are labels to shuffle. Gives the subjects' order."""
        n_subjects, n_columns = model.predictors.shape
        self._arrangements: Arrangements = WithinUnits(n_subjects, 2, is_symmetric)
        self._finest_p = 0.0
        if not model.tested[0]:
            order, shuffles, ties = _relabellings(model, is_symmetric)
            # The bootstrap is approximate, and may claim no more than an exact test of these labels could.
            self._finest_p = ties / shuffles.count
            if equal_variances:
                self._arrangements = shuffles
                return order
        n_levels = model.contrasts.shape[1] + 1
        has_one_factor = len(np.unique(model.contrasts.round(9), axis=0)) == n_levels
        if equal_variances and n_columns == 1 and n_levels > 2 and has_one_factor:
            self._arrangements = WithinUnits(n_subjects, n_levels, symmetric=True)
        return slice(None)

    def _effect_name(self) -> str:
        model = self.model
        is_alone = not model.tested[0] and model.tested[1:].all()
        if self.scale.name == "F":
            return "η²" if is_alone and (model.contrasts > 0).all() else "partial η²"
        if len(np.unique(model.predictors[:, model.tested])) <= 2 and (model.tested[0] or model.groups.any()):
            return "Cohen's d"
        return "Pearson's r" if is_alone else "partial r"

    def _strengths(self, directions: Floats, basis: Floats) -> Floats:
        """(permutation, direction, subject, contrast) directions → (permutation, point) strengths."""
        n_maps, n_directions = directions.shape[:2]
        rows = directions.reshape(n_maps * n_directions, -1).astype(basis.dtype)
        if n_directions == 1:
            strengths = rows @ basis
            return np.abs(strengths, out=strengths) if self.scale.name == "F" else strengths
        from mindflay.analyses.group.kernels import studentise

        strengths = np.empty((n_maps, basis.shape[1]), basis.dtype)
        sizes = self._sizes.astype(basis.dtype)
        width = max(256, _CACHED_VALUES // len(rows))
        for start in range(0, basis.shape[1], width):
            parts = (rows @ basis[:, start : start + width]).reshape(n_maps, n_directions, -1)
            studentise(parts, sizes, self.scale.name == "t", strengths, start)
        return strengths

    def schedule(self, permutations: int, seed: int) -> Schedule:
        count = self._arrangements.count
        size = min(count, permutations)
        return Schedule(size, size == count, max(self._finest_p, 1 / size), seed)

    def permuted(self, basis: Floats, schedule: Schedule, numbers: range, sign: int) -> Floats:
        if schedule.exhaustive:
            arranged = self._arrangements.listed(np.array(numbers))
        else:
            arranged = self._arrangements.drawn(len(numbers), np.random.default_rng([schedule.seed, numbers.start]))
        return self._strengths(self._arrangements.applied(sign * self._directions, arranged), basis)

    def _by_subject(self, points: Any) -> Floats:
        """(subject, contrast, point) columns of the basis."""
        return self.basis.reshape(*self._directions.shape[1:], -1)[..., points]

    def normal_p(self, points: Any, tail: str) -> Floats:
        """p for normal errors of one variance."""
        strength = directed(self.observed[points], tail)
        return self._tail_area(self.scale, np.sign(strength) * self.scale.height(strength), tail)

    @staticmethod
    def _tail_area(scale: Scale, statistic: Floats, tail: str) -> Floats:
        return scale.upper_tail(statistic) * (2 if tail == "two-sided" and scale.name == "t" else 1)

    def _sandwich_p(self, points: Indices, tail: str) -> Floats:
        """p of F = ‖Cᵀy‖² / Σᵢ ‖Cᵢ‖² ‖rᵢ‖² / (1 − hᵢ), with Satterthwaite's degrees of freedom pooled over points."""
        model = self.model
        values = self._by_subject(points)
        scaled_span = model.own_span / np.sqrt(model.freedom)[:, None]
        parts = scaled_span[:, :, None, None] * model.residuals(values)[:, None]
        parts = parts.reshape(len(values), -1, len(points))
        covariances = parts @ parts.mT + _TINY**2 * np.eye(parts.shape[1])
        shares = np.linalg.trace(covariances)
        df_effect = shares.sum() ** 2 / np.square(covariances.sum(axis=0)).sum()
        df = max(1.0, df_effect * shares.sum() ** 2 / (shares**2 / model.freedom).sum())
        explained = lengths_of(np.tensordot(model.own_span.T, values, 1))
        ratio = explained**2 / (lengths_of(parts) ** 2 + _TINY)
        statistic = ratio if self.scale.name == "F" else np.copysign(ratio**0.5, directed(self.observed[points], tail))
        return self._tail_area(Scale(self.scale.name, df, df_effect), statistic, tail)

    def pointwise_p(self, points: Indices, tail: str) -> Floats:
        p = self.normal_p(points, tail)
        if self.is_wild and len(points):
            p = np.maximum(p, self._sandwich_p(points, tail))
        # Observations without any spread are discrete, and the normal theory would claim far too much for them.
        finest = max(self._finest_p, 1 / self._arrangements.count)
        return np.where(self.observed[points] ** 2 < MAX_SQUARE, p, np.maximum(p, finest))

    def effect_sizes(self, points: Indices, starts: Indices) -> Floats:
        sums = np.add.reduceat(self._by_subject(points) * self._lengths[points], starts, axis=-1)
        explained = np.tensordot(self.model.own_span.T, sums, 1)
        total = np.hypot(lengths_of(explained), lengths_of(self.model.residuals(sums)))
        total = divisors(total, total)
        if self.scale.name == "F":
            return np.asarray((lengths_of(explained) / total) ** 2)
        partial_r = explained[0, 0] / total
        if self.effect_name != "Cohen's d":
            return np.asarray(partial_r)
        return np.asarray(np.sign(partial_r) * self.scale.height(partial_r) * np.linalg.norm(self.model.estimator))

    def _errors(self) -> tuple[Floats, Floats]:
        """(point) standard error of the coefficient, and Satterthwaite's degrees of freedom."""
        model = self.model
        groups = model.groups if self.is_welch else np.zeros_like(model.groups)
        members = groups == np.arange(groups.max() + 1)[:, None]
        squares = (members * self._weights) @ np.square(model.residuals(self._by_subject(slice(None))[:, 0]))
        total = squares.sum(axis=0)
        df = (total**2 + _TINY**4) / ((1 / (members @ model.freedom)) @ squares**2 + _TINY**4)
        return np.sqrt(total / self.scale.df) * self._lengths * np.linalg.norm(model.estimator), df

    def margins(self, confidence: float) -> Floats:
        """(point) half-width of the coefficient's interval."""
        from scipy.special import stdtrit

        errors, df = self._errors()
        return np.asarray(stdtrit(df, (1 + confidence) / 2) * errors)

    def least_p(self, tail: str) -> float:
        """Welch's p for a map of one point, whose own noise steers the bootstrap and makes it lenient; else 0."""
        if not self.is_wild or self.observed.size > 1 or len(self.model.tested) == 1:
            return 0.0
        if self.scale.name == "F":
            return float(self.pointwise_p(np.zeros(1, np.intp), tail)[0])
        strength = directed(self.observed, tail)
        statistic = np.sign(strength) * self.scale.height(strength)
        return float(self._tail_area(Scale("t", self._errors()[1][0]), statistic, tail)[0])
