"""Designs: how observations (observation, point) give a map of strengths, as observed and as permuted.

Each point's observations are centred as the null hypothesis allows and scaled to unit length, which no
permutation changes. A permutation is then a set of orthonormal weights, and the strength is the length of the
projection on them. So a batch of permutations is one matrix product.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import factorial, prod

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.group.arrangements import Arrangements, BetweenUnits, WithinUnits
from mindflay.analyses.group.scale import MAX_SQUARE, Scale
from mindflay.compute.arrays import Floats, Indices

_ROUNDING = 2e-7
"""Relative variation below which a point is flat: single precision cannot tell 1/3 from chance any better."""


@dataclass(frozen=True)
class Plan:
    """``size`` permutations, of which the first is the observed one."""

    size: int
    exhaustive: bool
    smallest_p: float
    seed: int = 0


class Design(ABC):
    """``basis`` is (row, point), and zero at flat points. ``observed`` is each point's strength."""

    scale: Scale
    basis: Floats
    effect_name: str

    @property
    def nulls(self) -> tuple["Design", ...]:
        """The designs whose permutations must all be beaten."""
        return (self,)

    @property
    @abstractmethod
    def observed(self) -> Floats: ...

    @abstractmethod
    def plan(self, permutations: int, seed: int) -> Plan: ...

    @abstractmethod
    def permuted(self, basis: Floats, plan: Plan, numbers: range, sign: int) -> Floats:
        """(permutation, point) strengths, times ``sign``, from any choice of the columns of ``basis``."""

    @abstractmethod
    def pointwise_p(self, points: Indices, tail: str) -> Floats:
        """Uncorrected p-values, as fine as the design allows."""

    @abstractmethod
    def effect_sizes(self, points: Indices, starts: Indices) -> Floats:
        """The standardised effect in each stretch of ``points`` that begins at one of ``starts``."""


def directed(values: Floats, tail: str) -> Floats:
    """Values turned so that larger means more extreme."""
    return np.abs(values) if tail == "two-sided" else -values if tail == "less" else values


def flips(orders: Indices) -> Indices:
    """(arrangement, unit) signs for (arrangement, unit, 2) orders."""
    return 1 - 2 * orders[..., 0]


