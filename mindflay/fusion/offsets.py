"""Channel offsets, which the model would spend its first components on, because it does not centre."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mindflay.accounts import WARNING_PREFIX
from mindflay.errors import UsageError, listing
from mindflay.fusion.blocks import Block
from mindflay.fusion.model import Floats

_STEADY = 0.9
"""Share of a stretch's energy that its mean must hold to be an offset. That of a ramp from zero holds 0.75."""
_HARMFUL = 0.2
"""Share of a block's energy that subtracting the offsets must remove."""


def _before_zero(block: Block) -> Floats:
    """(condition, sensor, time). There are none where a separate source could not be corrected alike."""
    return block.values[..., (block.times < -1e-9) & (block.source is None)]


def _is_steady(values: Floats) -> bool:
    return bool(
        values.size and values.shape[2] * np.square(values.mean(axis=2)).sum() > _STEADY * np.vdot(values, values)
    )


def without_baseline(block: Block) -> Block:
    """Each channel of each average less its mean before time zero."""
    return replace(block, values=block.values - _before_zero(block).mean(axis=2, keepdims=True))


def _has_offsets(block: Block) -> bool:
    if not _is_steady(_before_zero(block)):
        return False
    return bool(np.square(without_baseline(block).values).sum() < (1 - _HARMFUL) * np.square(block.values).sum())


def decide(blocks: Sequence[Block], baseline: str) -> tuple[bool, list[str]]:
    """Whether to subtract the baseline, which is done to every block or to none, and notes.

    Averages that were corrected by any window, or filtered well, are left as the published method takes them.
    """
    has_baseline = bool(_before_zero(blocks[0]).size)
    if baseline == "subtract" and not has_baseline:
        raise UsageError("--baseline subtract needs samples before time 0. Keep them, and give --generator-tmin 0.")
    if baseline != "auto":
        return baseline == "subtract", []
    if shifted := [block.name for block in blocks if _has_offsets(block)]:
        return True, [f"{listing(shifted, 4)} had channel offsets, so every average lost its mean before time 0."]
    if not has_baseline and (level := [block.name for block in blocks if _is_steady(block.values)]):
        return False, [
            f"{WARNING_PREFIX}{listing(level, 4)} is nearly all channel offsets, and the first components will be "
            "too. Keep the samples before time 0, or correct the baseline first."
        ]
    return False, []
