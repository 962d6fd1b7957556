"""Find when each stimulus was heard, and which files hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mindflay.analyses.trf.conditioning import Window
from mindflay.analyses.trf.onsets import NUMBER, wanted_events
from mindflay.analyses.trf.splits import SHORTEST_SEGMENT
from mindflay.analyses.trf.stimuli import Recipe, Template, Track, duration_of, read_track, trial_features
from mindflay.compute.arrays import Floats, Mask
from mindflay.data.accounts import concerning, leave_out, note
from mindflay.data.epochs import Epochs, trial_table
from mindflay.data.names import match_name
from mindflay.data.selection import matching
from mindflay.errors import DataError, listing

_TOLERANCE = 0.05
"""Share of a stimulus by which it may differ from its trial without comment."""
_SHORTEST_PLAYBACK = 1.0
"""Seconds. An event that lasts no longer is a pulse, and says nothing of when the sound stopped."""


@dataclass(frozen=True)
class Presentations:
    """``table`` has a trial without samples for each stimulus heard, and ``stimuli`` its features. A trial is
    the part ``windows`` of the input's trial ``sources``."""

    table: Epochs
    sources: list[int]
    windows: list[Window]
    stimuli: Epochs


@dataclass(frozen=True)
class _Onsets:
    """Possible starts of stimuli. ``timing`` has the input's trial as ``source``, seconds from its first sample as
    ``start``, and the ``duration`` of the event."""

    table: Epochs
    timing: pd.DataFrame
    are_events: bool

    def take(self, kept: Mask) -> "_Onsets":
        return _Onsets(self.table.take(kept), self.timing[kept].reset_index(drop=True), self.are_events)

    def list_unused(self, unused: Mask, reason: str) -> None:
        trials = self.table.trials[unused]
        for file, numbers in trials.groupby("file", sort=False)["number"]:
            with concerning(file=file or None):
                leave_out("event" if self.are_events else "trial", numbers, reason)


def _at_events(epochs: Epochs, events: pd.DataFrame) -> _Onsets:
    sources = pd.Index(epochs.trials["recording"]).get_indexer(events["recording"])
    starts = events["time"].to_numpy() - epochs.times[0]
    fields = events.drop(columns=["recording", "time", "duration", "event", NUMBER]).dropna(axis=1, how="all")
    own = epochs.metadata.iloc[sources].reset_index(drop=True)
    known = {name: epochs.trials[name].to_numpy()[sources] for name in ("recording", "file")}
    trials = trial_table(len(events), 0, event=events["event"], number=events[NUMBER].astype(int), **known)
    metadata = fields.join(own.drop(columns=[*fields.columns, "event"], errors="ignore"))
    empty = np.zeros((len(events), len(epochs.channels), 0))
    table = replace(epochs, data=empty, times=np.zeros(0), trials=trials, metadata=metadata, markers=None)
    return _Onsets(table, pd.DataFrame({"source": sources, "start": starts, "duration": events["duration"]}), True)


def _at_time_zero(epochs: Epochs) -> _Onsets:
    if epochs.markers is None and epochs.times[0] > 0.5 / (epochs.sfreq or 1):
        raise DataError(f"Its trials begin at {epochs.times[0]:g} s, after their stimuli. Cut them from 0 s.")
    start = 0.0 if epochs.markers is not None else max(0.0, -epochs.times[0])
    timing = pd.DataFrame({"source": np.arange(len(epochs)), "start": start, "duration": 0.0})
    return _Onsets(replace(epochs.crop(slice(0, 0)), markers=None), timing, False)


def _onsets(epochs: Epochs, templates: Sequence[Template], names_events: bool) -> _Onsets:
    """At the events if they are named, or if only they can fill in the files' names."""
    events = wanted_events(epochs)
    columns = [name for template in templates for name in template.columns]
    needs_events = any(not match_name(name, epochs.metadata.columns) for name in columns)
    if len(events) and (names_events or needs_events):
        return _at_events(epochs, events)
    if epochs.markers is not None and (names_events or ("event" in columns and needs_events)):
        raise DataError("It has no events to start the stimuli. Name a table or a channel with --events-from.")
    return _at_time_zero(epochs)


def _rooms(onsets: _Onsets, epochs: Epochs, is_stimulus: Mask) -> Floats:
    """Seconds from each onset to the next stimulus, or to the end of its recording."""
    timing = onsets.timing
    ends = epochs.trials["length"].to_numpy()[timing["source"]] / float(epochs.sfreq or 1)
    upcoming = timing["start"].where(is_stimulus).groupby(timing["source"]).shift(-1).groupby(timing["source"]).bfill()
    return np.asarray(np.fmin(upcoming.to_numpy(), ends) - timing["start"].to_numpy())


def _missing(files: Sequence[Path], are_events: bool) -> DataError:
    remedy = "name the events that start stimuli with --events" if are_events else "leave its trials out with --where"
    glob_hint = " One file goes with one trial, so name it as in 'audio/{event}.wav'." if "*" in str(files[0]) else ""
    return DataError(f"There is no stimulus file {listing(dict.fromkeys(files), 4)}.{glob_hint} Add it, or {remedy}.")


