"""`floor`."""

from dataclasses import replace
from functools import partial

import xarray as xr

from mindflay.api.subjects import analyse_subjects
from mindflay.decoding.flooring import count_trials, set_floor
from mindflay.decoding.quality import measure_spread
from mindflay.epochs import Epochs, Quota
from mindflay.io.inputs import Source, open_study
from mindflay.options import Reading, Running, Selection, takes_options
from mindflay.options.decoding import Flooring
from mindflay.results import lines, stamp
from mindflay.selection import class_codes, require_finite, select, subset
from mindflay.study import Study


def _count(selection: Selection, balance: str | None, epochs: Epochs) -> xr.Dataset:
    epochs, _ = select(epochs, selection)
    require_finite(epochs)
    counts = count_trials(epochs, selection.label, selection.classes, balance)
    spread = measure_spread(epochs, class_codes(epochs, selection.label, selection.classes)[0])
    return counts.assign(noise=spread.noise_by_class())


def _with_quota(selection: Selection, quotas: dict[str, Quota], epochs: Epochs) -> Epochs:
    return replace(subset(epochs, selection), quota=quotas[epochs.subject])


@takes_options
def floor(data: Source, *, flooring: Flooring, selection: Selection, reading: Reading, running: Running) -> Study:
    """Equate trial counts across classes and, by default, across subjects.

    The study keeps all its trials, and each subject gets a quota, from which `decode` draws afresh on each
    repeat. Its ``summary`` holds ``available``, ``n_trials`` and ``noise(subject, class)``.
    """
    study = open_study(data, reading, replay=True)
    counts = analyse_subjects(partial(_count, selection, flooring.balance), study, running, "Counting")
    groups = flooring, selection, reading, running
    summary = stamp(
        set_floor(counts, flooring), "floor", "n_trials", groups, inputs=study.inputs, history=study.history
    )
    classes = tuple(summary["class"].values)
    quotas = {
        name: Quota(int(n_trials), selection.label, classes, flooring.balance, running.seed)
        for name, n_trials in zip(study.names, summary["n_trials"].values[:, 0], strict=True)
        if n_trials
    }
    kept = Study(
        tuple(quotas),
        lambda: (subject for subject in study.subjects() if subject.name in quotas),
        history=tuple(lines(summary, "history")),
        summary=summary,
    )
    return kept.then(partial(_with_quota, selection, quotas))