def _lengths(columns: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", columns, columns)))


def unit_columns(centred: Floats, raw: Floats) -> tuple[Floats, Floats]:
    lengths = _lengths(centred)
    varies = lengths > _ROUNDING * _lengths(raw)
    return centred / np.where(varies, lengths, np.inf), lengths * varies


@dataclass(frozen=True, eq=False)
class LinearDesign(Design):
    """``weights`` maps arrangements to (arrangement, direction, row). ``ties`` of them give the same test."""

    scale: Scale
    basis: Floats
    lengths: Floats
    arrangements: Arrangements
    weights: Callable[[Indices], Floats]
    effect_name: str
    d_per_t: float | None = None
    ties: int = 1

    @property
    def observed_weights(self) -> Floats:
        return self.weights(self.arrangements.listed(np.zeros(1, np.intp)))

    @cached_property
    def observed(self) -> Floats:
        return np.asarray(self._strengths(self.observed_weights, self.basis)[0])

    def _strengths(self, weights: Floats, basis: Floats) -> Floats:
        """(permutation, direction, row) weights → (permutation, point) strengths."""
        parts = weights.reshape(-1, len(basis)).astype(basis.dtype) @ basis
        if self.scale.name != "F":
            return parts
        parts = parts.reshape(*weights.shape[:2], basis.shape[1])
        return np.asarray(np.sqrt(np.einsum("pdv,pdv->pv", parts, parts)))

    def plan(self, permutations: int, seed: int) -> Plan:
        count = self.arrangements.count
        size = min(count, permutations)
        return Plan(size, size == count, max(self.ties / count, 1 / size), seed)

    def arranged(self, plan: Plan, numbers: range) -> Indices:
        if plan.exhaustive:
            return self.arrangements.listed(np.array(numbers))
        return self.arrangements.drawn(len(numbers), np.random.default_rng([plan.seed, numbers.start]))

    def permuted(self, basis: Floats, plan: Plan, numbers: range, sign: int) -> Floats:
        return self._strengths(sign * self.weights(self.arranged(plan, numbers)), basis)

    def pointwise_p(self, points: Indices, tail: str) -> Floats:
        strength = directed(self.observed[points], tail)
        p = self.scale.upper_tail(np.sign(strength) * self.scale.height(strength)) * (1 + (tail == "two-sided"))
        # Observations without any spread are discrete, and the normal theory would claim far too much for them.
        return np.where(strength**2 < MAX_SQUARE, p, np.maximum(p, self.ties / self.arrangements.count))

    def effect_sizes(self, points: Indices, starts: Indices) -> Floats:
        sums = np.add.reduceat(self.basis[:, points] * self.lengths[points], starts, axis=1)
        strength = self._strengths(self.observed_weights, unit_columns(sums, sums)[0])[0]
        if self.d_per_t is not None:
            return np.asarray(np.sign(strength) * self.scale.height(strength) * self.d_per_t)
        return np.asarray(strength**2 if self.scale.name == "F" else strength)


def one_sample(values: Floats, reference: Floats | float, tail: str) -> LinearDesign:
    """t of ``values − reference``, which is chance or a paired condition. The null flips signs."""
    n = len(values)
    return LinearDesign(
        Scale("t", n - 1),
        *unit_columns(values - reference, values),
        WithinUnits(n, 2, symmetric=tail == "two-sided"),
        lambda orders: flips(orders)[:, None] / np.sqrt(n),
        "Cohen's d",
        d_per_t=n**-0.5,
    )


def _level_weights(sizes: Sequence[int]) -> Floats:
    """(level, direction) Helmert weights, orthonormal over the observations. The first level is positive."""
    weights = np.zeros((len(sizes), len(sizes) - 1))
    for level in range(1, len(sizes)):
        weights[:level, level - 1], weights[level, level - 1] = 1 / sum(sizes[:level]), -1 / sizes[level]
    return np.asarray(weights / np.sqrt(np.asarray(sizes) @ weights**2))


def within_subjects(values: Floats) -> LinearDesign:
    """Repeated-measures F of (subject, level, point) values. The null shuffles each subject's levels."""
    n, n_levels, n_points = values.shape
    by_level = _level_weights([n] * n_levels)
    centred = values - values.mean(axis=1, keepdims=True)
    return LinearDesign(
        Scale("F", (n - 1) * (n_levels - 1), n_levels - 1),
        *unit_columns(centred.reshape(-1, n_points), values.reshape(-1, n_points)),
        WithinUnits(n, n_levels, symmetric=True),
        lambda orders: by_level[orders.reshape(len(orders), -1)].mT,
        "partial η²",
    )


def _by_label(values: Floats, labels: NDArray[np.generic]) -> tuple[Floats, Floats, BetweenUnits]:
    ordered = values[np.argsort(labels, kind="stable")]
    sizes = tuple(np.unique(labels, return_counts=True)[1].tolist())
    return *unit_columns(ordered - ordered.mean(axis=0), ordered), BetweenUnits(sizes)


def between_groups(values: Floats, groups: Indices, tail: str, as_f: bool) -> LinearDesign:
    """t of group 0 − group 1, or the one-way F of groups 0, 1, …. The null shuffles membership."""
    basis, lengths, arrangements = _by_label(values, groups)
    sizes = arrangements.sizes
    by_group = _level_weights(sizes)
    swappable = prod(map(factorial, Counter(sizes).values()))
    return LinearDesign(
        Scale("F" if as_f else "t", len(values) - len(sizes), len(sizes) - 1),
        basis,
        lengths,
        arrangements,
        lambda labels: by_group[labels].mT,
        "η²" if as_f else "Cohen's d",
        d_per_t=None if as_f else (1 / sizes[0] + 1 / sizes[1]) ** 0.5,
        ties=swappable if as_f or tail == "two-sided" else 1,
    )


def correlation(values: Floats, covariate: Floats, tail: str) -> LinearDesign:
    """t of Pearson's r with the covariate. The null shuffles the covariate."""
    centred = np.sort(covariate) - covariate.mean()
    by_value = (np.unique(covariate) - covariate.mean()) / np.linalg.norm(centred)
    mirrored = np.allclose(centred, -centred[::-1], rtol=0, atol=1e-9 * np.ptp(centred))
    return LinearDesign(
        Scale("t", len(values) - 2),
        *_by_label(values, covariate),
        lambda labels: by_value[labels][:, None],
        "Pearson's r",
        ties=2 if mirrored and tail == "two-sided" else 1,
    )


class StoredNull(Design):
    """Scores (point) against those of shuffled labels (permutation, point).

    The statistic is z. Mean and spread come from all maps together, the observed one included, which keeps
    them exchangeable. The null ``is_complete`` if it holds every other arrangement of the labels.
    """

    def __init__(self, scores: Floats, null: Floats, is_complete: bool = False) -> None:
        self.is_complete = is_complete
        maps = np.vstack([scores, null])
        self.scale, self.effect_name = Scale("z"), "z"
        self._deviations = maps - maps.mean(axis=0)
        self.basis = self.scale.strength(unit_columns(self._deviations, maps)[0] * np.sqrt(len(maps)))

    @property
    def observed(self) -> Floats:
        return np.asarray(self.basis[0])

    def plan(self, permutations: int, seed: int) -> Plan:
        size = min(len(self.basis), permutations)
        return Plan(size, self.is_complete and size == len(self.basis), 1 / size)

    def permuted(self, basis: Floats, plan: Plan, numbers: range, sign: int) -> Floats:
        return sign * basis[numbers.start : numbers.stop]

    def pointwise_p(self, points: Indices, tail: str) -> Floats:
        maps = directed(self.basis[:, points], tail)
        return np.asarray((maps >= maps[0] - _ROUNDING).mean(axis=0))

    def effect_sizes(self, points: Indices, starts: Indices) -> Floats:
        sums = np.add.reduceat(self._deviations[:, points], starts, axis=1)
        return np.asarray(unit_columns(sums, sums)[0][0] * np.sqrt(len(sums)))
