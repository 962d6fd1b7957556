"""A null from circular shifts, which break the link between the signals and keep each one's own structure.

Every shift is tuned and fitted anew. Shifting only the test frames under fixed models would give too narrow a
null, because each fold trains the models of the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mindflay.analyses.trf.lags import Signals
from mindflay.compute.arrays import Floats
from mindflay.compute.parallel import track
from mindflay.errors import DataError

_MOST_OUTPUTS = 256
_MOST_VALUES = 2**26


def _shifted(signals: Signals, places: Sequence[float]) -> Signals:
    """The outputs, once for each place from 0 to 1 in the range of shifts that the lags cannot undo."""
    outputs = []
    for trial in signals.outputs:
        length = trial.shape[1]
        margin = min(max(signals.span + 1, length // 10), length // 2)
        shifts = [margin + round(place * (length - 2 * margin)) for place in places]
        outputs.append(np.concatenate([np.roll(trial, shift, axis=1) for shift in shifts]))
    return replace(signals, outputs=outputs)


def shifted_scores(
    signals: Signals, score: Callable[[Signals, int], Floats], n_shifts: int, seed: int, side_by_side: bool
) -> Floats:
    """(shift, …). ``score`` cross-validates signals that hold some problems side by side, and gives (problem, …)."""
    if np.median(signals.lengths) <= 2 * (signals.span + 1):
        raise DataError(
            f"Trials of {np.median(signals.lengths):g} frames are too short to shift beyond lags that span "
            f"{signals.span}. Use fewer lags, or leave out --permutations."
        )
    places = np.random.default_rng(seed).random(n_shifts).tolist()
    room = min(_MOST_OUTPUTS, _MOST_VALUES // sum(signals.lengths)) // len(signals.outputs[0])
    step = max(1, room) if side_by_side else 1
    batches = [places[start : start + step] for start in range(0, n_shifts, step)]
    scores = (score(_shifted(signals, batch), len(batch)) for batch in batches)
    return np.concatenate(list(track(scores, "Shifting", len(batches))))
