"""Inputs that are already in memory: arrays, MNE's objects and mindflay's own, with or without labels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mindflay.data.accounts import accounting, concerning
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name
from mindflay.errors import DataError
from mindflay.io.formats.axes import in_usual_order
from mindflay.io.inputs.corrections import complete
from mindflay.io.inputs.option_use import acted
from mindflay.options import Reading


def is_mne(source: object) -> bool:
    return any(kind.__module__.startswith("mne.") for kind in type(source).__mro__)


def _is_estimate(source: object) -> bool:
    return is_mne(source) and hasattr(source, "vertices") and hasattr(source, "tstep")


def are_estimates(source: Any) -> bool:
    """Whether this is a list or a dictionary of MNE's source estimates."""
    items = source.values() if isinstance(source, Mapping) else source
    return isinstance(source, list | Mapping) and len(source) > 0 and all(map(_is_estimate, items))


def _in_single_precision(item: Any) -> Any:
    if not _is_estimate(item) or item.data.dtype != np.float64:
        return item
    return type(item)(item.data.astype(np.float32), item.vertices, item.tmin, item.tstep)


def as_list(source: Iterable[Any]) -> list[Any]:
    """Source estimates from a generator are halved in size as they come, since they can fill the memory."""
    return list(map(_in_single_precision, source) if isinstance(source, Iterator) else source)


def _from_estimates(source: Any) -> Epochs:
    """A list holds single trials, a dictionary the averages of conditions, and an estimate alone is an average."""
    from mindflay.io.formats.mne_sources import from_estimates

    if isinstance(source, Mapping):
        return from_estimates(list(source.values()), list(map(as_name, source)))
    return from_estimates(source) if isinstance(source, list) else from_estimates([source], [""])


def _are_averages(source: Any) -> bool:
    is_list = isinstance(source, list) and len(source) > 0
    return is_list and all(is_mne(item) and hasattr(item, "comment") and hasattr(item, "nave") for item in source)


def is_one_average_each(source: Any) -> bool:
    """Whether this is a list with one of MNE's averages for each subject."""
    if not _are_averages(source):
        return False
    from mindflay.io.formats.mne_objects import are_subjects

    return are_subjects(source)


def _is_file(label: object) -> bool:
    return isinstance(label, str) and bool(Path(label).suffix) and Path(label).exists()


def has_labels(source: Any) -> bool:
    """Whether this is a pair of one subject's trials and their labels, rather than two inputs."""
    if not (isinstance(source, tuple) and len(source) == 2):
        return False
    trials, labels = source
    if isinstance(trials, np.ndarray):
        return np.ndim(labels) < 3
    if isinstance(labels, list | tuple | range):
        return all(map(pd.api.types.is_scalar, labels)) and not any(map(_is_file, labels))
    is_array = isinstance(labels, np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
    return is_array and labels.ndim < 3


def with_labels(epochs: Epochs, labels: Any) -> Epochs:
    """The epochs with ``labels`` in place of their events."""
    names = [as_name(label) for label in np.asarray(labels, object).ravel()]
    if len(names) != len(epochs):
        raise DataError(f"There are {len(names)} labels for {len(epochs)} trials. Give one label for each trial.")
    return replace(epochs, trials=epochs.trials.assign(event=names, code=0))


def _from_array(samples: Any, labels: Any, reading: Reading) -> Epochs:
    if reading.axes:
        acted("--axes")
        samples = in_usual_order(samples, reading.axes, {})
    return Epochs.from_arrays(samples, labels)


def as_epochs(source: Any, reading: Reading) -> Epochs | None:
    """One subject, or None if ``source`` is something else. A list of MNE's averages gives its conditions."""
    if isinstance(source, np.ndarray):
        source = _from_array(source, None, reading)
    elif has_labels(source):
        source = _from_array(source[0], source[1], reading)
    elif _is_estimate(source) or are_estimates(source):
        source = _from_estimates(source)
    elif is_mne(source) or _are_averages(source):
        from mindflay.io.formats.mne_objects import from_mne

        with accounting() as account, concerning(subject=Epochs.subject):
            converted = from_mne(source, reading)
        source = converted.carrying(account)
    return complete(source, reading) if isinstance(source, Epochs) else None