def _other_events(onsets: _Onsets, epochs: Epochs, durations: Floats) -> Mask:
    """The events without a file (a NaN duration) that cannot have started a sound, such as the press of a key.

    At most events of their name, either a sound was playing, or not even half of the shortest would have fitted
    before the next.
    """
    has_file = ~np.isnan(durations)
    if not has_file.any():
        return has_file
    timing = onsets.timing
    ends = (timing["start"] + (1 - _TOLERANCE) * durations).groupby(timing["source"]).ffill()
    is_cramped = _rooms(onsets, epochs, has_file) < np.nanmin(durations) / 2
    is_impossible = (timing["start"] < ends) | is_cramped
    share = is_impossible.groupby([onsets.table.trials["event"], has_file]).transform("mean")
    return np.asarray(~has_file & (share >= 0.5).to_numpy())


def _heard(onsets: _Onsets, durations: Floats, rooms: Floats, names: Sequence[str]) -> Floats:
    """Seconds of each stimulus that were played and recorded."""
    stated = onsets.timing["duration"].fillna(0).to_numpy()
    is_playback = (stated > _SHORTEST_PLAYBACK) & (stated > durations / 4)
    heard = np.minimum(durations, np.where(is_playback, np.minimum(stated, rooms), rooms))
    if (cut := np.flatnonzero(heard < (1 - _TOLERANCE) * durations)).size:
        examples = (f"{names[i]} ({heard[i]:.3g} of {durations[i]:.3g} s)" for i in cut.tolist())
        note(
            f"Stimuli are longer than their trials, and only their beginnings are used: {listing(examples, 3)}. "
            "Unless the playback was stopped early, check the names of the files.",
            warning=True,
        )
    return np.asarray(heard)


def _require_known_start(epochs: Epochs, onsets: _Onsets, durations: Floats, rooms: Floats) -> None:
    """A continuous recording that is longer than its sound does not show by itself where the sound began."""
    spare = rooms - durations
    if onsets.are_events or epochs.markers is None or (spare <= _TOLERANCE * durations).all():
        return
    cause = f"The recording is {spare.max():.3g} s longer than its stimulus"
    if names := wanted_events(epochs)["event"].unique().tolist():
        raise DataError(f"{cause}. Name the event that starts it with --events: {listing(names)}.")
    note(f"{cause}, which is taken to start at the first sample. If not, give --events-from.", warning=True)


def _stimuli(
    tracks: Sequence[list[Track]], templates: Sequence[Template], lengths: list[int], recipe: Recipe
) -> Epochs:
    features = [trial_features(own, templates, length, recipe) for own, length in zip(tracks, lengths, strict=True)]
    channels = features[0][1]
    trials = []
    for own, (frames, other) in zip(tracks, features, strict=True):
        if differing := set(channels.names) ^ set(other.names):
            files = listing((track.path.name for track in (*tracks[0], *own)), 6)
            raise DataError(f"Only some of {files} have {listing(sorted(differing))}. Choose with --features.")
        trials.append(frames[other.indices(channels.names)])
    return Epochs.from_arrays(trials, sfreq=recipe.rate, channels=channels.names, types=channels.types)


def presentations(epochs: Epochs, templates: Sequence[Template], where: str | None, recipe: Recipe) -> Presentations:
    """One trial for each stimulus that was heard and matches ``where``."""
    onsets = _onsets(epochs, templates, recipe.preparing.names_events)
    rows = onsets.table.table.to_dict("records")
    files = [[template.file_for(row) for template in templates] for row in rows]
    is_stimulus = np.array([all(own) for own in files]) & (onsets.timing["start"] >= -1e-6).to_numpy()
    is_wanted = matching(onsets.table, where)
    onsets.list_unused(~is_stimulus, "names no stimulus within the recording")
    onsets.list_unused(is_stimulus & ~is_wanted, "not matching --where")

    tracks: dict[int, list[Track]] = {}
    durations = np.full(len(rows), np.nan)
    absent = {index: [file for file in own if file and not file.is_file()] for index, own in enumerate(files)}
    for index in np.flatnonzero(is_stimulus & is_wanted).tolist():
        if not absent[index]:
            paired = zip(filter(None, files[index]), templates, strict=True)
            tracks[index] = [read_track(file, template, recipe) for file, template in paired]
            durations[index] = duration_of(tracks[index])
    n_varying = sum(bool(template.columns) for template in templates)
    has_none = is_stimulus & np.array([len(absent[index]) >= max(1, n_varying) for index in absent])
    if onsets.are_events and not recipe.preparing.events:
        others = has_none & (_other_events(onsets, epochs, durations) | ~is_wanted)
        onsets.list_unused(others & is_wanted, "no stimulus file of its name")
        is_stimulus &= ~others
    used = is_stimulus & is_wanted
    if lacking := [file for index in np.flatnonzero(used).tolist() for file in absent[index]]:
        raise _missing(lacking, onsets.are_events)
    if not used.any():
        raise DataError("No trial names a stimulus. Check the columns in --stimulus-file, and --where.")

    rooms = _rooms(onsets, epochs, is_stimulus)[used]
    onsets = onsets.take(used)
    durations = durations[used]
    _require_known_start(epochs, onsets, durations, rooms)
    played = list(tracks.values())
    names = [own[0].path.name for own in played]
    lengths = (_heard(onsets, durations, rooms, names) * recipe.rate - 1e-6).astype(int).tolist()
    if min(lengths) < SHORTEST_SEGMENT:
        raise DataError(
            f"{names[np.argmin(lengths)]} has {max(min(lengths), 0)} frames before its end or the next stimulus. "
            "Name only the events that start stimuli with --events, or leave it out with --where."
        )
    starts = onsets.timing["start"] * epochs.sfreq
    windows = list(map(Window, starts, lengths))
    return Presentations(
        onsets.table, onsets.timing["source"].tolist(), windows, _stimuli(played, templates, lengths, recipe)
    )
