"""The training size that all subjects of a block design allow."""

import json
from collections.abc import Sequence

import numpy as np

from mindflay.compute.arrays import Indices
from mindflay.data.epochs import Epochs
from mindflay.trials.flooring import apportion, cross_counts
from mindflay.trials.folds import contiguous_folds, label_stretches
from mindflay.trials.timeline import in_one_stretch_each, labels_come_in_blocks, timeline_of

_MOST_FOLDS = 20


def describe_order(epochs: Epochs, labels: Indices) -> str:
    """JSON of a subject's labels and runs in recording order, and of whether they come in blocks."""
    timeline = timeline_of(epochs, labels >= 0, labels)
    return describe_labels(labels[timeline.rows], timeline.runs)


def describe_labels(labels: Indices, runs: Indices) -> str:
    """`describe_order` for labels and runs that are in recording order already."""
    blocked = labels_come_in_blocks(labels) and not in_one_stretch_each(labels)
    return json.dumps({"blocked": blocked, "labels": labels.tolist(), "runs": runs.tolist()})


def _training_sizes(labels: Indices, runs: Indices, quota: int) -> list[int]:
    """For 2, 3, … folds of whole stretches: the fewest trials of a class that any fold leaves to train on."""
    found = label_stretches(labels, runs)
    classes = labels[np.unique(found, return_index=True)[1]]
    sizes = []
    for n_folds in range(2, min(_MOST_FOLDS, np.bincount(classes).min()) + 1):
        available = cross_counts(labels, contiguous_folds(classes, n_folds)[found])
        tested = np.array([apportion(quota, by_fold) for by_fold in available])
        sizes.append(int((tested.sum(axis=1) - tested.max(axis=1)).min()))
    return sizes


def study_training(orders: Sequence[str], quotas: Sequence[int]) -> tuple[int, ...]:
    """The `_training_sizes` that all subjects reach; none if every subject's labels are interleaved."""
    subjects = [json.loads(order) for order in orders]
    if not any(subject["blocked"] for subject in subjects):
        return ()
    sizes = [
        _training_sizes(np.array(subject["labels"]), np.array(subject["runs"]), quota)
        for subject, quota in zip(subjects, quotas, strict=True)
    ]
    # A subject with too few stretches keeps the most folds that it has.
    padded = [own + own[-1:] * (_MOST_FOLDS - 1 - len(own)) for own in sizes if own]
    return tuple(map(min, zip(*padded, strict=True)))
