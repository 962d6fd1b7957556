"""Join selected epochs that one model must serve: the training data and ``--test``, or the subjects of a study."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mindflay.compute.arrays import Floats
from mindflay.data.accounts import concerning, note
from mindflay.data.epochs import Epochs, describe_times, join_trials, same_times
from mindflay.data.selection import without_channels
from mindflay.errors import DataError, listing

_SAMPLES_FOR_FILLING = 2000
_RIDGE = 1e-3


def _shared_channels(parts: Sequence[Epochs], sources: Sequence[str]) -> list[str]:
    for part, source in zip(parts, sources, strict=True):
        if not same_times(part.times, parts[0].times):
            raise DataError(
                f"{source} has {describe_times(part.times)}, but {sources[0]} has {describe_times(parts[0].times)}. "
                "Bring them to one time axis with --tmin and --tmax, or resample them."
            )
    shared = [name for name in parts[0].channels.names if all(name in part.channels.names for part in parts)]
    if not shared:
        raise DataError(f"No good channel is shared by {listing(sources)}. Give recordings of the same sensors.")
    return shared


def _only(part: Epochs, names: Sequence[str], reason: str) -> Epochs:
    return without_channels(part, {name: reason for name in part.channels.names if name not in names})


def on_one_time_axis(parts: Sequence[Epochs]) -> tuple[list[Epochs], list[slice]]:
    """Lengthen epochs of one sampling rate to the times that any has, and give the samples that are each one's own.

    The first and the last sample are repeated, which keeps the range of the values. Nothing may read them.
    """
    first = parts[0]
    step = 1 / (first.sfreq or 1)
    starts = [round((part.times[0] - first.times[0]) / step) for part in parts]
    stops = [start + len(part.times) for start, part in zip(starts, parts, strict=True)]
    if len(set(starts)) == len(set(stops)) == 1:
        return list(parts), [slice(0, len(first.times))] * len(parts)
    times = first.times[0] + step * np.arange(min(starts), max(stops))
    own_samples = [slice(start - min(starts), stop - min(starts)) for start, stop in zip(starts, stops, strict=True)]
    if not all(same_times(part.times, times[own]) for part, own in zip(parts, own_samples, strict=True)):
        described = " and ".join(describe_times(part.times) for part in parts)
        raise DataError(f"The input and --test are not sampled at the same times ({described}). Resample one of them.")
    padded = []
    for part, own in zip(parts, own_samples, strict=True):
        data = np.pad(part.data, ((0, 0), (0, 0), (own.start, len(times) - own.stop)), mode="edge")
        padded.append(replace(part, data=data, times=times, trials=part.trials.assign(length=len(times))))
    return padded, own_samples


def pool_sides(training: Epochs, tested: Epochs) -> Epochs:
    """Join the two on the channels that both have."""
    sources = ["the training data", "--test"]
    shared = _shared_channels([training, tested], sources)
    parts = [_only(part, shared, "not in both the input and --test") for part in (training, tested)]
    return join_trials(parts, sources)


def _some_samples(part: Epochs, names: Sequence[str]) -> Floats:
    """(sample, channel), centred."""
    stride = 1 + len(part) * len(part.times) // _SAMPLES_FOR_FILLING
    samples = part.data[:, part.channels.indices(names)].transpose(0, 2, 1).reshape(-1, len(names))[::stride]
    return np.asarray(samples - samples.mean(axis=0, dtype=np.float64))


def _predictor(name: str, shared: Sequence[str], donors: Sequence[Epochs]) -> Floats:
    """Ridge weights that predict a channel from the ``shared`` ones, in the subjects who have it."""
    samples = np.vstack([_some_samples(donor, [*shared, name]) for donor in donors])
    known = samples[:, :-1]
    wanted = samples[:, -1]
    gram = known.T @ known
    return np.linalg.lstsq(gram + _RIDGE * np.diag(np.diag(gram)), known.T @ wanted, rcond=0)[0]


def _with_channel(part: Epochs, name: str, samples: Floats, donor: Epochs) -> Epochs:
    added = donor.channels.take(donor.channels.indices([name]))
    channels = replace(
        part.channels,
        names=part.channels.names + added.names,
        types=part.channels.types + added.types,
        units=part.channels.units + added.units,
        positions=np.vstack([part.channels.positions, added.positions]),
    )
    return replace(part, data=np.concatenate([part.data, samples[:, None]], axis=1), channels=channels)


def pool_subjects(subjects: Sequence[Epochs]) -> Epochs:
    """Join subjects on the channels that most have. Who lacks one gets it predicted from those that all have."""
    names = [subject.subject for subject in subjects]
    shared = _shared_channels(subjects, names)
    everyones = dict.fromkeys(name for subject in subjects for name in subject.channels.names)
    donors = {name: [subject for subject in subjects if name in subject.channels.names] for name in everyones}
    kept = [name for name in everyones if 2 * len(donors[name]) > len(subjects)]
    predictors = {name: _predictor(name, shared, donors[name]) for name in kept if name not in shared}
    parts = []
    for subject in subjects:
        with concerning(subject=subject.subject):
            part = _only(subject, kept, "missing in half of the subjects or more")
            if lacking := [name for name in kept if name not in part.channels.names]:
                note(f"{listing(lacking)} is predicted from the other channels, so that the other subjects keep it.")
        for name in lacking:
            predicted = predictors[name].astype(part.data.dtype) @ subject.pick(shared).data
            part = _with_channel(part, name, predicted, donors[name][0])
        parts.append(part)
    return join_trials(parts, names)
