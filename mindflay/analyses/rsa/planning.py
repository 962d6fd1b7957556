"""The shared plan, with what many classes add to it: a run or a block may hold only some of them."""

from dataclasses import replace

import numpy as np

from mindflay.analyses.rsa.request import RsaRequest
from mindflay.compute.arrays import Floats, Indices
from mindflay.data.epochs import Epochs
from mindflay.data.selection import column_codes
from mindflay.errors import DataError, listing
from mindflay.options import Selection
from mindflay.trials.cell_plans import equated
from mindflay.trials.cells import Cell
from mindflay.trials.design import Design, make_design
from mindflay.trials.folds import Scheme, choose_scheme
from mindflay.trials.options import Sampling, Validation
from mindflay.trials.plans import Plan
from mindflay.trials.timeline import combined, is_pure, progress_within

_USUAL_FOLDS = 5
_PARTS_OF_A_RUN = (2, 4, 8, 16, 32)
_CLUSTERED = 1.3
_BEYOND_CHANCE = 5.0
"""How many times as often as by chance nearby trials must share their class, and by how many standard errors."""


def _require_trials(design: Design) -> int:
    """The trials of each class in a draw."""
    counts = design.counts.sum(axis=0)
    if scarce := [name for name, count in zip(design.classes, counts, strict=True) if count < 2]:
        who = f"The class {scarce[0]} has" if len(scarce) == 1 else f"The classes {listing(scarce, 6)} have"
        raise DataError(
            f"{who} only one trial, and a cross-validated distance needs two of each class. "
            "Leave such classes out with --classes or --where, or choose a coarser --label."
        )
    usable = int(design.counts.min(axis=1).sum())
    quota = design.quotas[0]
    if usable < quota:
        raise DataError(
            f"`floor` set {quota} trials for each class, but only {usable} are left. "
            "Give --label, --classes and --where to `floor`, so that it counts the same trials."
        )
    return min(filter(None, (usable, quota, *design.pool_limits.values())))


def _class_sets(labels: Indices, groups: Indices) -> Indices:
    """Number each trial's set. Classes are in one set if a chain of shared groups links them."""
    of_class = np.arange(labels.max() + 1)
    while True:
        of_group = np.full(groups.max() + 1, len(of_class))
        np.minimum.at(of_group, groups, of_class[labels])
        merged = of_class.copy()
        np.minimum.at(merged, labels, of_group[groups])
        if (merged == of_class).all():
            return combined(of_class[labels])
        of_class = merged


def _by_set(design: Design, groups: Indices, what: str, limit: int) -> Scheme | None:
    """Where groups hold different sets of classes, folds of whole groups from every set. Else None.

    No covariate can tell the offsets of such groups from the sets, but offsets that no two folds share add no bias.
    """
    sets = _class_sets(design.labels, groups)
    if not sets.any() or is_pure(groups, design.labels):
        return None
    _, first_trials = np.unique(groups, return_index=True)
    set_of_group = sets[first_trials]
    n_folds = min(limit, int(np.bincount(set_of_group).min()))
    if n_folds < 2:
        alone = np.unique(design.labels[sets == np.bincount(set_of_group).argmin()])
        raise DataError(
            f"The classes {listing((design.classes[label] for label in alone), 4)} share one of the {what}, and occur "
            "in no other. They would look alike through drift alone. Compare only those with --classes or --where "
            "or, to take that risk, give --groups none."
        )
    folds = (progress_within(set_of_group) * n_folds).astype(np.intp)[groups]
    return Scheme(n_folds, f"whole {what}", folds, covariates=design.covariates().without_run_means())


def _pairs_within(*codes: Indices) -> Floats:
    """For each value of the first code, the pairs of trials that agree in all the codes."""
    cells = combined(*codes)
    return np.asarray(np.bincount(codes[0], np.bincount(cells)[cells] - 1) / 2)


def _require_mixed(design: Design, units: Indices) -> None:
    """Refuse classes that keep to some parts of a run, unless the ``units`` that are held out whole explain it."""
    runs, labels = design.runs, design.labels

    def pairs(*codes: Indices) -> Floats:
        return _pairs_within(runs, *codes) - _pairs_within(runs, *codes, units)

    same_class = pairs(labels) / np.maximum(pairs(), 1)
    for n_parts in _PARTS_OF_A_RUN:
        parts = (progress_within(runs) * n_parts).astype(np.intp)
        expected = (pairs(parts) * same_class).sum()
        found = pairs(parts, labels).sum()
        if found > max(_CLUSTERED * expected, expected + _BEYOND_CHANCE * np.sqrt(expected + 1)):
            raise DataError(
                "Some classes were recorded in other stretches than the rest, so those that were neighbours would look "
                "alike through drift alone. Name the column of those stretches with --groups, so that each is held "
                "out whole or, to take that risk, give --groups none."
            )


def _scheme(epochs: Epochs, design: Design, validation: Validation) -> Scheme:
    if not validation.guards_against_drift:
        return choose_scheme(epochs, design, validation)
    design.require_separable_from_drift()
    limit = validation.folds or _USUAL_FOLDS
    scheme = by_runs = _by_set(design, design.runs, "runs", limit)
    if validation.groups:
        groups = column_codes(epochs, validation.groups, design.rows)
        scheme = _by_set(design, groups, f"values of {validation.groups}", limit)
    scheme = scheme or choose_scheme(epochs, design, validation)
    if by_runs and scheme.groups is not None and not is_pure(design.runs, scheme.groups):
        raise DataError(
            f"Runs hold different classes, and --groups {validation.groups} would split them, so classes that share "
            "a run would look alike through drift alone. Leave out --groups, and whole runs are held out."
        )
    _require_mixed(design, np.arange(len(design.rows)) if scheme.groups is None else scheme.groups)
    return scheme


def plans_of(parts: dict[Cell, Epochs], selection: Selection, request: RsaRequest) -> dict[Cell, Plan]:
    """Each cell's plan, with the same trial count and folds in all."""
    measuring = request.measuring
    is_induced = request.spectral.induced
    validation = Validation(groups=measuring.groups)
    designs = {}
    for cell, epochs in parts.items():
        with cell.named_in_errors():
            designs[cell] = make_design(epochs, selection, validation)
    designs = equated(designs, validation)
    n_folds = measuring.folds or _USUAL_FOLDS
    for cell, design in designs.items():
        with cell.named_in_errors():
            n_trials = _require_trials(design)
        n_folds = measuring.folds or min(n_folds, max(2, n_trials // 2) if is_induced else n_trials)

    def schemes_with(limit: int) -> dict[Cell, Scheme]:
        schemes = {}
        for cell, design in designs.items():
            with cell.named_in_errors():
                schemes[cell] = _scheme(parts[cell], design, replace(validation, folds=limit))
        return schemes

    schemes = schemes_with(n_folds)
    if len(found := {scheme.n_folds for scheme in schemes.values()}) > 1:
        schemes = schemes_with(min(found))
    # In a mean over draws, classes with more trials are quieter, and a model compared with it later could fit that.
    is_one_draw = is_induced or not request.comparing.models
    sampling = Sampling(repeats=measuring.repeats or (1 if is_one_draw else None))
    return {cell: Plan(design, schemes[cell], sampling, request.running.seed) for cell, design in designs.items()}
