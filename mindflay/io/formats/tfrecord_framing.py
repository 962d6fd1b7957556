"""The TFRecord container: each record is a length, its checksum, a payload and its checksum."""

import gzip
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import google_crc32c

from mindflay.compute.limits import require_memory
from mindflay.errors import DataError

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_GZIP_MAGIC = b"\x1f\x8b\x08"
_REMEDY = "Copy or export the file again."


def _checksum(content: bytes) -> int:
    """CRC-32C, rotated and offset as TensorFlow does."""
    crc: int = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _header(length: int) -> bytes:
    return _HEADER.pack(length, _checksum(length.to_bytes(8, "little")))


def _require_room(n_bytes: int) -> None:
    # The file, its records and their values are in memory together.
    require_memory(4 * n_bytes, "Reading it", "Split it into one file for each trial.")


def _is_compressed(start: bytes) -> bool:
    """Whether a file begins as gzip or zlib do. A plain file's first length can too, but then its checksum holds."""
    is_zlib = start[:1] == b"x" and int.from_bytes(start[:2]) % 31 == 0
    return (is_zlib or start.startswith(_GZIP_MAGIC)) and start != _header(int.from_bytes(start[:8], "little"))


def _inflating(file: IO[bytes]) -> Iterator[bytes]:
    """Pieces of gzip or zlib data, which may be several files joined. Each piece is at most about 16 MB."""
    packed = file.read(2**14)
    while packed:
        inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
        while not inflater.eof:
            if not packed:
                raise zlib.error("it ends early")
            yield inflater.decompress(packed)
            packed = inflater.unused_data or file.read(2**14)


def _inflated(path: Path) -> tuple[bytes, Exception | None]:
    """All that can be decompressed, and why no more could be."""
    content = bytearray()
    checked = 0
    with path.open("rb") as file:
        try:
            for piece in _inflating(file):
                content += piece
                if len(content) >= checked + _HEADER.size:
                    _length(bytes(content[: _HEADER.size]), 1)
                    _require_room(len(content))
                    checked = len(content) + 2**25
        except zlib.error as error:
            return bytes(content), error
    return bytes(content), None


def _length(header: bytes, number: int) -> int:
    if len(header) < _HEADER.size:
        raise DataError(f"The file ends inside record {number}, so it is cut short. {_REMEDY}")
    length: int = _HEADER.unpack(header)[0]
    if header != _header(length):
        raise DataError(f"The length of record {number} fails its checksum: it is damaged or no TFRecord. {_REMEDY}")
    return length


def _split(content: bytes) -> list[bytes]:
    payloads: list[bytes] = []
    position = 0
    known_header = b""
    length = 0
    while position < len(content):
        start = position + _HEADER.size
        if (header := content[position:start]) != known_header:
            known_header = header
            length = _length(header, len(payloads) + 1)
        position = start + length + _FOOTER.size
        if position > len(content):
            raise DataError(f"The file ends inside record {len(payloads) + 1}, so it is cut short. {_REMEDY}")
        payload = content[start : start + length]
        if _checksum(payload) != _FOOTER.unpack_from(content, start + length)[0]:
            raise DataError(f"The content of record {len(payloads) + 1} fails its checksum: it is damaged. {_REMEDY}")
        payloads.append(payload)
    return payloads


def read_records(path: Path) -> list[bytes]:
    """The payloads of a plain, gzip or zlib file, with every checksum verified. Messages count records from 1."""
    with path.open("rb") as file:
        start = file.read(_HEADER.size)
    if not _is_compressed(start):
        _length(start, 1)
        _require_room(path.stat().st_size)
        return _split(path.read_bytes())
    content, failure = _inflated(path)
    payloads = _split(content)
    if failure:
        raise DataError(f"Its compression is cut short or damaged after record {len(payloads)} ({failure}). {_REMEDY}")
    return payloads


def write_records(payloads: Iterable[bytes], path: Path) -> None:
    """Write records, gzipped if the name ends in ``.gz``."""
    with gzip.GzipFile(path, "wb", 1, mtime=0) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        for payload in payloads:
            file.write(_header(len(payload)) + payload + _FOOTER.pack(_checksum(payload)))
