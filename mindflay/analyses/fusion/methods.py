"""What `fuse` did, for a paper, and its table for the report."""

from collections.abc import Iterator

import xarray as xr

from mindflay.analyses.fusion.options import BY_CORRELATION, Fitting, Fusion, Sharing
from mindflay.data.history import Step
from mindflay.data.summaries import Table
from mindflay.data.upgrade import is_of_format_1
from mindflay.data.wording import counted
from mindflay.options import Selection
from mindflay.report.wording import selection_sentences

Sentences = Iterator[str]

_REFERENCES = {
    "Olsen et al., 2024": "Olsen, A. S., Nielsen, J. D., & Mørup, M. (2024). Coupled generator decomposition for "
    "fusion of electro- and magnetoencephalography data. EUSIPCO 2024.",
    "Parra et al., 2019": "Parra, L. C., Haufe, S., & Dmochowski, J. P. (2019). Correlated components analysis: "
    "Extracting reliable dimensions in multivariate data. Neurons, Behavior, Data analysis, and Theory, 2(1).",
    "de Cheveigné et al., 2019": "de Cheveigné, A., Di Liberto, G. M., Arzounian, D., Wong, D. D. E., Hjortkjær, J., "
    "Fuglsang, S., & Parra, L. C. (2019). Multiway canonical correlation analysis of brain data. NeuroImage, 186, "
    "728–740.",
}
_MODELS = {
    "spca": "sparse PCA",
    "aa": "archetypal analysis",
    "daa": "directional archetypal analysis",
    "corrca": "correlated components analysis (Parra et al., 2019)",
    "mcca": "multiway canonical correlation analysis (de Cheveigné et al., 2019)",
}
_MIXING = {"subject": "each subject and modality", "modality": "each modality", "group": "the whole group"}
_FILTERS = {
    "held-out trials": "which was fitted to other trials than those compared",
    "tied generator": "which was fitted to their weighted mean with one generator for all",
}


def _preparation(step: Step, options: Fusion, result: xr.Dataset) -> Sentences:
    if result.sizes.get("condition", 1) > 1 and not is_of_format_1(step):
        yield "Epochs were averaged by condition with a correction for slow drift; averages were used as given."
    if result.attrs.get("baseline_subtracted") or options.baseline == "subtract":
        yield "Each average's mean before the event was subtracted."
    if options.normalise:
        yield "The data of each subject, modality and condition were scaled to unit norm."
    edges = {"from": options.generator_tmin, "up to": options.generator_tmax}
    if window := [f"{word} {time:g} s" for word, time in edges.items() if time is not None]:
        yield f"The generator used times {' '.join(window)}."


def _choices(step: Step, options: Fusion, result: xr.Dataset) -> Sentences:
    attrs = result.attrs
    if "chosen_components" in attrs:
        components = counted(attrs["chosen_components"], "component")
        if options.model == "spca":
            components += f" (λ₁ = {attrs['chosen_l1']:.3g}, λ₂ = {attrs['chosen_l2']:.3g})"
        yield f"Its {components} explained {attrs['explained']:.1%} of the data."
    chosen = ["number of components"] if len(options.sizes) > 1 else []
    if options.model == "spca" and None in (options.l1, options.l2):
        chosen.append("penalties")
    if "held_out" in attrs and chosen:
        yield f"Held-out {attrs['held_out']} chose the {' and the '.join(chosen)}."
    if (restarts := step.group(Fitting).restarts) > 1:
        yield f"The best of {restarts} starts was kept."


def _correlation(sharing: Sharing, options: Fusion) -> Sentences:
    if sharing.onset:
        yield f"Recordings were aligned at the event {sharing.onset}."
    yield f"Spatial filters were found by {_MODELS[options.model]}, with shrunken covariances."
    yield (
        "The data were cut into five parts, each linearly detrended. Inter-subject correlation was each subject's "
        "correlation with the mean of the others in each later part, under filters from the parts before it."
    )
    if sharing.n_shifts:
        yield f"Its null came from {sharing.n_shifts} independent circular shifts of the subjects."


def methods(step: Step, result: xr.Dataset) -> Iterator[str | dict[str, str]]:
    options = step.group(Fusion)
    yield from selection_sentences(step.group(Selection))
    if options.model in BY_CORRELATION:
        yield from _correlation(step.group(Sharing), options)
        yield _REFERENCES
        return
    yield from _preparation(step, options, result)
    yield (
        "Averages were decomposed by coupled generator decomposition (Olsen et al., 2024), using "
        f"{_MODELS[options.model]} with one mixing matrix for {_MIXING[options.mixing]}."
    )
    yield from _choices(step, options, result)
    if (how := _FILTERS.get(result.attrs.get("contrast_method", ""))) and not is_of_format_1(step):
        yield f"For comparisons, all conditions passed through one spatial filter, {how}."
    yield _REFERENCES


def tables(result: xr.Dataset) -> Iterator[Table]:
    if "explained_variance" not in result or result["explained_variance"].ndim != 2:
        return
    shares = result["explained_variance"].transpose("subject", "modality")
    rows = [[subject, *own] for subject, own in zip(result["subject"].values, shares.values, strict=True)]
    yield Table(["Subject", *map(str, result["modality"].values)], rows, "Explained variance")
