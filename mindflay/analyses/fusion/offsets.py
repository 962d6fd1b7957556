"""Channel offsets, which the model would spend its first components on, because it does not centre."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mindflay.analyses.fusion.blocks import Block
from mindflay.analyses.fusion.options import Fusion
from mindflay.compute.arrays import Floats
from mindflay.data.accounts import note
from mindflay.errors import DataError, UsageError, listing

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


def decide(blocks: Sequence[Block], options: Fusion) -> bool:
    """Whether to subtract the baseline, which is done to every block or to none.

    Averages that were corrected by any window, or filtered well, are left as the published method takes them.
    """
    has_baseline = bool(_before_zero(blocks[0]).size)
    if options.baseline == "subtract" and not has_baseline:
        raise UsageError("--baseline subtract needs samples before time 0. Keep them, and give --generator-tmin 0.")
    if options.baseline != "auto":
        return options.baseline == "subtract"
    if shifted := [block.name for block in blocks if _has_offsets(block)]:
        note(f"{listing(shifted, 4)} had channel offsets, so every average lost its mean before time 0.")
        return True
    # The weights of archetypes sum to 1, so an offset costs them no component.
    if not has_baseline and options.model != "aa" and (level := [b.name for b in blocks if _is_steady(b.values)]):
        raise DataError(
            f"{listing(level, 4)} is nearly all channel offsets, and the first components would be too. Keep the "
            "samples before time 0, or correct the baseline first; or give --baseline none to keep the offsets."
        )
    return False
