"""Expand files, folders and globs, and group the files into named subjects."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.io.formats import input_format, read_epochs_file, split_suffix
from mindflay.io.safety import note_input
from mindflay.io.stream import SUFFIX
from mindflay.names import natural_key
from mindflay.options import Reading
from mindflay.study import Subject

_ENTITY_COLUMNS = {"ses": "session", "task": "task", "run": "run"}


def _folder_files(folder: Path) -> list[Path]:
    """The recordings anywhere below a folder or, if it has none, its saved streams and netCDF results."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    recordings = [path for path in files if (format_ := split_suffix(path)[1]) and format_.read]
    found = recordings or [path for path in files if path.suffix.lower() in (".nc", SUFFIX)]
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


def bids_entity(path: Path, key: str) -> str | None:
    """The label of a BIDS entity such as ``sub``, from the file's name or else from a folder named for it."""
    in_name = re.search(rf"(?:^|[_ .-]){key}-([^\W_]+)", path.name, re.IGNORECASE)
    in_folders = (re.fullmatch(rf"{key}-([^\W_]+)", folder, re.IGNORECASE) for folder in path.absolute().parts[-2::-1])
    match = in_name or next(filter(None, in_folders), None)
    return match[1] if match else None


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Name each path by the words that set it apart from the others."""
    stems = [
        path.absolute().parent / re.sub(r"(?<=.)[-_](epo|ave|raw)$", "", split_suffix(path)[0], flags=re.IGNORECASE)
        for path in paths
    ]
    if len(paths) == 1:
        return [stems[0].name]
    if len(set(stems)) < len(stems):
        stems = [path.absolute() for path in paths]
    words = [re.split(r"([\W_]+)", stem.as_posix()) for stem in stems]
    shortest = min(map(len, words))
    start = next((i for i in range(shortest) if len({each[i] for each in words}) > 1), shortest - 1)
    end = next((i for i in range(shortest - start) if len({each[-1 - i] for each in words}) > 1), 0)
    names = ["".join(each[start : len(each) - end]).replace("/", "_").strip("_-. ") for each in words]
    return names if len(set(names)) == len(names) and all(names) else [stem.as_posix() for stem in stems]


def _read_parts(files: Sequence[Path], reading: Reading, header_only: bool) -> list[Epochs]:
    parts = []
    for file in files:
        epochs = read_epochs_file(file, reading, header_only)
        entities = {
            column: int(label) if key == "run" and label.isdecimal() else label
            for key, column in _ENTITY_COLUMNS.items()
            if column not in epochs.metadata and (label := bids_entity(file, key))
        }
        parts.append(replace(epochs, metadata=epochs.metadata.assign(**entities)))
    return parts


def group_files(files: Sequence[Path], reading: Reading) -> dict[str, list[Path]]:
    """Each subject's files. Neither names nor order depend on the order of ``files``."""
    labelled: dict[str, list[Path]] = {}
    unlabelled: dict[Path, list[Path]] = {}
    for file in sorted(files, key=lambda file: natural_key(file.absolute())):
        if label := bids_entity(file, "sub"):
            labelled.setdefault(f"sub-{label}", []).append(file)
        else:
            by_folder = input_format(file, reading).folder_is_subject
            unlabelled.setdefault(file.absolute().parent if by_folder else file, []).append(file)
    homes = [members[0] if len(unlabelled) == len(members) == 1 else home for home, members in unlabelled.items()]
    named = dict(zip(_distinct_names(homes), unlabelled.values(), strict=True)) if homes else {}
    return dict(sorted((labelled | named).items(), key=lambda item: natural_key(item[0])))


def subjects_of(files: Sequence[Path], reading: Reading) -> list[Subject]:
    return [
        Subject(name, partial(_read_parts, members, reading), tuple(members))
        for name, members in group_files(files, reading).items()
    ]
