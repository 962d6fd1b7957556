"""Features of a sound, from a bank of gammatone filters.

The bank is defined in Hz and applied to the spectrum, so it is the same at any sampling rate. Each band is computed
from the few bins around its centre, at a rate that suits its width, which is far below the sound's own.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from mindflay.compute.arrays import Floats, Indices
from mindflay.compute.parallel import spread

FRAME_RATE = 1000
"""Hz, of every feature."""
N_BANDS = 128
LOWEST, HIGHEST = 80.0, 15_000.0
SPECTROGRAM_TOP = 8000.0
"""Hz. Most speech is stored without anything above, and its spectrogram would otherwise have empty bands."""

_BLOCK_SECONDS = 2
_BLOCK_FRAMES = _BLOCK_SECONDS * FRAME_RATE
_LEAD_FRAMES = 130
"""The lowest band has stopped ringing by then."""
_KEPT_FRAMES = 1840
_HALF_WIDTH = 3
"""Bandwidths to each side of a band's centre that are computed. There the filter has fallen by 40 dB."""
_FLOOR = 1e-3
"""Share of the sound's level below which the compression is linear."""
_LEVEL_SECONDS = 0.05
_RISE_FRAMES = 8
_ERB_CORNER = 228.8
"""Hz. The equivalent rectangular bandwidth at f is (f + 228.8) / 9.265 (Glasberg and Moore, 1990)."""


@dataclass(frozen=True)
class SoundFeatures:
    """At `FRAME_RATE`, with frame 0 at the first sample: ``envelope`` and ``onsets`` (frame,), and ``spectrogram``
    (band, frame). Silence is 0."""

    envelope: Floats
    onsets: Floats
    spectrogram: Floats


@dataclass(frozen=True)
class _Bands:
    """Neighbouring bands that are computed at one rate: the spectrum's ``bins`` and their ``gains``, (band, bin)."""

    rows: slice
    bins: Indices
    gains: NDArray[np.complex64]


def centre_frequencies() -> Floats:
    """(band,) in Hz, evenly spaced on the ERB scale."""
    ends = LOWEST + _ERB_CORNER, HIGHEST + _ERB_CORNER
    return np.geomspace(*ends, N_BANDS, endpoint=False) - _ERB_CORNER


def _spectrogram_members(n_bands: int) -> list[Indices]:
    return np.array_split(np.flatnonzero(centre_frequencies() < SPECTROGRAM_TOP), n_bands)


def most_spectrogram_bands() -> int:
    return len(_spectrogram_members(1)[0])


def spectrogram_frequencies(n_bands: int) -> Floats:
    """(band,): the middle of each band of a spectrogram, in Hz."""
    centres = centre_frequencies()
    return np.array([np.median(centres[members]) for members in _spectrogram_members(n_bands)])


@cache
def _bank(rate: int) -> list[_Bands]:
    """The bands below half the ``rate``. A fourth-order gammatone has the response (1 + i (f − centre) / b)⁻⁴."""
    centres = centre_frequencies()
    centres = centres[centres < rate / 2]
    widths = 1.019 * (centres + _ERB_CORNER) / 9.265
    needed = np.ceil(2 * _HALF_WIDTH * widths / FRAME_RATE).astype(int)
    factors = np.array([fft.next_fast_len(factor, real=True) for factor in needed])
    last_bin = _BLOCK_SECONDS * rate // 2
    bank = []
    for factor in np.unique(factors):
        members = np.flatnonzero(factors == factor)
        n_bins = factor * _BLOCK_FRAMES
        firsts = np.rint(centres[members] * _BLOCK_SECONDS).astype(np.intp) - n_bins // 2
        bins = firsts[:, None] + np.arange(n_bins)
        distances = (bins / _BLOCK_SECONDS - centres[members, None]) / widths[members, None]
        gains = np.where((bins > 0) & (bins < last_bin), (1 + 1j * distances) ** -4, 0)
        # Cut off sharply, the filter would ring before a sound begins.
        taper = np.minimum(1, 8 * np.sin(np.pi * np.arange(n_bins) / n_bins) ** 2)
        rows = slice(members[0], members[-1] + 1)
        bank.append(_Bands(rows, np.clip(bins, 0, last_bin), (gains * taper).astype(np.complex64)))
    return bank


