"""Sort the markers of a continuous recording into wanted events, bad stretches, breaks and the rest."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.data.accounts import leave_out, note
from mindflay.data.epochs import Epochs, marker_table
from mindflay.data.names import natural_key
from mindflay.errors import DataError, listing, unknown
from mindflay.preprocessing.triggers import AT_THE_START, PASSED_OVER

BAD = r"(?i:(comment/)?bad)"
"""Starts the name of a stretch that must not be used, as in MNE. BrainVision puts a marker's type in front."""
EDGE = r"(?i:(comment/)?(edge(?![a-z])|bad_acq_skip)|boundary\s*$|new segment|-99$)"
"""Starts the name of a break in the recording, as MNE, EEGLAB, BrainVision and ERPLAB write it."""
_MARK = f"{BAD}|{EDGE}"

KIND_OF_TRIAL = "kind_of_trial"
"""Column of a table of markers: its ``trial_type``, which marks bad stretches even if another column names events."""


def annotations(recording: Epochs) -> pd.DataFrame:
    """The markers of one trial of continuous data."""
    if recording.markers is None:
        return marker_table([], [], [])
    own = recording.markers["recording"] == recording.trials["recording"].iat[0]
    return recording.markers[own].reset_index(drop=True)


def _wanted_name(entry: str) -> str:
    return (entry.partition("=")[2] or entry).strip()


def _fits(entry: str, name: str) -> bool:
    """Whether ``--events`` means this name: as a pattern or as tags, whatever the case and spacing."""
    pattern, text = (re.sub(r"\s", "", each).casefold() for each in (_wanted_name(entry), name))
    return pattern == text or fnmatchcase(text, pattern) or set(pattern.split("/")) <= set(text.split("/"))


def _asks_for_mark(entry: str, name: str, names: set[str]) -> bool:
    """Whether an entry means a name that could be a mark. ``b*`` does not mean ``BAD_blink``, nor ``bad`` ``BAD``."""
    wanted = _wanted_name(entry)
    if wanted in names and wanted.casefold() == name.casefold():
        return name == wanted
    if re.search(r"[*?\[]", wanted):
        return bool(re.match(_MARK, wanted)) and fnmatchcase(name, wanted)
    return _fits(entry, name)


def labels_for(entries: tuple[str, ...], names: set[str]) -> dict[str, str]:
    """The label of each name that ``--events`` asks for. Without entries, each name is its own."""
    labels = {}
    for name in names:
        entry = next((entry for entry in entries or ["*"] if _fits(entry, name)), None)
        if entry is not None:
            labels[name] = entry.partition("=")[0].strip() if "=" in entry else name
    return labels


def require_each_found(entries: tuple[str, ...], names: set[str]) -> None:
    for entry in entries:
        if not any(_fits(entry, name) for name in names):
            raise DataError(unknown("event", _wanted_name(entry), sorted(names, key=natural_key)))


def marks_among(markers: pd.DataFrame, entries: tuple[str, ...]) -> pd.DataFrame:
    """The bad stretches and breaks. A name that is asked for, such as the class ``bad``, is none."""
    names = set(markers["event"])
    asked = [name for name in names if any(_asks_for_mark(entry, name, names) for entry in entries)]
    marks = markers[~markers["event"].isin(asked)]
    if KIND_OF_TRIAL in marks:
        kinds = marks[KIND_OF_TRIAL].astype(str)
        marks = marks.assign(event=marks["event"].mask(kinds.str.match(_MARK), kinds))
    return marks.loc[marks["event"].str.match(_MARK), ["time", "duration", "event"]]


