"""TensorFlow's ``Example`` message, without TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from mindflay.compute.limits import require_memory
from mindflay.errors import DataError, listing

# Field numbers count from 1, and a star marks a repeated field. On the wire, a map is a list of entries.
_MESSAGES = {
    "Bytes": {"value": "*bytes"},
    "Floats": {"value": "*float"},
    "Integers": {"value": "*int64"},
    "Feature": {"texts": "Bytes", "floats": "Floats", "integers": "Integers"},
    "Entry": {"name": "string", "feature": "Feature"},
    "Features": {"entries": "*Entry"},
    "Example": {"features": "Features", "sequences": "bytes"},
}
# A layout that matches no other record still costs a pass over them all, so only this many may fail.
_MOST_FAILED_LAYOUTS = 8


def _example_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, (name, spelling) in enumerate(fields.items(), 1):
            label = "LABEL_REPEATED" if "*" in spelling else "LABEL_OPTIONAL"
            kind = spelling.lstrip("*")
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


_Example = _example_class()


def encode(features: Mapping[str, NDArray[Any] | bytes]) -> bytes:
    """Serialise one example. Arrays are flattened, to int64 if they hold integers and else to float32."""
    example = _Example()
    for name, value in features.items():
        feature = example.features.entries.add(name=name).feature
        if isinstance(value, bytes):
            feature.texts.value.append(value)
        else:
            (feature.integers if value.dtype.kind in "iu" else feature.floats).value.extend(value.ravel().tolist())
    return bytes(example.SerializeToString())


def _entries(payload: bytes, index: int) -> dict[str, Any]:
    try:
        example = _Example.FromString(payload)
    except DecodeError as error:
        raise DataError(f"The content of record {index + 1} is not a tf.train.Example. Export it as one.") from error
    if example.sequences:
        raise DataError(
            f"Record {index + 1} is a tf.train.SequenceExample. Export one tf.train.Example for each frame."
        )
    return {entry.name: entry for entry in example.features.entries}


def texts(payload: bytes, index: int) -> dict[str, bytes]:
    """The first value of each bytes feature, in the record with this index."""
    lists = {name: entry.feature.texts.value for name, entry in _entries(payload, index).items()}
    return {name: values[0] for name, values in lists.items() if values}


def _numbers(entries: Mapping[str, Any]) -> dict[str, Any]:
    lists = {name: entry.feature.floats.value or entry.feature.integers.value for name, entry in entries.items()}
    return {name: values for name, values in lists.items() if values}


def _float_spans(payload: bytes, entries: Mapping[str, Any]) -> dict[str, slice] | None:
    """Where each float feature's packed values lie in the payload, if that is certain."""
    spans = {}
    for name, entry in entries.items():
        if count := len(entry.feature.floats.value):
            whole = entry.SerializeToString()
            packed = np.array(entry.feature.floats.value[:], "<f4").tobytes()
            if payload.count(whole) != 1 or not whole.endswith(packed):
                return None
            end = payload.index(whole) + len(whole)
            spans[name] = slice(end - 4 * count, end)
    return spans


def _fill_equal_lengths(payloads: Sequence[bytes], indices: NDArray[np.intp], columns: dict[str, NDArray[Any]]) -> None:
    """Parse one record, and copy by position from all that equal it outside their float values.

    Writers vary the order of the features, so a file has several such layouts.
    """
    rows = np.frombuffer(b"".join([payloads[i] for i in indices.tolist()]), np.uint8).reshape(len(indices), -1)
    widths = {name: column.shape[1] for name, column in columns.items()}
    waiting = np.ones(len(indices), bool)
    n_failed = 0
    for first, index in enumerate(indices.tolist()):
        if not waiting[first]:
            continue
        entries = _entries(payloads[index], index)
        numbers = _numbers(entries)
        if differing := {name: len(values) for name, values in numbers.items()}.items() ^ widths.items():
            raise DataError(
                f"In record {index + 1}, fields {listing(sorted(dict(differing)))} are missing, new or of another "
                "width than in record 1. Give every record the same fields."
            )
        spans = _float_spans(payloads[index], entries) if n_failed < _MOST_FAILED_LAYOUTS else None
        if spans is None:
            for name, values in numbers.items():
                columns[name][index] = values[:]
            continue
        fixed = np.ones(rows.shape[1], bool)
        for span in spans.values():
            fixed[span] = False
        alike = first + np.flatnonzero(waiting[first:])
        alike = alike[(rows[np.ix_(alike, np.flatnonzero(fixed))] == rows[first, fixed]).all(axis=1)]
        for name, values in numbers.items():
            columns[name][indices[alike]] = rows[alike, spans[name]].view("<f4") if name in spans else values[:]
        waiting[alike] = False
        n_failed += len(alike) == 1


def numeric_columns(payloads: Sequence[bytes]) -> dict[str, NDArray[np.float32]]:
    """Each float or integer feature as (record, value), in order of name."""
    widths = {name: len(values) for name, values in sorted(_numbers(_entries(payloads[0], 0)).items())}
    if not widths:
        raise DataError("There is no float or integer field in record 1. Export the samples as numbers.")
    require_memory(
        8 * len(payloads) * sum(widths.values()), "With fields as wide as in record 1, it", "Check how it was written."
    )
    columns = {name: np.empty((len(payloads), width), np.float32) for name, width in widths.items()}
    lengths = np.fromiter(map(len, payloads), np.int64, len(payloads))
    order = np.argsort(lengths, kind="stable")
    for indices in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        _fill_equal_lengths(payloads, indices, columns)
    return columns
