"""`epoch`."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from mindflay.epochs import Epochs, join_trials
from mindflay.errors import DataError, about, listing
from mindflay.io.bids import sidecar
from mindflay.io.events import annotations, chosen_events, find_events, names_a_table, require_each_found
from mindflay.io.inputs import Source, open_study
from mindflay.io.metadata import SubjectRows, new_columns, rows_by_subject
from mindflay.io.preprocessing import cut_epochs
from mindflay.io.tables import find_column, read_table
from mindflay.names import natural_key
from mindflay.options import Reading, takes_options
from mindflay.options.epoching import Epoching, Events
from mindflay.results import command_line
from mindflay.study import Study, Subject

log = logging.getLogger("mindflay")
_OWN_COLUMNS = ["recording", "time", "duration", "event_code", "event_sample"]


@dataclass(frozen=True)
class _Cut:
    """One recording's kept ``epochs``. ``events`` has a row for each wanted event, ``reasons`` why it was dropped."""

    source: str
    epochs: Epochs
    events: pd.DataFrame
    reasons: list[str]
    events_from: str
    all_names: set[str]


def _recordings(subject: Subject) -> Iterator[tuple[Path | None, Epochs]]:
    """Each continuous recording as a single trial. Files are read one at a time, since they can be large."""
    for file in subject.files if subject.read_file else [None]:
        whole = subject.read_file(file) if file and subject.read_file else subject.load()
        with about(file or subject.name):
            if whole.is_average or not whole.trials["recording"].is_unique:
                raise DataError("It is already cut into epochs. Give it to an analysis, or to `mindflay convert`.")
            if whole.sfreq is None:
                raise DataError("It stores no sampling rate. Give --sfreq.")
        yield from ((file, whole.take([index])) for index in range(len(whole)))


def _event_table(file: Path | None, events: Events, given: SubjectRows | None) -> SubjectRows | None:
    if file and not events.events_from and (path := sidecar(file, "events")):
        return SubjectRows(path, read_table(path), own=True)
    return given


def _cut_recordings(subject: Subject, events: Events, options: Epoching, table: SubjectRows | None) -> Iterator[_Cut]:
    for index, (file, recording) in enumerate(_recordings(subject)):
        if table and not (table.own and (index == 0 or find_column(table.rows, "run", "session", "task"))):
            raise DataError(
                f"{table.path} does not say which recording each event is in. Add columns subject and run, "
                "or put a table NAME_events.tsv beside each recording."
            )
        with about(file or subject.name):
            markers, events_from = find_events(recording, events, _event_table(file, events, table))
            chosen = chosen_events(markers, events.events, recording)
            epochs, reasons = cut_epochs(recording, chosen, pd.concat([annotations(recording), markers]), options)
        columns = chosen.drop(columns=_OWN_COLUMNS).dropna(axis=1, how="all")
        columns = columns.assign(**{name: column.iat[0] for name, column in recording.metadata.items()})
        yield _Cut(str(file or subject.name), epochs, columns, list(reasons), events_from, set(markers["event"]))
        del recording


def _counted(names: Counter[str], order: list[str]) -> str:
    return listing((f"{names[name]} {name}" for name in order), 6)


def _epoch_subject(
    subject: Subject,
    events: Events,
    options: Epoching,
    event_table: SubjectRows | None,
    metadata: SubjectRows | None,
) -> list[Epochs]:
    cuts = list(_cut_recordings(subject, events, options, event_table))
    table = pd.concat([cut.events for cut in cuts], ignore_index=True)
    reasons = [reason for cut in cuts for reason in cut.reasons]
    drops = Counter(filter(None, reasons))
    dropped = _counted(drops, [reason for reason, _ in drops.most_common()])
    with about(subject.source):
        require_each_found(events.events, {name for cut in cuts for name in cut.all_names})
        if all(reasons):
            raise DataError(f"No epoch is left (dropped: {dropped}). Check --events, --tmin, --tmax and --reject.")
    if metadata:
        # Before any trial is dropped, so that a log of all the trials still fits row by row.
        table = table.join(new_columns(metadata, table))
    table = table[[not reason for reason in reasons]].reset_index(drop=True)
    kept = Counter(table.pop("event"))
    log.log(
        logging.WARNING if 2 * len(table) < len(reasons) else logging.INFO,
        "%s: %d of %d epochs kept (%s), with events from %s. Dropped: %s.",
        *(subject.name, len(table), len(reasons), _counted(kept, sorted(kept, key=natural_key))),
        *(listing(dict.fromkeys(cut.events_from for cut in cuts), 2), dropped),
    )
    return [replace(join_trials([cut.epochs for cut in cuts], [cut.source for cut in cuts]), metadata=table)]


@takes_options
def epoch(source: Source, *, events: Events, options: Epoching, reading: Reading) -> Study:
    """Cut continuous recordings into epochs around their events. Each subject is cut when it is loaded."""
    study = open_study(source, replace(reading, metadata=None))
    tables = rows_by_subject(str(events.events_from), study.names) if names_a_table(events.events_from) else {}
    metadata = rows_by_subject(str(reading.metadata), study.names) if reading.metadata else {}

    def subjects() -> Iterator[Subject]:
        for each in study.subjects():
            cut = partial(_epoch_subject, each, events, options, tables.get(each.name), metadata.get(each.name))
            yield Subject(each.name, cut)

    history = (*study.history, command_line("epoch", study.inputs, [events, options, reading]))
    return Study(study.names, subjects, history=history)
