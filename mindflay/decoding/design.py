"""The design: each trial's class, its place in the recording, and whether it may train or test."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.decoding.flooring import Indices, balance_levels, cross_counts, require_classes
from mindflay.decoding.identity import first_copies, same_events
from mindflay.epochs import Epochs
from mindflay.errors import DataError, listing
from mindflay.options import Selection
from mindflay.options.decoding import Settings
from mindflay.selection import class_codes, column, matching, recording_order

TRAINS, TESTS = 1, 2
"""Bits of a trial's pool."""


@dataclass(frozen=True)
class Design:
    """The usable trials in recording order; ``rows`` are their indices in the epochs.

    A continuous target has ``targets`` and a single class. Classes are balanced within each of ``levels``,
    which never mix ``pools``. ``twins`` names the trial whose fold each must share. ``sources`` numbers
    the input that each came from (the training data and ``--test``, or the subjects of a pooled study), and
    ``quotas`` caps the trials of a class in each source; 0 is no cap.
    """

    rows: Indices
    labels: Indices
    classes: tuple[str, ...]
    targets: NDArray[np.float64] | None
    levels: Indices
    pools: Indices
    twins: Indices
    sources: Indices
    quotas: tuple[int, ...]

    @property
    def counts(self) -> Indices:
        """(level, class)."""
        return cross_counts(self.levels, self.labels, shape=(int(self.levels.max()) + 1, len(self.classes)))


def combined(*codes: Indices) -> Indices:
    """Number the combinations of several codes, in order of first appearance."""
    joint: Indices = pd.factorize(np.ravel_multi_index(codes, [int(code.max()) + 1 for code in codes]))[0]
    return joint


def with_quota_classes(epochs: Epochs, selection: Selection) -> Selection:
    """Decode the classes that `floor` counted, unless others are asked for."""
    quota = epochs.quota
    if quota is None or selection.label not in (None, quota.label):
        return selection
    return replace(selection, label=quota.label, classes=selection.classes or quota.classes)


def _targets(epochs: Epochs, name: str) -> NDArray[np.float64]:
    values = column(epochs, name)
    numbers = pd.to_numeric(values, errors="coerce")
    if (words := values[numbers.isna() & values.notna()]).size:
        raise DataError(f"Column '{name}' holds text such as '{words.iloc[0]}'. Use --label for classes.")
    if numbers.nunique() < 2 or np.isinf(numbers).any():
        raise DataError(f"Column '{name}' is constant or infinite. Choose another --target, or narrow --where.")
    return np.asarray(numbers, dtype=np.float64)


def _pools(epochs: Epochs, settings: Settings, is_test: NDArray[np.bool_] | None) -> Indices:
    train_query, test_query = settings.validation.train_where, settings.validation.test_where
    trains, tests = matching(epochs, train_query, "--train-where"), matching(epochs, test_query, "--test-where")
    if is_test is not None:
        trains, tests = trains & ~is_test, tests & is_test
    elif train_query and not test_query:
        tests = ~trains
    elif test_query and not train_query:
        trains = ~tests
    return np.asarray(TRAINS * trains + TESTS * tests)


def _repeated(originals: Indices, labels: Indices, pools: Indices, classes: tuple[str, ...]) -> NDArray[np.bool_]:
    """Mask of the trials that repeat an earlier one in their pool. One trial may not have two classes."""
    if (originals == np.arange(len(originals))).all():
        return np.zeros(len(originals), dtype=bool)
    trials = pd.DataFrame({"original": originals, "pool": pools, "label": labels})[(labels >= 0) & (pools > 0)]
    clashing = trials[trials.groupby(["original", "pool"])["label"].transform("nunique") > 1]
    if len(clashing):
        raise DataError(
            f"{clashing['original'].nunique()} trials appear in more than one class "
            f"({listing(classes[label] for label in clashing['label'].unique())}). Choose classes that do not "
            "overlap with --classes, and reject trials that are all zero."
        )
    return np.asarray(trials.duplicated().reindex(range(len(labels)), fill_value=False))


def make_design(
    epochs: Epochs, selection: Selection, settings: Settings, is_test: NDArray[np.bool_] | None = None
) -> tuple[Design, list[str]]:
    """``is_test`` marks the trials that came from ``--test``. Returns notes on any trials left out."""
    if epochs.is_average:
        raise DataError("It holds averages, and decoding needs single trials. Give the epochs.")
    target, targets, quota = settings.modelling.target, None, epochs.quota
    if target is None:
        labels, classes = class_codes(epochs, selection.label, selection.classes)
        require_classes(classes)
    else:
        targets = _targets(epochs, target)
        labels, classes = np.where(np.isnan(targets), -1, 0), (target,)
    pools, originals = _pools(epochs, settings, is_test), first_copies(epochs)
    repeated = _repeated(originals, labels, pools, classes)
    notes = [
        f"{mask.sum()} trials {why} and are left out."
        for mask, why in ((labels < 0, "have no label or target"), (repeated, "are copies of others"))
        if mask.any()
    ]
    twins = originals if is_test is None else originals[same_events(epochs, is_test)]
    order = recording_order(epochs)
    rows = order[((labels >= 0) & (pools > 0) & ~repeated)[order]]
    for side, name in ((TRAINS, "train"), (TESTS, "test")):
        if missing := set(range(len(classes))) - set(labels[rows][pools[rows] & side > 0]):
            raise DataError(
                f"No trial of {listing(classes[i] for i in missing)} is left to {name} on. Widen the selection."
            )
    _, first, inverse = np.unique(twins[rows], return_index=True, return_inverse=True)
    confound = balance_levels(epochs, quota.balance if quota and target is None else None, rows)
    # A target is one class that spans all those that `floor` counted.
    cap = quota.trials * (1 if target is None else len(quota.classes)) if quota else 0
    design = Design(
        rows=rows,
        labels=labels[rows],
        classes=classes,
        targets=None if targets is None else targets[rows],
        levels=combined(confound, pools[rows]),
        pools=pools[rows],
        twins=first[inverse],
        sources=np.zeros_like(rows) if is_test is None else is_test[rows].astype(np.intp),
        quotas=(cap,) if is_test is None else (cap, cap),
    )
    return design, notes
