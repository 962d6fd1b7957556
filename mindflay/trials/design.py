"""The design: each trial's class, its place in the recording, and whether it may train or test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.analyses.decoding.options import Settings
from mindflay.data.accounts import note
from mindflay.data.epochs import Epochs
from mindflay.data.selection import class_codes, column, matching, recording_order
from mindflay.errors import DataError, listing
from mindflay.options import Selection
from mindflay.trials.drift import Covariates, one_hot, share_left
from mindflay.trials.flooring import Indices, balance_levels, cross_counts, require_classes
from mindflay.trials.identity import first_copies, same_events
from mindflay.trials.timeline import Timeline, combined, comes_in_blocks, in_one_stretch_each, timeline_of

TRAINS, TESTS = 1, 2
"""Bits of a trial's pool."""

_LEAST_BESIDE_TREND = 0.05
"""The share of a target's variance that must lie outside its trend over trials."""


@dataclass(frozen=True)
class Design:
    """The usable trials in recording order; ``rows`` are their indices in the epochs.

    A continuous target has ``targets`` and a single class. Classes are balanced within each of ``levels``,
    which never mix ``pools``. ``twins`` names the trial whose fold each must share. ``sources`` numbers
    the input that each came from (the training data and ``--test``, or the subjects of a pooled study), and
    ``quotas`` caps the trials of a class in each source; 0 is no cap. Where `floor` found blocks in the study,
    ``study_training`` are the training sizes that all its subjects allow with 2, 3, … folds.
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
    runs: Indices
    study_training: tuple[int, ...] = ()

    @property
    def counts(self) -> Indices:
        """(level, class)."""
        return cross_counts(self.levels, self.labels, shape=(int(self.levels.max()) + 1, len(self.classes)))

    @property
    def truth(self) -> NDArray[Any]:
        return self.labels if self.targets is None else self.targets

    def with_truth(self, truth: NDArray[Any]) -> "Design":
        return replace(self, labels=truth) if self.targets is None else replace(self, targets=truth)

    @property
    def _originals(self) -> Indices:
        return np.flatnonzero(self.twins == np.arange(len(self.twins)))

    @property
    def is_one_stretch(self) -> bool:
        """Whether each class was recorded in one stretch."""
        return self.targets is None and in_one_stretch_each(self.labels[self._originals])

    def covariates(self) -> Covariates:
        """The terms of the correction for drift."""
        codes = one_hot(self.labels) if self.targets is None else pd.DataFrame(self.targets).rank().to_numpy()
        blocked = bool(self.study_training) or comes_in_blocks(codes[self._originals])
        return Covariates.of(self.runs, self.truth, blocked=blocked)

    def require_separable_from_drift(self) -> None:
        """Refuse labels or a target that drift could stand in for."""
        if self.is_one_stretch:
            raise DataError(
                "Each class was recorded in one stretch of its own, or its trials drift as if it was. Whatever changed "
                "in between, such as the electrodes or alertness, would pass for an effect. If the classes were "
                "interleaved when recorded, or that change is what you want to decode, give --groups none."
            )
        if self.targets is None:
            return
        trials = self._originals
        terms = self.covariates().without_run_means().terms(trials, len(trials))
        if share_left(terms, trials >= 0, self.targets[trials, None]) < _LEAST_BESIDE_TREND:
            raise DataError(
                f"'{self.classes[0]}' is almost a steady trend over trials, which no analysis can tell from drift in "
                "the recording. If the trials were sorted after recording, or to decode the passage of time itself, "
                "give --groups none."
            )


def pooled_design(designs: Sequence[Design], sizes: Sequence[int]) -> Design:
    """Join the designs of subjects whose epochs, with ``sizes`` trials, are joined in the same order."""
    lengths = [len(design.rows) for design in designs]
    subjects = np.repeat(np.arange(len(designs)), lengths)

    def joined(name: str) -> Any:
        return np.concatenate([getattr(design, name) for design in designs])

    return Design(
        rows=joined("rows") + np.cumsum([0, *sizes])[subjects],
        labels=joined("labels"),
        classes=designs[0].classes,
        targets=None if designs[0].targets is None else joined("targets"),
        levels=combined(joined("levels"), subjects),
        pools=joined("pools"),
        twins=joined("twins") + np.cumsum([0, *lengths])[subjects],
        sources=subjects,
        quotas=tuple(design.quotas[0] for design in designs),
        runs=combined(joined("runs"), subjects),
    )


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


def _ordered(epochs: Epochs, usable: NDArray[np.bool_], labels: Indices | None, settings: Settings) -> Timeline:
    if settings.validation.groups == "none":
        order = recording_order(epochs)
        return Timeline(order[usable[order]], np.zeros(usable.sum(), np.intp))
    timeline = timeline_of(epochs, usable, labels)
    if timeline.presumed:
        note("The trials are stored class by class, without onsets, and are taken to have alternated when recorded.")
    return timeline


def make_design(
    epochs: Epochs, selection: Selection, settings: Settings, is_test: NDArray[np.bool_] | None = None
) -> Design:
    """``is_test`` marks the trials that came from ``--test``."""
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
    epochs.list_trials(labels < 0, "without a label" if target is None else f"without a value of {target}")
    epochs.list_trials((labels >= 0) & (pools == 0), "neither trained nor tested on")
    epochs.list_trials(repeated, "copy of another trial")
    twins = originals if is_test is None else originals[same_events(epochs, is_test)]
    usable = (labels >= 0) & (pools > 0) & ~repeated
    for side, name in ((TRAINS, "train"), (TESTS, "test")):
        if missing := set(range(len(classes))) - set(labels[usable & (pools & side > 0)]):
            raise DataError(
                f"No trial of {listing(classes[i] for i in missing)} is left to {name} on. Widen the selection."
            )
    timeline = _ordered(epochs, usable, labels if target is None else None, settings)
    rows = timeline.rows
    _, first, inverse = np.unique(twins[rows], return_index=True, return_inverse=True)
    confound = balance_levels(epochs, quota.balance if quota and target is None else None, rows)
    # A target is one class that spans all those that `floor` counted.
    cap = quota.trials * (1 if target is None else len(quota.classes)) if quota else 0
    as_floored = target is None and quota and quota.label == selection.label and not settings.validation.has_two_sides
    return Design(
        rows=rows,
        labels=labels[rows],
        classes=classes,
        targets=None if targets is None else targets[rows],
        levels=combined(confound, pools[rows]),
        pools=pools[rows],
        twins=first[inverse],
        sources=np.zeros_like(rows) if is_test is None else is_test[rows].astype(np.intp),
        quotas=(cap,) if is_test is None else (cap, cap),
        runs=timeline.runs,
        study_training=quota.training if quota and as_floored else (),
    )
