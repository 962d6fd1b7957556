"""The design: each trial's class, its place in the recording, and whether it may train or test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.data.accounts import note
from mindflay.data.epochs import Epochs
from mindflay.data.selection import class_codes, matching, recording_order
from mindflay.errors import DataError, UsageError, listing
from mindflay.options import Selection
from mindflay.trials.drift import Covariates, one_hot, share_left
from mindflay.trials.flooring import balance_levels, cross_counts, require_classes
from mindflay.trials.identity import first_copies, same_events
from mindflay.trials.options import Validation
from mindflay.trials.targets import Target, confounds_of, on_the_circle
from mindflay.trials.timeline import (
    Timeline,
    combined,
    comes_in_blocks,
    in_one_stretch_each,
    labels_come_in_blocks,
    timeline_of,
)

TRAINS = 1
TESTS = 2
"""Bits of a trial's pool."""

_LEAST_LEFT = 0.05
"""The share of the truth's variance that must lie outside its trend over trials, and outside the confounds."""


def codes_of(labels: Indices, targets: Floats | None, is_circular: bool) -> Floats:
    """(trial, column) predictors that stand for the truth: one-hot classes, a target, or its cosine and sine."""
    if targets is None:
        return one_hot(labels)
    return on_the_circle(targets) if is_circular else targets[:, None]


@dataclass(frozen=True)
class Design:
    """The usable trials in recording order; ``rows`` are their indices in the epochs.

    A continuous target has ``targets`` and a single class. With a ``period``, they are radians. Classes are balanced
    within each of ``levels``, which never mix ``pools``. ``twins`` names the trial whose fold each must share.
    ``sources`` numbers the input that each came from (the training data and ``--test``, or the subjects of a pooled
    study), and ``quotas`` caps the trials of a class in each source; 0 is no cap. ``pool_limits`` caps them in each
    pool. Where the study has blocks, ``study_training`` are the training sizes that all its subjects and cells allow
    with 2, 3, … folds. ``confounds`` is (trial, confound), standardised.
    """

    rows: Indices
    labels: Indices
    classes: tuple[str, ...]
    targets: Floats | None
    levels: Indices
    pools: Indices
    twins: Indices
    sources: Indices
    quotas: tuple[int, ...]
    runs: Indices
    study_training: tuple[int, ...] = ()
    pool_limits: Mapping[int, int] = field(default_factory=dict)
    period: float | None = None
    confounds: Floats | None = None

    @property
    def counts(self) -> Indices:
        """(level, class)."""
        return cross_counts(self.levels, self.labels, shape=(int(self.levels.max()) + 1, len(self.classes)))

    def of_each_level(self, values: Indices) -> Indices:
        """(level,) from (trial,) values that are the same throughout a level, as pools and sources are."""
        _, first_trials = np.unique(self.levels, return_index=True)
        return values[first_trials]

    def usable_by_pool(self) -> dict[int, int]:
        """The trials that every class can give in each pool."""
        usable = self.counts.min(axis=1)
        level_pools = self.of_each_level(self.pools)
        return {int(pool): int(usable[level_pools == pool].sum()) for pool in np.unique(level_pools)}

    @property
    def truth(self) -> NDArray[Any]:
        return self.labels if self.targets is None else self.targets

    @property
    def codes(self) -> Floats:
        return codes_of(self.labels, self.targets, self.period is not None)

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
        if self.targets is None:
            blocked = labels_come_in_blocks(self.labels[self._originals])
        else:
            codes = self.codes if self.period else pd.DataFrame(self.targets).rank().to_numpy()
            blocked = comes_in_blocks(codes[self._originals])
        return Covariates.of(self.runs, self.truth, blocked=blocked or bool(self.study_training))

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
        if share_left(terms, trials >= 0, self.codes[trials]) < _LEAST_LEFT:
            raise DataError(
                f"'{self.classes[0]}' is almost a steady trend over trials, which no analysis can tell from drift in "
                "the recording. If the trials were sorted after recording, or to decode the passage of time itself, "
                "give --groups none."
            )

    def require_separable_from_confounds(self, names: Sequence[str]) -> None:
        if self.confounds is not None and share_left(self.confounds, self.rows >= 0, self.codes) < _LEAST_LEFT:
            truth = "the classes" if self.targets is None else f"'{self.classes[0]}'"
            raise DataError(
                f"--confounds {','.join(names)} explain over {1 - _LEAST_LEFT:.0%} of the variance of {truth}, so "
                "nothing would be left to decode. No analysis can tell them apart in these trials."
            )


