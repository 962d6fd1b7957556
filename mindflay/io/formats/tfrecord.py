"""TFRecord files: continuous data with a record for each frame, or epochs with a record for each trial.

Each field of a frame is a channel type. A trial has ``data`` (channel × time, flattened), ``shape``, ``label`` and
``label_index``. A file that mindflay wrote numbers the trials in ``trial``, and its first record also holds
``mindflay``: all but the samples.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.data.accounts import leave_out, note
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name, natural_key
from mindflay.errors import DataError, listing
from mindflay.io.formats import epochs_dataset, netcdf, tfrecord_examples
from mindflay.io.formats.fields import numbered_names
from mindflay.io.formats.tfrecord_framing import read_records, write_records
from mindflay.options import Reading

_DESCRIPTION = "mindflay"


def _from_fields(columns: dict[str, NDArray[np.float32]]) -> Epochs:
    widths = {field: column.shape[1] for field, column in columns.items()}
    return Epochs.from_arrays(
        np.concatenate(list(columns.values()), axis=1).T[None],
        channels=[name for field, width in widths.items() for name in numbered_names(field, width)],
        types=[field for field, width in widths.items() for _ in range(width)],
    )


def _holds_trials(columns: dict[str, NDArray[np.float32]]) -> bool:
    if not {"data", "shape"} <= columns.keys() or columns["shape"].shape[1] != 2:
        return False
    return bool(
        (columns["shape"] == columns["shape"][0]).all() and columns["shape"][0].prod() == columns["data"].shape[1]
    )


def _from_description(description: bytes, columns: dict[str, NDArray[np.float32]]) -> Epochs:
    dataset = netcdf.load(description)
    n_trials, n_channels, n_times = (dataset.sizes[dim] for dim in ("trial", "channel", "time"))
    by_frame = dataset.attrs["records"] == "frames"
    found = len(next(iter(columns.values())))
    expected = n_times if by_frame else n_trials
    if found != expected:
        raise DataError(f"It has {found} records, but was written with {expected}. Copy or export the file again.")
    if by_frame:
        data = np.empty((1, n_channels, n_times), np.float32)
        for field in set(dataset["channel_type"].values):
            data[0, dataset["channel_type"].values == field] = columns[field].T
    else:
        data = columns["data"].reshape(n_trials, n_channels, n_times)
        numbers = columns["trial"].ravel()
        if not np.array_equal(np.sort(numbers), np.arange(n_trials)):
            raise DataError("Some of its trials repeat, and others are missing. Export the file again.")
        if (np.diff(numbers) < 0).any():
            data = data[np.argsort(numbers)]
    return epochs_dataset.from_dataset(dataset.assign(data=(("trial", "channel", "time"), data)))


def read(path: Path, reading: Reading) -> Epochs:
    payloads = read_records(path)
    if not payloads:
        raise DataError("The file holds no record. Copy or export it again.")
    columns = tfrecord_examples.numeric_columns(payloads)
    texts = [tfrecord_examples.texts(payloads[0], 0)]
    if _DESCRIPTION not in texts[0] and _holds_trials(columns):  # Another program wrote or shuffled them.
        texts = [tfrecord_examples.texts(payload, index) for index, payload in enumerate(payloads)]
    del payloads
    if description := next((each[_DESCRIPTION] for each in texts if _DESCRIPTION in each), None):
        return _from_description(description, columns)
    if _holds_trials(columns):
        if unread := sorted({*columns, *texts[0]} - {"data", "shape", "label", "label_index", "trial"}):
            note(f"Fields of a trial other than its samples and label are not read: {listing(unread)}.")
        labels = columns["label"] if "label" in columns else [each.get("label", b"") for each in texts]
        return Epochs.from_arrays(columns["data"].reshape(-1, *columns["shape"][0].astype(int)), labels)
    leave_out("channel", texts[0], "a field of bytes")
    return _from_fields(columns)


def _frames(epochs: Epochs) -> Iterator[dict[str, Any]]:
    types = np.array(epochs.channels.types)
    fields = {field: epochs.data[0, types == field].T for field in dict.fromkeys(epochs.channels.types)}
    return ({field: values[frame] for field, values in fields.items()} for frame in range(len(epochs.times)))


def _trials(epochs: Epochs) -> Iterator[dict[str, Any]]:
    labels = [as_name(label) for label in epochs.trials["event"]]
    indices = pd.Index(sorted(set(labels), key=natural_key)).get_indexer(labels)
    for trial, (samples, label) in enumerate(zip(epochs.data, labels, strict=True)):
        # The trial's number is a float, since records that differ only in floats are read in one pass.
        numbers = {"shape": np.array(samples.shape), "label_index": indices[[trial]], "trial": np.array([trial], float)}
        yield {"data": samples, "label": label.encode()} | numbers


def write(epochs: Epochs, path: Path) -> None:
    """One unlabelled trial is written as frames, and all else as trials. The format's floats are 32 bits wide."""
    if not epochs.data.size:
        raise DataError("There are no samples to write. Check the selection.")
    by_frame = len(epochs) == 1 and not epochs.trials["event"].iat[0] and _DESCRIPTION not in epochs.channels.types
    dataset = epochs_dataset.to_dataset(epochs).drop_vars("data")
    description = bytes(netcdf.to_bytes(dataset.assign_attrs(records="frames" if by_frame else "trials")))
    records = enumerate(_frames(epochs) if by_frame else _trials(epochs))
    write_records(
        (
            tfrecord_examples.encode(record if index else record | {_DESCRIPTION: description})
            for index, record in records
        ),
        path,
    )
