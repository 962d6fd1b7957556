"""Give every subject the same amount of data to learn from: a score rises with it."""

from dataclasses import replace

import numpy as np

from mindflay.analyses.trf.design import trial_roles
from mindflay.analyses.trf.options import Validation
from mindflay.analyses.trf.pairing import Recording
from mindflay.analyses.trf.splits import SHORTEST_SEGMENT
from mindflay.compute.arrays import Indices
from mindflay.errors import DataError


def _training_trials(recording: Recording, validation: Validation) -> list[int]:
    if validation.test_where:
        return list(np.flatnonzero(trial_roles(recording.epochs, validation)[0]))
    return list(range(len(recording.trials)))


def _good_frames(recording: Recording, trial: int) -> Indices:
    return (
        np.flatnonzero(~recording.bad[trial]) if recording.bad else np.arange(recording.response.trials[trial].shape[1])
    )


def training_frames(recording: Recording, validation: Validation) -> int:
    return sum(len(_good_frames(recording, trial)) for trial in _training_trials(recording, validation))


def _kept_lengths(recording: Recording, validation: Validation, duration: float) -> list[int]:
    """Each trial's frames, once the training trials are cut after ``duration`` of good data."""
    epochs = recording.epochs
    lengths = [trial.shape[1] for trial in recording.response.trials]
    training = _training_trials(recording, validation)
    wanted = round(duration * (epochs.sfreq or 1))
    missing = wanted
    for trial in training:
        taken = _good_frames(recording, trial)[:missing]
        missing -= len(taken)
        if not missing:
            lengths[trial] = int(taken[-1]) + 1 if len(taken) >= SHORTEST_SEGMENT else 0
    if missing:
        available = (wanted - missing) / (epochs.sfreq or 1)
        unit = "s" if epochs.sfreq else "frames"
        raise DataError(
            f"--duration is {duration:g} {unit}, and only {available:.10g} {unit} of good data are there to train on. "
            "Lower it, or leave this subject out."
        )
    if not np.take(lengths, training).any():
        raise DataError(f"--duration {duration:g} leaves {wanted} frames, which is too few to fit. Raise it.")
    return lengths


def shortened(recording: Recording, validation: Validation, reason: str) -> Recording:
    """The first ``validation.duration`` seconds that are not marked bad. Trials set aside for testing stay whole."""
    if validation.duration is None:
        return recording
    lengths = _kept_lengths(recording, validation, validation.duration)
    recording.epochs.list_trials(np.equal(lengths, 0), reason)
    n_cut = sum(trial.shape[1] for trial in recording.response.trials) - sum(lengths)
    notes = [f"The last {n_cut} frames are {reason}, and are not used."] if n_cut else []
    return replace(recording.take(np.flatnonzero(lengths).tolist(), lengths), notes=recording.notes + notes)