def pooled_design(designs: Sequence[Design], sizes: Sequence[int]) -> Design:
    """Join the designs of subjects whose epochs, with ``sizes`` trials, are joined in the same order."""
    first = designs[0]
    lengths = [len(design.rows) for design in designs]
    subjects = np.repeat(np.arange(len(designs)), lengths)

    def joined(name: str) -> Any:
        return None if getattr(first, name) is None else np.concatenate([getattr(each, name) for each in designs])

    def quota_of(design: Design) -> int:
        caps = (design.quotas[0], sum(design.pool_limits.values()))
        return min(filter(None, caps), default=0)

    return Design(
        rows=joined("rows") + np.cumsum([0, *sizes])[subjects],
        labels=joined("labels"),
        classes=first.classes,
        targets=joined("targets"),
        levels=combined(joined("levels"), subjects),
        pools=joined("pools"),
        twins=joined("twins") + np.cumsum([0, *lengths])[subjects],
        sources=subjects,
        quotas=tuple(map(quota_of, designs)),
        runs=combined(joined("runs"), subjects),
        period=first.period,
        confounds=joined("confounds"),
    )


def with_quota_classes(epochs: Epochs, selection: Selection) -> Selection:
    """Decode the classes that `floor` counted, unless others are asked for."""
    quota = epochs.quota
    if quota is None or selection.label not in (None, quota.label):
        return selection
    return replace(selection, label=quota.label, classes=selection.classes or quota.classes)


def _sides(epochs: Epochs, validation: Validation, is_test: Mask | None) -> tuple[Mask, Mask]:
    """The trials that may train, and those that may test."""
    trains = matching(epochs, validation.train_where, "--train-where")
    tests = matching(epochs, validation.test_where, "--test-where")
    if is_test is not None:
        return trains & ~is_test, tests & is_test
    if validation.train_where and not validation.test_where:
        return trains, ~trains
    if validation.test_where and not validation.train_where:
        return ~tests, tests
    return trains, tests


def _with_test_classes(
    epochs: Epochs, selection: Selection, test_classes: Sequence[str], trains: Mask, tests: Mask
) -> tuple[Indices, tuple[str, ...], Indices]:
    """The labels, classes and pools where the n-th of ``test_classes`` stands for the n-th training class."""
    train_labels, test_labels = np.full((2, len(epochs)), -1)
    train_labels[trains], classes = class_codes(epochs.take(trains), selection.label, selection.classes)
    test_labels[tests], tested = class_codes(epochs.take(tests), selection.label, test_classes)
    if len(tested) != len(classes):
        raise UsageError(
            f"--test-classes names {len(tested)} classes, but the model is trained on {len(classes)} "
            f"({listing(classes)}). Give one for each of --classes, in the same order."
        )
    trains = train_labels >= 0
    tests = test_labels >= 0
    if (trains & tests & (train_labels != test_labels)).any():
        raise UsageError(
            "Some trials would train as one class and test as another. Give --test-classes that are not among "
            "--classes, or part the trials with --train-where and --test-where."
        )
    shared = np.flatnonzero(trains & tests)
    if 0 < len(np.unique(train_labels[shared])) < len(classes):
        # A class on both sides, such as a baseline, has no partner to be balanced with there. Its trials take turns.
        trains[shared[1::2]] = False
        tests[shared[::2]] = False
        note(f"The {len(shared)} trials that are among both --classes and --test-classes train and test in turn.")
    return np.maximum(train_labels, test_labels), classes, TRAINS * trains + TESTS * tests


def _repeated(originals: Indices, labels: Indices, pools: Indices, classes: tuple[str, ...]) -> Mask:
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


def _ordered(epochs: Epochs, usable: Mask, labels: Indices | None, validation: Validation) -> Timeline:
    if not validation.guards_against_drift:
        order = recording_order(epochs)
        return Timeline(order[usable[order]], np.zeros(usable.sum(), np.intp))
    timeline = timeline_of(epochs, usable, labels)
    if timeline.presumed:
        note("The trials are stored class by class, without onsets, and are taken to have alternated when recorded.")
    return timeline


