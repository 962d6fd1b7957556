"""Expand files, folders and globs, and open the files as subjects."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.io.formats import read_epochs_file, split_suffix
from mindflay.io.safety import note_input
from mindflay.io.subject_names import bids_entity, group_files, warn_about_runs
from mindflay.names import STREAM_SUFFIX, natural_key
from mindflay.options import Reading
from mindflay.study import Subject

_ENTITY_COLUMNS = {"ses": "session", "task": "task", "run": "run"}
_BIDS_SIDELINES = frozenset({"derivatives", "sourcedata", "code", "stimuli", "sub-emptyroom"})
_NOT_A_RECORDING = re.compile(
    r"[-_](trans|cov|ica|fwd|inv|src|eve|annot|proj|bem|sol|head|fiducials|dig)\.fif(\.gz)?$"
    r"|_acq-crosstalk_|_task-noise_"
)
_PART_NUMBER = re.compile(r"-\d+(?=\.fif(\.gz)?$)")


def _folder_files(folder: Path) -> list[Path]:
    """The recordings anywhere below a folder or, if it has none, its saved streams and netCDF results."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _BIDS_SIDELINES]
        files += [Path(parent, name) for name in names if not (name.startswith(".") or _NOT_A_RECORDING.search(name))]
    readable = [path for path in files if (format_ := split_suffix(path)[1]) and format_.read]
    # Beside other recordings, these all-purpose containers hold logs and settings.
    recordings = [path for path in readable if path.suffix.lower() not in (".mat", ".npz")] or readable
    found = recordings or [path for path in files if path.suffix.lower() in (".nc", STREAM_SUFFIX)]
    if not found:
        raise DataError(f"{folder}: The folder holds no recording or result. `mindflay plugins` lists the formats.")
    return found


def expand(inputs: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """The files that the inputs name, each once: inputs in their order, and each one's files in order of name."""
    files: dict[Path, Path] = {}
    for entry in inputs:
        path = Path(entry).expanduser()
        matches = [path] if path.exists() else [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not matches:
            raise DataError(f"{entry}: There is no such file or folder. Check the path.")
        found = [file for match in matches for file in (_folder_files(match) if match.is_dir() else [match])]
        for file in sorted(found, key=natural_key):
            note_input(file)
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _without_later_parts(files: Sequence[Path]) -> list[Path]:
    """Leave out the FIF files that are read along with the first part of their recording."""
    firsts = {file: file.with_name(_PART_NUMBER.sub("", file.name)) for file in files if ".fif" in file.suffixes}
    numbered = {file: first for file, first in firsts.items() if first != file and first in firsts}
    suspects = {*numbered, *numbered.values(), *(file for file in firsts if "_split-" in file.name)}
    if not suspects:
        return list(files)
    from mindflay.io.fif import next_part

    later = set(map(next_part, suspects))
    return [file for file in files if file not in later]


def _read_file(reading: Reading, file: Path) -> Epochs:
    epochs = read_epochs_file(file, reading)
    entities = {
        column: int(label) if key == "run" and label.isdecimal() else label
        for key, column in _ENTITY_COLUMNS.items()
        if column not in epochs.metadata and (label := bids_entity(file, key))
    }
    return replace(epochs, metadata=epochs.metadata.assign(**entities))


def _are_copies(first: Epochs, second: Epochs) -> bool:
    if len(first) < 2 or first.data.shape != second.data.shape:
        return False
    ours, theirs = first.data[-1, :, -16:], second.data[-1, :, -16:]
    return bool(ours.size and np.ptp(ours) and np.allclose(ours, theirs, rtol=1e-5, atol=0))


def _read_parts(files: Sequence[Path], reading: Reading) -> list[Epochs]:
    parts = {file: _read_file(reading, file) for file in files}
    for first, second in combinations(files, 2):
        if _are_copies(parts[first], parts[second]):
            raise DataError(
                f"{first} and {second} hold the same trials, which would then be both trained and tested on. Give one."
            )
    return list(parts.values())


def subjects_of(files: Sequence[Path], reading: Reading) -> list[Subject]:
    groups = group_files(_without_later_parts(files), reading)
    if not reading.subject_pattern:
        warn_about_runs(list(groups))
    return [
        Subject(name, partial(_read_parts, members, reading), tuple(members), partial(_read_file, reading))
        for name, members in groups.items()
    ]
