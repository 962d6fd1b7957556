"""One subject's trials as independent observations. Neighbours share drift, so plain shuffles make p too small."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from mindflay.analyses.group.sample import OBSERVATION, Sample, is_factor
from mindflay.compute.arrays import Floats, Indices
from mindflay.errors import DataError, listing
from mindflay.trials.drift import Covariates, detrended, fit_terms, one_hot, share_left
from mindflay.trials.timeline import comes_in_blocks, stretches

_LEAST_BLOCKS = 5
"""For each class: five against five can reach p = 0.008."""
_LEAST_SHARE = 1e-6
"""Of a predictor's variance over blocks, which the drift must leave."""
_EARLIER_TRIALS = 3
"""The trials from which a slow covariate is predicted."""


def _predictors(values: pd.Series) -> Floats:
    return one_hot(values.cat.codes.to_numpy(np.intp)) if is_factor(values) else values.to_numpy()[:, None]


def _block_means(sample: Sample, starts: Indices) -> Sample:
    """The blocks' means, with a cubic through the session as a covariate of their model.

    Blocks alternate, so a correction that is blind to the labels would take variance from the permutations only.
    """
    progress = np.linspace(-1, 1, len(sample.data))
    terms = np.array([block.mean(axis=0) for block in np.split(progress[:, None] ** [1, 2, 3], starts[1:])])
    means = np.array([block.mean(axis=0, dtype=float) for block in np.split(sample.data.values, starts[1:])])
    sample = sample.take(starts)
    codes = np.hstack([_predictors(values) for _, values in sample.between.items()])
    loadings, estimator = fit_terms(terms, np.ones(len(starts), dtype=bool), codes)
    if share_left(terms, np.ones(len(starts), dtype=bool), codes) < _LEAST_SHARE:
        raise DataError(
            f"{listing(sample.between)} changes in step with the session, so its effect cannot be told from drift. "
            "Test across subjects."
        )
    names = np.array([f"block {i + 1}" for i in range(len(starts))], dtype=object)
    adjusted = means - np.tensordot(loadings @ estimator, means, 1)
    data = sample.data.copy(data=adjusted).assign_coords({OBSERVATION: names})
    note = f"Like trials come in {len(starts)} blocks, whose means are the observations."
    return replace(sample, data=data, unit="block", nuisance=loadings).noting(note)


def _innovations(covariate: Floats) -> Floats:
    """The covariate less what earlier trials predict of it. The rest is independent from trial to trial."""
    centred = covariate - covariate.mean()
    padded = np.pad(centred, (_EARLIER_TRIALS, 0), mode="edge")
    earlier = np.lib.stride_tricks.sliding_window_view(padded[:-1], _EARLIER_TRIALS)
    return np.asarray(covariate - earlier @ np.linalg.lstsq(earlier, centred)[0])


def _with_innovations(sample: Sample, name: str) -> Sample:
    between = sample.between.assign(**{name: _innovations(sample.between[name].to_numpy())})
    note = f"{name} changes slowly, so only what the trials before do not predict of it is tested."
    return replace(sample, between=between).noting(note)


def _require_blocks(sample: Sample, name: str, codes: Indices) -> None:
    starts = np.unique(stretches(codes), return_index=True)[1]
    fewest = np.bincount(codes[starts]).min() if sample.levels_of(name) else len(starts) // 2
    if fewest < _LEAST_BLOCKS:
        raise DataError(
            f"Like trials come in {len(starts)} blocks, too few to tell an effect from drift: that takes "
            f"{_LEAST_BLOCKS} of each kind. Test across subjects. If the trials were sorted after an interleaved "
            "recording, give --no-detrend."
        )


def in_independent_units(sample: Sample, runs: Indices) -> Sample:
    """Trials in recording order, less their drift: themselves if their labels are interleaved, else block means."""
    codes = {str(name): pd.factorize(values)[0] for name, values in sample.between.items()}
    if not codes:
        return sample
    slow = [name for name in codes if comes_in_blocks(_predictors(sample.between[name]))]
    cells = np.unique(np.column_stack(list(codes.values())), axis=0, return_inverse=True)[1]
    blocked = [name for name in slow if sample.levels_of(name) or 2 * stretches(codes[name]).max() < len(runs) - 1]
    if not blocked:
        # The predictors keep their own trend, which errs on the safe side.
        corrected = detrended(sample.data.values, Covariates.of(runs, cells, blocked=bool(slow)))
        return reduce(_with_innovations, slow, replace(sample, data=sample.data.copy(data=corrected)))
    if interleaved := [name for name in codes if name not in blocked]:
        raise DataError(
            f"{listing(blocked)} comes in blocks, and {listing(interleaved)} changes from trial to trial, so one "
            "subject has no independent observations of both. Test each by itself, or test across subjects."
        )
    for name in blocked:
        _require_blocks(sample, name, codes[name])
    return _block_means(sample, np.unique(stretches(cells), return_index=True)[1])