def _require_both_sides(labels: Indices, pools: Indices, classes: tuple[str, ...]) -> None:
    for side, name in ((TRAINS, "train"), (TESTS, "test")):
        if missing := set(range(len(classes))) - set(labels[pools & side > 0]):
            raise DataError(
                f"No trial of {listing(classes[i] for i in missing)} is left to {name} on. Widen the selection."
            )


def _standardised(confounds: Floats) -> Floats | None:
    if not confounds.size:
        return None
    spread = np.where(np.ptp(confounds, axis=0) > 0, confounds.std(axis=0), np.inf)
    return np.asarray((confounds - confounds.mean(axis=0)) / spread)


def make_design(
    epochs: Epochs,
    selection: Selection,
    validation: Validation,
    target: Target | None = None,
    is_test: Mask | None = None,
) -> Design:
    """The design of the classes or else of the ``target``. ``is_test`` marks the trials that came from ``--test``."""
    if epochs.is_average:
        raise DataError("It holds averages, and decoding needs single trials. Give the epochs.")
    trains, tests = _sides(epochs, validation, is_test)
    pools = TRAINS * trains + TESTS * tests
    targets = target.read(epochs) if target else None
    if target and targets is not None:
        labels = np.where(np.isnan(targets), -1, 0)
        classes: tuple[str, ...] = (target.column,)
    elif validation.test_classes:
        labels, classes, pools = _with_test_classes(epochs, selection, validation.test_classes, trains, tests)
    else:
        labels, classes = class_codes(epochs, selection.label, selection.classes)
    if not target:
        require_classes(classes)
    originals = first_copies(epochs)
    repeated = _repeated(originals, labels, pools, classes)
    is_labelled = (labels >= 0) | bool(validation.test_classes)
    epochs.list_trials(~is_labelled, f"without a value of {target.column}" if target else "without a label")
    epochs.list_trials(is_labelled & (pools == 0), "neither trained nor tested on")
    epochs.list_trials(repeated, "copy of another trial")
    usable = (labels >= 0) & (pools > 0) & ~repeated
    confounds = confounds_of(epochs, validation.confounds)
    for name, values in zip(validation.confounds, confounds.T, strict=True):
        epochs.list_trials(usable & np.isnan(values), f"without a value of {name}")
        usable &= ~np.isnan(values)
    _require_both_sides(labels[usable], pools[usable], classes)
    timeline = _ordered(epochs, usable, None if target else labels, validation)
    rows = timeline.rows
    twins = originals if is_test is None else originals[same_events(epochs, is_test)]
    _, first, inverse = np.unique(twins[rows], return_index=True, return_inverse=True)
    design = Design(
        rows=rows,
        labels=labels[rows],
        classes=classes,
        targets=None if targets is None else targets[rows],
        levels=combined(pools[rows]),
        pools=pools[rows],
        twins=first[inverse],
        sources=np.zeros_like(rows) if is_test is None else is_test[rows].astype(np.intp),
        quotas=(0,) if is_test is None else (0, 0),
        runs=timeline.runs,
        period=target.period if target else None,
        confounds=_standardised(confounds[rows]),
    )
    design.require_separable_from_confounds(validation.confounds)
    return _as_floored(design, epochs, selection, validation)


def _as_floored(design: Design, epochs: Epochs, selection: Selection, validation: Validation) -> Design:
    """The design under what `floor` chose for the study."""
    quota = epochs.quota
    if quota is None:
        return design
    if design.targets is not None:  # A target is one class that spans all those that `floor` counted.
        return replace(design, quotas=(quota.trials * (len(quota.classes) or 1),) * len(design.quotas))
    design = replace(design, levels=combined(balance_levels(epochs, quota.balance, design.rows), design.pools))
    if validation.test_classes and len(design.quotas) == 1:  # The test classes have quotas of their own.
        return replace(design, pool_limits=dict.fromkeys(design.usable_by_pool(), quota.trials))
    is_as_counted = quota.label == selection.label and not validation.has_two_sides
    training = quota.training if is_as_counted else ()
    return replace(design, quotas=(quota.trials,) * len(design.quotas), study_training=training)
