"""Open whatever a user passes as input: paths, the stream, MNE's objects, arrays, or mindflay's own."""

import io
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr

from mindflay.epochs import Epochs
from mindflay.errors import DataError, UsageError, listing
from mindflay.io.corrections import complete
from mindflay.io.discovery import expand, subjects_of
from mindflay.io.formats import first_bytes, input_format, read_result_file
from mindflay.io.safety import note_input
from mindflay.io.stream import MAGIC, StreamReader
from mindflay.names import STREAM_SUFFIX
from mindflay.options import Reading
from mindflay.study import Study, Subject

Source = Any
"""A path, glob or list of them; ``"-"`` for standard input; `Epochs`, a `Study` or a result; an MNE object;
an array or ``(array, labels)``; or a list or dictionary of subjects in any of these forms."""

Opened = Study | xr.Dataset


def _open_stream(reopen: Callable[[], AbstractContextManager[IO[Any]]], name: str) -> Opened:
    """Open a stream that can be read again from its start."""

    def subjects() -> Iterator[Subject]:
        with reopen() as source:
            yield from StreamReader(source, name).subjects()

    with reopen() as source:
        reader = StreamReader(source, name)
        return Study(reader.names, subjects, history=reader.history) if reader.holds_epochs else reader.result()


def _open_pipe(pipe: IO[bytes], name: str, replay: bool) -> Opened:
    if not replay:
        reader = StreamReader(pipe, name)
        return Study(reader.names, reader.subjects, history=reader.history) if reader.holds_epochs else reader.result()
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the study
    shutil.copyfileobj(pipe, spool, 2**20)

    def rewound() -> AbstractContextManager[IO[bytes]]:
        spool.seek(0)
        return nullcontext(spool)

    return _open_stream(rewound, name)


def _open_standard_input(replay: bool) -> Opened:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("There is no input. Name files or folders, or pipe another mindflay command in.")
    note_input(0)
    return _open_pipe(sys.stdin.buffer, "Standard input", replay)


def _completed(study: Study, reading: Reading) -> Study:
    """Apply to a stream or an open study the corrections that files get as they are read."""
    corrects = reading.sfreq or reading.unit or reading.channel_types or reading.montage
    return study.then(partial(complete, reading=reading)) if corrects else study


def _open_paths(inputs: Sequence[str], reading: Reading, replay: bool) -> list[Opened]:
    opened, recordings = [], []
    files: list[Path | None] = list(expand([entry for entry in inputs if entry != "-"]))
    if "-" in inputs:  # It keeps its place, since a contrast has a direction.
        files.insert(len(expand(inputs[: inputs.index("-")])), None)
    for file in files:
        if file is None:
            opened.append(_open_standard_input(replay))
        elif not file.exists():
            raise DataError(f"{file}: It is a link to a file that is not there. Fetch or restore that file.")
        elif not file.is_file():  # A named pipe, or the shell's <(command).
            opened.append(_open_pipe(file.open("rb"), str(file), replay))
        elif file.suffix.lower() == STREAM_SUFFIX or first_bytes(file).startswith(MAGIC):
            opened.append(_open_stream(partial(io.open, file, "rb"), str(file)))
        elif input_format(file, reading).read:
            recordings.append(file)
        else:
            opened.append(read_result_file(file, reading))
            opened[-1].encoding["source"] = str(file)  # type: ignore[union-attr]
    opened = [_completed(item, reading) if isinstance(item, Study) else item for item in opened]
    return [*opened, Study.of(subjects_of(recordings, reading))] if recordings else opened


def _is_mne(source: object) -> bool:
    return any(kind.__module__.startswith("mne.") for kind in type(source).__mro__)


