"""Gather results, recordings or tables into the one sample that is tested."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd
import xarray as xr

from mindflay.analyses.group.options import Hypothesis
from mindflay.analyses.group.results import as_groups, as_repeated, as_sample, one_set, split_sets
from mindflay.analyses.group.sample import OBSERVATION, Sample
from mindflay.analyses.group.subjects import with_common_names, with_second_factor, without_excluded
from mindflay.data.classes import with_definitions
from mindflay.data.names import first_distinct
from mindflay.data.results import LEFT_OUT, inherit, require_distinct_subjects
from mindflay.data.study import Study
from mindflay.data.upgrade import upgraded
from mindflay.errors import UsageError
from mindflay.io.inputs.opening import Source, open_inputs, paths_in
from mindflay.options import Reading, Running, Selection

Opened = Study | list[xr.Dataset]


def _as_result(source: Source) -> Source:
    if isinstance(source, xr.DataArray):
        return source.to_dataset(name=source.name or "values")
    if isinstance(source, list | tuple) and any(isinstance(item, xr.DataArray) for item in source):
        return list(map(_as_result, source))
    return source


def _open(source: Source, reading: Reading, shared: bool = True) -> Opened:
    return open_inputs(_as_result(source), reading, shared=shared)


def _without_account(result: xr.Dataset) -> xr.Dataset:
    """Hand an input's account to this command. A table has not been announced by any other, and keeps its notes."""
    if "format_version" not in result.attrs:
        return result
    inherit(result)
    return result.assign_attrs({"notes": "", LEFT_OUT: "[]"})


def _short(labels: list[str]) -> list[str]:
    """Paths by their last part, where that tells them apart."""
    paths = list(map(Path, labels))
    stems = [path.stem.replace("*", "").strip("_-. ") for path in paths]
    return first_distinct([stems, [path.parent.name for path in paths]]) or labels


def _labelled_inputs(source: Source, apart: bool, reading: Reading) -> dict[str, Opened]:
    """The sets of subjects that are compared, or a single one. With ``apart``, each input is its own set."""
    if isinstance(source, dict) and any(
        isinstance(item, xr.Dataset | xr.DataArray | pd.DataFrame | Study) for item in source.values()
    ):
        return {str(label): _open(item, reading) for label, item in source.items()}
    sets: Mapping[str, Opened]
    if apart and isinstance(source, list | tuple) and len(source) > 1:
        labels = [os.fspath(item) if paths_in(item) and not isinstance(item, list) else "" for item in source]
        if len(set(labels)) < len(labels) and all(labels):
            raise UsageError("The same input is given twice. Give each group its own.")
        sets = {labels[i] or f"input {i + 1}": _open(item, reading) for i, item in enumerate(source)}
    else:
        opened = _open(source, reading, shared=False)
        sets = {"": opened} if isinstance(opened, Study) else split_sets(with_common_names(opened))
    return dict(zip(_short(list(sets)), sets.values(), strict=True))


def gather(source: Source, hypothesis: Hypothesis, selection: Selection, reading: Reading, running: Running) -> Sample:
    apart = hypothesis.design in ("independent", "between") and not hypothesis.group
    inputs, sets = _labelled_inputs(source, apart, reading), {}
    for label, opened in inputs.items():
        if not isinstance(opened, Study):
            if not hypothesis.detrend:
                raise UsageError("--no-detrend is for recordings, and this input is a result. Leave it out.")
            sets[label] = _without_account(one_set(opened, hypothesis, selection, reading, len(inputs) > 1))
            continue
        from mindflay.analyses.group.recordings import subject_averages, trial_sample

        entries = with_definitions(hypothesis.contrast, selection.classes)
        if hypothesis.contrast and selection.classes and entries == hypothesis.contrast:
            raise UsageError("--contrast already chooses the classes. Leave out --classes.")
        classes = replace(selection, classes=entries or selection.classes)
        if len(opened) == len(inputs) == 1:
            return replace(trial_sample(opened, hypothesis, classes, running), history=opened.history)
        averages = upgraded(subject_averages(opened, classes, running, detrend=hypothesis.detrend))
        names = tuple(averages["condition"].values) if classes.classes else ()
        contrast = replace(hypothesis, contrast=names)
        sets[label] = one_set([averages], contrast, Selection(), reading, len(inputs) > 1)
    if not apart:
        sets = dict(zip(sets, with_common_names(list(sets.values())), strict=True))
    sets = without_excluded(sets, hypothesis.exclude)
    combine = as_groups if apart else as_repeated
    sample = combine(sets) if len(sets) > 1 else as_sample(*sets.values())
    if not reading.allow_copies:
        own_names = dict.fromkeys(str(name) for result in sets.values() for name in result[OBSERVATION].values)
        require_distinct_subjects(list(own_names))
        require_distinct_subjects(sample.names, sample.data.values)
    if sample.groups:
        return sample.differenced()
    several = [opened for opened in inputs.values() if isinstance(opened, list) and len(opened) > 1]
    if len(sets) == 1 and several and not hypothesis.design and several[0][0].sizes[OBSERVATION] > 1:
        sample = sample.noting("The inputs are taken as one group. To compare them, give --design independent.")
    return with_second_factor(sample, hypothesis)
