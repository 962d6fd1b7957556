"""Assign trials to folds so that slow drift cannot pass for a difference between classes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mindflay.accounts import WARNING_PREFIX
from mindflay.decoding.design import TESTS, TRAINS, Design, combined
from mindflay.decoding.drift import Floats, Timeline
from mindflay.decoding.flooring import Indices, cross_counts
from mindflay.decoding.identity import sketch_of
from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.options.decoding import Validation
from mindflay.selection import column_codes, run_columns
from mindflay.sequences import VISIBLE_DRIFT, comes_in_blocks, follows_neighbours

_LEAST_BESIDE_TREND = 0.05
"""The share of a target's variance that must lie outside its trend over trials."""
_PARTS_OF_A_TREND = 10
"""Labels that grow commoner are shuffled within this many parts of the recording, which keeps their trend."""
_TOO_FEW_STRETCHES = (
    f"{WARNING_PREFIX}Each class lies in too few stretches of the recording to hold one out, so slow drift can "
    "pass for decoding. This is harmless only if the file was sorted by class after an interleaved recording."
)


@dataclass(frozen=True)
class Scheme:
    """How trials are split, and how their labels may be permuted.

    Folds hold out ``groups`` whole, or else are contiguous. With one fold, the design's pools are the split.
    A permutation moves the labels of whole ``units`` (None: single trials) within ``blocks``. For a slow target, it
    keeps the ``trend`` and shifts the rest in a circle. With ``drift``, each fold's training trials are corrected.
    """

    n_folds: int
    held_out: str
    groups: Indices | None
    blocks: Indices
    units: Indices | None
    trend: Floats | None = None
    drift: Timeline | None = None

    def describe(self) -> str:
        split = "separate training and test trials" if self.n_folds == 1 else f"{self.n_folds} folds of {self.held_out}"
        return split + (", corrected for drift" if self.drift else "")

    def assign(self, design: Design, shift: float = 0.0) -> Indices:
        """Each trial's fold. ``shift``, from 0 to 1, rotates the fold boundaries through the recording."""
        if self.n_folds == 1:
            return np.where(design.pools == TRAINS, 1, 0)
        if self.groups is None:
            return contiguous_folds(combined(design.labels, design.levels), self.n_folds, shift)[design.twins]
        for rotation in (shift, 0.0):
            if (folds := _grouped_folds(design, self.groups, self.n_folds, rotation)) is not None:
                return folds
        raise DataError(f"The {self.held_out} cannot be split so that every fold has every class. Use fewer --folds.")


def contiguous_folds(strata: Indices, n_folds: int, shift: float = 0.0) -> Indices:
    """Cut each stratum into consecutive folds. With strata numbered by first appearance and no shift, these are
    the folds of scikit-learn's unshuffled ``StratifiedKFold``."""
    order = np.argsort(strata, kind="stable")
    sizes = cross_counts(strata[order], np.arange(len(strata)) % n_folds)
    in_order = [np.roll(np.repeat(np.arange(len(row)), row), int(shift * row.sum())) for row in sizes]
    folds = np.empty_like(strata)
    folds[order] = np.concatenate(in_order)
    return folds


def _target_varies(design: Design, folds: Indices) -> bool:
    """Whether every test fold has more than one value of the target, without which r and R² are undefined."""
    tested = design.pools & TESTS > 0
    return design.targets is None or bool(pd.Series(design.targets[tested]).groupby(folds[tested]).nunique().min() > 1)


def _grouped_folds(design: Design, groups: Indices, n_folds: int, shift: float) -> Indices | None:
    """Folds of consecutive groups, each able to test and to train every class; None if there are none."""
    counts = cross_counts(groups, design.labels)
    by_main_class = counts.argmax(axis=1)
    pure = (np.count_nonzero(counts, axis=1) == 1).all()
    for strata in [by_main_class] if pure else [np.zeros_like(by_main_class), by_main_class]:
        folds = contiguous_folds(strata, n_folds, shift if len(counts) > n_folds else 0)[groups][design.twins]
        tested, trained = (
            cross_counts(folds[side], design.labels[side], shape=(n_folds, len(design.classes)))
            for side in (design.pools & TESTS > 0, design.pools & TRAINS > 0)
        )
        if tested.all() and (trained.sum(axis=0) - trained).all() and _target_varies(design, folds):
            return folds
    return None