def _as_epochs(source: Any, reading: Reading) -> Epochs | None:
    """One subject that is already in memory, or None if ``source`` is something else."""
    if isinstance(source, np.ndarray):
        source = (source, None)
    if isinstance(source, tuple) and len(source) == 2 and isinstance(source[0], np.ndarray) and np.ndim(source[1]) < 3:
        source = Epochs.from_arrays(*source)
    # A list of averages is one subject's conditions, as mne.read_evokeds returns them.
    averages = isinstance(source, list) and source and all(hasattr(item, "nave") for item in source)
    if _is_mne(source) or averages:
        from mindflay.io.mne_objects import from_mne

        source = from_mne(source)
    return complete(source, reading) if isinstance(source, Epochs) else None


def _one_subject(source: Source, reading: Reading) -> Subject:
    study = open_study(source, replace(reading, metadata=None))
    if len(study) != 1:
        raise UsageError(f"Each entry of a list or dictionary must be one subject, but one has {len(study)}.")
    (subject,) = study.subjects()
    return subject


def paths_in(source: Source) -> list[str]:
    """The paths as they were given, for the history; empty for data in memory and for standard input."""
    entries = source if isinstance(source, list | tuple) else [source]
    paths = [os.fspath(entry) for entry in entries if isinstance(entry, str | os.PathLike)]
    return paths if len(paths) == len(entries) and paths != ["-"] else []


def _open(source: Source, reading: Reading, replay: bool) -> list[Opened]:
    if isinstance(source, Study | xr.Dataset):
        return [_completed(source, reading) if isinstance(source, Study) else source]
    if (epochs := _as_epochs(source, reading)) is not None:
        return [Study.of([Subject.holding(epochs)])]
    if isinstance(source, Mapping) and source:
        return [Study.of([replace(_one_subject(item, reading), name=str(name)) for name, item in source.items()])]
    entries = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(entries, list | tuple) or not entries:
        raise UsageError(
            f"The input is an empty or unsupported {type(source).__name__}. Give paths, Epochs, MNE objects, "
            "(array, labels), or a list or dictionary of these."
        )
    if all(isinstance(entry, str | os.PathLike) for entry in entries):
        return _open_paths([os.fspath(entry) for entry in entries], reading, replay)
    if any(isinstance(entry, xr.Dataset) for entry in entries):
        return [item for entry in entries for item in _open(entry, reading, replay)]
    subjects = [_one_subject(entry, reading) for entry in entries]
    if len({subject.name for subject in subjects}) < len(subjects):
        subjects = [replace(subject, name=f"sub-{i:02d}") for i, subject in enumerate(subjects, 1)]
    return [Study.of(subjects)]


def open_inputs(source: Source, reading: Reading, *, replay: bool = False) -> Study | list[xr.Dataset]:
    """Open recordings as one lazy `Study`, or read results in the order given.

    A study from a pipe can be walked only once, unless ``replay`` spools it to a temporary file.
    """
    opened = _open(source, reading, replay)
    studies = [item for item in opened if isinstance(item, Study)]
    if not studies:
        return [item for item in opened if isinstance(item, xr.Dataset)]
    if len(studies) < len(opened):
        raise UsageError("The inputs mix recordings and results. Give one kind at a time.")
    study = studies[0] if isinstance(source, Study) else _one_study(studies, source)
    if reading.metadata:
        from mindflay.io.metadata import with_metadata

        return with_metadata(study, str(reading.metadata))
    return study


def _one_study(studies: list[Study], source: Source) -> Study:
    names = tuple(name for study in studies for name in study.names)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"Subjects {listing(repeated)} appear in more than one input. Give each subject once.")
    return Study(
        names,
        lambda: chain.from_iterable(study.subjects() for study in studies),
        tuple(paths_in(source)),
        tuple(dict.fromkeys(line for study in studies for line in study.history)),
    )


def _named(source: Source) -> str:
    return listing(paths_in(source), 3) if paths_in(source) else "The input"


def open_study(source: Source, reading: Reading, *, replay: bool = False) -> Study:
    opened = open_inputs(source, reading, replay=replay)
    if not isinstance(opened, Study):
        raise DataError(f"{_named(source)} holds a result, but this command needs recordings. Give it the epochs.")
    return opened
