"""A subject's trials as the solvers take them: in single precision, without their offsets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Indices
from mindflay.data.epochs import Epochs

Singles = NDArray[np.float32]

_TRIALS_FOR_THE_ORIGIN = 9
_CACHE_ELEMENTS = 2**16


@dataclass(frozen=True, eq=False)
class Samples:
    """The trials at ``rows`` of (trial, channel, time) ``data``, as (data − ``origin``) · ``gains``.

    No distance depends on the (channel, time) origin, which only keeps single precision accurate.
    """

    data: NDArray[np.floating[Any]]
    rows: Indices
    origin: NDArray[np.floating[Any]]
    gains: NDArray[np.floating[Any]]

    @classmethod
    def of(cls, epochs: Epochs, rows: Indices, *, in_customary_units: bool) -> Self:
        """Otherwise each channel is brought near 1, which changes no noise-normalised distance."""
        some = epochs.data[rows[np.linspace(0, len(rows) - 1, _TRIALS_FOR_THE_ORIGIN, dtype=int)]]
        # A median leaves exactly 0 where all trials share a sample, as at a one-point baseline.
        origin = np.sort(some, axis=0)[_TRIALS_FOR_THE_ORIGIN // 2]
        spread = np.abs(some - origin).mean(axis=(0, 2))
        gains = epochs.channels.customary()[1] if in_customary_units else 1 / np.where(spread > 0, spread, 1)
        return cls(epochs.data, rows, origin, gains.astype(origin.dtype)[:, None])

    def trials(self, trials: Indices, times: slice = slice(None)) -> Singles:
        """(…, channel, time) for indices into ``rows`` of any shape."""
        chunk = self.data[self.rows[trials], :, times]
        chunk -= self.origin[:, times]
        chunk *= self.gains
        return chunk.astype(np.float32, copy=False)

    def by_time(self, times: slice) -> Singles:
        """(time, trial, channel)."""
        n_channels, n_times = self.origin[:, times].shape
        found = np.empty((n_times, len(self.rows), n_channels), np.float32)
        step = max(1, _CACHE_ELEMENTS // (n_channels * n_times))
        for start in range(0, len(self.rows), step):
            trials = np.arange(start, min(start + step, len(self.rows)))
            found[:, start : start + step] = self.trials(trials, times).transpose(2, 0, 1)
        return found

    def baseline(self, times: slice) -> Singles:
        """(time, channel): what `by_time` has subtracted."""
        return (self.origin[:, times] * self.gains).T.astype(np.float32)
