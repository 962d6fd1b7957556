"""Sound files, as one talker's samples."""

from pathlib import Path

import numpy as np

from mindflay.compute.arrays import Floats
from mindflay.errors import DataError
from mindflay.io.safety import reading_file

SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf", ".w64", ".sph")

_LOWEST_RATE = 2000
_STEPS_OF_INTEGERS = {"PCM_S8": 2**-7, "PCM_U8": 2**-7, "PCM_16": 2**-15, "PCM_24": 2**-23, "PCM_32": 2**-31}
_UNUSED_CHANNEL = 1e-4
"""Share of the loudest channel's power."""
_ONE_SOURCE = 0.9
"""Correlation of two channels' RMS over time. Unlike that of their samples, it survives a delay between the ears."""


def _only_source(samples: Floats, rate: int) -> Floats:
    """The loudest channel of (sample, channel), if the others carry the same sound. Their mean could cancel it."""
    from mindflay.preprocessing.sound import short_powers

    powers = np.array([short_powers(np.ascontiguousarray(channel), rate) for channel in samples.T])
    totals = powers.sum(axis=1)
    loudest = int(totals.argmax())
    courses = np.sqrt(powers)
    for other in np.flatnonzero(totals > _UNUSED_CHANNEL * totals[loudest]):
        in_proportion = np.allclose(powers[other] / totals[other], powers[loudest] / totals[loudest], rtol=0.05)
        if not in_proportion and not np.corrcoef(courses[other], courses[loudest])[0, 1] >= _ONE_SOURCE:
            raise DataError(
                "Its channels carry different sounds, such as two talkers, or speech and a trigger. Choose one by "
                "adding #left or #right to the name. For both, give it twice: left=FILE#left and right=FILE#right."
            )
    return samples[:, loudest]


def read_sound(path: Path, channel: int | None = None) -> tuple[Floats, int]:
    """(sample,) and the rate in Hz. ``channel`` counts from 0, and is needed where the channels differ."""
    import soundfile

    with reading_file(path, "a sound"), path.open("rb") as file, soundfile.SoundFile(file) as sound:
        rate = int(sound.samplerate)
        samples = sound.read(dtype="float32", always_2d=True)
        if rate < _LOWEST_RATE:
            raise DataError(f"At {rate} Hz it is no sound. Save a finished feature as .npz, .mat or HDF5 instead.")
        if channel is not None and channel >= sound.channels:
            raise DataError(f"It has no channel {channel + 1}, only {sound.channels}. Correct what follows the #.")
        if not np.isfinite(samples.sum(dtype=np.float64)):
            raise DataError("It has NaN or infinite samples. Export it again.")
        if channel is None and sound.channels > 1 and len(samples):
            chosen = _only_source(samples, rate)
        else:
            chosen = samples[:, channel or 0]
        # Dither moves silence by a step or so of the stored integers.
        dither = 4 * _STEPS_OF_INTEGERS.get(sound.subtype, 0)
        if not len(chosen) or np.ptp(chosen) <= dither:
            raise DataError("It is silent. Replace it, or leave its trials out with --events or --where.")
    return np.ascontiguousarray(chosen), rate
