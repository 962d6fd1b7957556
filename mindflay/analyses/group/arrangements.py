"""The ways to relabel observations under a null hypothesis: listed in order, the observed one first, or drawn."""

from dataclasses import dataclass
from itertools import permutations
from math import factorial, prod
from typing import Protocol

import numpy as np

from mindflay.compute.arrays import Indices


class Arrangements(Protocol):
    @property
    def count(self) -> int: ...

    def listed(self, ranks: Indices) -> Indices: ...

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Indices: ...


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


@dataclass(frozen=True)
class BetweenUnits:
    """Each distinct way to hand out labels 0, 1, … to as many units as ``sizes`` say, as (arrangement, unit).

    The first has the labels in rising order.
    """

    sizes: tuple[int, ...]

    @property
    def count(self) -> int:
        return factorial(sum(self.sizes)) // prod(map(factorial, self.sizes))

    def listed(self, ranks: Indices) -> Indices:
        labels = np.tile(np.repeat(np.arange(len(self.sizes)), self.sizes), (len(ranks), 1))
        if ranks.any():
            left, ways = np.tile(self.sizes, (len(ranks), 1)), np.full(len(ranks), self.count)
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
