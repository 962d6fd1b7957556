"""Assign trials to folds. Interleaved labels are split by time, and blocks of one label are held out whole."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mindflay.compute.arrays import Indices
from mindflay.data.epochs import Epochs
from mindflay.data.selection import column_codes
from mindflay.errors import DataError
from mindflay.trials.design import TESTS, TRAINS, Design
from mindflay.trials.drift import Covariates
from mindflay.trials.flooring import cross_counts, pick
from mindflay.trials.options import Validation
from mindflay.trials.timeline import combined, is_pure, progress_within, stretches

STRETCHES = "whole stretches of one label"
TRIALS = "contiguous trials"

_PIECES_IN_AN_AVERAGE = 5
"""Consecutive pieces of the session that make up a fold of averages. More would vary the averages little more, and
would put more neighbours on opposite sides."""


@dataclass(frozen=True)
class Scheme:
    """How trials are split.

    Folds hold out ``groups`` whole, or else are contiguous. With one fold, the design's pools are the split.
    ``stretches`` are the blocks of one label, where labels come in blocks. With ``covariates``, each fold's training
    trials are corrected for drift. ``training`` caps the trials of a class that train; 0 is no cap. Subjects
    have no order, so their folds are shuffled afresh in each repeat.
    """

    n_folds: int
    held_out: str
    groups: Indices | None = None
    stretches: Indices | None = None
    covariates: Covariates | None = None
    training: int = 0
    is_shuffled: bool = False

    def describe(self) -> str:
        if self.n_folds == 1:
            split = "separate training and test trials"
        elif self.training:
            split = f"folds of {self.held_out}, with {self.training} training trials of each class"
        else:
            split = f"{self.n_folds} folds of {self.held_out}"
        return split + (", corrected for drift" if self.covariates else "")

    def assign(self, design: Design, rng: np.random.Generator, *, moved: bool = False, mixed: bool = False) -> Indices:
        """Each trial's fold. Later repeats have their boundaries ``moved``, or for averages their pieces ``mixed``."""
        if self.n_folds == 1:
            return np.where(design.pools == TRAINS, 1, 0)
        if self.groups is not None:
            if (folds := _grouped_folds(design, self.groups, self.n_folds)) is None:
                raise DataError(
                    f"The {self.held_out} cannot be split so that every fold has every class. Use fewer --folds."
                )
            return folds
        strata = combined(design.labels, design.levels)
        if self.is_shuffled:
            order = rng.permutation(len(strata))
            return contiguous_folds(strata[order], self.n_folds)[np.argsort(order)]
        shift = rng.random() if moved else 0.0
        if self.covariates is None and not mixed:
            return contiguous_folds(strata, self.n_folds, shift)[design.twins]
        progress = (progress_within(design.sources) + shift) % 1
        if self.covariates is None:
            progress = rng.random(len(strata))
        n_pieces = self.n_folds * (_PIECES_IN_AN_AVERAGE if mixed else 1)
        fold_of_piece = rng.permutation(n_pieces) % self.n_folds if mixed else np.arange(n_pieces)
        by_time = fold_of_piece[(progress * n_pieces).astype(np.intp)]
        return _stratified(by_time, strata, self.n_folds, rng)[design.twins]


def _fold_sizes(strata: Indices, n_folds: int) -> Indices:
    """(stratum, fold) numbers of trials, as even as they can be."""
    return cross_counts(np.sort(strata), np.arange(len(strata)) % n_folds, shape=(int(strata.max()) + 1, n_folds))


def contiguous_folds(strata: Indices, n_folds: int, shift: float = 0.0) -> Indices:
    """Cut each stratum into consecutive folds. With strata numbered by first appearance and no shift, these are
    the folds of scikit-learn's unshuffled ``StratifiedKFold``."""
    in_order = [
        np.roll(np.repeat(np.arange(n_folds), sizes), int(shift * sizes.sum()))
        for sizes in _fold_sizes(strata, n_folds)
    ]
    folds = np.empty_like(strata)
    folds[np.argsort(strata, kind="stable")] = np.concatenate(in_order)
    return folds


def _stratified(by_time: Indices, strata: Indices, n_folds: int, rng: np.random.Generator) -> Indices:
    """Even out the strata over the folds ``by_time``, by moving the few surplus trials, chosen at random.

    Cutting each class by itself would put one class's test trials among another's training trials, and slow noise
    would then score below chance.
    """
    sizes = _fold_sizes(strata, n_folds).ravel()
    cells = strata * n_folds + by_time
    staying = pick(cells, sizes, rng.random(len(cells)))
    moving = np.setdiff1d(np.arange(len(cells)), staying)
    vacancies = sizes - np.bincount(cells[staying], minlength=len(sizes))
    folds = by_time.copy()
    folds[moving[np.argsort(strata[moving], kind="stable")]] = np.repeat(np.arange(len(sizes)) % n_folds, vacancies)
    return folds


