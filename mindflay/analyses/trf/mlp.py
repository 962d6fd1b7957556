"""Train networks on lagged signals. The lags are gathered for each batch, so the lag matrix never exists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mindflay.analyses.trf.lags import NO_CONTEXT, Segment, Signals, divisor, reach
from mindflay.analyses.trf.models import Predictor
from mindflay.analyses.trf.options import Training
from mindflay.analyses.trf.splits import Folds, Partition, Split
from mindflay.compute import networks
from mindflay.compute.arrays import Floats, Indices
from mindflay.compute.limits import require_memory
from mindflay.compute.parallel import spread, track
from mindflay.options import Running

MakeNetwork = Callable[[networks.Mlp, Sequence[networks.Layer]], networks.Network]

_MOST_VALIDATION_FRAMES = 8192


@dataclass(frozen=True)
class _Scaler:
    """(x − mean) × gain, for each channel. The gain is 0 for one that is constant within every segment."""

    mean: Floats
    gain: Floats

    @classmethod
    def fitted(cls, trials: Sequence[Floats], segments: Sequence[Segment]) -> "_Scaler":
        parts = [trials[segment.trial][:, segment.start : segment.stop] for segment in segments]
        n_frames = sum(segment.size for segment in segments)
        mean = np.sum([part.sum(axis=1, dtype=np.float64) for part in parts], axis=0) / n_frames
        variance = sum(((part - mean[:, None]) ** 2).sum(axis=1) for part in parts) / n_frames
        varies = np.any([np.ptp(part, axis=1) > 0 for part in parts], axis=0)
        return cls(mean, np.where(varies, variance, np.inf) ** -0.5)


class _Rows:
    """Standardised rows of a lag matrix. With the frames stored in order, each row is one contiguous stretch."""

    def __init__(self, trials: Sequence[Floats], segments: Sequence[Segment], offsets: range, scaler: _Scaler) -> None:
        sizes = [segment.size + len(offsets) - 1 for segment in segments]
        starts = np.cumsum([0, *sizes])
        width = len(scaler.mean)
        frames = np.empty((starts[-1], width), np.float32)
        for segment, (start, stop) in zip(segments, pairwise(starts), strict=True):
            frames[start:stop] = (reach(trials, segment, offsets).T - scaler.mean) * scaler.gain
        self._windows = sliding_window_view(frames.ravel(), len(offsets) * width)[::width]
        self._firsts = np.concatenate([start + np.arange(s.size) for start, s in zip(starts, segments, strict=False)])

    def __len__(self) -> int:
        return len(self._firsts)

    def take(self, rows: Indices) -> Floats:
        return np.asarray(self._windows[self._firsts[rows]][None])


class NetworkLearner:
    """Each network stops early on one validation fold, and learns from the other training folds."""

    def __init__(
        self, signals: Signals, partition: Partition, training: Training, make: MakeNetwork, running: Running
    ) -> None:
        self._signals = signals
        self._partition = partition
        self._make = make
        self._running = running
        self._passes = training.passes
        shared = ("dropout", "batch_norm", "learning_rate", "loss", "steps", "batch_size", "patience")
        self._mlp = networks.Mlp(hidden_units=training.widths, **{name: getattr(training, name) for name in shared})
        widths = (len(signals.inputs[0]) * len(signals.offsets), *training.widths, len(signals.outputs[0]))
        n_values = 8 * sum(a * b for a, b in pairwise(widths))
        n_values += (3 * training.batch_size + _MOST_VALIDATION_FRAMES) * sum(widths)
        require_memory(4 * n_values, "The network", "Lower --hidden-units or --batch-size.")

    def _stopping_fold(self, split: Split) -> int:
        return split.validate[split.test % len(split.validate)]

    def _fit(self, folds: Folds, stopping_fold: int) -> tuple[Predictor, int]:
        signals = self._signals
        mlp = self._mlp
        rng = np.random.default_rng([self._running.seed, stopping_fold, *folds])
        segments = self._partition.segments(fold for fold in folds if fold != stopping_fold)
        scalers = [_Scaler.fitted(trials, segments) for trials in (signals.inputs, signals.outputs)]

        def rows_of(segments: Sequence[Segment]) -> tuple[_Rows, _Rows]:
            inputs = _Rows(signals.inputs, segments, signals.offsets, scalers[0])
            return inputs, _Rows(signals.outputs, segments, NO_CONTEXT, scalers[1])

        inputs, outputs = rows_of(self._partition.folds[stopping_fold])
        sample = np.sort(rng.permutation(len(inputs))[:_MOST_VALIDATION_FRAMES])
        validation = inputs.take(sample), outputs.take(sample)
        inputs, outputs = rows_of(segments)
        per_pass = max(1, len(inputs) // mlp.batch_size)
        draws = (rows for _ in count() for rows in np.array_split(rng.permutation(len(inputs)), per_pass))
        if self._passes:
            mlp = replace(mlp, steps=min(mlp.steps, self._passes * per_pass))
        trained = networks.train(self._make, mlp, ((inputs.take(r), outputs.take(r)) for r in draws), validation, rng)
        layers = trained.layers
        if mlp.loss == "pearson":
            layers = [*layers[:-1], _calibrated(layers[-1], networks.forward(layers, validation[0]), validation[1])]
        return _in_data_units(layers, scalers[0], scalers[1], len(signals.offsets)), int(trained.steps[0])

    @cached_property
    def _tested(self) -> list[tuple[Predictor, int]]:
        splits = self._partition.splits
        fits = spread(lambda split: self._fit(split.train, self._stopping_fold(split)), splits, self._running.jobs)
        return list(track(fits, "Training networks", len(splits)))

    @property
    def steps(self) -> list[int]:
        """For each split, the step at which the validation loss was lowest."""
        return [steps for _, steps in self._tested]

    def models(self) -> list[Predictor]:
        return [model for model, _ in self._tested]

    def validated(self, split: Split) -> list[tuple[Predictor, int]]:
        return [(self.models()[self._partition.splits.index(split)], self._stopping_fold(split))]

    def final(self) -> Predictor:
        split = self._partition.splits[0]
        if split.train == self._partition.final:
            return self.models()[0]
        return self._fit(self._partition.final, split.validate[-1])[0]


def _calibrated(last: networks.Layer, outputs: Floats, targets: Floats) -> networks.Layer:
    """A correlation leaves the outputs' scale and offset free, so they are set by least squares."""
    centred = outputs - outputs.mean(axis=1, keepdims=True)
    slope = np.abs((centred * targets).mean(axis=1, keepdims=True)) / (centred.var(axis=1, keepdims=True) + 1e-12)
    offset = (targets - slope * outputs).mean(axis=1, keepdims=True)
    return networks.Layer(last.weights * slope, last.bias * slope + offset)


def _in_data_units(trained: Sequence[networks.Layer], inputs: _Scaler, outputs: _Scaler, n_lags: int) -> Predictor:
    layers: list[tuple[Floats, Floats]] = [(w[0].astype(np.float64), b[0, 0].astype(np.float64)) for w, b in trained]
    weights = layers[0][0] * np.tile(inputs.gain, n_lags)[:, None]
    layers[0] = weights, layers[0][1] - np.tile(inputs.mean, n_lags) @ weights
    spreads = 1 / divisor(outputs.gain)
    layers[-1] = layers[-1][0] * spreads, layers[-1][1] * spreads + outputs.mean
    return Predictor(layers)
