"""One subject's trials in blocks or with a trend. Neighbours share drift, so shuffles would make p too small."""

from dataclasses import replace

import numpy as np

from mindflay.accounts import WARNING_PREFIX
from mindflay.errors import DataError
from mindflay.sequences import VISIBLE_DRIFT, comes_in_blocks, follows_neighbours, follows_ramps
from mindflay.stats.sample import OBSERVATION, Sample
from mindflay.stats.scale import Floats

_LEAST_BLOCKS = 5
"""For each class: five against five can reach p = 0.008."""


def _drifts(sample: Sample, centred: Floats) -> bool:
    """Whether what the (trial, predictor) model leaves of the data follows the trial before."""
    values = sample.data.values.reshape(len(centred), -1)
    values = values - values.mean(axis=0)
    residuals = values - centred @ (np.linalg.pinv(centred) @ values)
    lengths = np.linalg.norm(residuals, axis=0)
    return follows_neighbours(residuals / np.where(lengths > 0, lengths, 1), VISIBLE_DRIFT)


def _detrended(sample: Sample) -> Sample:
    """Each point less its cubic over the trials. The predictor keeps its trend, which errs on the safe side."""
    values = sample.data.values.reshape(len(sample.names), -1)
    curves = np.linalg.qr(np.vander(np.linspace(-1, 1, len(values)), 4, increasing=True))[0][:, 1:]
    data = sample.data.copy(data=(values - curves @ (curves.T @ values)).reshape(sample.data.shape))
    return replace(sample, data=data).noting(
        "What is tested rises or falls over the trials, so each point's own trend, a cubic, was removed. "
        "That also removes the part of an effect that follows the trend."
    )


def in_independent_units(sample: Sample) -> Sample:
    """The trials themselves if their labels are interleaved, and otherwise the mean of each block of like trials."""
    if sample.groups:
        predictors = 1.0 * (sample.data["group"].values[:, None] == np.array(sample.groups, dtype=object))
    elif sample.covariate:
        predictors = sample.data["covariate"].values[:, None]
    else:
        return sample
    if not comes_in_blocks(predictors):
        return _detrended(sample) if follows_ramps(predictors, np.arange(len(predictors))[:, None]) else sample
    starts = np.flatnonzero(np.diff(predictors, axis=0, prepend=np.inf).any(axis=1))
    fewest = predictors[starts].sum(axis=0).min() if sample.groups else len(starts) / 2
    if fewest >= _LEAST_BLOCKS and 2 * len(starts) <= len(predictors):
        means = [block.mean(axis=0, dtype=float) for block in np.split(sample.data.values, starts[1:])]
        names = np.array([f"block {i + 1}" for i in range(len(starts))], dtype=object)
        data = sample.take(starts).data.copy(data=np.array(means)).assign_coords({OBSERVATION: names})
        note = f"Like trials come in {len(starts)} blocks, whose means are the observations."
        return replace(sample, data=data, unit="block").noting(note)
    problem = "Like trials come in blocks that are too few, or change too gradually, to serve as the observations"
    if _drifts(sample, predictors - predictors.mean(axis=0)):
        raise DataError(
            f"{problem}, and the data drift from trial to trial. That drift cannot be told from an effect. "
            "Test across subjects, or remove the drift with a baseline or a high-pass filter."
        )
    return sample.noting(f"{WARNING_PREFIX}{problem}. Little drift shows, but any would make p too small.")