def short_powers(samples: Floats, rate: int) -> Floats:
    """The variance of each 50 ms of (sample,)."""
    width = min(round(_LEVEL_SECONDS * rate), len(samples))
    stretches = samples[: len(samples) // width * width].reshape(-1, width)
    return np.asarray(stretches.var(axis=1), np.float64)


def level_of(samples: Floats, rate: int) -> float:
    """The RMS while the sound is on. Each stretch counts by its own power, so pauses do not lower it."""
    powers = short_powers(samples, rate)
    return float(np.sqrt(powers @ powers / powers.sum())) if powers.any() else 0.0


def _block_spectrum(samples: Floats, rate: int, first_frame: int) -> NDArray[np.complex64]:
    start = round(first_frame * rate / FRAME_RATE)
    block = np.zeros(_BLOCK_SECONDS * rate, np.float32)
    inside = samples[max(start, 0) : start + len(block)]
    offset = max(-start, 0)
    block[offset : offset + len(inside)] = inside
    spectrum: NDArray[np.complex64] = fft.rfft(block, norm="forward")
    return spectrum


def _band_powers(spectrum: NDArray[np.complex64], bank: list[_Bands]) -> Floats:
    """(band, frame): the mean square of each band's analytic signal over the frame."""
    powers = np.empty((bank[-1].rows.stop, _BLOCK_FRAMES), np.float32)
    for bands in bank:
        analytic = fft.ifft(spectrum[bands.bins] * bands.gains, norm="forward", overwrite_x=True)
        squares = np.square(analytic.view(np.float32)).reshape(len(analytic) * _BLOCK_FRAMES, -1)
        mean = np.full(squares.shape[1], 2 / squares.shape[1], np.float32)
        powers[bands.rows] = (squares @ mean).reshape(len(analytic), -1)
    return powers


def _moving_sum(values: Floats) -> Floats:
    """The sums of `_RISE_FRAMES` frames in a row, by doubling."""
    for doubling in range(_RISE_FRAMES.bit_length() - 1):
        values = values[:, 2**doubling :] + values[:, : -(2**doubling)]
    return values


def _block_features(samples: Floats, rate: int, level: float, summing: Floats, first_frame: int) -> Floats:
    """(feature, frame): the onsets, and then the sums of the bands that ``summing`` (sum, band) gives."""
    spectrum = _block_spectrum(samples, rate, first_frame - _LEAD_FRAMES)
    spectrum *= np.sqrt(2) / (_FLOOR * level)
    powers = _band_powers(spectrum, _bank(rate))
    context = powers[:, _LEAD_FRAMES - 2 * _RISE_FRAMES + 1 : _LEAD_FRAMES + _KEPT_FRAMES]
    loudness = np.log(1 + np.sqrt(context))
    smoothed = _moving_sum(loudness)
    rises = np.maximum(smoothed[:, _RISE_FRAMES:] - smoothed[:, :-_RISE_FRAMES], 0)
    sums = summing[:, : len(loudness)] @ loudness[:, -_KEPT_FRAMES:]
    return np.vstack([rises.sum(axis=0) / (_RISE_FRAMES * N_BANDS), sums])


def sound_features(samples: Floats, rate: int, n_bands: int = 0, jobs: int | None = None) -> SoundFeatures:
    """The features of (sample,) at ``rate`` Hz, which must not be silent, with ``n_bands`` in the spectrogram.

    A band's loudness is log(1 + RMS / floor), where the floor is 60 dB below the sound's own level, so that the gain
    cancels. The envelope is the mean over bands, and the onsets the mean of each band's rectified rise over 8 ms.
    """
    summing = np.zeros((1 + n_bands, N_BANDS), np.float32)
    summing[0] = 1 / N_BANDS
    for row, members in enumerate(_spectrogram_members(n_bands) if n_bands else [], 1):
        summing[row, members] = 1 / len(members)
    n_frames = -(-len(samples) * FRAME_RATE // rate)
    one_block = partial(_block_features, samples, rate, level_of(samples, rate), summing)
    blocks = list(spread(one_block, range(0, n_frames, _KEPT_FRAMES), jobs))
    features = np.concatenate(blocks, axis=1)[:, :n_frames]
    return SoundFeatures(envelope=features[1], onsets=features[0], spectrogram=features[2:])
