"""Give every subject the same amount of data to learn from: a score rises with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mindflay.analyses.trf.design import trial_roles
from mindflay.analyses.trf.options import Validation
from mindflay.analyses.trf.pairing import Recording, Side
from mindflay.analyses.trf.splits import SHORTEST_SEGMENT
from mindflay.errors import DataError


def _kept_lengths(recording: Recording, validation: Validation, duration: float) -> list[int]:
    """Each trial's frames, once the training trials are cut after ``duration`` of good data."""
    epochs = recording.epochs
    lengths = [trial.shape[1] for trial in recording.response.trials]
    is_training = trial_roles(epochs, validation)[0] if validation.test_where else np.ones(len(lengths), bool)
    wanted = round(duration * (epochs.sfreq or 1))
    missing = wanted
    for trial in np.flatnonzero(is_training).tolist():
        good = np.flatnonzero(~recording.bad[trial]) if recording.bad else np.arange(lengths[trial])
        taken = good[:missing]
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
    if not np.compress(is_training, lengths).any():
        raise DataError(f"--duration {duration:g} leaves {wanted} frames, which is too few to fit. Raise it.")
    return lengths


def shortened(recording: Recording, validation: Validation) -> Recording:
    """The first ``validation.duration`` seconds that are not marked bad. Trials set aside for testing stay whole."""
    if validation.duration is None:
        return recording
    lengths = _kept_lengths(recording, validation, validation.duration)
    kept = np.flatnonzero(lengths)
    recording.epochs.list_trials(np.equal(lengths, 0), "beyond --duration")

    def cut(trials: Sequence[Any]) -> list[Any]:
        return [trials[trial][..., : lengths[trial]] for trial in kept] if trials else []

    def cut_side(side: Side) -> Side:
        return replace(side, trials=cut(side.trials))

    n_cut = sum(trial.shape[1] for trial in recording.response.trials) - sum(lengths)
    notes = [f"The last {n_cut} frames are beyond --duration, and are not used."] if n_cut else []
    return Recording(
        stimulus=cut_side(recording.stimulus),
        response=cut_side(recording.response),
        epochs=recording.epochs.take(kept),
        trials=[recording.trials[trial] for trial in kept],
        notes=recording.notes + notes,
        speakers=tuple(map(cut_side, recording.speakers)),
        second_attended=cut(recording.second_attended),
        bad=cut(recording.bad),
    )
