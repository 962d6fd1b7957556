"""Apply a saved model to a new recording."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.analyses.trf import attention, datasets
from mindflay.analyses.trf.analysis import score_notes
from mindflay.analyses.trf.datasets import Axes
from mindflay.analyses.trf.design import make_contest
from mindflay.analyses.trf.lags import Segment
from mindflay.analyses.trf.mismatch import mismatch_variables
from mindflay.analyses.trf.models import mean_score, segment_scores
from mindflay.analyses.trf.options import Attention, Fields
from mindflay.analyses.trf.pairing import Recording, Side, chosen_trials, named_channels, pair_up, side
from mindflay.analyses.trf.screening import faulty_channels
from mindflay.analyses.trf.splits import good_parts
from mindflay.compute.arrays import Mask
from mindflay.data.accounts import leave_out, note
from mindflay.data.channels import Channels
from mindflay.data.description import PLAN
from mindflay.data.epochs import Epochs
from mindflay.errors import DataError, UsageError, listing

_NOT_HELD_OUT = (
    "A saved model was scored on trials that it learnt from. Apply it to other trials, or test the scores of the run "
    "that fitted it."
)


def _check_rate(epochs: Epochs, sfreq: float | None, step: int) -> list[str]:
    if sfreq and epochs.sfreq and abs(epochs.sfreq / step / sfreq - 1) > 1e-5:
        raise DataError(f"The model is for {sfreq:g} Hz, and the data are at {epochs.sfreq / step:g}. Resample them.")
    return (
        [f"The data store no rate, and are taken to be at the model's {sfreq:g} Hz."]
        if sfreq and not epochs.sfreq
        else []
    )


def _inputs_alone(source: Epochs, names: tuple[str, ...], fields: Fields, is_stimulus: bool) -> Recording:
    trials = chosen_trials(source, fields.where)
    lengths = source.trials["length"].to_numpy()[trials]
    chosen = dict.fromkeys(names, "")
    inputs = side(source, chosen, trials.tolist(), lengths.tolist(), fields.decimate, is_stimulus=is_stimulus)
    notes = ["The data lack the model's outputs, so there are only predictions."]
    return Recording(inputs, inputs, source, trials.tolist(), notes)


def _check_channels(found: Side, wanted: Channels, normalise: str) -> None:
    if len(found.channels) != len(wanted):
        raise DataError(f"The model needs {len(wanted)} channels where {len(found.channels)} are named. Name as many.")
    for name, ours, theirs in zip(wanted.names, found.channels.units, wanted.units, strict=True):
        if ours == theirs or normalise == "zscore":
            continue
        if ours and theirs:
            raise DataError(f"{name} is in {ours}, and the model takes it in {theirs}. Fit a model to data like these.")
        note(
            f"Only {'the data state' if ours else 'the model states'} a unit, so the predictions may be to another "
            "scale. Give --unit where it is missing.",
            warning=True,
        )
        return


def _without_faults(recording: Recording, epochs: Epochs, marked: Mask, fields: Fields) -> Recording:
    """Silence the response's faulty channels. A decoder cannot drop one, and its noise would swamp the others.

    Those that ``--channels`` names are kept.
    """
    response = recording.response
    lengths = epochs.trials["length"].to_numpy()
    bad = [marked[trial, : lengths[trial]] for trial in recording.trials]
    faults = faulty_channels(epochs, response.channels.names, recording.trials, bad)
    faults = {name: reason for name, reason in faults.items() if name not in fields.channels}
    if not faults:
        return recording
    for name, reason in faults.items():
        leave_out("channel", [name], reason)
    is_good = np.isin(response.channels.names, list(faults), invert=True)[:, None]
    return replace(recording, response=replace(response, trials=[trial * is_good for trial in response.trials]))


def _training_trials(saved: xr.Dataset, recording: Recording) -> list[int]:
    """The trials, from 1, that the model was fitted to."""
    known = saved["training_trials"].item().split() if "training_trials" in saved else []
    return [trial + 1 for index, trial in enumerate(recording.trials) if recording.response.fingerprint(index) in known]


def _paired(
    axes: Axes, epochs: Epochs, marked: Mask, stimuli: Epochs | None, fields: Fields, options: Attention
) -> tuple[Recording, bool]:
    """The model's channels in a recording, and whether its outputs are among them."""
    is_backward = axes.lagging.is_backward
    stimulus, response = (axes.outputs, axes.inputs) if is_backward else (axes.inputs, axes.outputs)
    homes = (epochs, stimuli or epochs) if is_backward else (stimuli or epochs, epochs)
    has_outputs = bool(set(axes.outputs.names) & set(homes[1].channels.names) or (is_backward and fields.stimulus))
    missing = [name for name in response.names if name not in epochs.channels.names]
    if missing and (has_outputs or is_backward):
        raise DataError(f"The model needs the channels {listing(missing)}. Fit it again without them, with --channels.")
    for flag, entries in (("--response", fields.response), ("--channels", fields.channels)):
        allowed = named_channels(epochs.channels, entries) if entries else response.names
        if excluded := [name for name in response.names if name not in allowed]:
            raise UsageError(f"The saved model needs {listing(excluded, 6)}, which {flag} leaves out. Drop {flag}.")
    if has_outputs:
        wanted = replace(fields, stimulus=fields.stimulus or stimulus.names, response=response.names, channels=())
        recording = pair_up(epochs, marked, stimuli, wanted, options)
        _check_channels(recording.stimulus, stimulus, axes.lagging.normalise)
        _check_channels(recording.response, response, axes.lagging.normalise)
    else:
        recording = _inputs_alone(homes[0], axes.inputs.names, fields, not is_backward)
    return recording, has_outputs


