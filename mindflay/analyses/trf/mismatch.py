"""Match against mismatch: tell the stimulus that was heard from another part of it (de Cheveigné et al., 2021).

Two windows that lie a second apart are each other's impostor. So each stimulus is as often right as wrong, and no
property of the stimuli alone can lift the accuracy above one half.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from mindflay.analyses.trf.attention import hop_of
from mindflay.analyses.trf.datasets import Axes, described
from mindflay.analyses.trf.lags import Segment, Signals
from mindflay.analyses.trf.models import Predictor, correlate
from mindflay.compute.arrays import Floats
from mindflay.errors import DataError, UsageError
from mindflay.options.base import numbers_in

_GAP_SECONDS = 1.0
_FEWEST_FRAMES = 3


def _leads(brain: Floats, sound: Floats, width: int, gap: int) -> Floats:
    """(decision,): r with the matched window less r with its impostor, as means over the outputs (output, frame)."""
    firsts = np.arange(0, brain.shape[1] - 2 * width - gap + 1, hop_of(width))
    if not firsts.size:
        return np.zeros(0)
    brains, sounds = (sliding_window_view(each, width, axis=1) for each in (brain, sound))
    leads = []
    for own, other in ((firsts, firsts + width + gap), (firsts + width + gap, firsts)):
        matched, mismatched = (np.nan_to_num(correlate(brains[:, own], sounds[:, each])) for each in (own, other))
        leads.append((matched - mismatched).mean(axis=0))
    return np.concatenate(leads)


def mismatch_variables(
    tests: Sequence[tuple[Predictor, Segment]], signals: Signals, axes: Axes, seconds: Sequence[str]
) -> dict[str, xr.Variable]:
    """The share of right decisions in the held-out segments, for each length of window. A tie is half right."""
    if axes.sfreq is None:
        raise UsageError("--mismatch is in seconds, but the data store no sampling rate. Give --sfreq.")
    widths = sorted({round(span * axes.sfreq) for span in numbers_in("--mismatch", seconds)})
    if widths[0] < _FEWEST_FRAMES:
        raise UsageError(f"A --mismatch window of {widths[0]} frames has no correlation. Lengthen it.")
    gap = max(round(_GAP_SECONDS * axes.sfreq), signals.span)
    n_right = np.zeros(len(widths))
    n_decisions = np.zeros(len(widths), int)
    for model, segment in tests:
        predicted = model.predict(signals, segment)
        target = model.target(signals, segment)
        brain, sound = (predicted, target) if axes.lagging.is_backward else (target, predicted)
        for index, width in enumerate(widths):
            leads = _leads(brain, sound, width, gap)
            n_right[index] += (np.sign(leads) + 1).sum() / 2
            n_decisions[index] += len(leads)
    if not n_decisions.all():
        longest = max(segment.size for _, segment in tests)
        most = (longest - gap) // 2 / axes.sfreq
        raise DataError(
            f"The longest held-out stretch lasts {longest / axes.sfreq:.3g} s, which is too short for two windows of "
            f"{widths[-1] / axes.sfreq:g} s and a gap. Lower --mismatch to {most:.3g} or less."
        )
    return {
        "match_window": axes.clock("match_window", widths, "Window"),
        "match_accuracy": described(["match_window"], n_right / n_decisions, "Share of right matches"),
        "n_matches": described(["match_window"], n_decisions, "Decisions"),
    }