def _runs(epochs: Epochs, design: Design) -> Indices:
    codes = [pd.factorize(values, use_na_sentinel=False)[0] for values in run_columns(epochs)]
    runs = combined(*(code[design.rows] for code in (*codes, epochs.trials["recording"].to_numpy())))
    return combined(runs[design.twins])


def _timeline(design: Design, runs: Indices) -> Timeline:
    return Timeline(design.twins, pd.Series(design.twins).groupby(runs).rank(pct=True).to_numpy())


def _predictors(design: Design, blocks: Indices | None = None) -> Floats:
    """(trial, column) one-hot labels or a target's ranks, centred within any ``blocks``."""
    blocks = np.zeros_like(design.labels) if blocks is None else blocks
    if design.targets is None:
        codes = pd.DataFrame(np.eye(len(design.classes))[design.labels])
    else:
        codes = pd.DataFrame(design.targets).groupby(blocks).rank(pct=True)
    return np.asarray(codes - codes.groupby(blocks).transform("mean"))


def _originals(design: Design) -> Indices:
    return np.flatnonzero(design.twins == np.arange(len(design.twins)))


def _changes_slowly(design: Design, timeline: Timeline, blocks: Indices) -> bool:
    """Whether the labels or the target come in blocks or have a trend, over all trials or within ``blocks``."""
    rows = _originals(design)
    return any(
        comes_in_blocks(predictors[rows]) or timeline.has_trend(predictors, rows)
        for predictors in (_predictors(design), _predictors(design, blocks))
    )


def _stretches(design: Design, runs: Indices) -> Indices | None:
    """Each trial's stretch of one label, if labels come in blocks, or of one target, if it mostly repeats."""
    values = design.labels if design.targets is None else np.unique(design.targets, return_inverse=True)[1]
    starts = np.diff(combined(values, runs), prepend=-1) != 0
    repeats = design.targets is None or starts.mean() <= 0.5
    if not (repeats and comes_in_blocks(_predictors(design)[_originals(design)])):
        return None
    return combined(np.cumsum(starts)[design.twins])


def _one_stretch_each(design: Design, recordings: Indices) -> bool:
    """Whether each class lies in a single stretch of each recording."""
    n_stretches = 1 + np.count_nonzero(np.diff(combined(design.labels, recordings)))
    return bool(n_stretches == len(design.classes) * (recordings.max() + 1))


def _shows_drift(epochs: Epochs, design: Design, runs: Indices) -> bool:
    """Whether trials resemble the one before, within their class and run."""
    samples = pd.DataFrame(sketch_of(epochs)[design.rows])
    residuals = samples - samples.groupby(combined(design.labels, runs)).transform("mean")
    return follows_neighbours(residuals.to_numpy(), VISIBLE_DRIFT)


def _order_matters(epochs: Epochs, design: Design, runs: Indices) -> bool:
    """Many files are sorted by class after an interleaved recording. Such an order counts only if drift shows."""
    if not _one_stretch_each(design, np.zeros_like(runs)):
        trials = epochs.trials.iloc[design.rows]
        timed = (trials["onset"] >= 0).all() and trials["onset"].diff().abs().median() > 1
        files_are_sorted = not timed and _one_stretch_each(design, combined(trials["recording"].to_numpy()))
        return not files_are_sorted or _shows_drift(epochs, design, runs)
    if _is_pure(design, runs) and _most_folds(design, runs, 2):
        return True  # Classes with runs of their own were never interleaved.
    # A run that comes up again shows that the trials were sorted afterwards.
    runs_recur = np.count_nonzero(np.diff(runs[_originals(design)])) > runs.max()
    if not runs_recur and _shows_drift(epochs, design, runs):
        raise DataError(
            "Each class lies in one stretch of trials, and the data drift from trial to trial, so drift cannot be "
            "told from an effect. If the classes were interleaved when recorded, give --groups none."
        )
    return False


def _most_folds(design: Design, groups: Indices, limit: int) -> int:
    """The most folds, up to ``limit``, that can hold these groups out whole; 0 if not even two can."""
    feasible = (
        n for n in range(min(limit, groups.max() + 1), 1, -1) if _grouped_folds(design, groups, n, 0) is not None
    )
    return next(feasible, 0)


