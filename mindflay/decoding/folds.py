"""Assign trials to folds so that slow drift cannot pass for a difference between classes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.decoding.design import TESTS, TRAINS, Design, combined, run_columns
from mindflay.decoding.flooring import Indices, cross_counts
from mindflay.epochs import Epochs
from mindflay.errors import DataError
from mindflay.options.decoding import Validation
from mindflay.results import WARNING_PREFIX
from mindflay.selection import column_codes
from mindflay.sequences import follows_neighbours

_CLUSTERED_Z = -3.5
_GAP_SHARE = 0.4
"""Of a short stretch. Under random-walk drift, no gap scores below chance, and over half a stretch above it."""


@dataclass(frozen=True)
class Scheme:
    """How trials are split, and how their labels may be permuted.

    Folds hold out ``groups`` whole, or else are contiguous. With one fold, the design's pools are the split.
    A permutation moves the labels of whole ``units`` (None: single trials) within ``blocks`` or, if it
    ``rotates``, shifts each block in a circle. Trials within ``gap`` places of a test fold do not train it.
    """

    n_folds: int
    held_out: str
    groups: Indices | None
    blocks: Indices
    units: Indices | None
    gap: int = 0
    rotates: bool = False

    def describe(self) -> str:
        if self.n_folds == 1:
            return "separate training and test trials"
        return f"{self.n_folds} folds of {self.held_out}" + (", with a gap" if self.gap else "")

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


def near_folds(folds: Indices, reach: int) -> NDArray[np.bool_]:
    """(fold, trial) mask of the trials that lie within ``reach`` places of a fold, or in it."""
    inside = np.pad(folds == np.arange(folds.max() + 1)[:, None], ((0, 0), (reach, reach)))
    return np.asarray(np.lib.stride_tricks.sliding_window_view(inside, 2 * reach + 1, axis=1).any(axis=2))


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


def clustering_z(labels: Indices) -> float:
    """Wald–Wolfowitz z of the number of stretches of one label: very negative in a block design."""
    n, counts = len(labels), np.bincount(labels).astype(float)
    squares, cubes = (counts**2).sum(), (counts**3).sum()
    variance = (squares * (squares + n * (n + 1)) - 2 * n * cubes - n**3) / (n**2 * max(1, n - 1))
    n_stretches = 1 + np.count_nonzero(np.diff(labels))
    return float((n_stretches - (n + 1 - squares / n)) / np.sqrt(variance)) if variance > 1e-9 else 0.0


def _runs(epochs: Epochs, design: Design) -> Indices:
    codes = [pd.factorize(values, use_na_sentinel=False)[0] for values in run_columns(epochs)]
    runs = combined(*(code[design.rows] for code in (*codes, epochs.trials["recording"].to_numpy())))
    return combined(runs[design.twins])


def _stretches(design: Design, runs: Indices) -> Indices | None:
    """Each trial's stretch of one label or target, if those are clustered far beyond chance."""
    values = design.labels if design.targets is None else np.unique(design.targets, return_inverse=True)[1]
    originals = design.twins == np.arange(len(values))
    if clustering_z(values[originals]) > _CLUSTERED_Z:
        return None
    starts = np.diff(combined(values, runs), prepend=-1) != 0
    return combined(np.cumsum(starts)[design.twins])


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


def _changes_slowly(targets: NDArray[np.float64], blocks: Indices) -> bool:
    """Whether a target's ranks within blocks follow those of the trial before, far beyond chance."""
    order = np.argsort(blocks, kind="stable")
    ranks = pd.Series(targets[order]).groupby(blocks[order]).rank(pct=True)
    centred = (ranks - ranks.groupby(blocks[order]).transform("mean")).to_numpy()
    return follows_neighbours(centred, -_CLUSTERED_Z)


def choose_scheme(epochs: Epochs, design: Design, validation: Validation) -> tuple[Scheme, list[str]]:
    """The split, and how its labels may be permuted, with any warnings."""
    scheme, notes = _split(epochs, design, validation)
    if design.targets is None or scheme.units is not None or not _changes_slowly(design.targets, scheme.blocks):
        return scheme, notes
    return replace(scheme, rotates=True), [
        *notes,
        f"{WARNING_PREFIX}'{design.classes[0]}' changes slowly over trials, so drift in the recording can lift its "
        "score above 0. --permutations allow for that, unless it is a steady trend.",
    ]


def _split(epochs: Epochs, design: Design, validation: Validation) -> tuple[Scheme, list[str]]:
    """Hold out ``--groups``, else runs, else stretches of one label, else contiguous parts of each class."""
    runs, requested = _runs(epochs, design), validation.folds or 2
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
            # A stretch's neighbours have another label, so under drift they would teach the wrong answer.
            gap = int(np.quantile(np.bincount(groups), 0.25) * _GAP_SHARE) if groups is stretches else 0
            return Scheme(n_folds, held_out, groups, blocks, groups if pure else units, gap), []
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
    return scheme, [
        f"{WARNING_PREFIX}Each class lies in too few stretches of the recording to hold one out, so slow drift can "
        "pass for decoding. This is harmless only if the file was sorted by class after an interleaved recording."
    ]
