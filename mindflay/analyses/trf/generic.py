"""``--leave-subject-out``: test each subject with models that know neither the subject nor the stimulus.

The stimuli of the whole study are divided into folds once. A subject's fold is then predicted from the other
subjects' other folds.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.analyses.trf import datasets
from mindflay.analyses.trf.analysis import Measured, Problem, Request
from mindflay.analyses.trf.design import make_partition
from mindflay.analyses.trf.lags import Segment, Signals, divisor
from mindflay.analyses.trf.moments import Moments
from mindflay.analyses.trf.pairing import Recording, Side
from mindflay.analyses.trf.splits import Partition, Split, without_bad
from mindflay.compute.arrays import Floats, Mask
from mindflay.compute.parallel import track
from mindflay.data.channels import Channels
from mindflay.data.epochs import Epochs
from mindflay.errors import DataError, listing

UNTESTABLE = "All subjects have the one generic model. Test weights from a run without --leave-subject-out."


def _all_channels(sides: Sequence[Side]) -> tuple[Channels, tuple[str, ...]]:
    """Every channel that some subject has, and its field."""
    firsts: dict[str, tuple[Side, int]] = {}
    for side in sides:
        for row, name in enumerate(side.channels.names):
            first, first_row = firsts.setdefault(name, (side, row))
            if first.channels.units[first_row] != side.channels.units[row]:
                raise DataError(f"The subjects store {name} in different units. Give --unit where it is missing.")
    described = [(side.channels.types[row], side.channels.units[row]) for side, row in firsts.values()]
    types, units = zip(*described, strict=True)
    positions = [side.channels.positions[row] for side, row in firsts.values()]
    return Channels.named(list(firsts), types, units, positions), tuple(
        side.fields[row] for side, row in firsts.values()
    )


def _pooled_side(sides: Sequence[Side], names: Sequence[str], *, is_response: bool) -> Side:
    """All subjects' trials. A channel that a subject lacks is zero there."""
    channels, fields = _all_channels(sides)
    for side, name in zip(sides, names, strict=True):
        if len(side.channels) < (len(channels) / 2 if is_response else len(channels)):
            lacking = listing((each for each in channels.names if each not in side.channels.names), 4)
            raise DataError(f"{name} lacks {lacking}, and one model must serve all. Choose common --channels.")
    gains = _equalising_gains(sides) if is_response else [np.ones((1, 1))] * len(sides)
    impulses = np.ones(len(channels), bool)
    trials = []
    for side, gain in zip(sides, gains, strict=True):
        rows = channels.indices(side.channels.names)
        impulses[rows] &= side.impulses
        for trial in side.trials:
            trials.append(np.zeros((len(channels), trial.shape[1]), trial.dtype))
            trials[-1][rows] = trial * gain
    return Side(channels, fields, trials, impulses)


def _equalising_gains(sides: Sequence[Side]) -> list[Floats]:
    """(channel, 1) for each subject: what brings each field to the study's median SD. Otherwise the subject with the
    largest signal would have the largest say."""
    spreads = []
    for side in sides:
        variances = np.mean([trial.var(axis=1, dtype=np.float64) for trial in side.trials], axis=0)
        spreads.append(pd.Series(np.sqrt(variances)).groupby(np.array(side.fields)).median())
    usual = pd.concat(spreads, axis=1).median(axis=1)
    return [
        (usual[list(side.fields)].to_numpy() / divisor(own[list(side.fields)].to_numpy()))[:, None]
        for side, own in zip(sides, spreads, strict=True)
    ]


