"""The times at which models are trained and tested, where those differ."""

from dataclasses import dataclass, replace

import numpy as np

from mindflay.analyses.decoding.features import Features
from mindflay.compute.arrays import Floats
from mindflay.errors import UsageError

Span = tuple[float, float]
"""A first and a last time."""

_ALL: Span = (-np.inf, np.inf)


def _within(times: Floats, span: Span) -> range:
    margin = 1e-3 * (times[1] - times[0]) if len(times) > 1 else 1e-9
    return range(np.searchsorted(times, span[0] - margin), np.searchsorted(times, span[1] + margin))


def _of_samples(features: Features, start: int, stop: int) -> Features:
    if stop - start < features.width:
        raise UsageError("--window is longer than the epochs of the input or of --test. Shorten it.")
    return replace(features, samples=features.samples[start:stop], sample_times=features.sample_times[start:stop])


def _mean_step(features: Features) -> Features:
    """One step, whose features are the mean of those of all steps."""
    xp = features.arrays.xp
    n_steps = len(features.times)
    lags = [slice(lag, lag + n_steps) for lag in range(features.width)]
    return replace(
        features,
        samples=xp.stack([xp.mean(features.samples[lag], axis=0) for lag in lags]),
        sample_times=np.array([features.sample_times[lag].mean() for lag in lags]),
    )


@dataclass(frozen=True)
class Spans:
    """``training`` and ``tested`` are the times that each side's epochs cover, and ``chosen`` is ``--train-time``."""

    training: Span = _ALL
    tested: Span = _ALL
    chosen: Span | None = None

    @property
    def differ(self) -> bool:
        return self.chosen is not None or self.training != self.tested

    def for_testing(self, features: Features) -> Features:
        samples = _within(features.sample_times, self.tested)
        return _of_samples(features, samples.start, samples.stop)

    def for_training(self, features: Features, *, as_one_step: bool) -> Features:
        samples = _within(features.sample_times, self.training)
        features = _of_samples(features, samples.start, samples.stop)
        if self.chosen is None:
            return features
        start, end = self.chosen
        first, last = features.sample_times[[0, -1]]
        steps = _within(features.times, self.chosen)
        margin = (last - first) / max(1, len(features.sample_times) - 1) + 1e-9
        if not steps or start < first - margin or end > last + margin:
            raise UsageError(
                f"--train-time {start:g},{end:g} must hold a sample and lie within the training data, which run from "
                f"{first:g} to {last:g} s. Times are seconds, and --tmin and --tmax cut both sides."
            )
        features = _of_samples(features, steps.start, steps.stop + features.width - 1)
        return _mean_step(features) if as_one_step else features
