"""Count each subject's trials, and give it a quota."""

from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from mindflay.analyses.running.subjects import analyse_subjects
from mindflay.data.epochs import Epochs, Quota
from mindflay.data.history import history_of
from mindflay.data.results import stamp
from mindflay.data.selection import class_codes, defined_classes, require_finite, selected, subset
from mindflay.data.study import Study
from mindflay.io.inputs.opening import Source, open_study
from mindflay.options import Reading, Running, Selection
from mindflay.trials.blocks import describe_order, study_training
from mindflay.trials.flooring import count_trials, set_floor
from mindflay.trials.options import Flooring
from mindflay.trials.quality import measure_spread


def _count(selection: Selection, balance: str | None, epochs: Epochs) -> xr.Dataset:
    epochs = selected(epochs, selection)
    require_finite(epochs)
    counts = count_trials(epochs, selection.label, selection.classes, balance)
    labels = class_codes(epochs, selection.label, selection.classes)[0]
    order = np.array(describe_order(epochs, labels), dtype=object)
    return counts.assign(noise=measure_spread(epochs, labels).noise_by_class(), order=((), order))


def _with_quota(selection: Selection, quotas: dict[str, Quota], epochs: Epochs) -> Epochs:
    quota = quotas[epochs.subject]
    classes = defined_classes(epochs, selection.label, selection.classes) or quota.classes
    return replace(subset(epochs, selection), quota=replace(quota, classes=classes))


def floor_study(data: Source, flooring: Flooring, selection: Selection, reading: Reading, running: Running) -> Study:
    """The study with all its trials, and a quota for each subject."""
    study = open_study(data, reading, replay=True)
    counts = analyse_subjects(partial(_count, selection, flooring.balance), study, running, "Counting")
    groups = flooring, selection, reading, running
    summary = stamp(
        set_floor(counts.drop_vars("order"), flooring),
        "floor",
        "n_trials",
        groups,
        inputs=study.inputs,
        history=study.history,
    )
    classes = tuple(summary["class"].values)
    n_trials = summary["n_trials"].values[:, 0]
    training = study_training(counts["order"].values[n_trials > 0], n_trials[n_trials > 0])
    quotas = {
        name: Quota(int(own), selection.label, classes, flooring.balance, running.seed, training)
        for name, own in zip(study.names, n_trials, strict=True)
        if own
    }
    kept = Study(
        tuple(quotas),
        lambda: (subject for subject in study.subjects() if subject.name in quotas),
        history=history_of(summary),
        summary=summary,
    )
    return kept.then(partial(_with_quota, selection, quotas))
