"""What `floor`, `decode`, `generalize` and `patterns` did, for a paper."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from mindflay.analyses.decoding.options import Mapping, Modelling, Scoring, Settings
from mindflay.data.history import Step
from mindflay.data.upgrade import is_of_format_1
from mindflay.data.wording import range_words
from mindflay.errors import listing
from mindflay.options import Selection
from mindflay.report.references import REFERENCES
from mindflay.report.wording import selection_sentences
from mindflay.trials.folds import STRETCHES, TRIALS
from mindflay.trials.options import Flooring, Sampling, Validation

Sentences = Iterator[str]
Methods = Iterator[str | dict[str, str]]

_REFERENCES = {
    "Hand & Till, 2001": "Hand, D. J., & Till, R. J. (2001). A simple generalisation of the area under the ROC curve "
    "for multiple class classification problems. Machine Learning, 45(2), 171–186. doi:10.1023/A:1010920819831",
    "King & Dehaene, 2014": "King, J.-R., & Dehaene, S. (2014). Characterizing the dynamics of mental "
    "representations: The temporal generalization method. Trends in Cognitive Sciences, 18(4), 203–210. "
    "doi:10.1016/j.tics.2014.01.002",
}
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
_CORRECTED = ", corrected for drift"
_DRIFT = "an analysis of covariance, with a cubic through the session and a mean and a slope for each run at most"


def floor_methods(step: Step, result: xr.Dataset) -> Sentences:
    options = step.group(Flooring)
    yield from selection_sentences(step.group(Selection))
    if options.min_trials:
        yield f"Subjects with fewer than {options.min_trials} trials in a class were left out."
    across = "classes and subjects" if options.trials or options.across == "subjects" else "classes"
    balance = f", with the same mix of {options.balance} in each class" if options.balance else ""
    yield f"Trial counts were equated across {across}{balance}."


def _settings(step: Step) -> Settings:
    return Settings(
        step.group(Modelling), step.group(Sampling), step.group(Validation), step.group(Scoring), step.group(Mapping)
    ).resolved()


def _model_words(modelling: Modelling) -> str:
    name = str(modelling.model)
    words = f"the model {name}"
    if name in _MODELS:
        words = _MODELS[name].format(C=modelling.C or 1, alpha=modelling.alpha or 1)
    if modelling.param:
        parameters = ", ".join(f"{key} = {value}" for key, value in modelling.param.items())
        words += f" ({parameters})"
    if modelling.coding == "ovo":
        words += ", one class against one"
    return words


def _task(settings: Settings, result: xr.Dataset) -> str:
    modelling = settings.modelling
    if modelling.target:
        what = f"{modelling.target} was predicted"
    elif "class" in result.dims:
        what = f"the classes ({listing(result['class'].values)}) were decoded"
    else:
        what = "the classes were decoded"
    windows = {None: "at each time point", "all": "from the whole epoch"}
    when = windows.get(modelling.window, f"in sliding windows of {modelling.window} s")
    where = ", from each channel and its neighbours," if settings.mapping.searchlight else ""
    return f"For each subject, {what} {when}{where} by {_model_words(modelling)}."


def _trials(settings: Settings, result: xr.Dataset) -> Sentences:
    if not settings.sampling.floor:
        yield "Classes were not equated in size."
    elif not settings.modelling.target:
        trials = "training trials" if settings.validation.has_two_sides else "trials"
        size = f" ({range_words(result['n_trials'])})" if "n_trials" in result else ""
        draws = range_words(result["n_repeats"]) if "n_repeats" in result else str(settings.sampling.repeats or 1)
        repeated = "" if draws == "1" else f", and results were averaged over {draws} draws of them"
        yield f"Every class gave the same number of {trials}{size}{repeated}."
    if settings.sampling.averaging:
        count = settings.sampling.averages or "one for each fold"
        yield f"The trials of each class were pooled into averages ({count}), which shared no trial."


def _features(modelling: Modelling) -> Sentences:
    if modelling.band:
        low, high = modelling.band_edges
        yield f"The features were the power at {low:g} to {high:g} Hz."
    changes = [] if modelling.scale == "none" else ["standardised"]
    if modelling.pca and modelling.pca >= 1:
        changes.append(f"reduced to {modelling.pca:g} principal components")
    elif modelling.pca:
        changes.append(f"reduced to principal components with {modelling.pca:.0%} of variance")
    if changes:
        yield f"Features were {' and '.join(changes)} using the training data alone."


def _fitting(step: Step, settings: Settings, result: xr.Dataset) -> Sentences:
    yield from selection_sentences(step.group(Selection))
    yield _task(settings, result)
    yield from _trials(settings, result)
    yield from _features(settings.modelling)


def _schemes(result: xr.Dataset) -> list[str]:
    """The folds that the subjects got, which need not be those requested."""
    return list(dict.fromkeys(np.ravel(result["validation"]))) if "validation" in result else []


def _validation(step: Step, options: Validation, result: xr.Dataset) -> Sentences:
    schemes = _schemes(result)
    if options.leave_subject_out:
        yield "Each subject was tested with a model trained on the other subjects."
        if any("drift" in scheme for scheme in schemes):
            yield "Slow drift was first removed from each subject's trials, without regard to their labels."
    elif schemes and is_of_format_1(step):
        yield f"Validation used {' or '.join(schemes)}."
    elif schemes:
        folds = " or ".join(dict.fromkeys(scheme.removesuffix(_CORRECTED) for scheme in schemes))
        if options.guards_against_drift:
            folds = folds.replace(TRIALS, "consecutive parts of the session")
        yield f"Validation used {folds}."
        if any(scheme.endswith(_CORRECTED) for scheme in schemes):
            yield f"The training trials of each fold were corrected for slow drift by {_DRIFT}."
    elif not options.has_two_sides:
        yield "Scores were cross-validated, without shuffling the trials."
    if options.groups not in (None, "none"):
        yield f"Trials that shared their {options.groups} were held out together."
    if options.train_where:
        yield f"Models were trained on trials with {options.train_where}."
    if options.test_where:
        yield f"Models were tested on trials with {options.test_where}."
    if options.test is not None:
        yield "Models were tested on separate recordings."


def _rearranged(settings: Settings, result: xr.Dataset) -> str:
    """How the labels were permuted."""
    is_target = settings.modelling.target is not None
    if settings.validation.leave_subject_out and is_target:
        return "mirroring whole subjects' targets about their means"
    if settings.validation.leave_subject_out:
        return "exchanging the classes of whole subjects"
    if any(STRETCHES in scheme for scheme in _schemes(result)):
        return "exchanging them between whole stretches"
    return "permutations that kept the runs, blocks and trends of the design"


def _scoring(step: Step, settings: Settings, result: xr.Dataset) -> Sentences:
    metric = str(settings.scoring.metric)
    words = _METRICS.get(metric, metric)
    if is_of_format_1(step):
        yield f"The score was {words}."
        if step.options.get("permutations"):
            yield f"A null distribution came from {step.options['permutations']} permutations of the labels."
        return
    if metric == "auc" and result.sizes.get("class", 0) > 2:
        words += ", averaged over pairs of classes (Hand & Till, 2001)"
    yield f"The score was {words}."
    if count := result.sizes.get("permutation"):
        how = _rearranged(settings, result)
        yield f"A null distribution came from up to {count} distinct arrangements of the labels, made by {how}."


def decode_methods(step: Step, result: xr.Dataset) -> Methods:
    settings = _settings(step)
    yield from _fitting(step, settings, result)
    yield from _validation(step, settings.validation, result)
    yield from _scoring(step, settings, result)
    yield REFERENCES | _REFERENCES


def generalize_methods(step: Step, result: xr.Dataset) -> Methods:
    yield from decode_methods(step, result)
    yield "The model of each time was tested at every time (King & Dehaene, 2014)."


def patterns_methods(step: Step, result: xr.Dataset) -> Methods:
    settings = _settings(step)
    yield from _fitting(step, settings, result)
    if is_of_format_1(step):
        yield "The filters were transformed into activation patterns (Haufe et al., 2014)."
    else:
        if settings.validation.guards_against_drift:
            yield f"The trials were corrected for slow drift by {_DRIFT}."
        effect = "the slope on the target" if settings.modelling.target else "the difference between the classes"
        yield f"The filters were transformed into activation patterns (Haufe et al., 2014), scaled to {effect}."
    yield REFERENCES
