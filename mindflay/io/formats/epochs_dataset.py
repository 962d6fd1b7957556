"""`Epochs` as an `xarray.Dataset` and back, without loss."""

import json
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.data.accounts import Account
from mindflay.data.epochs import Channels, Epochs, Quota, storable, trial_table
from mindflay.data.results import FORMAT_VERSION

KIND = "mindflay epochs"
_TRIAL_NUMBERS = ("code", "recording", "onset", "n_averaged", "length")
_IDENTITY = ("number", "offset")


def _table_variables(table: pd.DataFrame, prefix: str, dim: str) -> dict[str, Any]:
    """Variables are numbered, because a column's name may hold characters that a variable's name may not."""
    return {
        f"{prefix}_{index}": (dim, storable(column), {"long_name": str(name)})
        for index, (name, column) in enumerate(table.items())
    }


def _table(dataset: xr.Dataset, prefix: str) -> pd.DataFrame:
    n_columns = sum(str(name).startswith(f"{prefix}_") for name in dataset.data_vars)
    columns = [dataset.variables[f"{prefix}_{index}"] for index in range(n_columns)]
    return pd.DataFrame({column.attrs["long_name"]: column.values for column in columns}).replace("", np.nan)


def to_dataset(epochs: Epochs) -> xr.Dataset:
    variables: dict[str, Any] = {
        "data": (("trial", "channel", "time"), epochs.data),
        "labels": ("trial", storable(epochs.trials["event"].astype(str))),
        "times": ("time", epochs.times, {"units": epochs.time_unit}),
        "channel_bad": ("channel", np.array([name in epochs.channels.bads for name in epochs.channels.names])),
    }
    for name in (*_TRIAL_NUMBERS, *_IDENTITY):
        variables[f"trial_{name}"] = ("trial", epochs.trials[name].to_numpy(np.int64))
    file_index, files = pd.factorize(epochs.trials["file"])
    variables["trial_file"] = ("trial", file_index, {"files": json.dumps(list(files))})
    variables |= _table_variables(epochs.metadata, "metadata", "trial")
    if epochs.markers is not None:
        variables |= _table_variables(epochs.markers, "markers", "marker")
    if epochs.mne_info:
        variables["mne_info"] = ("mne_info_byte", np.frombuffer(epochs.mne_info().encode(), np.uint8))
    attrs: dict[str, Any] = {"kind": KIND, "format_version": FORMAT_VERSION, "subject": epochs.subject}
    attrs["account"] = epochs.account.to_json()
    if epochs.sfreq:
        attrs["sfreq"] = epochs.sfreq
    if epochs.sorted_by_class:
        attrs["sorted_by_class"] = 1
    if epochs.quota:
        attrs["quota"] = json.dumps(asdict(epochs.quota))
    return xr.Dataset(variables, epochs.channels.to_coords(), attrs)


def _trials(dataset: xr.Dataset) -> pd.DataFrame:
    """Format 1 has neither the trials' numbers nor their files."""
    stored = [*_TRIAL_NUMBERS, *(name for name in _IDENTITY if f"trial_{name}" in dataset)]
    known = {name: dataset[f"trial_{name}"].values.astype(np.int64, casting="safe") for name in stored}
    if "trial_file" in dataset:
        files = np.array(json.loads(dataset["trial_file"].attrs["files"]), dtype=object)
        known["file"] = files[dataset["trial_file"].values]
    return trial_table(dataset.sizes["trial"], dataset.sizes["time"], event=dataset["labels"].values, **known)


def from_dataset(dataset: xr.Dataset) -> Epochs:
    channels = Channels.from_coords(dataset)
    bads = frozenset(name for name, bad in zip(channels.names, dataset["channel_bad"].values, strict=True) if bad)
    markers = _table(dataset, "markers") if "markers_0" in dataset else None
    stored_quota = json.loads(dataset.attrs.get("quota", "{}"))
    quota: dict[str, Any] = {key: tuple(item) if isinstance(item, list) else item for key, item in stored_quota.items()}
    return Epochs(
        data=dataset["data"].values,
        times=dataset["times"].values,
        sfreq=float(dataset.attrs["sfreq"]) if "sfreq" in dataset.attrs else None,
        channels=replace(channels, bads=bads),
        trials=_trials(dataset),
        metadata=_table(dataset, "metadata"),
        subject=dataset.attrs["subject"],
        quota=Quota(**quota) if quota else None,
        mne_info=partial(bytes.decode, dataset["mne_info"].values.tobytes()) if "mne_info" in dataset else None,
        markers=None if markers is None else markers.assign(event=markers["event"].fillna("").astype(str)),
        account=Account.from_json(dataset.attrs.get("account", "{}")).mark_told(),
        sorted_by_class="sorted_by_class" in dataset.attrs,
    )
