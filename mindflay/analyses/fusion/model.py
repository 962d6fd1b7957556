"""What the three models share: their interface, their data layout and the accelerated outer loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mindflay.compute.arrays import Array, ArrayBackend, Floats

Carried = TypeVar("Carried")

_QUIET_STEPS = 5
"""Iterations in a row that must leave the objective still, so that one pause or turn is not convergence."""
_EXACT_FIT = 1e-5
"""Below this share of the data's energy, changes of the objective are measured against it instead."""
_FILTER_RIDGE = 0.3
"""Share of the mean energy of the topographies. Archetypes are often much alike, so their inverse needs a ridge."""


@dataclass(frozen=True)
class Group:
    """The rows that share a mixing matrix: ``target`` X (sensor, sample) and ``source`` X̃ (sensor, column)."""

    target: Floats
    source: Floats


@dataclass(frozen=True)
class Penalty:
    """λ₁‖G‖₁ + λ₂‖G‖²."""

    l1: float = 0.0
    l2: float = 0.0

    def of(self, generator: Floats) -> float:
        return float(self.l1 * np.abs(generator).sum() + self.l2 * np.square(generator).sum())


@dataclass(frozen=True)
class Stopping:
    tolerance: float
    max_iterations: int


@dataclass(frozen=True)
class Fit:
    """The best ``generator`` (column, component) found, and the least loss after each iteration."""

    generator: Floats
    losses: Floats
    converged: bool


class Decomposition(ABC):
    """X ≈ X̃ G S for every group, with one generator G and a mixing matrix S for each group."""

    def __init__(self, groups: Sequence[Group], backend: ArrayBackend) -> None:
        self.groups, self.backend = groups, backend
        self.energy = float(sum(np.vdot(group.target, group.target) for group in groups))
        self.n_columns = groups[0].source.shape[1]

    @abstractmethod
    def start(self, n_components: int, rng: np.random.Generator | None = None) -> Floats:
        """A generator to start from: a random one, or without ``rng`` the best guess."""

    @abstractmethod
    def fit(self, start: Floats, penalty: Penalty, stopping: Stopping) -> Fit:
        """Minimise the loss plus the penalty."""

    @abstractmethod
    def mixing(self, generator: Floats) -> Floats:
        """The best (group, component, sample) mixing for a generator."""

    def filters(self, group: Group, generator: Floats) -> Floats:
        """The (component, sensor) matrix that takes samples to an unconstrained mixing: (WᵀW + αI)⁻¹Wᵀ for W = X̃G."""
        topographies = group.source @ generator
        overlaps = topographies.T @ topographies
        ridge = _FILTER_RIDGE * np.trace(overlaps) / len(overlaps)
        return np.linalg.pinv(overlaps + ridge * np.eye(len(overlaps))) @ topographies.T

    def predict(self, group: Group, generator: Floats, mixing: Floats) -> Floats:
        """The model's (sensor, sample) account of the group's target."""
        return group.source @ generator @ mixing


def stack_padded(matrices: Sequence[Array], backend: ArrayBackend) -> Array:
    """Stack matrices as (group, row, column). The rows of zeros that even them out change no product."""
    xp, height = backend.xp, max(matrix.shape[0] for matrix in matrices)
    pieces = []
    for matrix in matrices:
        padding = xp.zeros((height - matrix.shape[0], matrix.shape[1]), dtype=matrix.dtype, device=backend.device)
        pieces += [matrix, padding]
    return xp.reshape(xp.concat(pieces), (len(matrices), height, -1))


def descend(
    step: Callable[[Array, Carried], tuple[Array, float, Carried]],
    start: Array,
    carried: Carried,
    model: Decomposition,
    stopping: Stopping,
) -> Fit:
    """Repeat ``step`` from points extrapolated by Nesterov's momentum, which restarts when the loss rises.

    ``step(point, carried)`` returns a feasible generator, its loss, and what it wants back next time.
    """
    best = point = start
    losses: list[float] = []
    streak = quiet = 0
    while quiet < _QUIET_STEPS and len(losses) < stopping.max_iterations:
        generator, loss, carried = step(point, carried)
        least = losses[-1] if losses else np.inf
        still = abs(least - loss) <= stopping.tolerance * max(loss, _EXACT_FIT * model.energy)
        quiet = quiet + 1 if still else 0
        if loss <= least:
            point = generator + streak / (streak + 3) * (generator - best)
            best, streak = generator, streak + 1
        else:
            # Without momentum only an inexact inner solve can lose ground, and it regains it by going on.
            point, streak = best if streak > 1 else generator, 0
        losses.append(min(loss, least))
    return Fit(model.backend.to_numpy(best), np.array(losses), quiet >= _QUIET_STEPS)