@dataclass(frozen=True)
class Sorted:
    """The markers of one source.

    ``wanted`` has the events in order, with their label as ``event``, ``event_code`` and ``event_sample`` (NaN without
    an onset). ``marks`` are the bad stretches and breaks, and ``unused`` has the reason for each other row.
    """

    markers: pd.DataFrame
    wanted: pd.DataFrame
    marks: pd.DataFrame
    unused: pd.Series

    @property
    def names(self) -> set[str]:
        """The names of all that could be events."""
        return set(self.markers["event"].drop(self.marks.index))

    def list_unused(self) -> None:
        for reason, rows in self.unused.groupby(self.unused, sort=False).groups.items():
            leave_out("event", rows, str(reason))

    def warn_of_losses(self, entries: tuple[str, ...]) -> None:
        """Warn where names that ``--events`` asks for were taken for something else."""
        events = self.markers["event"]
        asked_names = list(labels_for(entries, set(events))) if entries else []
        asked = events.isin(asked_names)
        if PASSED_OVER in self.markers:
            lost = self.markers[asked & ~self.markers[PASSED_OVER].isin(["", AT_THE_START])]
            for reason, names in lost.groupby(PASSED_OVER)["event"]:
                note(
                    f"{len(names)} steps to {listing(names.unique(), 4)} were taken for {reason}. "
                    "If they are events, give --every-step.",
                    warning=True,
                )
        asked_marks = self.marks["event"][asked[self.marks.index]]
        if entries != ("*",) and (names := sorted(set(asked_marks))):
            note(f"{listing(names, 4)} marks bad stretches or breaks. To cut epochs there, name it in full.")


def _merged(events: pd.DataFrame) -> pd.DataFrame:
    """Events at one sample become the first of them, with all their names as tags, so that no trial exists twice."""
    timed = events.dropna(subset="event_sample")
    if timed["event_sample"].is_unique:
        return events
    groups = timed.groupby("event_sample")
    firsts = timed.drop_duplicates("event_sample")
    filled = groups.first().loc[firsts["event_sample"]].reset_index().set_axis(firsts.index)
    tags = groups["event"].agg(lambda names: "/".join(filter(None, dict.fromkeys(names))))
    merged = filled.assign(event=filled["event_sample"].map(tags))
    return pd.concat([merged, events.drop(timed.index)]).sort_index()


def _what_it_marks(name: str) -> str:
    return f"'{name}' marks a {'break' if re.match(EDGE, name) else 'bad stretch'}"


def sort_markers(markers: pd.DataFrame, entries: tuple[str, ...], recording: Epochs) -> Sorted:
    """Every row of ``markers`` is either wanted or has a reason why not."""
    marks = marks_among(markers, entries)
    labels = markers["event"].map(labels_for(entries, set(markers["event"])))
    reasons = pd.Series("", index=markers.index, dtype=object)
    reasons[labels.isna()] = "not in --events"
    if PASSED_OVER in markers:
        reasons = reasons.mask(markers[PASSED_OVER] != "", markers[PASSED_OVER])
    reasons[marks.index] = list(map(_what_it_marks, marks["event"]))
    events = markers.assign(
        event_code=[int(name) if re.fullmatch(r"[0-9]{1,9}", name) else 0 for name in markers["event"]],
        event=labels,
        event_sample=np.rint((markers["time"] - recording.times[0]) * recording.sfreq),
    )
    events = events[reasons == ""].drop(columns=[PASSED_OVER, KIND_OF_TRIAL], errors="ignore")
    wanted = _merged(events)
    reasons[events.index.difference(wanted.index)] = "one trial with another event at the same sample"
    # An event without an onset keeps its place among the rows, as it does in a log of the trials.
    order = np.argsort(wanted["event_sample"].ffill().fillna(-np.inf).to_numpy(), kind="stable")
    return Sorted(markers, wanted.iloc[order].reset_index(drop=True), marks, reasons[reasons != ""])


def bad_samples(epochs: Epochs) -> NDArray[np.bool_]:
    """(trial, time): whether a sample of continuous data lies in a stretch that is marked bad."""
    bad = np.zeros((len(epochs), len(epochs.times)), bool)
    if epochs.markers is not None:
        marks = epochs.markers[epochs.markers["event"].str.match(BAD)]
        midpoints = epochs.times + 0.5 / (epochs.sfreq or 1)
        recordings = epochs.trials["recording"].to_numpy()
        for recording, start, duration in zip(marks["recording"], marks["time"], marks["duration"], strict=True):
            first, stop = np.searchsorted(midpoints, (start, start + duration))
            bad[recordings == recording, first:stop] = True
    return bad
