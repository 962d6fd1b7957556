"""The averages that `fuse` works with, and the trials that go into each."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mindflay.fusion.blocks import Block
from mindflay.sequences import FAR_BEYOND_CHANCE, follows_neighbours

Members = NDArray[np.bool_]
"""(condition, trial): the trials in each condition's average."""


@dataclass(frozen=True)
class Averages:
    """Averages of ``whole`` conditions. Single trials also give ``equated`` averages, of equally many trials;
    those of the ``first`` and ``second`` halves, if every condition has two trials; and the second halves
    equated, if the conditions are interleaved."""

    whole: list[Block]
    first: list[Block] = field(default_factory=list)
    second: list[Block] = field(default_factory=list)
    equated: list[Block] = field(default_factory=list)
    equated_second: list[Block] = field(default_factory=list)

    def changed(self, change: Callable[[Block], Block]) -> "Averages":
        return Averages(**{name: list(map(change, blocks)) for name, blocks in vars(self).items()})


def _equated(members: Members) -> Members:
    """As many trials of each condition as the rarest has, spread evenly."""
    fewest, chosen = members.sum(axis=1).min(), np.zeros_like(members)
    for condition, trials in enumerate(map(np.flatnonzero, members)):
        chosen[condition, trials[np.arange(1, 2 * fewest, 2) * len(trials) // (2 * fewest)]] = True
    return chosen


def _come_in_blocks(members: Members) -> bool:
    """In a block design, slow drift sets the conditions apart in the same way in both halves.

    Few trials cannot reach the usual z, so an autocorrelation above 0.5 always counts.
    """
    z = min(FAR_BEYOND_CHANCE, 0.5 * np.sqrt(members.shape[1]))
    return any(follows_neighbours(is_in - is_in.mean(), z) for is_in in members)


def trial_sets(codes: NDArray[np.intp], *, is_average: bool) -> dict[str, Members]:
    """The trials behind each field of `Averages` that they can fill. ``codes`` number their conditions, or are −1."""
    whole = codes == np.arange(codes.max() + 1)[:, None]
    if is_average:
        return {"whole": whole}
    sets = {"whole": whole, "equated": _equated(whole)}
    # Halves are contiguous, because neighbouring trials share slow drift. Conditions are cut at one moment where
    # they can be: with its own cut, a condition that came early by chance would do so in both halves.
    is_early = np.arange(len(codes)) < np.median(np.flatnonzero(codes >= 0))
    first, second = whole & is_early, whole & ~is_early
    if first.any(axis=1).all() and second.any(axis=1).all() and not _come_in_blocks(whole[:, codes >= 0]):
        return sets | {"first": first, "second": second, "equated_second": _equated(second)}
    counts = whole.sum(axis=1, keepdims=True)
    is_early = whole.cumsum(axis=1) <= counts // 2
    return sets | {"first": whole & is_early, "second": whole & ~is_early} if counts.min() > 1 else sets
