"""From one subject's recordings to blocks of averages."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from mindflay.epochs import Epochs, join_trials
from mindflay.errors import DataError
from mindflay.fusion.blocks import Block
from mindflay.options import Selection
from mindflay.selection import class_codes, require_whole_trials, select, select_channels

UNLABELLED = "all"
"""The one condition of data that have no labels."""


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


def _equated(by_condition: list[NDArray[np.intp]]) -> list[NDArray[np.intp]]:
    fewest = min(map(len, by_condition))
    return [trials[np.arange(1, 2 * fewest, 2) * len(trials) // (2 * fewest)] for trials in by_condition]


def _are_interleaved(codes: NDArray[np.intp]) -> bool:
    """Whether every condition starts and stops at least half as often as in a random order.

    In a block design, slow drift sets the conditions apart in the same way in both halves.
    """
    is_in = codes == np.unique(codes)[:, None]
    shares = is_in.mean(axis=1)
    return bool(((is_in[:, 1:] != is_in[:, :-1]).mean(axis=1) >= shares * (1 - shares)).all())


def _trial_sets(epochs: Epochs, codes: NDArray[np.intp]) -> dict[str, list[NDArray[np.intp]]]:
    """The trials of each condition, for each field of `Averages`."""
    whole = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    if epochs.is_average:
        return {"whole": whole}
    sets = {"whole": whole, "equated": _equated(whole)}
    # Halves are contiguous, because neighbouring trials share slow drift. Conditions are cut at one moment where
    # they can be: with its own cut, a condition that came early by chance would do so in both halves.
    middle = np.median(np.concatenate(whole))
    first, second = [trials[trials < middle] for trials in whole], [trials[trials >= middle] for trials in whole]
    if all(map(len, first + second)) and _are_interleaved(codes[codes >= 0]):
        return sets | {"first": first, "second": second, "equated_second": _equated(second)}
    if min(map(len, whole)) > 1:
        sets["first"] = [trials[: len(trials) // 2] for trials in whole]
        sets["second"] = [trials[len(trials) // 2 :] for trials in whole]
    return sets


def _average(epochs: Epochs, selection: Selection, subject: str) -> dict[str, list[Block]]:
    require_whole_trials(epochs)
    if selection.label or selection.classes or (epochs.trials["event"] != "").any():
        codes, conditions = class_codes(epochs, selection.label, selection.classes)
    else:
        codes, conditions = np.zeros(len(epochs), np.intp), (UNLABELLED,)
    sets = _trial_sets(epochs, codes)
    held = np.maximum(epochs.trials["n_averaged"].to_numpy(), 1)
    weights = np.array([[np.bincount(rows, held[rows], len(epochs)) for rows in each] for each in sets.values()])
    counts = weights.sum(axis=2)
    means = np.tensordot((weights / counts[..., None]).astype(epochs.data.dtype), epochs.data, 1).astype(np.float64)
    blocks: dict[str, list[Block]] = {name: [] for name in sets}
    for modality in dict.fromkeys(epochs.channels.types):
        rows = [index for index, kind in enumerate(epochs.channels.types) if kind == modality]
        axes = (subject, modality, epochs.channels.take(rows), conditions, epochs.times, epochs.time_unit)
        for name, values, n_trials in zip(sets, means, counts.astype(np.int64), strict=True):
            blocks[name].append(Block(*axes, values.take(rows, axis=1), n_trials))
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
