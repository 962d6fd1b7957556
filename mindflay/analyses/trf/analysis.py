"""Fit, tune and score one subject's stimulus-response models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from mindflay.analyses.trf import attention, datasets
from mindflay.analyses.trf.datasets import Axes, described
from mindflay.analyses.trf.design import Lagging, make_contest, make_partition
from mindflay.analyses.trf.duration import shortened
from mindflay.analyses.trf.fitting import Setup
from mindflay.analyses.trf.lags import Signals, divisor
from mindflay.analyses.trf.linear import LinearLearner
from mindflay.analyses.trf.mlp import MakeNetwork, NetworkLearner
from mindflay.analyses.trf.models import Learner, Predictor, mean_score, segment_scores
from mindflay.analyses.trf.moments import Covariance
from mindflay.analyses.trf.null import shifted_scores
from mindflay.analyses.trf.options import Attention, Fields, Regression, Training, Validation
from mindflay.analyses.trf.pairing import Recording, Side
from mindflay.analyses.trf.reporting import pending_variables
from mindflay.analyses.trf.splits import Partition, without_bad
from mindflay.compute.arrays import ArrayBackend, Floats
from mindflay.compute.parallel import spread
from mindflay.data.accounts import WARNING_PREFIX
from mindflay.errors import UsageError, listing
from mindflay.options import Running


@dataclass(frozen=True)
class Request:
    """The options, and what runs the models. With ``make_network``, ``regression`` is the linear reference."""

    fields: Fields
    validation: Validation
    training: Training
    attention: Attention
    running: Running
    regression: Regression
    arrays: ArrayBackend
    make_network: MakeNetwork | None
    saves_model: bool
    keeps_predictions: bool


def _scores(
    models: Sequence[Predictor], signals: Signals, partition: Partition, running: Running
) -> tuple[Floats, Floats]:
    """Held-out r over all test segments (output,), and in each split (split, output)."""
    tests = [partition.folds[split.test] for split in partition.splits]
    pairs = zip(models, tests, strict=True)
    scores = list(spread(lambda pair: segment_scores(pair[0], signals, pair[1]), pairs, running.jobs))
    overall = mean_score(np.concatenate(scores), [segment for segments in tests for segment in segments])
    return overall, np.array(list(map(mean_score, scores, tests)))


def _tuning_variables(learner: LinearLearner, partition: Partition, inputs: Side, model: str) -> dict[str, xr.Variable]:
    if model == "shrinkage":
        return {"penalty": described([], learner.shrinkage(partition.final), "Shrinkage")}
    field = ["field"] * (model == "banded")
    values = learner.candidates if field else learner.candidates[:, 0]
    chosen = [learner.choices(split)[0] for split in partition.splits]
    variables = {"fold_penalty": described(["fold", *field], values[chosen], "Penalty chosen without the fold")}
    if field:
        variables["field"] = datasets.texts("field", inputs.field_names)
    if learner.is_tuned:
        variables["candidate"] = described(["candidate"], np.arange(len(values)) if field else values, "Penalty tried")
        variables["validation"] = described(["candidate"], learner.curves.mean(axis=(0, 2)), "Validation r")
    if learner.is_tuned and field:
        variables["candidate_penalty"] = described(["candidate", "field"], values, "Penalty tried")
    return variables


def _tuning_notes(result: xr.Dataset) -> list[str]:
    """Warn where the validation curve still rises steeply at an end of the grid."""
    if "validation" not in result or "field" in result.dims:
        return []
    curve = result["validation"].values
    for end, inner, word in ((0, 1, "smallest"), (-1, -2, "largest")):
        if curve[end] == curve.max() and curve[end] - curve[inner] > 0.005:
            return [f"{WARNING_PREFIX}The {word} penalty was clearly the best. Widen the range with --penalty."]
    return []


def score_notes(result: xr.Dataset) -> list[str]:
    notes = []
    if undefined := result["output"].values[np.isnan(result["score"].values)].tolist():
        notes.append(f"These outputs are constant in the test data, and have no score: {listing(undefined)}.")
    if "n_windows" in result and (empty := result["window"].values[result["n_windows"].values == 0].tolist()):
        notes.append(f"No held-out stretch is long enough for windows of {listing(f'{w:g}' for w in empty)}.")
    return notes


def _null(signals: Signals, partition: Partition, setup: Setup, request: Request) -> xr.Variable:
    def score(shifted: Signals, n_problems: int) -> Floats:
        learner: Learner = (
            NetworkLearner(shifted, partition, request.training, request.make_network, request.running)
            if request.make_network
            else LinearLearner(shifted, partition, setup, n_problems)
        )
        return _scores(learner.models(), shifted, partition, request.running)[0]

    side_by_side = request.make_network is None and request.regression.model != "cca"
    n_shifts, seed = request.validation.permutations, request.running.seed
    values = shifted_scores(signals, score, n_shifts, seed, side_by_side=side_by_side)
    return described(["permutation", "output"], values, "Pearson r after a circular shift")


def _noise(recording: Recording, design: Lagging, whole: Covariance) -> xr.Variable:
    """The response's SD, less what its best predictor among the lagged stimuli explains: a geometric mean."""
    shared = whole.cross.reshape(len(design.lags), len(whole.input_gain), len(design.output_offsets), -1) ** 2
    if design.is_backward:
        explained = shared.max(axis=(0, 2, 3))
        spreads = 1 / divisor(whole.input_gain)
    else:
        explained = shared.max(axis=(0, 1, 2))
        spreads = 1 / divisor(whole.output_gain[: len(explained)])
    if design.normalise == "zscore":
        spreads = np.sqrt(np.mean([trial.var(axis=1, dtype=np.float64) for trial in recording.response.trials], axis=0))
    left = spreads * np.sqrt(np.maximum(1 - explained, 0))
    noise = np.exp(np.log(left[left > 0]).mean()) if left.any() else 0.0
    units = set(recording.response.channels.units)
    return described([], noise, "Noise", units.pop() if len(units) == 1 else "")


