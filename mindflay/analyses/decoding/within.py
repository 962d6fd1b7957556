"""Decode one subject: in each cell, and against any ``--test`` recordings."""

from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.analyses.decoding.job import Job, cell_designs, select_for_decoding
from mindflay.analyses.decoding.scores import cross_validate
from mindflay.analyses.decoding.spans import Spans
from mindflay.compute.arrays import Mask
from mindflay.data.accounts import note
from mindflay.data.epochs import Epochs, describe_times
from mindflay.errors import DataError, about
from mindflay.trials.cell_plans import common_schemes
from mindflay.trials.cells import join_cells
from mindflay.trials.plans import Plan
from mindflay.trials.pooling import on_one_time_axis, pool_sides


def _with_tests(training: Epochs, tested: Epochs, job: Job, across: bool) -> tuple[Epochs, Mask, Spans, slice]:
    """Both sides as one, which of its trials test, the times that each side has, and the samples that both have."""
    validation = job.settings.validation
    selection = replace(job.selection, classes=validation.test_classes or job.selection.classes)
    with about("--test"):
        tested = select_for_decoding(replace(tested, quota=training.quota), replace(job, selection=selection))
    is_test = np.arange(len(training) + len(tested)) >= len(training)
    padded, own_samples = on_one_time_axis([training, tested])
    pooled = pool_sides(*padded)
    shared = slice(max(own.start for own in own_samples), min(own.stop for own in own_samples))
    n_shared = max(0, shared.stop - shared.start)
    if n_shared == len(pooled.times):
        return pooled, is_test, Spans(), slice(None)
    if across or validation.train_time:
        first, second = ((pooled.times[own.start], pooled.times[own.stop - 1]) for own in own_samples)
        return pooled, is_test, Spans(first, second), shared if n_shared else slice(None)
    remedy = "To test at every time, give --train-time, or use generalize."
    if not n_shared:
        raise DataError(
            f"--test has {describe_times(tested.times)}, and the training data {describe_times(training.times)}, "
            f"so they share no time. {remedy}"
        )
    note(f"The input and --test share the {describe_times(pooled.times[shared])}, which are decoded. {remedy}")
    return pooled.crop(shared), is_test, Spans(), slice(None)


def decode_subject(epochs: Epochs, job: Job, across: bool, tested: Epochs | None = None) -> xr.Dataset:
    """Cross-validate within ``epochs``, or train on them and test on ``tested``."""
    settings = job.settings
    epochs = select_for_decoding(epochs, job)
    is_test = None
    spans = Spans()
    shared = slice(None)
    if tested is not None:
        epochs, is_test, spans, shared = _with_tests(epochs, tested, job, across)
    spans = replace(spans, chosen=settings.validation.training_span)
    parts, designs = cell_designs(epochs, job, is_test, shared)
    results = {}
    for cell, scheme in common_schemes(parts, designs, settings.validation).items():
        with cell.named_in_errors():
            plan = Plan(designs[cell], scheme, settings.sampling, job.running.seed)
            plan.list_undrawn(parts[cell])
            (results[cell],) = cross_validate(parts[cell], plan, job, across, spans)
    return join_cells(results)
