"""Fit, tune and score one subject's stimulus-response models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from mindflay.accounts import WARNING_PREFIX
from mindflay.arrays import ArrayBackend
from mindflay.errors import UsageError, listing
from mindflay.options import Running
from mindflay.options.regression import Attention, Fields, Regression, Training, Validation
from mindflay.parallel import spread
from mindflay.regression import attention, datasets
from mindflay.regression.datasets import Axes, described
from mindflay.regression.design import Design, make_contest, make_plan
from mindflay.regression.lags import Floats, Signals
from mindflay.regression.linear import LinearLearner, Setup
from mindflay.regression.mlp import MakeNetwork, NetworkLearner
from mindflay.regression.models import Learner, Model, mean_score, segment_scores
from mindflay.regression.null import shifted_scores
from mindflay.regression.pairing import Recording, Side
from mindflay.regression.splits import Plan, without_bad

SCORE_ATTRS = {"metric": "r", "chance": 0.0}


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
    keeps_network: bool
    keeps_predictions: bool


def _scores(models: Sequence[Model], signals: Signals, plan: Plan, running: Running) -> tuple[Floats, Floats]:
    """Held-out r over all test segments (output,), and in each split (split, output)."""
    tests = [plan.folds[split.test] for split in plan.splits]
    pairs = zip(models, tests, strict=True)
    scores = list(spread(lambda pair: segment_scores(pair[0], signals, pair[1]), pairs, running.jobs))
    overall = mean_score(np.concatenate(scores), [segment for segments in tests for segment in segments])
    return overall, np.array(list(map(mean_score, scores, tests)))


def _tuning_variables(learner: LinearLearner, plan: Plan, inputs: Side, model: str) -> dict[str, xr.Variable]:
    if model == "shrinkage":
        return {"penalty": described([], learner.shrinkage, "Shrinkage")}
    field = ["field"] * (model == "banded")
    values = learner.candidates if field else learner.candidates[:, 0]
    chosen = [learner.choices(split)[0] for split in plan.splits]
    variables = {
        "penalty": described(field, values[learner.choices()[0]], "Penalty"),
        "fold_penalty": described(["fold", *field], values[chosen], "Penalty chosen without the fold"),
    }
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


def _null(signals: Signals, plan: Plan, setup: Setup, request: Request) -> xr.Variable:
    def score(shifted: Signals, n_problems: int) -> Floats:
        learner: Learner = (
            NetworkLearner(shifted, plan, request.training, request.make_network, request.running)
            if request.make_network
            else LinearLearner(shifted, plan, setup, n_problems)
        )
        return _scores(learner.models(), shifted, plan, request.running)[0]

    side_by_side = request.make_network is None and request.regression.model != "cca"
    n_shifts, seed = request.validation.permutations, request.running.seed
    values = shifted_scores(signals, score, n_shifts, seed, side_by_side=side_by_side)
    return described(["permutation", "output"], values, "Pearson r after a circular shift")


def analyse(recording: Recording, request: Request) -> xr.Dataset:
    design, running = Design.of(recording, request.fields, request.regression), request.running
    (inputs, outputs), (signals, *speakers) = design.sides(recording), design.signals(recording)
    plan = without_bad(make_plan(recording, signals, request.validation), recording.bad)
    if speakers and request.attention.reducer == "second" and len(outputs.channels) * len(design.output_offsets) < 2:
        raise UsageError("--reducer second needs two outputs, and this model has one. Use first.")
    setup = Setup(request.regression, inputs.field_numbers, outputs.field_numbers, request.arrays, running)
    linear = LinearLearner(signals, plan, setup)
    models, final = linear.models(), linear.final()
    weights = final.layers[0][0]
    axes = Axes(design, inputs.channels, outputs.channels, recording.epochs.sfreq)
    axes = axes if final.output_weights is None else replace(axes, components=weights.shape[1])
    variables = datasets.linear_variables(final, axes) | _tuning_variables(linear, plan, inputs, setup.options.model)
    if design.is_backward:
        patterns = axes.by_lag(linear.patterns(weights))
        variables["pattern"] = described(["lag", "input", "output"], patterns, "Pattern", axes.units(inverse=True))

    learner: Learner = linear
    if request.make_network:
        variables["linear_score"] = described(["output"], _scores(models, signals, plan, running)[0], "Ridge's r")
        learner = network = NetworkLearner(signals, plan, request.training, request.make_network, running)
        models = network.models()
        variables["steps"] = described(["fold"], network.steps, "Step with the lowest validation loss")
        if request.keeps_network:
            final = network.final()
            variables |= datasets.network_variables(final, axes)
    score, fold_scores = _scores(models, signals, plan, running)
    variables = {"score": described(["output"], score, "Pearson r")} | variables
    variables["fold"] = described(["fold"], np.arange(1, len(models) + 1), "Fold")
    variables["fold_score"] = described(["fold", "output"], fold_scores, "Pearson r")
    if speakers:
        contest = make_contest(recording, [signals, *speakers], request.attention)
        verdicts, judge = attention.cross_validate(learner, models, signals, plan, contest)
        variables |= datasets.attention_variables(verdicts, contest, axes)
        if request.keeps_network or not request.make_network:
            scaling = attention.standardisation(final, signals, plan.segments(plan.final))
            variables |= datasets.judge_variables(judge, scaling)
    if request.validation.permutations:
        variables["null"] = _null(signals, plan, setup, request)
    if request.keeps_predictions:
        tests = [(model, s) for model, split in zip(models, plan.splits, strict=True) for s in plan.folds[split.test]]
        variables |= datasets.prediction_variables(tests, signals)
    result = axes.dataset().assign(variables)
    notes = [*recording.notes, *plan.notes, *_tuning_notes(result), *score_notes(result)]
    reducer = {"reducer": request.attention.reducer} if speakers else {}
    return result.assign_attrs(SCORE_ATTRS | reducer, notes="\n".join(notes))
