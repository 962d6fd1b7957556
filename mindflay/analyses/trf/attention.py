"""Decide which of two speakers is attended, from how well each one fits a model's prediction.

In each frame, a speaker's evidence is the product of the standardised prediction and target. Everything that
turns evidence into decisions is fitted within the training folds, on frames that the model did not learn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.trf import decisions
from mindflay.analyses.trf.lags import Segment, Signals, divisor
from mindflay.analyses.trf.models import Learner, Predictor
from mindflay.analyses.trf.splits import Partition
from mindflay.compute.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Contest:
    """The signals with each speaker as the stimulus and, for each trial, the frames when the second is attended."""

    speakers: tuple[Signals, Signals]
    second_attended: Sequence[Mask]
    windows: Sequence[int]
    reducer: str
    reducer_frames: int


class Evidence(NamedTuple):
    """``products`` (speaker, output, frame) and ``second_attended`` (frame,), in one segment."""

    segment: Segment
    products: Floats
    second_attended: Mask


class Judge(NamedTuple):
    """``axis`` (output,) weighs the outputs. ``slopes`` (window,) and ``switch_rate``, for each frame, are the
    hidden Markov filter's."""

    axis: Floats
    slopes: Floats
    switch_rate: float


class Verdict(NamedTuple):
    """For the windows of one length in one segment: the frames where they end, the attended and the ignored
    speaker's ``scores`` (2, window), whether each rule is ``right`` and its ``chances`` for the first speaker."""

    trial: int
    stops: Indices
    scores: Floats
    right: Floats
    chances: Floats


def _pair(model: Predictor, signals: Signals, segment: Segment) -> Floats:
    return np.stack([model.predict(signals, segment), model.target(signals, segment)])


def standardisation(model: Predictor, signals: Signals, segments: Sequence[Segment]) -> Floats:
    """(2, 2, output): the means, then the inverse SDs, of the prediction and of the target."""
    values = np.concatenate([_pair(model, signals, segment) for segment in segments], axis=2)
    spreads = values.std(axis=2)
    return np.stack([values.mean(axis=2), 1 / divisor(spreads)])


def gather(model: Predictor, scaling: Floats, contest: Contest, segments: Sequence[Segment]) -> list[Evidence]:
    mean, gain = scaling[..., None]
    evidence = []
    for segment in segments:
        standardised = [(_pair(model, signals, segment) - mean) * gain for signals in contest.speakers]
        second_attended = contest.second_attended[segment.trial][segment.start : segment.stop]
        evidence.append(Evidence(segment, np.prod(standardised, axis=1), second_attended))
    return evidence


def _window_means(values: NDArray[np.generic], starts: Indices, width: int) -> Floats:
    totals = np.cumulative_sum(values, axis=-1, dtype=np.float64, include_initial=True)
    return np.asarray((totals[..., starts + width] - totals[..., starts]) / width)


def _fisher_axis(evidence: Sequence[Evidence], width: int) -> Floats:
    """The direction that best separates attended from ignored means, under a shrunken covariance."""
    width = min(width, max(item.segment.size for item in evidence))
    by_segment = []
    for segment, products, second_attended in evidence:
        attended_first = np.where(second_attended, products[::-1], products)
        starts = np.arange(0, segment.size - width + 1, width)
        by_segment.append(_window_means(attended_first, starts, width))
    means = np.concatenate(by_segment, axis=2)
    centred = np.concatenate(means - means.mean(axis=2, keepdims=True), axis=1)
    within = centred @ centred.T / centred.shape[1]
    ridge = np.trace(within) / centred.shape[1] + 1e-12
    return np.linalg.solve(within + ridge * np.eye(len(within)), (means[0] - means[1]).mean(axis=1))


def _axis(evidence: Sequence[Evidence], contest: Contest) -> Floats:
    n_outputs = evidence[0].products.shape[1]
    if contest.reducer in ("first", "second"):
        return np.asarray(np.arange(n_outputs) == ("first", "second").index(contest.reducer), np.float64)
    if contest.reducer == "lda" and n_outputs > 1:
        return _fisher_axis(evidence, contest.reducer_frames)
    return np.full(n_outputs, 1 / n_outputs)


