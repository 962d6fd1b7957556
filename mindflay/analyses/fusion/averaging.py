"""The averages that `fuse` works with, and the trials that go into each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.fusion.blocks import Block

Members = NDArray[np.bool_]
"""(condition, trial): the trials in each condition's average."""


@dataclass(frozen=True)
class Averages:
    """Averages of ``whole`` conditions, and of their ``first`` and ``second`` halves if each has two single trials.

    Conditions are compared on averages that are ``adjusted`` for drift, as far as single trials allow, or on the
    ``adjusted_second`` half, if the halves are separate stretches of the recording.
    """

    whole: list[Block]
    first: list[Block] = field(default_factory=list)
    second: list[Block] = field(default_factory=list)
    adjusted: list[Block] = field(default_factory=list)
    adjusted_second: list[Block] = field(default_factory=list)

    @property
    def has_halves(self) -> bool:
        return len(self.second) == len(self.whole)

    @classmethod
    def joined(cls, parts: Sequence["Averages"]) -> "Averages":
        joint = cls([])
        for part in parts:
            for name, blocks in vars(part).items():
                getattr(joint, name).extend(blocks)
        return joint

    def changed(self, change: Callable[[list[Block]], list[Block]]) -> "Averages":
        return Averages(**{name: change(blocks) for name, blocks in vars(self).items()})


def recording_halves(codes: NDArray[np.intp], order: NDArray[np.intp]) -> tuple[Members, Members] | None:
    """The trials before and after the middle of the recording. None for a block design, whose halves hold too few
    blocks to tell conditions from drift: one whose condition changes under half as often as in a random order.

    ``codes`` number the trials' conditions, or are −1, and ``order`` lists the trials as they were recorded.
    """
    used = order[codes[order] >= 0]
    whole = codes == np.arange(codes.max() + 1)[:, None]
    is_early = np.isin(np.arange(len(codes)), used[: len(used) // 2])
    first = whole & is_early
    second = whole & ~is_early
    n_changes = np.count_nonzero(np.diff(codes[used]))
    shares = whole.sum(axis=1) / len(used)
    n_expected = len(used) * (1 - np.square(shares).sum())
    has_every_condition = first.any(axis=1).all() and second.any(axis=1).all()
    return (first, second) if has_every_condition and n_changes >= n_expected / 2 else None


def condition_halves(codes: NDArray[np.intp], order: NDArray[np.intp]) -> tuple[Members, Members] | None:
    """The earlier and the later trials of each condition. None if one has a single trial."""
    whole = codes == np.arange(codes.max() + 1)[:, None]
    counts = whole.sum(axis=1, keepdims=True)
    is_early = np.empty_like(whole)
    is_early[:, order] = whole[:, order].cumsum(axis=1) <= counts // 2
    return (whole & is_early, whole & ~is_early) if counts.min() > 1 else None
