"""Continuous recordings of one stimulus, as a single trial on the stimulus's time axis."""

from dataclasses import replace

import numpy as np

from mindflay.compute.arrays import Floats
from mindflay.data.accounts import note
from mindflay.data.epochs import Epochs, trial_table
from mindflay.data.names import match_name
from mindflay.data.selection import select_times, select_trials, with_channels
from mindflay.errors import DataError, UsageError, unknown
from mindflay.options import Selection
from mindflay.preprocessing.events import annotations, bad_samples


def _first_sample(recording: Epochs, onset: str | None) -> int:
    """Where the stimulus starts."""
    if onset is None:
        return 0
    markers = annotations(recording)
    names = list(dict.fromkeys(markers["event"]))
    if (name := match_name(onset, names)) is None:
        raise DataError(unknown("event", onset, names))
    times = markers["time"][markers["event"] == name]
    if len(times) > 1:
        raise DataError(
            f"'{name}' occurs {len(times)} times, so it does not say where the stimulus starts. "
            "Cut the presentations with `mindflay epoch`, and pipe them in."
        )
    return int(np.abs(recording.times - times.iat[0]).argmin())


def _stimulus_samples(recording: Epochs, selection: Selection, onset: str | None) -> tuple[Epochs, Floats]:
    """The selected stretch of one recording, and its (channel, time) samples: centred, and 0 where they are bad."""
    first = _first_sample(recording, onset)
    stretch = recording.crop(slice(first, recording.trials["length"].iat[0]))
    origin = stretch.times[0] if onset else 0.0
    is_bad = bad_samples(stretch)[0]
    stretch = replace(stretch, times=stretch.times - origin)
    chosen = select_times(stretch, selection)
    is_bad = is_bad[np.searchsorted(stretch.times, chosen.times)]
    if is_bad.all():
        raise DataError("All of the chosen stretch is marked bad. Leave the recording out.")
    if is_bad.any():
        note(f"{is_bad.mean():.1%} of a recording is marked bad, and is set to zero so that the rest stays aligned.")
    samples = chosen.data[0]
    return chosen, np.where(is_bad, 0, samples - samples[:, ~is_bad].mean(axis=1, keepdims=True))


def as_one_trial(recordings: Epochs, selection: Selection, onset: str | None) -> Epochs:
    """Select from each recording, from its event ``onset`` on, and join them in their order."""
    if selection.label or selection.classes:
        raise UsageError("--label and --classes are for epochs. Cut continuous recordings with `mindflay epoch`.")
    recordings = with_channels(select_trials(recordings, selection), selection.channels)
    parts = [_stimulus_samples(recordings.take([index]), selection, onset) for index in range(len(recordings))]
    first = parts[0][0]
    samples = np.concatenate([own for _, own in parts], axis=1)
    n_times = samples.shape[1]
    step = first.times[1] - first.times[0] if len(first.times) > 1 else 1.0
    times = first.times[0] + step * np.arange(n_times)
    return Epochs(samples[None], times, first.sfreq, first.channels, trial_table(1, n_times), subject=first.subject)