def _described(result: xr.Dataset, saved: xr.Dataset, recording: Recording, seen: list[int]) -> xr.Dataset:
    """The scores have the plan of the model's training, and cannot be tested if they include trials ``seen`` in it."""
    has_plan = PLAN in saved.coords
    result = datasets.with_described_scores(result, recording.trials, ["duration"] if has_plan else [])
    if seen:
        note(f"The model learnt from trials {listing(seen, 6)}, so its score is not held out.", warning=True)
        for variable in result.data_vars.values():
            if "chance" in variable.attrs:
                variable.attrs["untestable"] = _NOT_HELD_OUT
    return result.assign_coords({PLAN: saved[PLAN].variable}) if has_plan else result


def apply_model(
    saved: xr.Dataset,
    epochs: Epochs,
    marked: Mask,
    stimuli: Epochs | None,
    fields: Fields,
    options: Attention,
    predictions: bool,
    mismatch: Sequence[str],
) -> xr.Dataset:
    """Score one subject's model on every trial. Channels are matched by name, unless ``fields`` names a stimulus."""
    model, axes = datasets.saved_model(saved)
    notes = _check_rate(epochs, axes.sfreq, fields.decimate)
    recording, has_outputs = _paired(axes, epochs, marked, stimuli, fields, options)
    seen = _training_trials(saved, recording) if has_outputs else []
    if axes.lagging.is_backward:
        recording = _without_faults(recording, epochs, marked, fields)
    signals, *speakers = axes.lagging.signals(recording)
    segments = good_parts([Segment(trial, 0, length) for trial, length in enumerate(signals.lengths)], recording.bad)
    if not segments:
        raise DataError("No stretch between those marked bad is long enough to score. Leave the file out.")
    score = np.full(len(model.layers[-1][1]), np.nan)
    if has_outputs:
        score = mean_score(segment_scores(model, signals, segments), segments)
    variables = {"score": datasets.described(["output"], score, "Pearson r")}
    tests = [(model, segment) for segment in segments]
    if predictions or not has_outputs:
        variables |= datasets.prediction_variables(tests, signals)
    if mismatch:
        if not has_outputs:
            raise DataError("--mismatch needs both the stimulus and the response. Give the one that is missing.")
        variables |= mismatch_variables(tests, signals, axes, mismatch)
    if speakers:
        if "judge_axis" not in saved or options.windows:
            raise UsageError("Decisions and their windows are saved with a model. Fit it again with --competing.")
        judge = datasets.saved_judge(saved, axes)
        contest = make_contest(recording, [signals, *speakers], replace(options, reducer=saved.attrs["reducer"]))
        contest = replace(contest, windows=datasets.frames_of(saved, "window"))
        # Standardised on this recording, whose levels need not be those of the training data.
        scaling = attention.standardisation(model, speakers[0], segments)
        verdicts = [
            attention.decide(item, judge, contest) for item in attention.gather(model, scaling, contest, segments)
        ]
        variables |= datasets.attention_variables(verdicts, contest, axes)
    result = axes.dataset().assign(variables).drop_dims(["lag", "input", "target", "target_lag"], errors="ignore")
    notes += recording.notes + (score_notes(result) if has_outputs else [])
    return _described(result, saved, recording, seen).assign_attrs(notes="\n".join(notes))
