"""The ways to relabel observations under a null hypothesis: listed in order, the observed one first, or drawn."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from math import factorial, prod
from typing import Protocol

import numpy as np

from mindflay.compute.arrays import Floats, Indices


def level_contrasts(n_levels: int) -> Floats:
    """(level, contrast) orthonormal Helmert contrasts, which sum to zero. The first level is positive."""
    earlier = np.triu(np.ones((n_levels, n_levels - 1)))
    contrasts = earlier - np.eye(n_levels, n_levels - 1, -1) * np.arange(1, n_levels)
    return np.asarray(contrasts / np.linalg.norm(contrasts, axis=0))


class Arrangements(Protocol):
    @property
    def count(self) -> int: ...

    def listed(self, ranks: Indices) -> Indices: ...

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Indices: ...

    def applied(self, weights: Floats, arranged: Indices) -> Floats:
        """(direction, unit, contrast) weights under each arrangement, along a new first axis."""


@dataclass(frozen=True)
class WithinUnits:
    """Each unit's levels in any order, as (arrangement, unit, level). With two levels these are sign flips.

    If the statistic is ``symmetric``, so that one order applied to all units changes nothing, the last unit
    stays as it is in the list.
    """

    n_units: int
    n_levels: int
    symmetric: bool

    @property
    def count(self) -> int:
        return int(factorial(self.n_levels) ** (self.n_units - self.symmetric))

    def listed(self, ranks: Indices) -> Indices:
        orders = np.zeros((len(ranks), self.n_units, 1), np.intp) + np.arange(self.n_levels)
        if ranks.any():
            every_order = np.array(list(permutations(range(self.n_levels))))
            for unit in range(self.n_units):
                ranks, digit = np.divmod(ranks, len(every_order))
                orders[:, unit] = every_order[digit]
        return orders

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Indices:
        return rng.permuted(self.listed(np.zeros(n_draws, np.intp)), axis=2)

    def applied(self, weights: Floats, arranged: Indices) -> Floats:
        if self.n_levels == 2:
            signs = 1 - 2 * arranged[:, None, :, :1]
            return weights * signs
        contrasts = level_contrasts(self.n_levels)
        rotations = contrasts[arranged].mT @ contrasts
        return np.asarray(np.einsum("duc,auce->adue", weights, rotations))


@dataclass(frozen=True)
class BetweenUnits:
    """Each distinct way to hand out labels 0, 1, … to as many units as ``sizes`` say, as (arrangement, unit).

    The first has the labels in rising order.
    """

    sizes: tuple[int, ...]

    @cached_property
    def count(self) -> int:
        return factorial(sum(self.sizes)) // prod(map(factorial, self.sizes))

    def listed(self, ranks: Indices) -> Indices:
        labels = np.tile(np.repeat(np.arange(len(self.sizes)), self.sizes), (len(ranks), 1))
        if ranks.any():
            left = np.tile(self.sizes, (len(ranks), 1))
            ways = np.full(len(ranks), self.count)
            each = np.arange(len(ranks))
            for unit in range(sum(self.sizes)):
                starting_with = ways[:, None] * left // (sum(self.sizes) - unit)
                ends = starting_with.cumsum(axis=1)
                labels[:, unit] = chosen = (ranks[:, None] >= ends).sum(axis=1)
                ways = starting_with[each, chosen]
                ranks = ranks - ends[each, chosen] + ways
                left[each, chosen] -= 1
        return labels

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Indices:
        return rng.permuted(self.listed(np.zeros(n_draws, np.intp)), axis=1)

    def applied(self, weights: Floats, arranged: Indices) -> Floats:
        first_units = np.cumsum(self.sizes) - self.sizes
        return weights[:, first_units[arranged]].swapaxes(0, 1)
