"""Find the events of a continuous recording: in a table, its annotations or a trigger channel."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.channels import type_from_name
from mindflay.epochs import Epochs, marker_table
from mindflay.errors import DataError, about, listing, unknown
from mindflay.io.metadata import SubjectRows, join_key
from mindflay.io.tables import find_column, numbers_in
from mindflay.names import as_name, match_name, natural_key
from mindflay.options.epoching import Events

ANNOTATIONS = "annotations"
BAD = r"(?i:bad)(?![a-z])"
"""Starts the name of a stretch that must not be used."""
EDGE = r"(?i:edge(?![a-z])|boundary|new segment|bad_acq_skip|-99$)"
"""Starts the name of a break in the recording, as MNE, EEGLAB, BrainVision and ERPLAB write it."""

_COMBINED_TRIGGERS = ("STI101", "STI 014", "Status", "UPPT001")


def annotations(recording: Epochs) -> pd.DataFrame:
    """The markers of one trial of continuous data."""
    if recording.markers is None:
        return marker_table([], [], [])
    return recording.markers[recording.markers["recording"] == recording.trials["recording"].iat[0]]


def _stimuli(markers: pd.DataFrame) -> pd.DataFrame:
    return markers[~markers["event"].str.match(f"{BAD}|{EDGE}")]


def _trigger_channel(recording: Epochs) -> str | None:
    channels = recording.channels
    described = zip(channels.names, channels.types, strict=True)
    triggers = [name for name, kind in described if "stim" in (kind, type_from_name(name))]
    return next((name for name in (*_COMBINED_TRIGGERS, *triggers) if name in triggers), None)


def trigger_events(recording: Epochs, channel: str, mask: int | None) -> pd.DataFrame:
    """An event wherever the trigger steps to a new code. A code that is there from the start is none."""
    samples = recording.trial(0)[recording.channels.names.index(channel)]
    if not np.allclose(samples, np.rint(samples), rtol=1e-6, atol=1e-3) or 0 < np.abs(samples).max() < 0.5:
        raise DataError(f"Channel {channel} does not hold whole numbers. Name a trigger channel with --events-from.")
    codes = np.rint(samples).astype(np.int64)
    if mask:
        codes &= mask
    elif channel == "Status":
        # BioSemi keeps the amplifier's state above bit 16, and unconnected trigger lines stay high.
        codes &= 0xFFFF & ~np.bitwise_and.reduce(codes & 0xFF00)
    steps = np.flatnonzero(np.diff(codes)) + 1
    before, after = codes[steps - 1], codes[steps]
    starts = after != 0
    if (codes == 0).any() and np.mean(after == 0) > 0.2:
        # Pulses can overlap, and the end of one then leaves the bits of the other, which is no new event.
        starts &= (after & ~before) != 0
    # Lines that switch one sample apart pass through a false code.
    following = codes[np.minimum(steps + 1, len(codes) - 1)]
    starts &= (following == after) | ((after & ~following) != 0)
    steps, after = steps[starts], after[starts]
    return marker_table(recording.times[steps], np.zeros(len(steps)), after.astype(str))


def table_events(share: SubjectRows, recording: Epochs, column: str | None) -> pd.DataFrame:
    """The rows for this recording. ``onset`` is seconds from its first sample, and other columns are kept."""
    table, duration = share.rows, recording.trials["length"].iat[0] / float(recording.sfreq or 1)
    with about(share.path):
        for entity in ("session", "task", "run"):
            if entity in recording.metadata and (found := find_column(table, entity)):
                own = table[found].map(join_key) == join_key(recording.metadata[entity].iat[0])
                table = table[own].drop(columns=found)
        if not (when := find_column(table, "onset", "sample", "onset_sample")):
            raise DataError(f"It has no column onset, only {listing(table.columns)}. Add one, in seconds.")
        onsets = numbers_in(table, when)
        table, onsets = table[onsets.notna()], onsets.dropna() / (recording.sfreq if "sample" in when.lower() else 1)
        if (onsets > duration).mean() > 0.5 or np.isinf(onsets).any():
            raise DataError(
                f"Its onsets run to {onsets.max():g}, but the recording lasts {duration:g} s. "
                "Give them in seconds from its first sample."
            )
        usual = ("trial_type", "event_type", "event", "type", "condition", "value", "trigger", "code")
        naming = find_column(table.dropna(axis=1, how="all"), *([column] if column else usual))
        if column and not naming:
            raise DataError(unknown("column", column, table.columns))
        lengths = find_column(table, "duration")
        return marker_table(
            recording.times[0] + onsets,
            numbers_in(table, lengths).fillna(0) if lengths else np.zeros(len(table)),
            list(map(as_name, table[naming])) if naming else ["event"] * len(table),
            table.drop(columns=[when, lengths, "event" if naming == "event" else None], errors="ignore"),
        )


def find_events(recording: Epochs, options: Events, table: SubjectRows | None) -> tuple[pd.DataFrame, str]:
    """All markers of the chosen source, and its name. Without a choice or a table, the source with most events."""
    wanted = options.events_from
    if table is not None:
        return table_events(table, recording, options.event_column), table.path.name
    sources = {} if wanted and wanted.lower() != ANNOTATIONS else {ANNOTATIONS: annotations(recording)}
    channel = _trigger_channel(recording) if not wanted else match_name(wanted, recording.channels.names)
    if channel:
        sources[f"channel {channel}"] = trigger_events(recording, channel, options.trigger_mask)
    if not sources:
        raise DataError(unknown("table or channel", wanted, [ANNOTATIONS, *recording.channels.names]))
    name = max(sources, key=lambda name: len(_stimuli(sources[name])))
    if _stimuli(sources[name]).empty:
        raise DataError(f"There are no events in {' or '.join(sources)}. Name a table or a channel with --events-from.")
    return sources[name], name


def names_a_table(events_from: str | None) -> bool:
    return bool(events_from) and Path(str(events_from)).suffix.lower() in (".tsv", ".csv", ".txt")


def _fits(entry: str, name: str) -> bool:
    """Whether ``--events`` means this name: as a pattern or as tags, whatever the case and spacing."""
    pattern, text = (re.sub(r"\s", "", each).casefold() for each in (entry.partition("=")[2] or entry, name))
    return fnmatchcase(text, pattern) or set(pattern.split("/")) <= set(text.split("/"))


def require_each_found(entries: tuple[str, ...], names: set[str]) -> None:
    for entry in entries:
        if not any(_fits(entry, name) for name in names):
            raise DataError(unknown("event", entry.partition("=")[2] or entry, sorted(names, key=natural_key)))


def chosen_events(markers: pd.DataFrame, entries: tuple[str, ...], recording: Epochs) -> pd.DataFrame:
    """The wanted events in order, with their labels, ``event_code`` and ``event_sample``.

    Events at one sample become one with all their names as tags, so that no trial exists twice.
    """
    events = _stimuli(markers)
    labels: dict[str, Any] = {}
    for name in events["event"].unique():
        entry = next((entry for entry in entries or ["*"] if _fits(entry, name)), None)
        labels[name] = entry and (entry.partition("=")[0].strip() if "=" in entry else name)
    events = events.assign(
        event_code=[int(name) if re.fullmatch(r"[0-9]{1,9}", name) else 0 for name in events["event"]],
        event=events["event"].map(labels),
        event_sample=np.rint((events["time"] - recording.times[0]) * recording.sfreq).astype(np.int64),
    ).dropna(subset="event")
    if events["event_sample"].is_unique:
        return events.sort_values("event_sample", ignore_index=True)
    tags = events.groupby("event_sample")["event"].transform(lambda names: "/".join(filter(None, dict.fromkeys(names))))
    return events.assign(event=tags).groupby("event_sample", as_index=False).first()


def bad_samples(epochs: Epochs) -> NDArray[np.bool_]:
    """(trial, time): whether a sample of continuous data lies in a stretch that is marked bad."""
    bad = np.zeros((len(epochs), len(epochs.times)), bool)
    if epochs.markers is not None:
        marks = epochs.markers[epochs.markers["event"].str.match(BAD)]
        midpoints, recordings = epochs.times + 0.5 / (epochs.sfreq or 1), epochs.trials["recording"].to_numpy()
        for recording, start, duration in zip(marks["recording"], marks["time"], marks["duration"], strict=True):
            bad[recordings == recording, slice(*np.searchsorted(midpoints, (start, start + duration)))] = True
    return bad
