"""A methods paragraph, worded from a result's history. It states only what the history or the result records."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.analyses.decoding import options as decoding
from mindflay.analyses.fusion.options import Fusion
from mindflay.analyses.group.options import Hypothesis
from mindflay.analyses.simulation.options import Simulation
from mindflay.analyses.trf import options as regression
from mindflay.data.results import QUALITIES, lines
from mindflay.errors import listing
from mindflay.options import Selection
from mindflay.preprocessing.options import ALREADY_EPOCHS, Epoching
from mindflay.report.history import Step
from mindflay.viz.labels import capitalised, range_words

Sentences = Iterator[str]

_DECODERS = ("decode", "generalize", "patterns")

_MODELS = {
    "lda": "linear discriminant analysis with a shrunken covariance (Ledoit & Wolf, 2004)",
    "logistic": "logistic regression (C = {C:g})",
    "svm": "a linear support vector machine (C = {C:g})",
    "ridge": "ridge regression (α = {alpha:g})",
    "mlp": "a multilayer perceptron",
}
_METRICS = {
    "auc": "the area under the ROC curve (AUC)",
    "balanced-accuracy": "balanced accuracy",
    "f1": "the F1 score",
    "crossnobis": "the crossnobis distance (Walther et al., 2016)",
    "r": "the correlation of prediction and target",
    "r2": "R²",
}
_TRF_MODELS = {
    "ridge": "ridge regression",
    "banded": "ridge regression with a penalty for each field",
    "shrinkage": "regression with a shrunken covariance",
    "cca": "canonical correlation analysis",
    "mlp": "a multilayer perceptron",
}
_FUSION_MODELS = {"spca": "sparse PCA", "aa": "archetypal analysis", "daa": "directional archetypal analysis"}
_TEST_SOURCES = {
    "tfce": "Maris & Oostenveld, 2007; Smith & Nichols, 2009",
    "mass": "Maris & Oostenveld, 2007",
    "fdr": "Benjamini & Hochberg, 1995",
    "prevalence": "Allefeld et al., 2016",
}


def _simulate(step: Step, own: xr.Dataset) -> Sentences:
    options = step.options(Simulation)
    yield (
        f"The data of {options.subjects} subjects were simulated, with an effect of {options.effect:g} µV from "
        f"{options.onset:g} to {options.offset:g} s in noise of {options.noise:g} µV."
    )


def _epoch(step: Step, own: xr.Dataset) -> Sentences:
    options = step.options(Epoching)
    prepared = {
        f"re-referenced to {listing(options.reference)}": options.reference,
        f"high-pass filtered at {options.highpass or 0:g} Hz": options.highpass,
        f"low-pass filtered at {options.lowpass or 0:g} Hz": options.lowpass,
        f"notch filtered at {options.notch or 0:g} Hz and its harmonics": options.notch,
        f"resampled to {options.resample or 0:g} Hz": options.resample,
    }
    done = "".join(f"{words}, " for words, given in prepared.items() if given)
    if ALREADY_EPOCHS in str(own.attrs.get("notes", "")):
        if done:
            yield f"Existing epochs were {done.removesuffix(', ')}."
        if options.baseline not in ("auto", "none"):
            yield f"The mean of the window {options.baseline} s was subtracted."
    else:
        tmin, tmax = options.window()
        yield f"Recordings were {done and done + 'and '}cut into epochs from {tmin:g} to {tmax:g} s."
        if window := options.baseline_window(tmin, tmax):
            yield f"The mean from {max(window[0], tmin):g} to {min(window[1], tmax):g} s was subtracted."
    if options.shift:
        yield f"Events were shifted by {1000 * options.shift:g} ms."
    for limits, side in ((options.reject, "above"), (options.flat, "below")):
        if limits:
            yield f"Epochs with a peak-to-peak size {side} {listing(limits)} (µV, fT or fT/cm) were dropped."


def _restrictions(options: Selection) -> Sentences:
    kept = {
        f"trials with {options.where}": options.where,
        f"the classes {listing(options.classes)}": options.classes,
        f"channels {listing(options.channels, 40)}": options.channels,
        f"times from {options.tmin} s": options.tmin is not None,
        f"times up to {options.tmax} s": options.tmax is not None,
    }
    if any(kept.values()):
        yield f"The data were restricted to {'; '.join(words for words, given in kept.items() if given)}."
    if options.decimate > 1:
        yield f"One sample in {options.decimate} was kept, without further filtering."
    if options.label:
        yield f"Trials were labelled by their {options.label}."


def _selection(step: Step, own: xr.Dataset) -> Sentences:
    return _restrictions(step.options(Selection))


def _floor(step: Step, own: xr.Dataset) -> Sentences:
    options = step.options(decoding.Flooring)
    yield from _selection(step, own)
    if options.min_trials:
        yield f"Subjects with fewer than {options.min_trials} trials in a class were left out."
    across = "classes and subjects" if options.trials or options.across == "subjects" else "classes"
    balance = f", with the same mix of {options.balance} in each class" if options.balance else ""
    yield f"Trial counts were equated across {across}{balance}."


def _features(settings: decoding.Settings) -> Sentences:
    modelling = settings.modelling
    if modelling.band:
        yield f"The features were the power at {modelling.band} Hz."
    if settings.sampling.averaging:
        count = settings.sampling.averages or "one for each fold"
        yield f"The trials of each class were pooled into averages ({count}), which shared no trial."
    pca = modelling.pca
    kept = pca and (f"{pca:g} principal components" if pca >= 1 else f"principal components with {pca:.0%} of variance")
    steps = ["standardised"] * (modelling.scale != "none") + [f"reduced to {kept}"] * bool(pca)
    if steps:
        yield f"Features were {' and '.join(steps)} using the training data alone."


def _validation(settings: decoding.Settings, own: xr.Dataset) -> Sentences:
    options = settings.validation
    if options.leave_subject_out:
        yield "Each subject was tested with a model trained on the other subjects."
    elif "validation" in own:
        yield f"Validation used {' or '.join(dict.fromkeys(np.ravel(own['validation'])))}."
    elif options.test is None and not (options.train_where or options.test_where):
        yield f"Scores were cross-validated, with {options.folds} folds requested and no shuffling of trials."
    if options.groups not in (None, "none"):
        yield f"Trials that shared their {options.groups} were held out together."
    for role, query in (("trained on", options.train_where), ("tested on", options.test_where)):
        if query:
            yield f"Models were {role} trials with {query}."
    if options.test is not None:
        yield "Models were tested on separate recordings."
    yield f"The score was {_METRICS.get(str(settings.scoring.metric), settings.scoring.metric)}."
    if settings.scoring.permutations:
        yield f"A null distribution came from {settings.scoring.permutations} permutations of the labels."


def _decode(step: Step, own: xr.Dataset) -> Sentences:
    kinds = decoding.Modelling, decoding.Sampling, decoding.Validation, decoding.Scoring, decoding.Mapping
    settings = decoding.Settings(*map(step.options, kinds)).resolved()
    modelling, name = settings.modelling, str(settings.modelling.model)
    model = (
        _MODELS[name].format(C=modelling.C or 1, alpha=modelling.alpha or 1) if name in _MODELS else f"the model {name}"
    )
    if details := [f"{key} = {value}" for key, value in (modelling.param or {}).items()]:
        model += f" ({', '.join(details)})"
    model += ", one class against one" * (modelling.coding == "ovo")
    classes = f" ({listing(own['class'].values)})" if "class" in own.dims else ""
    what = f"{modelling.target} was predicted" if modelling.target else f"the classes{classes} were decoded"
    windows = {None: "at each time point", "all": "from the whole epoch"}
    when = windows.get(modelling.window, f"in sliding windows of {modelling.window} s")
    where = ", from each channel and its neighbours," * settings.mapping.searchlight
    yield from _selection(step, own)
    yield f"For each subject, {what} {when}{where} by {model}."
    if not settings.sampling.floor:
        yield "Classes were not equated in size."
    elif not modelling.target:
        size = f" ({range_words(own['n_trials'])})" if "n_trials" in own else ""
        draws = range_words(own["n_repeats"]) if "n_repeats" in own else str(settings.sampling.repeats or 1)
        repeated = f", and results were averaged over {draws} draws of them" * (draws != "1")
        role = "training " * settings.validation.has_two_sides
        yield f"Every class gave the same number of {role}trials{size}{repeated}."
    yield from _features(settings)
    if step.command == "patterns":
        yield "The filters were transformed into activation patterns (Haufe et al., 2014)."
        return
    if step.command == "generalize":
        yield "The model of each time was tested at every time (King & Dehaene, 2014)."
    yield from _validation(settings, own)


def _trf(step: Step, own: xr.Dataset) -> Sentences:
    fields, validation = step.options(regression.Fields), step.options(regression.Validation)
    options, attention = step.options(regression.Regression), step.options(regression.Attention)
    yield from _restrictions(replace(step.options(Selection), tmin=None, tmax=None))  # Those two are lags here.
    if step.options(regression.Saving).load_model:
        yield "Saved stimulus-response models were applied to the recordings without refitting."
        return
    if fields.normalise != "none":
        yield f"Each channel of each trial was {'centred' if fields.normalise == 'centre' else 'standardised'}."
    lags = "{} to {} frames".format(*fields.lags) if fields.lags else "{:g} to {:g} s".format(*fields.seconds)
    if "lag" in own.dims:
        lags = f"{range_words(own['lag'].round(3))} {own['lag'].attrs['units']}"
    direction, model = own.attrs.get("direction", fields.direction), own.attrs.get("model", options.model)
    stimulus = f" of {listing(fields.stimulus)}" if fields.stimulus else ""
    yield (
        f"{capitalised(direction)} stimulus-response models (Crosse et al., 2016){stimulus} with lags of {lags} "
        f"were fitted by {_TRF_MODELS.get(model, model)}."
    )
    if len(options.penalty) == 1:
        yield f"The penalty was fixed at {options.penalty[0]}."
    elif model in ("ridge", "banded", "cca"):
        yield "The penalty was tuned within the training data."
    held_out = f"trials with {validation.test_where}" if validation.test_where else "held-out data"
    folds = f", in {own.sizes['fold']} folds" if own.sizes.get("fold", 1) > 1 else ""
    yield f"The score was the correlation of prediction and target on {held_out}{folds}."
    if validation.groups:
        yield f"Trials that shared their {validation.groups} were held out together."
    if "pattern" in own:
        yield "The weights were transformed into activation patterns (Haufe et al., 2014)."
    if attention.competing:
        yield "Attention was decoded by comparing the two speakers' fit within decision windows."
    if validation.permutations:
        yield f"A null distribution came from {validation.permutations} circular shifts."


def _fuse(step: Step, own: xr.Dataset) -> Sentences:
    options, attrs = step.options(Fusion), own.attrs
    mixing = {"subject": "each subject and modality", "modality": "each modality", "group": "the whole group"}
    yield from _selection(step, own)
    if attrs.get("baseline_subtracted") or options.baseline == "subtract":
        yield "Each average's mean before the event was subtracted."
    if options.normalise:
        yield "The data of each subject, modality and condition were scaled to unit norm."
    if (options.generator_tmin, options.generator_tmax) != (None, None):
        edges = {"from": options.generator_tmin, "up to": options.generator_tmax}
        yield f"The generator used times {' '.join(f'{word} {t:g}' for word, t in edges.items() if t is not None)} s."
    yield (
        f"Averages were decomposed by coupled generator decomposition (Olsen et al., 2024), using "
        f"{_FUSION_MODELS[options.model]} with one mixing matrix for {mixing[options.mixing]}."
    )
    if "chosen_components" in attrs:
        penalties = f" (λ₁ = {attrs['chosen_l1']:.3g}, λ₂ = {attrs['chosen_l2']:.3g})" * (options.model == "spca")
        yield f"Its {attrs['chosen_components']} components{penalties} explained {attrs['explained']:.1%} of the data."
    if "held_out" in attrs:
        yield f"Settings that were not fixed were chosen on held-out data ({attrs['held_out']})."


def _cluster_test(step: Step, own: xr.Dataset) -> Sentences:
    yield from _selection(step, own)
    hypothesis = step.options(Hypothesis)
    if hypothesis.exclude:
        yield f"The test left out {listing(hypothesis.exclude, 100)}."
    if picks := [f"{dim} {label}" for dim, label in (hypothesis.pick or {}).items()]:
        yield f"Only {' and '.join(picks)} was tested."
    if own.attrs.get("tested_variable") == "pattern" and own.attrs.get("tested_analysis") == "trf":
        yield "The test was of the models' activation patterns (Haufe et al., 2014)."
    if "sentence" in own.attrs:
        # The stored sentence names the procedure, gives its details in brackets, and then states the outcome.
        procedure, _, details = own.attrs["sentence"].partition(" (")
        source = _TEST_SOURCES.get(own.attrs["method"])
        text = f"{procedure} ({source + '; ' if source else ''}{details}"
        yield text.replace("were not tested.", "were not tested (Sassenhagen & Draschkow, 2019).")


_WORDINGS: dict[str, Callable[[Step, xr.Dataset], Sentences]] = {
    "simulate": _simulate,
    "epoch": _epoch,
    "convert": _selection,
    "floor": _floor,
    **dict.fromkeys(_DECODERS, _decode),
    "trf": _trf,
    "fuse": _fuse,
    "cluster-test": _cluster_test,
}


def led_to(earlier: xr.Dataset, later: xr.Dataset) -> bool:
    """Whether all the commands behind ``earlier`` are among the earlier ones behind ``later``."""
    history = set(lines(earlier, "history"))
    return bool(history) and "format_version" in earlier.attrs and history <= set(lines(later, "history")[:-1])


def _outcome(step: Step, steps: Sequence[Step], result: xr.Dataset, sources: Sequence[xr.Dataset]) -> xr.Dataset:
    """What ``step`` gave, as far as it is at hand."""
    outcomes = [each for each in (result, *sources) if lines(each, "history")[-1:] == [step.line]]
    if len(outcomes) == 1 and "format_version" in outcomes[0].attrs:
        return outcomes[0]
    # What a test carries describes all of its inputs, and so a single step only if they were decoded alike.
    if step.command in _DECODERS and all(s.words == step.words for s in steps if s.command in _DECODERS):
        return result[[name for name in QUALITIES if name in result]].drop_attrs()
    return xr.Dataset()


def _wording(step: Step, own: xr.Dataset) -> str:
    try:
        return " ".join(_WORDINGS[step.command](step, own))
    except (KeyError, ValueError):  # A plugin's command, or options that this version does not know.
        return f"The data were processed by: {step.line}."


def methods(result: xr.Dataset, sources: Sequence[xr.Dataset] = ()) -> str:
    """One or more sentences for each step, which quote its numbers if its outcome is ``result`` or in ``sources``."""
    steps = [Step.of(line) for line in lines(result, "history")]
    # Steps that read alike, as those of a job array, are told once. Others are each told in full.
    passages = [*dict.fromkeys(_wording(step, _outcome(step, steps, result, sources)) for step in steps)]
    if result.attrs.get("analysis") == "averages":
        passages += _selection(Step.of(result.attrs.get("averaged_by", "")), result)
        passages.append("Trials were averaged for each subject and condition.")
    if version := json.loads(result.attrs.get("versions", "{}")).get("mindflay"):
        passages.append(f"The analysis used mindflay {version}.")
    return " ".join(filter(None, passages))
