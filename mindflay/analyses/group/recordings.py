"""Recordings as observations: each subject's averages or, for a single subject, its trials."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from mindflay.analyses.group.blocks import in_independent_units
from mindflay.analyses.group.options import Hypothesis
from mindflay.analyses.group.sample import OBSERVATION, Sample
from mindflay.analyses.running.subjects import map_subjects
from mindflay.data.epochs import Epochs
from mindflay.data.history import history_attrs
from mindflay.data.results import join_subjects
from mindflay.data.selection import column
from mindflay.data.study import Study
from mindflay.errors import DataError, UsageError, listing
from mindflay.options import Running, Selection
from mindflay.trials.averages import amplitudes, checked_selection, condition_means, conditions
from mindflay.trials.timeline import timeline_of


def _classes(epochs: Epochs, selection: Selection) -> tuple[NDArray[np.intp], tuple[str, ...]]:
    codes, names = conditions(epochs, selection)
    if len(names) > 1 and not selection.classes:
        raise UsageError(f"Name the conditions to compare with --contrast A,B. There are: {listing(names)}.")
    if empty := [name for code, name in enumerate(names) if code not in codes]:
        raise DataError(f"No trial of {listing(empty)} is left. Loosen --where.")
    return codes, names


def _averages(epochs: Epochs, selection: Selection, detrend: bool) -> xr.Dataset:
    epochs = checked_selection(epochs, selection)
    codes, names = _classes(epochs, selection)
    means = condition_means(epochs, codes, names, detrend=detrend)
    means = means.expand_dims({OBSERVATION: np.array([epochs.subject], dtype=object)})
    return (
        (means if selection.classes else means.squeeze("condition", drop=True))
        .to_dataset()
        .assign_attrs(analysis="averages")
    )


def subject_averages(study: Study, selection: Selection, running: Running, *, detrend: bool = True) -> xr.Dataset:
    """``amplitude(subject, condition, channel, time)``, with channels matched by name."""
    parts = map_subjects(partial(_averages, selection=selection, detrend=detrend), study, running, "Averaging")
    units: dict[str, tuple[str, str]] = {}
    for subject, part in zip(study.names, parts, strict=True):
        for channel, unit in zip(part["channel"].values, part["channel_unit"].values, strict=True):
            if (first := units.setdefault(channel, (unit, subject)))[0] != unit:
                raise DataError(f"{subject} and {first[1]} differ in the unit of {channel}. Give --unit.")
    return join_subjects(parts).assign_attrs(history_attrs(study.history))


def _trials(epochs: Epochs, hypothesis: Hypothesis, selection: Selection) -> Sample:
    epochs = checked_selection(epochs, selection)
    if epochs.is_average:
        raise DataError("One subject's averages have no spread to test. Give several subjects, or the epochs.")
    names = np.array([f"trial {i + 1}" for i in range(len(epochs))], dtype=object)
    data = amplitudes(epochs.data, [OBSERVATION], epochs).assign_coords({OBSERVATION: names})
    groups: tuple[str, ...] = ()
    codes = None
    if hypothesis.covariate:
        values = pd.to_numeric(column(epochs, hypothesis.covariate), errors="coerce").to_numpy(float)
        if not np.isfinite(values).all():
            raise DataError(
                f"Column '{hypothesis.covariate}' has no number for {listing(names[~np.isfinite(values)], 4)}. "
                "Leave them out with --where."
            )
        data = data.assign_coords(covariate=(OBSERVATION, values, {"long_name": hypothesis.covariate}))
    else:
        codes, classes = _classes(epochs, selection)
        if len(classes) > 1:
            data, groups = data.assign_coords(group=(OBSERVATION, np.array(classes, dtype=object)[codes])), classes
    attrs = {"tested_analysis": "epochs"}
    sample = Sample(data, "trial", groups, hypothesis.covariate or "", attrs=attrs)
    if not hypothesis.detrend:
        return sample
    timeline = timeline_of(epochs, np.ones(len(epochs), dtype=bool), codes)
    in_order = sample.take(timeline.rows) if (np.diff(timeline.rows) < 0).any() else sample
    return in_independent_units(in_order, timeline.runs)


def trial_sample(study: Study, hypothesis: Hypothesis, selection: Selection, running: Running) -> Sample:
    if hypothesis.participants or hypothesis.group or hypothesis.exclude or hypothesis.pick or hypothesis.var:
        raise UsageError(
            "There is one subject, so its trials are the observations. Choose them with --label, --contrast, "
            "--covariate, --where and --channels."
        )
    (sample,) = map_subjects(partial(_trials, hypothesis=hypothesis, selection=selection), study, running, "Reading")
    return sample
