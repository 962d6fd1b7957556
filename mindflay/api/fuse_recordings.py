"""One subject's recordings as the blocks of `fuse`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mindflay.api.averages import conditions, trial_means
from mindflay.epochs import Epochs, join_trials
from mindflay.errors import DataError
from mindflay.fusion.averaging import Averages, trial_sets
from mindflay.fusion.blocks import Block
from mindflay.options import Selection
from mindflay.selection import require_whole_trials, select, select_channels


def join_alike(parts: Sequence[Epochs], sources: Sequence[object]) -> list[Epochs]:
    """Join the files that hold the same modalities, and keep the others apart."""
    by_types: dict[frozenset[str], list[int]] = {}
    for index, part in enumerate(parts):
        by_types.setdefault(frozenset(part.channels.types), []).append(index)
    return [join_trials([parts[i] for i in alike], [sources[i] for i in alike]) for alike in by_types.values()]


def _selections(recordings: Sequence[Epochs], selection: Selection) -> list[tuple[Epochs, Selection]]:
    """Give each recording the entries of ``--channels`` that it has, and drop those that have none."""
    if len(recordings) == 1 or not selection.channels:
        return [(epochs, selection) for epochs in recordings]
    found: list[list[str]] = [[] for _ in recordings]
    for entry in selection.channels:
        for epochs, entries in zip(recordings, found, strict=True):
            with suppress(DataError):
                select_channels(epochs, [entry])
                entries.append(entry)
        if not any(entry in entries for entries in found):
            raise DataError(f"No file has a good channel or type '{entry}'. `mindflay info` lists the channels.")
    pairs = zip(recordings, found, strict=True)
    return [(epochs, replace(selection, channels=tuple(entries))) for epochs, entries in pairs if entries]


def _average(epochs: Epochs, selection: Selection, subject: str) -> dict[str, list[Block]]:
    require_whole_trials(epochs)
    codes, names = conditions(epochs, selection)
    sets = trial_sets(codes, is_average=epochs.is_average)
    means, counts = trial_means(epochs, np.array(list(sets.values())))
    blocks: dict[str, list[Block]] = {name: [] for name in sets}
    for modality in dict.fromkeys(epochs.channels.types):
        rows = [index for index, kind in enumerate(epochs.channels.types) if kind == modality]
        axes = (subject, modality, epochs.channels.take(rows), names, epochs.times, epochs.time_unit)
        for name, values, n_trials in zip(sets, means, counts, strict=True):
            blocks[name].append(Block(*axes, values.take(rows, axis=1).astype(np.float64), n_trials))
    return blocks


def average_subject(recordings: Sequence[Epochs], selection: Selection, subject: str) -> tuple[Averages, list[str]]:
    """One block for each channel type in the recordings, and notes on what was left out."""
    averages, notes = Averages([]), []
    for recording, own_selection in _selections(recordings, selection):
        epochs, left_out = select(recording, own_selection)
        notes += left_out
        for name, blocks in _average(epochs, selection, subject).items():
            getattr(averages, name).extend(blocks)
    modalities = [block.modality for block in averages.whole]
    if repeated := next((modality for modality in modalities if modalities.count(modality) > 1), None):
        raise DataError(
            f"Its {repeated} channels are in files that differ in their other channel types. Give each modality "
            "files of its own, or the same channels in every file."
        )
    return averages, notes