def _straddle(design: Design, groups: Indices) -> bool:
    """Whether any group has trials to train on and trials to test on."""
    return bool(np.intersect1d(groups[design.pools & TRAINS > 0], groups[design.pools & TESTS > 0]).size)


def _is_pure(design: Design, groups: Indices) -> bool:
    values = design.labels if design.targets is None else design.targets
    return bool((pd.Series(values).groupby(groups).nunique() == 1).all())


def choose_scheme(epochs: Epochs, design: Design, validation: Validation) -> tuple[Scheme, list[str]]:
    """The split, how its labels may be permuted, and whether it is corrected for drift, with any warnings."""
    runs, name = _runs(epochs, design), design.classes[0]
    # Subjects drift independently, so one who is held out needs no guard.
    guarded = validation.groups != "none" and not validation.leave_subject_out
    timeline, (scheme, notes) = _timeline(design, runs), _split(epochs, design, validation, runs)
    slow = _changes_slowly(design, timeline, scheme.blocks)
    if design.targets is None:
        slow = slow and guarded and _order_matters(epochs, design, runs)
        if slow and scheme.units is None:
            parts = design.twins * _PARTS_OF_A_TREND // len(design.twins)
            scheme = replace(scheme, blocks=combined(scheme.blocks, parts))
    elif slow:
        trend = timeline.trend(design.targets)
        scheme = replace(scheme, trend=trend if scheme.units is None else None)
        if not guarded:
            notes.append(f"{WARNING_PREFIX}'{name}' changes slowly over trials, so drift alone can predict it.")
        elif np.var(design.targets - trend) < _LEAST_BESIDE_TREND * np.var(design.targets):
            raise DataError(
                f"'{name}' is almost a steady trend over trials, which no analysis can tell from drift in the "
                "recording. If the trials were sorted after recording, or to decode the passage of time itself, "
                "give --groups none."
            )
    return replace(scheme, drift=timeline if slow and guarded else None), notes


def _split(epochs: Epochs, design: Design, validation: Validation, runs: Indices) -> tuple[Scheme, list[str]]:
    """Hold out ``--groups``, else runs, else stretches of one label, else contiguous parts of each class."""
    requested = validation.folds or 2
    wanted = "subject" if validation.leave_subject_out else validation.groups
    stretches = None if wanted == "none" else _stretches(design, runs)
    enough = stretches is not None and _most_folds(design, stretches, 2) > 0
    units = stretches if enough else None
    candidates = {}
    if wanted and wanted != "none":
        candidates[f"whole values of {wanted}"] = column_codes(epochs, wanted, design.rows)
    elif not wanted:
        candidates |= {"whole runs": runs} if runs.any() else {}
        candidates |= {"whole stretches of one label": stretches} if stretches is not None else {}
    for held_out, groups in candidates.items():
        pure = _is_pure(design, groups)
        blocks = design.levels if pure else combined(groups, design.levels)
        if not _straddle(design, groups):
            return Scheme(1, held_out, groups, blocks, groups if pure else units), []
        if n_folds := _most_folds(design, groups, len(groups) if validation.leave_subject_out else requested):
            unguarded = stretches is not None and not enough and not runs.any()
            notes = [_TOO_FEW_STRETCHES] if unguarded else []
            return Scheme(n_folds, held_out, groups, blocks, groups if pure else units), notes
        if wanted and design.targets is not None:
            raise DataError(
                f"The {groups.max() + 1} values of '{wanted}' cannot be split so that '{design.classes[0]}' varies "
                "in every fold. Choose a column with more values."
            )
        if wanted:
            raise DataError(
                f"The {groups.max() + 1} values of '{wanted}' cannot be split so that every fold has every class. "
                "Choose a column whose values each hold all classes, or of which each class has at least two."
            )
    n_folds = requested if _straddle(design, design.twins) else 1
    scheme = Scheme(n_folds, "contiguous trials", None, combined(runs, design.levels), units)
    if stretches is None and not (runs.any() and not wanted and _is_pure(design, runs)):
        return scheme, []
    return scheme, [_TOO_FEW_STRETCHES]
