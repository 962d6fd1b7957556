"""One subject's recordings as the blocks of `fuse`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mindflay.analyses.fusion.averaging import Averages, Members, condition_halves, recording_halves
from mindflay.analyses.fusion.blocks import Block
from mindflay.data.accounts import leave_out
from mindflay.data.epochs import Epochs, join_trials
from mindflay.data.selection import recording_order, require_whole_trials, selected, unwanted_channels
from mindflay.errors import DataError, UsageError
from mindflay.options import Selection
from mindflay.trials.averages import conditions, trial_means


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
                unwanted_channels(epochs, [entry])
                entries.append(entry)
        if not any(entry in entries for entries in found):
            raise DataError(f"No file has a good channel or type '{entry}'. `mindflay info` lists the channels.")
    chosen = []
    for epochs, entries in zip(recordings, found, strict=True):
        if entries:
            chosen.append((epochs, replace(selection, channels=tuple(entries))))
        else:
            leave_out("channel", epochs.channels.names, "not in --channels")
    return chosen


def _blocks(
    epochs: Epochs, sets: Mapping[str, Members], names: tuple[str, ...], subject: str, *, detrend: bool
) -> dict[str, list[Block]]:
    """The means of each set of trials, as one block for each channel type."""
    means, counts = trial_means(epochs, np.array(list(sets.values())), detrend=detrend)
    blocks: dict[str, list[Block]] = {name: [] for name in sets}
    for modality in dict.fromkeys(epochs.channels.types):
        rows = [index for index, kind in enumerate(epochs.channels.types) if kind == modality]
        axes = (subject, modality, epochs.channels.take(rows), names, epochs.times, epochs.time_unit)
        for name, values, n_trials in zip(sets, means, counts, strict=True):
            blocks[name].append(Block(*axes, values.take(rows, axis=1).astype(np.float64), n_trials))
    return blocks


def _average(epochs: Epochs, selection: Selection, subject: str) -> Averages:
    require_whole_trials(epochs)
    codes, names = conditions(epochs, selection)
    epochs.list_trials(codes < 0, "no label")
    whole = codes == np.arange(len(names))[:, None]
    plain = {"whole": whole}
    adjusted = {"adjusted": whole}
    if not epochs.is_average:
        order = recording_order(epochs)
        apart = recording_halves(codes, order)
        if apart:
            adjusted["adjusted_second"] = apart[1]
        if halves := apart or condition_halves(codes, order):
            plain["first"], plain["second"] = halves
    blocks = _blocks(epochs, plain, names, subject, detrend=False)
    if len(names) > 1:
        blocks |= _blocks(epochs, adjusted, names, subject, detrend=True)
    return Averages(**blocks)


def average_subject(recordings: Sequence[Epochs], selection: Selection, onset: str | None, subject: str) -> Averages:
    """One block for each channel type in the recordings."""
    parts = []
    for recording, own_selection in _selections(recordings, selection):
        if recording.markers is not None:
            from mindflay.analyses.fusion.continuous import as_one_trial

            chosen = as_one_trial(recording, own_selection, onset)
        elif onset:
            raise UsageError("--onset is for continuous recordings, and these are already cut. Leave it out.")
        else:
            chosen = selected(recording, own_selection)
        parts.append(_average(chosen, selection, subject))
    averages = Averages.joined(parts)
    modalities = [block.modality for block in averages.whole]
    if repeated := next((modality for modality in modalities if modalities.count(modality) > 1), None):
        raise DataError(
            f"Its {repeated} channels are in files that differ in their other channel types. Give each modality "
            "files of its own, or the same channels in every file."
        )
    return averages
