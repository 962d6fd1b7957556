"""What `trf` did, for a paper, and its table for the report."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from mindflay.analyses.trf.options import Attention, Fields, Regression, Saving, Validation
from mindflay.data.history import Step
from mindflay.data.summaries import Table
from mindflay.data.upgrade import is_of_format_1
from mindflay.data.wording import capitalised, range_words
from mindflay.errors import listing
from mindflay.options import Selection
from mindflay.report.references import REFERENCES
from mindflay.report.wording import selection_sentences

Sentences = Iterator[str]

_REFERENCES = {
    "Crosse et al., 2016": "Crosse, M. J., Di Liberto, G. M., Bednar, A., & Lalor, E. C. (2016). The multivariate "
    "temporal response function (mTRF) toolbox: A MATLAB toolbox for relating neural signals to continuous stimuli. "
    "Frontiers in Human Neuroscience, 10, 604. doi:10.3389/fnhum.2016.00604",
}
_MODELS = {
    "ridge": "ridge regression",
    "banded": "ridge regression with a penalty for each field",
    "shrinkage": "regression with a shrunken covariance",
    "cca": "canonical correlation analysis",
    "mlp": "a multilayer perceptron",
}
_TUNED = ("ridge", "banded", "cca")
_IMPULSES = "Impulses have a penalty of "


def _signals(step: Step, fields: Fields) -> Sentences:
    yield from selection_sentences(Selection(where=fields.where, channels=fields.channels))
    if fields.decimate > 1 and is_of_format_1(step):
        yield f"One sample in {fields.decimate} was kept, without further filtering."
    elif fields.decimate > 1:
        yield f"Stimulus and response were low-pass filtered, and their rate was divided by {fields.decimate}."
    if duration := step.group(Validation).duration:
        yield f"Every subject gave {duration:g} s of data."


def _lag_words(fields: Fields, result: xr.Dataset) -> str:
    if "lag" in result.dims:
        return f"{range_words(result['lag'].round(3))} {result['lag'].attrs['units']}"
    if fields.lags:
        return "{} to {} frames".format(*fields.lags)
    return "{:g} to {:g} s".format(*fields.seconds)


def _model(step: Step, fields: Fields, result: xr.Dataset) -> Sentences:
    if fields.normalise != "none":
        yield f"Each channel of each trial was {'centred' if fields.normalise == 'centre' else 'standardised'}."
    direction = capitalised(result.attrs.get("direction", fields.direction))
    model = result.attrs.get("model", step.group(Regression).model)
    stimulus = f" of {listing(fields.stimulus)}" if fields.stimulus else ""
    yield (
        f"{direction} stimulus-response models (Crosse et al., 2016){stimulus} with lags of "
        f"{_lag_words(fields, result)} were fitted by {_MODELS.get(model, model)}."
    )


def _penalty(step: Step, result: xr.Dataset) -> Sentences:
    options = step.group(Regression)
    model = result.attrs.get("model", options.model)
    if len(options.penalty) == 1:
        yield f"The penalty was fixed at {options.penalty[0]}."
    elif model in _TUNED:
        yield "For the scores, the penalty was tuned by nested cross-validation within each training set."
    if is_of_format_1(step) or "penalty" not in result or "weights" not in result:
        return
    chosen = listing(f"{value:.3g}" for value in np.unique(result["penalty"]))
    if model in _TUNED and len(options.penalty) != 1:
        yield f"All subjects' weights had the penalty that was best on the mean validation curve ({chosen})."
    elif model == "shrinkage" and options.shrinkage is None:
        yield f"All subjects' weights had the median of their shrinkages ({chosen}; Ledoit & Wolf, 2004)."
    _, has_impulses, rest = str(result.attrs.get("notes", "")).partition(_IMPULSES)
    if has_impulses:
        yield f"The weights of impulses had a penalty of {rest.split()[0]}, so that responses kept their size."


def _scores(validation: Validation, result: xr.Dataset) -> Sentences:
    held_out = f"trials with {validation.test_where}" if validation.test_where else "held-out data"
    n_folds = result.sizes.get("fold", 1)
    folds = f", in {n_folds} folds" if n_folds > 1 else ""
    yield f"The score was the correlation of prediction and target on {held_out}{folds}."
    if validation.groups:
        yield f"Trials that shared their {validation.groups} were held out together."
    if count := result.sizes.get("permutation", validation.permutations):
        yield f"A null distribution came from {count} circular shifts, each tuned and fitted anew."


def _attention(step: Step, result: xr.Dataset) -> Sentences:
    if not step.group(Attention).competing:
        return
    if not is_of_format_1(step):
        yield "The two speakers were brought to one level in each trial."
    lengths = (
        f" of {range_words(result['window'])} {result['window'].attrs['units']}" if "window" in result.dims else ""
    )
    yield (
        f"Attention was decoded by comparing the two speakers' fit in half-overlapping windows{lengths}: for each "
        "window alone, by a stepped rule, and by a two-state hidden Markov filter."
    )


def methods(step: Step, result: xr.Dataset) -> Iterator[str | dict[str, str]]:
    fields = step.group(Fields)
    yield from _signals(step, fields)
    if step.group(Saving).load_model:
        yield "Saved stimulus-response models were applied to the recordings without refitting."
    else:
        yield from _model(step, fields, result)
        yield from _penalty(step, result)
        yield from _scores(step.group(Validation), result)
        if "pattern" in result:
            yield "The weights were transformed into activation patterns (Haufe et al., 2014)."
    yield from _attention(step, result)
    yield REFERENCES | _REFERENCES


def tables(result: xr.Dataset) -> Iterator[Table]:
    if "accuracy" not in result or set(result["accuracy"].dims) != {"subject", "rule", "window"}:
        return
    accuracy = result["accuracy"].mean("subject").transpose("window", "rule")
    columns = [f"Window ({result['window'].attrs['units']})", *map(str, result["rule"].values)]
    rows = [[window, *shares] for window, shares in zip(result["window"].values, accuracy.values, strict=True)]
    yield Table(columns, rows, "Attention: mean share of right decisions")