def _pooled(recordings: Sequence[Recording], names: Sequence[str]) -> Recording:
    first = recordings[0].epochs
    for recording, name in zip(recordings, names, strict=True):
        if not np.isclose(recording.epochs.sfreq or 0, first.sfreq or 0, rtol=1e-5):
            raise DataError(f"{name} and {names[0]} differ in their sampling rate. Give --resample.")
    metadata = pd.concat([recording.epochs.table for recording in recordings], ignore_index=True)
    table = replace(Epochs.from_arrays(np.zeros((len(metadata), 1, 1)), metadata=metadata), sfreq=first.sfreq)

    def stimulus(sides: Sequence[Side]) -> Side:
        return _pooled_side(sides, names, is_response=False)

    bad: list[Mask] = []
    if any(recording.bad for recording in recordings):
        for recording in recordings:
            bad += recording.bad or [np.zeros(trial.shape[1], bool) for trial in recording.response.trials]
    return Recording(
        stimulus=stimulus([recording.stimulus for recording in recordings]),
        response=_pooled_side([recording.response for recording in recordings], names, is_response=True),
        epochs=table,
        trials=[trial for recording in recordings for trial in recording.trials],
        notes=[],
        speakers=tuple(map(stimulus, zip(*(recording.speakers for recording in recordings), strict=True))),
        rivals=tuple(map(stimulus, zip(*(recording.rivals for recording in recordings), strict=True))),
        second_attended=[labels for recording in recordings for labels in recording.second_attended],
        bad=bad,
    )


class Crossing:
    """The segments of each subject in each fold of the stimuli."""

    def __init__(self, problem: Problem, owners: Sequence[int], names: Sequence[str]) -> None:
        self._problem = problem
        self._names = names
        recording = problem.recording
        shared = without_bad(make_partition(recording, problem.signals, problem.request.validation), recording.bad)
        self.notes = shared.notes
        self._cells: dict[tuple[int, int], list[Segment]] = {}
        for split in shared.splits:
            for segment in shared.folds[split.test]:
                self._cells.setdefault((owners[segment.trial], split.test), []).append(segment)

    def _for_subject(self, subject: int, measured: dict[tuple[int, int], Moments]) -> Measured:
        """The other subjects' folds come first, each as one, and then the subject's own."""
        others: dict[int, list[tuple[int, int]]] = {}
        for owner, fold in self._cells:
            if owner != subject:
                others.setdefault(fold, []).append((owner, fold))
        own = [(owner, fold) for owner, fold in self._cells if owner == subject]
        splits = []
        for index, (_, tested) in enumerate(own, len(others)):
            train = tuple(number for number, fold in enumerate(others) if fold != tested)
            splits.append(Split(train, train, index))
        if not splits or min(len(split.train) for split in splits) < 2:
            raise DataError(
                f"Too few stimuli are left to train and tune a model for {self._names[subject]}. "
                "Add subjects, or raise --folds."
            )
        groups = [*others.values(), *([cell] for cell in own)]
        folds = [[segment for cell in group for segment in self._cells[cell]] for group in groups]
        moments = [Moments.joined([measured[cell] for cell in group]) for group in groups]
        return Measured(Partition(folds, splits, tuple(range(len(folds))), self.notes), moments)

    def measured(self, signals: Signals) -> list[Measured]:
        """Each subject's partition and moments. Every segment is measured once, for all of them."""
        measured = dict(zip(self._cells, self._problem.measure(signals, list(self._cells.values())), strict=True))
        return [self._for_subject(subject, measured) for subject in range(len(self._names))]


def analyse_together(recordings: Sequence[Recording], names: Sequence[str], request: Request) -> list[xr.Dataset]:
    """Each subject's result, as `analysis.analyse` gives it. The reported model is fitted to all subjects."""
    problem = Problem(_pooled(recordings, names), request)
    owners = [subject for subject, recording in enumerate(recordings) for _ in recording.trials]
    crossing = Crossing(problem, owners, names)
    nulls = problem.nulls(crossing.measured) if request.validation.permutations else None
    results = []
    for subject, measured in enumerate(track(crossing.measured(problem.signals), "Leaving subjects out", len(names))):
        result = problem.result(measured, None if nulls is None else nulls[subject], dependent=True)
        if "trial" in result.dims:
            result = result.isel(trial=np.equal(owners, subject))
        if request.saves_model:
            result["training_trials"] = datasets.training_checksums(
                recording.response.fingerprint(index)
                for recording in recordings
                for index in range(len(recording.trials))
            )
        notes = [*recordings[subject].notes, result.attrs["notes"]]
        results.append(result.assign_attrs(notes="\n".join(filter(None, notes))))
    return results
