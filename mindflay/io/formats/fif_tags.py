"""The little of FIF's tag structure that is read without MNE: the samples of epochs, and links between split files.

A file is a chain of tags. Each starts with four big-endian integers: its kind, the type of its content, the size of
that in bytes, and the position of the next tag, where 0 is the one that follows and −1 is none.
"""

import gzip
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from mne.io.constants import FIFF
from numpy.typing import NDArray

from mindflay.compute.limits import require_memory
from mindflay.errors import DataError
from mindflay.io.safety import note_input

_HEADER = struct.Struct(">iIii")
_ELEMENT_TYPE = 0xFFFF  # The higher bits say that the content is a matrix.
_SAMPLE_TYPES = {FIFF.FIFFT_FLOAT: ">f4", FIFF.FIFFT_DOUBLE: ">f8"}
_SHAPE_BYTES = 16  # A matrix of epochs ends with its three sizes and their count.


class _Tag(NamedTuple):
    kind: int
    type: int
    size: int


def open_fif(path: Path) -> IO[bytes]:
    file: Any = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    return file  # type: ignore[no-any-return]


def _tags(file: IO[bytes]) -> Iterator[_Tag]:
    """Each tag, with the file placed at its content."""
    position = 0
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        kind, content_type, size, following = _HEADER.unpack(header)
        yield _Tag(kind, content_type, size)
        if following < 0:
            return
        following = following or position + _HEADER.size + size
        if following <= position:
            raise DataError("Its tags are out of order, so it is damaged. Copy or export it again.")
        position = file.seek(following)


def _follower(path: Path, file: IO[bytes], tags: Iterator[_Tag]) -> Path | None:
    """The next part of a split file, by its name or, as some acquisition systems give it, by its number alone."""
    role = None
    name = ""
    for tag in tags:
        if tag.kind == FIFF.FIFF_REF_ROLE:
            role = int.from_bytes(file.read(4))
        elif role != FIFF.FIFFV_ROLE_NEXT_FILE:
            continue
        elif tag.kind == FIFF.FIFF_REF_FILE_NAME:
            name = file.read(tag.size).decode("latin-1")
        elif tag.kind == FIFF.FIFF_REF_FILE_NUM and not name:
            number = int.from_bytes(file.read(4))
            name = re.sub(r"(-\d+)?(?=\.)", f"-{number}", path.name, count=1)
        elif tag.kind == FIFF.FIFF_BLOCK_END:
            break
    return path.parent / name if name else None


def next_part(path: Path) -> Path | None:
    """The file in which a split recording continues."""
    with open_fif(path) as file:
        return _follower(path, file, _tags(file))


def epoch_samples(path: Path, shape: tuple[int, int, int], calibration: NDArray[np.float64]) -> NDArray[Any]:
    """The (trial, channel, time) samples of a file and its later parts, times each channel's ``calibration``.

    They keep their stored precision. MNE's own loading widens them to double and copies them three times, all while
    other threads must wait.
    """
    data = None
    n_read = 0
    part: Path | None = path
    while part is not None:
        note_input(part)
        with open_fif(part) as file:
            tags = _tags(file)
            tag = next(tag for tag in tags if tag.kind == FIFF.FIFF_EPOCH)
            if not (stored_type := _SAMPLE_TYPES.get(tag.type & _ELEMENT_TYPE)):
                raise DataError("The samples are complex numbers. Take their magnitude or real part first.")
            buffer = np.empty(shape[1:], stored_type)
            if data is None:
                require_memory(buffer.nbytes * shape[0], "Its content", "Split it into runs.")
                data = np.empty(shape, buffer.dtype.newbyteorder("="))
            n_trials = (tag.size - _SHAPE_BYTES) // buffer.nbytes
            _fill(data[n_read : n_read + n_trials], file, buffer, calibration)
            n_read += n_trials
            part = _follower(part, file, tags)
    if data is None or n_read != shape[0]:
        raise DataError(f"It has samples for {n_read} epochs, but events for {shape[0]}. Save it again with MNE.")
    return data


def _fill(trials: NDArray[Any], file: Any, buffer: NDArray[Any], calibration: NDArray[np.float64]) -> None:
    factors = calibration.astype(trials.dtype)[:, None]
    for trial in trials:
        if file.readinto(buffer.reshape(-1).view(np.uint8)) < buffer.nbytes:
            raise DataError("It is cut short. Copy or export it again.")
        np.multiply(buffer, factors, out=trial)
