"""Turn a recording and the options into the signals that models see, and the partition that validates them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mindflay.analyses.trf import splits
from mindflay.analyses.trf.attention import Contest
from mindflay.analyses.trf.lags import NO_CONTEXT, Signals, divisor
from mindflay.analyses.trf.options import Attention, Fields, Regression, Validation
from mindflay.analyses.trf.pairing import Recording, Side
from mindflay.analyses.trf.repeats import find_repeats
from mindflay.compute.arrays import Floats, Mask
from mindflay.data.epochs import Epochs
from mindflay.data.selection import column_codes, matching
from mindflay.data.time_units import look_like_milliseconds, seconds_hint
from mindflay.errors import DataError, UsageError
from mindflay.options.base import numbers_in

TRAINING_COLUMN = "train_file"
"""A metadata column that, if present, marks the training trials of a fixed split."""

_WINDOW_SECONDS = (1, 2, 5, 10, 20, 30)
_WINDOW_FRAMES = (10, 100, 200, 400, 700, 1000)


def _frame_range(texts: Sequence[str]) -> range:
    return range(int(float(texts[0])), int(float(texts[1])) + 1)


def _lags(fields: Fields, sfreq: float | None, longest: int) -> range:
    if not fields.lags and sfreq is None:
        raise UsageError("The data store no sampling rate. Give --sfreq, or the lags in frames with --lags.")
    lags = _frame_range(fields.lags or [str(round(seconds * (sfreq or 1))) for seconds in fields.seconds])
    farthest = max(abs(lags[0]), abs(lags[-1]))
    typed = max(fields.seconds, key=abs)
    if look_like_milliseconds([typed]) or farthest >= longest:
        hint = seconds_hint(typed) if look_like_milliseconds([typed], longest=0) else "Use shorter lags."
        raise UsageError(f"The lags reach {farthest} frames, and the longest trial has {longest}. {hint}")
    return lags


def _normalised(trial: Floats, how: str) -> Floats:
    if how == "none":
        return np.ascontiguousarray(trial)
    centred = np.subtract(trial, trial.mean(axis=1, keepdims=True, dtype=np.float64), order="C")
    if how == "zscore":
        centred /= np.where(np.ptp(trial, axis=1) > 0, centred.std(axis=1), np.inf)[:, None]
    return np.asarray(centred, trial.dtype)


def at_one_level(speakers: Sequence[Side]) -> list[list[Floats]]:
    """Each speaker's trials, with each field of each trial at the first speaker's usual SD.

    Otherwise the louder speaker would dominate the training, and win more windows than the response accounts for.
    """
    fields = speakers[0].field_numbers
    powers = np.zeros((len(speakers), len(speakers[0].trials), fields.max() + 1))
    for speaker, trial in np.ndindex(powers.shape[:2]):
        frames = speakers[speaker].trials[trial]
        variances = frames.var(axis=1, dtype=np.float64) * (np.ptp(frames, axis=1) > 0)
        powers[speaker, trial] = np.bincount(fields, variances)
    gains = np.sqrt(powers[0].mean(axis=0) / divisor(powers))[:, :, fields, None]
    return [list(map(np.multiply, speaker.trials, own)) for speaker, own in zip(speakers, gains, strict=True)]


@dataclass(frozen=True)
class Lagging:
    """What a model needs in order to be applied. ``lags`` are frames by which the brain follows the stimulus."""

    direction: str
    lags: range
    normalise: str
    output_offsets: range = NO_CONTEXT

    @classmethod
    def of(cls, recording: Recording, fields: Fields, regression: Regression) -> "Lagging":
        sfreq = recording.epochs.sfreq
        longest = max(trial.shape[1] for trial in recording.response.trials)
        lagging = cls(fields.direction, _lags(fields, sfreq, longest), fields.normalise)
        if regression.output_lags:
            return replace(lagging, output_offsets=_frame_range(regression.output_lags))
        if regression.model == "cca" and len(lagging.sides(recording)[1].channels) == 1:
            context = round(0.1 * sfreq) if sfreq else 10
            return replace(lagging, output_offsets=range(-context, context + 1))
        return lagging

    @property
    def is_backward(self) -> bool:
        return self.direction == "backward"

    @property
    def offsets(self) -> range:
        return self.lags if self.is_backward else range(-self.lags[-1], 1 - self.lags[0])

    def sides(self, recording: Recording) -> tuple[Side, Side]:
        """The input and the output."""
        pair = recording.stimulus, recording.response
        return pair[::-1] if self.is_backward else pair

    def signals(self, recording: Recording) -> list[Signals]:
        """The signals with the attended stimulus, then with each speaker if there are two."""
        normalised = partial(_normalised, how=self.normalise)
        response = list(map(normalised, recording.response.trials))
        sounds = at_one_level(recording.speakers) if recording.speakers else [recording.stimulus.trials]
        stimuli = [list(map(normalised, trials)) for trials in sounds]
        if recording.speakers:
            trials = zip(*stimuli, recording.second_attended, strict=True)
            stimuli.insert(0, [np.where(is_second, second, first) for first, second, is_second in trials])
        pairs = [(response, stimulus) if self.is_backward else (stimulus, response) for stimulus in stimuli]
        return [Signals(*pair, self.offsets, self.output_offsets) for pair in pairs]


def trial_roles(epochs: Epochs, validation: Validation) -> tuple[Mask, Mask, Mask]:
    """The training, validation and test trials of a fixed split."""
    test = matching(epochs, validation.test_where, "--test-where")
    validate = np.zeros_like(test)
    if validation.validate_where:
        validate = matching(epochs, validation.validate_where, "--validate-where")
    train = np.asarray(epochs.metadata.get(TRAINING_COLUMN, ~(test | validate)), bool)
    return train, validate, test


def make_partition(recording: Recording, signals: Signals, validation: Validation) -> splits.Partition:
    epochs = recording.epochs
    lengths = np.array(signals.lengths)
    if validation.gap and epochs.sfreq is None:
        raise UsageError("--gap is in seconds, but the data store no sampling rate. Give --sfreq.")
    gap = max(signals.span, round(validation.gap * (epochs.sfreq or 0)))
    for name, side in (("stimulus", recording.stimulus), ("response", recording.response)):
        if not any((trial != trial[:, :1]).any() for trial in side.trials):
            raise DataError(f"The {name} is constant in every trial. Check the choice of --{name}.")
    speakers = [trial for speaker in recording.speakers or recording.rivals for trial in speaker.trials]
    repeats = find_repeats(recording.stimulus.trials, recording.response.trials, speakers)
    given = column_codes(epochs, validation.groups) if validation.groups else None
    if validation.test_where is None:
        return splits.cross_validation(lengths, repeats, validation.folds, gap, given)
    return splits.holdout(lengths, repeats, validation.folds, gap, given, trial_roles(epochs, validation))


def make_contest(recording: Recording, signals: Sequence[Signals], attention: Attention) -> Contest:
    sfreq = recording.epochs.sfreq
    spans = numbers_in("--windows", attention.windows) or (_WINDOW_SECONDS if sfreq else _WINDOW_FRAMES)
    windows = sorted({max(1, round(span * (sfreq or 1))) for span in spans})
    speakers = signals[1], signals[2]
    return Contest(speakers, recording.second_attended, windows, attention.reducer, attention.reducer_frames)
