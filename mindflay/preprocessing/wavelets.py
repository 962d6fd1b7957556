"""Morlet wavelets, as ``mne.time_frequency.tfr_array_morlet`` defines them, applied at chosen samples only.

Coefficients are real arrays of (time, part, trial, channel), whose parts are the real and the imaginary one.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.compute.parallel import spread

REACH = 3
"""Standard deviations of a wavelet that must lie within the epoch, as in FieldTrip. They hold 99.998% of its energy."""
_LENGTH = 5
"""Standard deviations to each side over which a wavelet is computed."""
_TIMES_IN_A_PRODUCT = 48
_LEAST_POWER = 1e-30


@dataclass(frozen=True)
class Wavelet:
    """w(t) = (exp(2πift) − κ) exp(−t² / 2σ²), with σ = cycles / 2πf. κ makes its mean 0, and its norm is √2."""

    frequency: float
    cycles: float
    sfreq: float

    @property
    def sigma(self) -> float:
        """Seconds."""
        return self.cycles / (2 * math.pi * self.frequency)

    @property
    def reach(self) -> float:
        """Seconds to each side from which it gathers signal, and so over which it smears an effect."""
        return REACH * self.sigma

    def taps(self) -> NDArray[np.complex128]:
        """An odd number of samples, centred on t = 0."""
        after = np.arange(0, _LENGTH * self.sigma, 1 / self.sfreq)
        times = np.concatenate([-after[:0:-1], after])
        oscillation = np.exp(2j * np.pi * self.frequency * times) - np.exp(-(self.cycles**2) / 2)
        taps = oscillation * np.exp(-(times**2) / (2 * self.sigma**2))
        return np.asarray(taps * np.sqrt(2) / np.linalg.norm(taps))

    def gain(self) -> float:
        """The magnitude of the coefficients of a sinusoid at its frequency whose root mean square is 1."""
        taps = self.taps()
        phases = 2 * np.pi * self.frequency * np.arange(len(taps)) / self.sfreq
        return float(abs(taps @ np.exp(-1j * phases)) / np.sqrt(2))

    def coefficients(self, samples: NDArray[np.float32], kept: Indices, jobs: int | None = 1) -> NDArray[np.float32]:
        """The convolution of contiguous (trial, channel, time) ``samples`` at the rising indices ``kept``.

        Each block of times is one matrix product with the stretch that it draws on, so no other time is computed.
        """
        taps = self.taps()
        half = len(taps) // 2
        n_times = samples.shape[2]
        signals = samples.reshape(-1, n_times)
        found = np.empty((len(kept), 2, len(signals)), np.float32)

        def convolve(block: Indices) -> None:
            centres = kept[block]
            start = max(0, centres[0] - half)
            stop = min(n_times, centres[-1] + half + 1)
            lags = centres[:, None] - np.arange(start, stop)
            weights = np.where(np.abs(lags) <= half, taps.take(lags + half, mode="clip"), 0)
            parts = np.stack([weights.real, weights.imag], axis=1, dtype=np.float32)
            target = found[block[0] : block[-1] + 1].reshape(-1, len(signals))
            np.matmul(parts.reshape(len(target), -1), signals[:, start:stop].T, out=target)

        blocks = np.array_split(np.arange(len(kept)), math.ceil(len(kept) / _TIMES_IN_A_PRODUCT))
        list(spread(convolve, blocks, jobs))
        return found.reshape(len(kept), 2, *samples.shape[:2])


def squared_magnitude(coefficients: Floats) -> NDArray[np.float32]:
    """(time, trial, channel) power."""
    power: NDArray[np.float32] = np.einsum("tpnc,tpnc->tnc", coefficients, coefficients)
    return power


def window_means(values: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """The mean of each ``width`` consecutive entries along the first axis."""
    if width == 1:
        return values
    means = np.empty((len(values) - width + 1, *values.shape[1:]), np.float32)
    total = values[: width - 1].sum(axis=0, dtype=np.float64)
    for step, mean in enumerate(means):
        total += values[step + width - 1]
        np.divide(total, width, out=mean)
        total -= values[step]
    return means


def to_decibels(power: NDArray[np.float32], offsets: Floats) -> NDArray[np.float32]:
    """10 log₁₀ ``power`` + ``offsets``, in place. A flat signal gets a finite level."""
    np.maximum(power, _LEAST_POWER, out=power)
    np.log(power, out=power)
    power *= np.float32(10 / math.log(10))
    power += offsets.astype(np.float32)
    return power


def without_erps(coefficients: NDArray[np.float32], groups: Indices, counted: Mask | None = None) -> Floats:
    """Subtract from each trial the mean of its group. The transform is linear, so this removes the groups' ERPs.

    Only the trials in the mask ``counted`` enter the means. What is left of a trial has 1 − 1/n of its noise power if
    it is among the n, and else 1 + 1/n. That is undone, so that groups of different sizes are alike.
    """
    weights = np.ones(len(groups)) if counted is None else counted.astype(float)
    sizes = np.maximum(np.bincount(groups, weights), 1)
    shares = (groups == np.arange(len(sizes))[:, None]) * weights / sizes[:, None]
    erps = shares.astype(np.float32) @ coefficients
    left = 1 + (1 - 2 * weights) / sizes[groups]
    residuals = erps.take(groups, axis=2)
    np.subtract(coefficients, residuals, out=residuals)
    residuals *= (np.where(left > 0, left, 1) ** -0.5).astype(np.float32)[:, None]
    return np.asarray(residuals)
