"""Lagged signals. Every signal is (channel, frame), and is zero outside its own trial.

Row t of a lag matrix is x[t + offset] for each offset in turn, channels fastest. A backward model's offsets are
its lags, and a forward model's are its lags negated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mindflay.compute.arrays import Floats

NO_CONTEXT = range(1)
_CHUNK_FRAMES = 2048


class Segment(NamedTuple):
    """Frames ``start`` up to ``stop`` of one trial."""

    trial: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def chunks(self) -> Iterator["Segment"]:
        """Pieces that are small enough for the cache."""
        starts = range(self.start, self.stop, _CHUNK_FRAMES)
        return (Segment(self.trial, start, min(start + _CHUNK_FRAMES, self.stop)) for start in starts)


@dataclass(frozen=True)
class Signals:
    """What a model maps from and to: one (channel, frame) array for each trial, and the offsets at which it is seen."""

    inputs: Sequence[Floats]
    outputs: Sequence[Floats]
    offsets: range
    output_offsets: range = NO_CONTEXT

    @property
    def lengths(self) -> list[int]:
        return [trial.shape[1] for trial in self.inputs]

    @property
    def span(self) -> int:
        """Frames from the first to the last that one row touches."""
        ends = (0, self.offsets[0], self.offsets[-1], self.output_offsets[0], self.output_offsets[-1])
        return max(ends) - min(ends)

    def targets(self, segment: Segment) -> Floats:
        """The outputs as (offset × channel, frame)."""
        return lagged(self.outputs, segment, self.output_offsets)


def stretch(trial: Floats, start: int, stop: int) -> Floats:
    """A float64 copy of frames that may reach outside the trial."""
    padded = np.zeros((len(trial), stop - start))
    first = max(start, 0)
    last = min(stop, trial.shape[1])
    if first < last:
        padded[:, first - start : last - start] = trial[:, first:last]
    return padded


def reach(trials: Sequence[Floats], segment: Segment, offsets: range) -> Floats:
    """All the frames that a segment's rows touch."""
    return stretch(trials[segment.trial], segment.start + offsets[0], segment.stop + offsets[-1])


def lagged(trials: Sequence[Floats], segment: Segment, offsets: range) -> Floats:
    """A segment's lag matrix, transposed: (offset × channel, frame)."""
    frames = reach(trials, segment, offsets)
    return (
        frames if len(offsets) == 1 else np.concatenate([frames[:, i : i + segment.size] for i in range(len(offsets))])
    )


def convolve(trials: Sequence[Floats], segment: Segment, offsets: range, weights: Floats) -> Floats:
    """The lag matrix times ``weights`` (offset × channel, output), as (output, frame)."""
    n_channels = len(trials[segment.trial])
    n_outputs = weights.shape[1]
    if n_channels <= n_outputs:
        return np.concatenate([weights.T @ lagged(trials, chunk, offsets) for chunk in segment.chunks()], axis=1)
    # With few outputs, it is cheaper to mix the channels first and shift afterwards.
    mixing = weights.reshape(len(offsets), n_channels, n_outputs).transpose(0, 2, 1).reshape(-1, n_channels)
    pieces = []
    for chunk in segment.chunks():
        mixed = (mixing @ reach(trials, chunk, offsets)).reshape(len(offsets), n_outputs, -1)
        pieces.append(sum(mixed[i, :, i : i + chunk.size] for i in range(len(offsets))))
    return np.concatenate(pieces, axis=1)


def divisor(values: Floats) -> Floats:
    """Gains or spreads to divide by. Those of 0 become infinite, so that what is constant gets no weight."""
    return np.where(values > 0, values, np.inf)
