"""What `floor` measures in each subject and cell, and the quotas that it gives them."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mindflay.compute.arrays import Indices
from mindflay.data.epochs import Epochs, Quota
from mindflay.data.selection import class_codes, column
from mindflay.errors import DataError, listing
from mindflay.options import Selection
from mindflay.trials.blocks import describe_order, study_training
from mindflay.trials.cells import cell_dimensions, cell_masks, each_cell, empty_cell, join_cells
from mindflay.trials.flooring import ALL_TRIALS, count_trials, counted_classes, require_classes
from mindflay.trials.options import Flooring
from mindflay.trials.quality import measure_spread
from mindflay.trials.targets import numbers_of


def describes_the_subject(epochs: Epochs, name: str | None) -> bool:
    """Whether a column, by default the event, has at most one value in the subject's trials."""
    return bool((epochs.trials["event"] if name is None else column(epochs, name)).nunique() <= 1)


def with_target(epochs: Epochs, options: Flooring) -> Epochs:
    """The trials that have a value of any ``--target``."""
    if options.target is None:
        return epochs
    values = numbers_of(epochs, options.target, "Use --label for classes.")
    return epochs.without(np.isnan(values), f"without a value of {options.target}")


def classes_to_count(epochs: Epochs, selection: Selection, options: Flooring) -> tuple[Indices, tuple[str, ...]]:
    """A target has no classes, and a label that names the subject's group has one. Then all trials count alike."""
    if epochs.is_average:
        raise DataError("It holds averages, and flooring needs single trials. Give the epochs.")
    if options.target or (selection.label and not selection.classes and describes_the_subject(epochs, selection.label)):
        return np.zeros(len(epochs), np.intp), (ALL_TRIALS,)
    labels, names = class_codes(epochs, selection.label, selection.classes)
    require_classes(names)
    return labels, names


def survey(
    epochs: Epochs, all_labels: Indices, names: Sequence[str], balance: str | None, by: Sequence[str]
) -> xr.Dataset:
    """`count_trials` in each cell, with the ``noise`` of each class and the ``order`` of the labels."""
    results = {}
    for cell, mask in cell_masks(epochs, by).items():
        labels = np.where(mask, all_labels, -1)
        with cell.named_in_errors():
            counts = count_trials(epochs, labels, names, balance)
        if counts["limit"]:
            noise = measure_spread(epochs, labels).noise_by_class()
            order = describe_order(epochs, labels)
        else:
            noise = xr.Variable("class", np.full(counts.sizes["class"], np.nan))
            order = ""
        results[cell] = counts.assign(noise=noise, order=((), np.array(order, dtype=object)))
    return join_cells(results)


def complete_counts(surveys: xr.Dataset, options: Flooring) -> xr.Dataset:
    """The subjects' joined surveys as `set_floor` takes them. An empty cell is refused, unless a minimum is set."""
    counts = surveys.drop_vars("order")
    for name in ("available", "limit"):  # A subject who lacks a level has a gap there.
        counts[name] = counts[name].fillna(0).astype(np.intp)
    for cell, part in each_cell(counts) if not options.min_trials else ():
        is_absent = part["available"].values == 0
        if is_absent.any():
            subjects = part["subject"].values[is_absent.any(axis=1)]
            classes = part["class"].values[is_absent.any(axis=0)]
            remedy = "Leave out such subjects with --min-trials, or that value with --where."
            of = "" if len(classes) == is_absent.shape[1] else listing(classes)
            raise empty_cell(cell, list(subjects), remedy, of)
    return counts.assign(limit=counts["limit"].min(cell_dimensions(counts)))


def quotas_of(
    surveys: xr.Dataset, floored: xr.Dataset, selection: Selection, balance: str | None, seed: int
) -> dict[str, Quota]:
    """The quota of each subject that `set_floor` kept."""
    names = floored["subject"].values
    n_trials = floored["n_trials"].values.reshape(len(names), -1)[:, 0]
    is_kept = n_trials > 0
    orders = surveys["order"].values.reshape(len(names), -1)[is_kept]
    training = study_training(orders.ravel().tolist(), np.repeat(n_trials[is_kept], orders.shape[1]).tolist())
    classes = tuple(floored["class"].values) if floored.sizes["class"] > 1 else ()
    by = cell_dimensions(floored["n_trials"])
    return {
        name: Quota(int(own), selection.label, classes, balance, seed, training, by)
        for name, own in zip(names[is_kept], n_trials[is_kept], strict=True)
    }


def quota_counts(epochs: Epochs) -> xr.Dataset:
    """``available`` and ``n_trials`` of a subject that has been floored."""
    quota = epochs.quota
    assert quota is not None
    labels, names = counted_classes(epochs, quota)
    masks = cell_masks(epochs, quota.by)
    counts = join_cells({cell: count_trials(epochs, np.where(masks[cell], labels, -1), names, None) for cell in masks})
    return counts.drop_vars("limit").assign(n_trials=xr.full_like(counts["available"], quota.trials))
