"""TFRecord files: continuous data with a record for each frame, or epochs with a record for each trial.

Each field of a frame is a channel type. A trial has ``data`` (channel × time, flattened), ``shape``, ``label`` and
``label_index``. In a file that mindflay wrote, the first record also holds ``mindflay``: all but the samples.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.io import epochs_dataset, netcdf, tfrecord_examples
from mindflay.io.tfrecord_framing import read_records, write_records
from mindflay.names import as_name, natural_key
from mindflay.options import Reading

_DESCRIPTION = "mindflay"


def _from_fields(columns: dict[str, NDArray[np.float32]]) -> Epochs:
    widths = {field: column.shape[1] for field, column in columns.items()}
    return Epochs.from_arrays(
        np.concatenate(list(columns.values()), axis=1).T[None],
        channels=[f"{field}_{i + 1}" if width > 1 else field for field, width in widths.items() for i in range(width)],
        types=[field for field, width in widths.items() for _ in range(width)],
    )


def _from_description(description: bytes, columns: dict[str, NDArray[np.float32]]) -> Epochs:
    dataset = netcdf.load(description)
    n_trials, n_channels, n_times = (dataset.sizes[dim] for dim in ("trial", "channel", "time"))
    by_frame = dataset.attrs["records"] == "frames"
    found, expected = len(next(iter(columns.values()))), n_times if by_frame else n_trials
    if found != expected:
        raise DataError(
            f"It ends after record {found}, but was written with {expected}. Copy or export the file again."
        )
    if by_frame:
        data = np.empty((1, n_channels, n_times), np.float32)
        for field in set(dataset["channel_type"].values):
            data[0, dataset["channel_type"].values == field] = columns[field].T
    else:
        data = columns["data"].reshape(n_trials, n_channels, n_times)
    return epochs_dataset.from_dataset(dataset.assign(data=(("trial", "channel", "time"), data)))


def read(path: Path, reading: Reading) -> Epochs:
    payloads = read_records(path)
    if not payloads:
        raise DataError("The file holds no record. Copy or export it again.")
    columns = tfrecord_examples.numeric_columns(payloads)
    description = tfrecord_examples.texts(payloads[0]).get(_DESCRIPTION)
    del payloads
    return _from_fields(columns) if description is None else _from_description(description, columns)


def _frames(epochs: Epochs) -> Iterator[dict[str, Any]]:
    types = np.array(epochs.channels.types)
    fields = {field: epochs.data[0, types == field].T for field in dict.fromkeys(epochs.channels.types)}
    return ({field: values[frame] for field, values in fields.items()} for frame in range(len(epochs.times)))


def _trials(epochs: Epochs) -> Iterator[dict[str, Any]]:
    labels = [as_name(label) for label in epochs.trials["event"]]
    indices = pd.Index(sorted(set(labels), key=natural_key)).get_indexer(labels)
    for samples, label, index in zip(epochs.data, labels, indices, strict=True):
        yield {"data": samples, "shape": np.array(samples.shape), "label": label.encode(), "label_index": index[None]}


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
