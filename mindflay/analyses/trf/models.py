"""A fitted model, in the data's own units, and how it is scored."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mindflay.analyses.trf.lags import Segment, Signals, convolve, divisor
from mindflay.analyses.trf.splits import Split
from mindflay.compute.arrays import Floats


@dataclass(frozen=True)
class Predictor:
    """``layers`` are weights (input, output) and biases (output,), with ReLU between them; the first sees the
    lagged inputs. CCA's ``output_weights`` (offset × channel, component) turn the outputs into what is predicted."""

    layers: list[tuple[Floats, Floats]]
    output_weights: Floats | None = None

    def predict(self, signals: Signals, segment: Segment) -> Floats:
        """(output, frame)."""
        weights, bias = self.layers[0]
        values = convolve(signals.inputs, segment, signals.offsets, weights) + bias[:, None]
        for weights, bias in self.layers[1:]:
            values = weights.T @ np.maximum(values, 0) + bias[:, None]
        return values

    def target(self, signals: Signals, segment: Segment) -> Floats:
        """What `predict` aims at."""
        if self.output_weights is None:
            return signals.targets(segment)
        return convolve(signals.outputs, segment, signals.output_offsets, self.output_weights)


class Learner(Protocol):
    """One kind of model, on one subject's signals and partition."""

    def models(self) -> list[Predictor]:
        """For each split, the model that is tested."""

    def validated(self, split: Split) -> list[tuple[Predictor, int]]:
        """Models that never saw the split's test fold, each with a fold that it was not fitted on either."""


class Trained(Learner, Protocol):
    """A learner that needs nothing of other subjects to give its reported model."""

    def final(self) -> Predictor:
        """The model that is reported and saved."""


def correlate(a: Floats, b: Floats) -> Floats:
    """Pearson's r along the last axis: NaN where the target ``b`` is constant, and else 0 where ``a`` is."""
    constant = (b == b[..., :1]).all(axis=-1)
    a, b = (values - values.mean(axis=-1, keepdims=True) for values in (a, b))
    spread = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
    return np.where(constant, np.nan, np.vecdot(a, b) / divisor(spread))


def segment_scores(model: Predictor, signals: Signals, segments: Iterable[Segment]) -> Floats:
    """r (segment, output)."""
    return np.array([correlate(model.predict(signals, s), model.target(signals, s)) for s in segments])


def mean_score(scores: Floats, segments: Iterable[Segment]) -> Floats:
    """The mean of r (segment, output), weighted by length, over the segments in which it is defined."""
    weights = np.array([segment.size for segment in segments])[:, None] * np.isfinite(scores)
    totals = weights.sum(axis=0)
    return np.asarray(np.nansum(scores * weights, axis=0) / np.where(totals > 0, totals, np.nan))
