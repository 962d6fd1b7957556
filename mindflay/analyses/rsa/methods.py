"""What `rsa` did, for a paper."""

from collections.abc import Iterator, Mapping

import xarray as xr

from mindflay.analyses.rsa.comparison import COMMON, METHOD_NAMES
from mindflay.analyses.rsa.options import Comparing, Measuring
from mindflay.data.history import Step
from mindflay.data.wording import range_words
from mindflay.errors import listing
from mindflay.options import Selection
from mindflay.options.spectral import Spectral
from mindflay.preprocessing.power_wording import power_sentences
from mindflay.report.references import REFERENCES
from mindflay.report.wording import selection_sentences
from mindflay.trials.cells import cell_dimensions

_REFERENCES = {
    "Guggenmos et al., 2018": "Guggenmos, M., Sterzer, P., & Cichy, R. M. (2018). Multivariate pattern analysis for "
    "MEG: A comparison of dissimilarity measures. NeuroImage, 173, 434–447.",
    "Kriegeskorte et al., 2008": "Kriegeskorte, N., Mur, M., & Bandettini, P. (2008). Representational similarity "
    "analysis – connecting the branches of systems neuroscience. Frontiers in Systems Neuroscience, 2, 4.",
    "Nili et al., 2014": "Nili, H., Wingfield, C., Walther, A., Su, L., Marslen-Wilson, W., & Kriegeskorte, N. (2014). "
    "A toolbox for representational similarity analysis. PLoS Computational Biology, 10(4), e1003553.",
}
_METRICS = {
    "crossnobis": "their crossnobis distance (Walther et al., 2016)",
    "accuracy": "the cross-validated accuracy of their linear discriminant, with its boundary through the centre of "
    "the pair's test trials",
    "correlation": "a cross-validated correlation distance: the difference of their normalised training patterns, "
    "times that of their test patterns, over the sum of the training patterns' norms",
    "euclidean": "their cross-validated squared Euclidean distance",
}
_CORRECTED = ", corrected for drift"


def _measuring(measuring: Measuring, result: xr.Dataset) -> Iterator[str]:
    where = ", in each channel and its neighbours" if measuring.searchlight else ""
    yield f"At each time{where}, the dissimilarity of every two classes was {_METRICS[measuring.metric]}."
    if measuring.metric in ("crossnobis", "accuracy"):
        yield (
            "Noise was normalised (Guggenmos et al., 2018) by the training trials' covariance within classes, averaged "
            "over classes and times, and shrunk towards its diagonal (Ledoit & Wolf, 2004)."
        )
    schemes = list(dict.fromkeys(result["validation"].values.ravel()))
    yield (
        f"Each of the {result.sizes['class']} classes gave {range_words(result['n_trials'])} trials, in "
        f"{' or '.join(scheme.removesuffix(_CORRECTED) for scheme in schemes)}."
    )
    if schemes[0].endswith(_CORRECTED):
        yield "The training trials were corrected for drift by an analysis of covariance."
    if result["n_repeats"].max() > 1:
        yield f"Results were averaged over {range_words(result['n_repeats'])} draws of the trials."
    if cells := cell_dimensions(result):
        yield f"This was done for each value of {' and '.join(cells)}, with equal trial counts."


def _comparing(comparing: Comparing, result: xr.Dataset) -> Iterator[str]:
    models = [name for name in result["model"].values if not (comparing.unique and name == COMMON)]
    method = METHOD_NAMES[comparing.method]
    if comparing.method == "rho-a":
        method += ", a rank correlation that does not favour models with ties"
    which = "model" if len(models) == 1 else "models"
    yield (
        f"The dissimilarities were compared with the {which} {listing(models, 40)} (Kriegeskorte et al., 2008), "
        f"over all pairs of classes, by {method}."
    )
    if comparing.partial:
        yield "Each correlation was partial, with the other models held constant."
    if comparing.unique:
        yield (
            "A model's unique variance was the R² of all models less that of the others, and the common variance was "
            "the rest. From each, its mean over all permutations of the classes was subtracted."
        )
    if "null" in result:
        yield f"Each subject's null came from {result.sizes['permutation']} permutations of the classes."
    if "ceiling" in result:
        yield (
            "The noise ceiling (Nili et al., 2014) runs from the subjects' mean agreement with the average of the "
            "others to that with the average of all."
        )


def methods(step: Step, result: xr.Dataset) -> Iterator[str | Mapping[str, str]]:
    yield from selection_sentences(step.group(Selection))
    removal = "The ERP of its class in its fold was subtracted from each trial."
    yield from power_sentences(step.group(Spectral), removal=removal)
    if "dissimilarity" in result.attrs:
        yield from _measuring(step.group(Measuring), result)
    if "score" in result:
        yield from _comparing(step.group(Comparing), result)
    yield REFERENCES | _REFERENCES
