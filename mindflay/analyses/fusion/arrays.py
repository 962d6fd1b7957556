"""Plain arrays as the blocks of `fuse`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mindflay.analyses.fusion.blocks import Block
from mindflay.compute.arrays import Floats
from mindflay.data.accounts import Account, concerning, hand_on
from mindflay.data.epochs import Epochs
from mindflay.data.selection import unwanted_channels, without_channels
from mindflay.errors import DataError, UsageError, about
from mindflay.io.inputs.corrections import complete
from mindflay.options import Reading

_UNNAMED = "data"


def _is_array(values: Any) -> bool:
    return hasattr(values, "__array__") and hasattr(values, "shape")


def are_arrays(inputs: Any) -> bool:
    """Whether the inputs are one array, or a dictionary of them."""
    return bool(inputs) and all(map(_is_array, inputs.values())) if isinstance(inputs, Mapping) else _is_array(inputs)


def _by_modality(inputs: Any) -> dict[str, Floats]:
    """Each modality's array as (subject, sensor, sample)."""
    arrays: dict[str, Floats] = {}
    for name, given in (inputs if isinstance(inputs, Mapping) else {_UNNAMED: inputs}).items():
        values = np.asarray(given)
        if values.ndim < 2 or not values.size or values.dtype.kind not in "fiu":
            raise DataError(
                f"The array '{name}' has shape {values.shape} and type {values.dtype}. "
                "Give real numbers as (…, sensor, sample)."
            )
        if not np.isfinite(values).all():
            raise DataError(f"The array '{name}' holds NaN or infinite values. Repair them or leave them out.")
        arrays[str(name)] = values.astype(np.float64, copy=False).reshape(-1, *values.shape[-2:])
    return arrays


def _usable_rows(average: Epochs, wanted: Sequence[str]) -> list[int]:
    """The sensors of one subject's array that are not grossly deviant, or those ``wanted``."""
    as_data = replace(average.channels, types=("eeg",) * len(average.channels))  # A modality may have any name.
    stand_in = replace(average, channels=as_data, trials=average.trials.assign(n_averaged=1))
    kept = without_channels(stand_in, unwanted_channels(stand_in, wanted))
    return average.channels.indices(kept.channels.names)


def array_blocks(inputs: Any, source: Any, reading: Reading, channels: Sequence[str]) -> list[Block]:
    """A dictionary's keys are modalities, and the leading dimensions of each array count its subjects."""
    targets = _by_modality(inputs)
    sources = {} if source is None else _by_modality(source)
    shapes = [{name: values.shape[:2] for name, values in arrays.items()} for arrays in (targets, sources)]
    if sources and shapes[0] != shapes[1]:
        raise UsageError(
            f"The source has (subjects, sensors) {shapes[1]}, but the data have {shapes[0]}. "
            "The two may differ only in their last dimension."
        )
    blocks = []
    for modality, values in targets.items():
        with about(f"The array '{modality}'"):
            epochs = complete(Epochs.from_arrays(values, types=modality), reading)
            own = complete(Epochs.from_arrays(sources[modality]), reading).data if sources else None
        for index in range(len(epochs)):
            subject = f"sub-{index + 1:02d}"
            with about(f"The array '{modality}'"), concerning(subject=subject):
                rows = _usable_rows(epochs.take([index]), channels)
            block = Block(
                subject,
                modality,
                epochs.channels.take(rows),
                ("all",),
                epochs.times,
                epochs.time_unit,
                values=epochs.data[index, rows][None],
                counts=np.ones(1, np.int64),
                source=None if own is None else own[index, rows],
                layout=epochs.channels,
            )
            blocks.append(block)
    hand_on(Account(subjects={block.subject for block in blocks}))
    return blocks
