"""Choose where the events of a continuous recording come from."""

import numpy as np
import pandas as pd

from mindflay.data.accounts import note
from mindflay.data.epochs import Epochs
from mindflay.data.names import match_name
from mindflay.errors import DataError, UsageError, unknown
from mindflay.io.inputs.event_files import EventFile
from mindflay.preprocessing.events import Sorted, annotations, marks_among, sort_markers
from mindflay.preprocessing.options import Events
from mindflay.preprocessing.triggers import holds_codes, trigger_channel, trigger_events

ANNOTATIONS = "annotations"


def _own_sources(recording: Epochs, options: Events) -> dict[str, pd.DataFrame]:
    """The markers of the annotations and of the trigger channel, or of the one that the options ask for."""
    wanted = str(options.events_from or "")
    if wanted.lower() == ANNOTATIONS:
        if options.trigger_flag:
            raise UsageError(f"{options.trigger_flag} is for a trigger channel, not annotations. Leave it out.")
        return {ANNOTATIONS: annotations(recording)}
    channel = match_name(wanted, recording.channels.names) if wanted else trigger_channel(recording)
    if wanted and not channel:
        raise DataError(unknown("table or channel", wanted, [ANNOTATIONS, *recording.channels.names]))
    if options.trigger_flag and not channel:
        raise DataError(f"It has no trigger channel for {options.trigger_flag}. Name one with --events-from.")
    sources = {} if wanted or options.trigger_flag else {ANNOTATIONS: annotations(recording)}
    has_annotations = any(map(len, sources.values()))
    if channel and (not has_annotations or holds_codes(recording, channel)):
        sources[f"channel {channel}"] = trigger_events(recording, channel, options.trigger_mask, options.every_step)
    return sources


def find_events(recording: Epochs, options: Events, file: EventFile | None) -> tuple[Sorted, str]:
    """The markers of the chosen source, and its name. Without a file, the source with most of the wanted events."""
    if file is not None:
        if options.trigger_flag:
            raise UsageError(f"{options.trigger_flag} is for a trigger channel, not {file.path.name}. Leave it out.")
        markers = file.markers(recording, options.event_column)
        return sort_markers(markers, options.events, recording), file.path.name
    sources = {
        name: sort_markers(each, options.events, recording) for name, each in _own_sources(recording, options).items()
    }
    chosen = max(sources, key=lambda name: (len(sources[name].wanted), len(sources[name].names)))
    if options.event_column and len(sources[chosen].wanted):
        raise DataError(f"--event-column is for a table, but the events come from {chosen}. Leave it out.")
    for name, other in sources.items():
        if name != chosen and len(other.wanted):
            note(f"Events come from {chosen}. There are some in {name} too, which --events-from would choose.")
    return sources[chosen], chosen


def stretches_to_avoid(recording: Epochs, found: Sorted, entries: tuple[str, ...]) -> pd.DataFrame:
    """The marks of the source, and those of the recording's own annotations whatever the source is."""
    own = annotations(recording)
    marks = marks_among(own, ())
    # The annotations may repeat a class such as "bad" that a table gives. Elsewhere that name is still a mark.
    is_asked_for = ~marks.index.isin(marks_among(own, entries).index)
    samples = np.rint((marks["time"] - recording.times[0]) * recording.sfreq)
    is_an_event = is_asked_for & samples.isin(found.wanted["event_sample"])
    return pd.concat([marks[~is_an_event], found.marks])
