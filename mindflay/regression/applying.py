"""Apply a saved model to a new recording."""

from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.accounts import WARNING_PREFIX
from mindflay.channels import Channels
from mindflay.epochs import Epochs
from mindflay.errors import DataError, UsageError, listing
from mindflay.options.regression import Attention, Fields
from mindflay.regression import attention, datasets
from mindflay.regression.analysis import SCORE_ATTRS, score_notes
from mindflay.regression.design import make_contest
from mindflay.regression.lags import Segment
from mindflay.regression.models import mean_score, segment_scores
from mindflay.regression.pairing import Recording, Side, pair_up, side
from mindflay.regression.splits import Mask, good_parts
from mindflay.selection import matching


def _check_rate(epochs: Epochs, sfreq: float | None, step: int) -> list[str]:
    if sfreq and epochs.sfreq and abs(epochs.sfreq / step / sfreq - 1) > 1e-5:
        raise DataError(f"The model is for {sfreq:g} Hz, and the data are at {epochs.sfreq / step:g}. Resample them.")
    return (
        [f"The data store no rate, and are taken to be at the model's {sfreq:g} Hz."]
        if sfreq and not epochs.sfreq
        else []
    )


def _inputs_alone(source: Epochs, names: tuple[str, ...], fields: Fields) -> Recording:
    trials = np.flatnonzero(matching(source, fields.where))
    lengths = source.trials["length"].to_numpy()[trials]
    inputs = side(source, dict.fromkeys(names, ""), trials.tolist(), lengths.tolist(), fields.decimate)
    return Recording(inputs, inputs, source, ["The data lack the model's outputs, so there are only predictions."])


def _check_channels(found: Side, wanted: Channels) -> list[str]:
    if len(found.channels) != len(wanted):
        raise DataError(f"The model needs {len(wanted)} channels where {len(found.channels)} are named. Name as many.")
    units = zip(wanted.names, found.channels.units, wanted.units, strict=True)
    differing = [name for name, ours, theirs in units if ours != theirs]
    return [f"{WARNING_PREFIX}The units of {listing(differing, 4)} differ from the model's."] * bool(differing)


def apply_model(
    saved: xr.Dataset,
    epochs: Epochs,
    marked: Mask,
    stimuli: Epochs | None,
    fields: Fields,
    options: Attention,
    predictions: bool,
) -> xr.Dataset:
    """Score one subject's model on every trial. Channels are matched by name, unless ``fields`` names a stimulus."""
    model, axes = datasets.saved_model(saved)
    design, notes = axes.design, _check_rate(epochs, axes.sfreq, fields.decimate)
    stimulus, response = (axes.outputs, axes.inputs) if design.is_backward else (axes.inputs, axes.outputs)
    homes = (epochs, stimuli or epochs) if design.is_backward else (stimuli or epochs, epochs)
    has_outputs = set(axes.outputs.names) & set(homes[1].channels.names) or (design.is_backward and fields.stimulus)
    if missing := [
        name for name in response.names if name not in epochs.channels.names and (has_outputs or design.is_backward)
    ]:
        raise DataError(f"The model needs the channels {listing(missing)}. Fit it again without them, with --channels.")
    if has_outputs:
        wanted = replace(fields, stimulus=fields.stimulus or stimulus.names, response=response.names, channels=())
        recording = pair_up(epochs, marked, stimuli, wanted, options)
        notes += _check_channels(recording.stimulus, stimulus) + _check_channels(recording.response, response)
    else:
        recording = _inputs_alone(homes[0], axes.inputs.names, fields)
    signals, *speakers = design.signals(recording)
    segments = good_parts([Segment(trial, 0, length) for trial, length in enumerate(signals.lengths)], recording.bad)
    if not segments:
        raise DataError("No stretch between those marked bad is long enough to score. Leave the file out.")
    score = np.full(len(model.layers[-1][1]), np.nan)
    if has_outputs:
        score = mean_score(segment_scores(model, signals, segments), segments)
    variables = {"score": datasets.described(["output"], score, "Pearson r")}
    if predictions or not has_outputs:
        variables |= datasets.prediction_variables([(model, segment) for segment in segments], signals)
    if speakers:
        if "judge_axis" not in saved or options.windows:
            raise UsageError("Decisions and their windows are saved with a model. Fit it again with --competing.")
        judge, scaling = datasets.saved_judge(saved, axes)
        contest = make_contest(recording, [signals, *speakers], replace(options, reducer=saved.attrs["reducer"]))
        contest = replace(contest, windows=datasets.frames_of(saved, "window"))
        evidence = attention.gather(model, scaling, contest, segments)
        variables |= datasets.attention_variables(
            [attention.decide(e, judge, contest) for e in evidence], contest, axes
        )
    result = axes.dataset().assign(variables).drop_dims(["lag", "input", "target", "target_lag"], errors="ignore")
    notes += recording.notes + (score_notes(result) if has_outputs else [])
    return result.assign_attrs(SCORE_ATTRS, notes="\n".join(notes))
