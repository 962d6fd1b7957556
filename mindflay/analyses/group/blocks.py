"""One subject's trials as independent observations. Neighbours share drift, so plain shuffles make p too small."""

from dataclasses import replace

import numpy as np

from mindflay.analyses.group.sample import OBSERVATION, Sample
from mindflay.compute.arrays import Floats, Indices
from mindflay.errors import DataError
from mindflay.trials.drift import Covariates, detrended
from mindflay.trials.timeline import combined, comes_in_blocks, stretches

_LEAST_BLOCKS = 5
"""For each class: five against five can reach p = 0.008."""
_EARLIER_TRIALS = 3
"""The trials from which a slow covariate is predicted."""


def _block_means(sample: Sample, starts: Indices) -> Sample:
    means = [block.mean(axis=0, dtype=float) for block in np.split(sample.data.values, starts[1:])]
    names = np.array([f"block {i + 1}" for i in range(len(starts))], dtype=object)
    data = sample.take(starts).data.copy(data=np.array(means)).assign_coords({OBSERVATION: names})
    note = f"Like trials come in {len(starts)} blocks, whose means are the observations."
    return replace(sample, data=data, unit="block").noting(note)


def _innovations(covariate: Floats) -> Floats:
    """The covariate less what earlier trials predict of it. The rest is independent from trial to trial."""
    centred = covariate - covariate.mean()
    padded = np.pad(centred, (_EARLIER_TRIALS, 0), mode="edge")
    earlier = np.lib.stride_tricks.sliding_window_view(padded[:-1], _EARLIER_TRIALS)
    return np.asarray(covariate - earlier @ np.linalg.lstsq(earlier, centred)[0])


def _with_innovations(sample: Sample) -> Sample:
    covariate = sample.data["covariate"]
    data = sample.data.assign_coords(covariate=covariate.copy(data=_innovations(covariate.values)))
    note = f"{sample.covariate} changes slowly, so only what the trials before do not predict of it is tested."
    return replace(sample, data=data).noting(note)


def in_independent_units(sample: Sample, runs: Indices) -> Sample:
    """Trials in recording order, less their drift: themselves if their labels are interleaved, else block means."""
    if not (sample.groups or sample.covariate):
        return sample
    labels = sample.data["group" if sample.groups else "covariate"].values
    distinct, codes = np.unique(labels, return_inverse=True)
    predictors = np.eye(len(distinct))[codes] if sample.groups else labels[:, None]
    blocked = comes_in_blocks(predictors)
    # The predictor keeps its own trend, which errs on the safe side.
    corrected = detrended(sample.data.values, Covariates.of(runs, codes, blocked=blocked))
    sample = replace(sample, data=sample.data.copy(data=corrected))
    if not blocked:
        return sample
    starts = np.unique(stretches(combined(codes)), return_index=True)[1]
    if sample.covariate and 2 * len(starts) > len(labels):
        return _with_innovations(sample)
    fewest = np.bincount(codes[starts]).min() if sample.groups else len(starts) // 2
    if fewest < _LEAST_BLOCKS:
        raise DataError(
            f"Like trials come in {len(starts)} blocks, too few to tell an effect from drift: that takes "
            f"{_LEAST_BLOCKS} of each kind. Test across subjects. If the trials were sorted after an interleaved "
            "recording, give --no-detrend."
        )
    return _block_means(sample, starts)
