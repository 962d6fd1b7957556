"""Blocks, which are one subject's averages in one modality, and how they become the models' matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.fusion.model import Group
from mindflay.analyses.fusion.options import Fusion
from mindflay.compute.arrays import Floats
from mindflay.data.channels import Channels
from mindflay.data.epochs import describe_times, same_times
from mindflay.errors import DataError, listing

MIXING_DIMS = {"subject": ("subject", "modality"), "modality": ("modality",), "group": ()}
"""What tells mixing matrices apart, for each value of ``--mixing``."""

Key = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Block:
    """``values`` are (condition, sensor, time) in the units of ``channels``, and ``counts`` the trials in each
    average. ``source`` (sensor, column) takes the place of the block's own samples as X̃. ``layout`` are the
    channels that the result lists, if they are more than the block's."""

    subject: str
    modality: str
    channels: Channels
    conditions: tuple[str, ...]
    times: Floats
    time_unit: str
    values: Floats
    counts: NDArray[np.int64]
    source: Floats | None = None
    layout: Channels | None = None

    @property
    def name(self) -> str:
        return f"{self.subject} ({self.modality})"

    @property
    def n_columns(self) -> int:
        """Columns of X̃ before any is masked."""
        return len(self.conditions) * len(self.times) if self.source is None else self.source.shape[1]

    def key(self, mixing: str) -> Key:
        return tuple(getattr(self, dim) for dim in MIXING_DIMS[mixing])


@dataclass(frozen=True, eq=False)
class Scaled:
    """A block as X (sensor, sample) and X̃ (sensor, column). Each condition was divided by its entry of ``scales``."""

    block: Block
    target: Floats
    source: Floats
    scales: Floats

    def rows(self, rows: Sequence[int]) -> Self:
        return replace(self, target=self.target[list(rows)], source=self.source[list(rows)])


def require_alike(blocks: Sequence[Block], first: Block) -> None:
    """Refuse blocks whose conditions or times are not those of ``first``."""
    for block in blocks:
        if block.conditions != first.conditions:
            raise DataError(
                f"{block.name} has conditions {listing(block.conditions)}, but {first.name} has "
                f"{listing(first.conditions)}. Choose the common ones with --classes."
            )
        if not same_times(block.times, first.times):
            raise DataError(
                f"{block.name} has {describe_times(block.times)}, but {first.name} has {describe_times(first.times)}. "
                "Bring them to one time axis with --tmin and --tmax, or resample them. In continuous recordings, "
                "--onset names the event at which the stimulus starts."
            )
        if block.n_columns != first.n_columns:
            raise DataError(
                f"The source of {block.name} has {block.n_columns} columns, but that of {first.name} has "
                f"{first.n_columns}. The generator is shared, so give all sources the same columns."
            )


def _directions(samples: Floats) -> Floats:
    """Columns of unit length, all on one side of their first principal axis: the side that most are on."""
    lengths = np.linalg.norm(samples, axis=0)
    units = samples / np.where(lengths > 0, lengths, 1)
    along = np.linalg.eigh(units @ units.T)[1][:, -1] @ units
    return np.asarray(units * np.where(along * along.sum() < 0, -1, 1))


def scale(block: Block, options: Fusion, mask: NDArray[np.bool_]) -> Scaled:
    """Normalise a block, join its conditions in time, and keep the ``mask``ed columns as its source."""
    norms = np.linalg.norm(block.values, axis=(1, 2))
    if not norms.all():
        flat = listing(np.compress(norms == 0, block.conditions))
        raise DataError(f"{block.name} is zero throughout in condition {flat}. Leave that subject or condition out.")
    scales = norms if options.normalise else np.ones_like(norms)
    target = np.concatenate(list(block.values / scales[:, None, None]), axis=1)
    source = target if block.source is None else block.source / scales.mean()
    if options.model == "daa":
        target, scales = _directions(target), np.linalg.norm(block.values, axis=1).mean(axis=1)
        source = target if block.source is None else _directions(source)
    source = source if mask.all() else source.compress(mask, axis=1)
    if not source.any():
        raise DataError(f"{block.name} is zero wherever the generator may look. Widen the generator's window.")
    return Scaled(block, target, source, scales)


def members(blocks: Sequence[Scaled], mixing: str) -> dict[Key, list[int]]:
    """The indices of the blocks that share each mixing matrix."""
    indices: dict[Key, list[int]] = {}
    for index, scaled in enumerate(blocks):
        indices.setdefault(scaled.block.key(mixing), []).append(index)
    return indices


def stacked(blocks: Sequence[Scaled], mixing: str) -> dict[Key, Group]:
    """One group for each mixing matrix, with its blocks' sensors stacked."""

    def stack(matrices: list[Floats]) -> Floats:
        return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)

    return {
        key: Group(stack([blocks[i].target for i in indices]), stack([blocks[i].source for i in indices]))
        for key, indices in members(blocks, mixing).items()
    }


def energies(blocks: Sequence[Scaled]) -> Floats:
    """‖X‖² of each block."""
    return np.array([np.vdot(scaled.target, scaled.target) for scaled in blocks])