def _frame_scores(item: Evidence, axis: Floats, reducer: str) -> Floats:
    return axis @ (item.products * np.abs(item.products) if reducer == "mean-squared" else item.products)


def hop_of(width: int) -> int:
    return max(1, width // 2)


def fit_judge(evidence: Sequence[Evidence], contest: Contest) -> Judge:
    axis = _axis(evidence, contest)
    slopes = []
    leads = [
        np.where(e.second_attended, -1, 1) * np.subtract(*_frame_scores(e, axis, contest.reducer)) for e in evidence
    ]
    joined = np.concatenate(leads)
    for width in contest.windows:
        usable = min(width, max(1, len(joined) // 4))
        means = _window_means(joined, np.arange(0, len(joined) - usable + 1, hop_of(usable)), usable)
        # A model that seems worse than chance is not trusted in reverse.
        slopes.append(2 * max(means.mean(), 0) / (means.var() * usable / width + 1e-300))
    # One more switch for each segment, so that a switch is never ruled out.
    n_switches = sum(np.count_nonzero(np.diff(item.second_attended)) + 1 for item in evidence)
    return Judge(axis, np.array(slopes), float(n_switches / len(joined)))


def decide(item: Evidence, judge: Judge, contest: Contest) -> list[Verdict]:
    """One verdict for each window length. A window belongs to the speaker who is attended for most of it."""
    frames = _frame_scores(item, judge.axis, contest.reducer)
    segment = item.segment
    verdicts = []
    for width, slope in zip(contest.windows, judge.slopes, strict=True):
        hop = hop_of(width)
        starts = np.arange(-segment.start % hop, segment.size - width + 1, hop)
        scores, share = (_window_means(values, starts, width) for values in (frames, item.second_attended))
        second = np.where(share == 0.5, item.second_attended[starts + width - 1], share > 0.5)
        leads = scores[0] - scores[1]
        filtered = decisions.state_space(leads, slope, min(0.5, judge.switch_rate * hop))
        chances = np.array([decisions.winner_takes_all(leads), decisions.stepped(leads), filtered])
        # An undecided rule follows the current window, and a true tie is half right.
        first = (np.sign(np.where(chances == 0.5, leads, chances - 0.5)) + 1) / 2
        stops = segment.start + starts + width
        right = np.where(second, 1 - first, first)
        verdicts.append(Verdict(segment.trial, stops, np.where(second, scores[::-1], scores), right, chances))
    return verdicts


def cross_validate(
    learner: Learner, models: Sequence[Predictor], signals: Signals, partition: Partition, contest: Contest
) -> tuple[list[list[Verdict]], Judge]:
    """The verdicts on each test segment, and a judge for new recordings, fitted to all the held-out evidence."""
    verdicts = []
    held_out = []
    for split, model in zip(partition.splits, models, strict=True):
        validated = learner.validated(split)
        training = []
        for inner, fold in validated:
            training += gather(
                inner, standardisation(inner, signals, partition.folds[fold]), contest, partition.folds[fold]
            )
        judge = fit_judge(training, contest)
        scaling = standardisation(model, signals, partition.segments(fold for _, fold in validated))
        tested = gather(model, scaling, contest, partition.folds[split.test])
        verdicts += [decide(item, judge, contest) for item in tested]
        held_out += tested if len(partition.splits) > 1 else training
    return verdicts, fit_judge(held_out, contest)


def summarise(verdicts: Sequence[Verdict]) -> tuple[Floats, float, int]:
    """Each rule's accuracy, d′ = (m₁ − m₀) / √((v₁ + v₀) / 2) and the number of windows, for one window length."""
    scores = np.concatenate([verdict.scores for verdict in verdicts], axis=1)
    if not scores.size:
        return np.full(len(decisions.RULES), np.nan), np.nan, 0
    spread = np.sqrt(scores.var(axis=1).mean())
    accuracy = np.concatenate([verdict.right for verdict in verdicts], axis=1).mean(axis=1)
    return accuracy, float((scores[0] - scores[1]).mean() / spread) if spread else np.nan, scores.shape[1]