def _target_varies(design: Design, folds: Indices) -> bool:
    """Whether every test fold has more than one value of the target, without which r and R² are undefined."""
    tested = design.pools & TESTS > 0
    return design.targets is None or bool(pd.Series(design.targets[tested]).groupby(folds[tested]).nunique().min() > 1)


def _grouped_folds(design: Design, groups: Indices, n_folds: int) -> Indices | None:
    """Folds of consecutive groups, each able to test and to train every class; None if there are none."""
    by_main_class = cross_counts(groups, design.labels).argmax(axis=1)
    shape = (n_folds, len(design.classes))
    for strata in [by_main_class] if is_pure(groups, design.labels) else [np.zeros_like(by_main_class), by_main_class]:
        folds = contiguous_folds(strata, n_folds)[groups][design.twins]
        tested, trained = (
            cross_counts(folds[side], design.labels[side], shape=shape)
            for side in (design.pools & TESTS > 0, design.pools & TRAINS > 0)
        )
        if tested.all() and (trained.sum(axis=0) - trained).all() and _target_varies(design, folds):
            return folds
    return None


def label_stretches(labels: Indices, runs: Indices) -> Indices:
    """Each trial's stretch of one label within a run. A class with just one, as B in ABBA, has it cut in half."""
    found = stretches(labels, runs)
    first = np.unique(found, return_index=True)[1]
    is_alone = np.bincount(labels[first]) == 1
    in_second_half = is_alone[labels] & (progress_within(found) > 0.5)
    return stretches(found, in_second_half.astype(np.intp))


def _stretches_of(design: Design) -> Indices | None:
    """The stretches of one label, or of one target if it mostly repeats."""
    if design.targets is None:
        return combined(label_stretches(design.labels, design.runs)[design.twins])
    found = stretches(np.unique(design.targets, return_inverse=True)[1], design.runs)
    return combined(found[design.twins]) if found.max() < len(found) / 2 else None


def _most_folds(design: Design, groups: Indices, limit: int) -> int:
    """The most folds, up to ``limit``, that can hold these groups out whole; 0 if not even two can."""
    candidates = range(min(limit, groups.max() + 1), 1, -1)
    return next((n for n in candidates if _grouped_folds(design, groups, n) is not None), 0)


def _straddle(design: Design, groups: Indices) -> bool:
    """Whether any group has trials to train on and trials to test on."""
    return bool(np.intersect1d(groups[design.pools & TRAINS > 0], groups[design.pools & TESTS > 0]).size)


def _holding_out(design: Design, groups: Indices, held_out: str, limit: int) -> Scheme | None:
    n_folds = _most_folds(design, groups, limit) if _straddle(design, groups) else 1
    return Scheme(n_folds, held_out, groups) if n_folds else None


def _by_column(epochs: Epochs, design: Design, name: str, limit: int) -> Scheme:
    groups = column_codes(epochs, name, design.rows)
    if scheme := _holding_out(design, groups, f"whole values of {name}", limit):
        return scheme
    problem = f"The {groups.max() + 1} values of '{name}' cannot be split so that"
    if design.targets is not None:
        raise DataError(f"{problem} '{design.classes[0]}' varies in every fold. Choose a column with more values.")
    raise DataError(
        f"{problem} every fold has every class. "
        "Choose a column whose values each hold all classes, or of which each class has at least two."
    )


def _by_stretch(design: Design, found: Indices, limit: int) -> Scheme | None:
    """With the training size that `floor` found all subjects to allow."""
    scheme = _holding_out(design, found, STRETCHES, limit)
    if scheme is None or not design.study_training:
        return scheme
    return replace(scheme, training=design.study_training[min(limit - 2, len(design.study_training) - 1)])


def choose_scheme(epochs: Epochs, design: Design, validation: Validation) -> Scheme:
    """Hold out ``--groups``, else stretches of one label, else contiguous parts of the session."""
    limit = validation.folds or 2
    contiguous = Scheme(limit if _straddle(design, design.twins) else 1, TRIALS)
    if validation.groups == "none":
        return contiguous
    covariates = design.covariates()
    found = _stretches_of(design) if covariates.blocked else None
    if validation.groups:
        scheme = _by_column(epochs, design, validation.groups, limit)
    else:
        scheme = (None if found is None else _by_stretch(design, found, limit)) or contiguous
    if scheme.groups is not None and is_pure(design.runs, scheme.assign(design, np.random.default_rng(0))):
        covariates = covariates.without_run_means()  # A run that is held out whole shares no offset.
    return replace(scheme, stretches=found, covariates=covariates)


def subject_scheme(design: Design, validation: Validation) -> Scheme:
    """One fold for each subject of a pooled design."""
    held_out = "whole subjects" + (", each corrected for drift" if validation.guards_against_drift else "")
    return Scheme(int(design.sources.max()) + 1, held_out, design.sources)