def _for_the_study(
    recording: Recording, request: Request, partition: Partition, setup: Setup, linear: LinearLearner
) -> dict[str, xr.Variable]:
    options = request.regression
    tunes_responses = request.fields.direction == "forward" and options.model in ("ridge", "banded")
    impulses = np.zeros(len(setup.input_fields), bool)
    if tunes_responses and not options.penalty:
        impulses = recording.stimulus.impulses
    duration = float(linear.whole.counts.sum()) / (recording.epochs.sfreq or 1)
    items = {"duration": round(duration, 3), "folds": 1 if len(partition.splits) == 1 else request.validation.folds}
    variables = pending_variables(linear.whole, setup, impulses, items)
    if request.saves_model:
        trained = sorted({segment.trial for segment in partition.segments(partition.final)})
        marks = np.array(" ".join(recording.response.fingerprint(trial) for trial in trained), dtype=object)
        variables["training_trials"] = described([], marks, "Checksums of the trials that the model learnt from")
    return variables


def analyse(recording: Recording, request: Request) -> xr.Dataset:
    """One subject's held-out scores. `reporting.at_one_penalty` adds the weights."""
    recording = shortened(recording, request.validation)
    design, running = Lagging.of(recording, request.fields, request.regression), request.running
    (inputs, outputs), (signals, *speakers) = design.sides(recording), design.signals(recording)
    partition = without_bad(make_partition(recording, signals, request.validation), recording.bad)
    if speakers and request.attention.reducer == "second" and len(outputs.channels) * len(design.output_offsets) < 2:
        raise UsageError("--reducer second needs two outputs, and this model has one. Use first.")
    setup = Setup(request.regression, inputs.field_numbers, outputs.field_numbers, request.arrays, running)
    linear = LinearLearner(signals, partition, setup)
    models = linear.models()
    axes = Axes(design, inputs.channels, outputs.channels, recording.epochs.sfreq, linear.fitter.n_components)
    variables = _tuning_variables(linear, partition, inputs, setup.options.model)
    variables["noise"] = _noise(recording, design, linear.fitter.whole)
    variables |= _for_the_study(recording, request, partition, setup, linear)

    learner: Learner = linear
    if request.make_network:
        variables["linear_score"] = described(["output"], _scores(models, signals, partition, running)[0], "Ridge's r")
        learner = network = NetworkLearner(signals, partition, request.training, request.make_network, running)
        models = network.models()
        variables["steps"] = described(["fold"], network.steps, "Step with the lowest validation loss")
        if request.saves_model:
            variables |= datasets.network_variables(network.final(), axes)
    score, fold_scores = _scores(models, signals, partition, running)
    variables = {"score": described(["output"], score, "Pearson r")} | variables
    variables["fold"] = described(["fold"], np.arange(1, len(models) + 1), "Fold")
    variables["fold_score"] = described(["fold", "output"], fold_scores, "Pearson r")
    if speakers:
        contest = make_contest(recording, [signals, *speakers], request.attention)
        verdicts, judge = attention.cross_validate(learner, models, signals, partition, contest)
        variables |= datasets.attention_variables(verdicts, contest, axes)
        if request.saves_model or not request.make_network:
            variables |= datasets.judge_variables(judge)
    if request.validation.permutations:
        variables["null"] = _null(signals, partition, setup, request)
    if request.keeps_predictions:
        tests = [
            (model, s)
            for model, split in zip(models, partition.splits, strict=True)
            for s in partition.folds[split.test]
        ]
        variables |= datasets.prediction_variables(tests, signals)
    result = datasets.with_described_scores(axes.dataset().assign(variables), recording.trials, datasets.SCORE_PLAN)
    notes = [*recording.notes, *partition.notes, *_tuning_notes(result), *score_notes(result)]
    reducer = {"reducer": request.attention.reducer} if speakers else {}
    return result.assign_attrs(reducer, notes="\n".join(notes))
