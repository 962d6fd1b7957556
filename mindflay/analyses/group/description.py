"""The variables of a test's result: its maps, the data behind them, and the table of clusters."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from mindflay.analyses.group.designs import PointTest
from mindflay.analyses.group.discoveries import true_discoveries
from mindflay.analyses.group.inference import Inference
from mindflay.analyses.group.linear import LinearTest
from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.sample import LEVEL, OBSERVATION, Sample
from mindflay.analyses.group.terms import INTERACTIONS, Term
from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.data.description import is_axis, testable

Variables = dict[str, Any]

_LONG_NAMES = {
    "p_value": "corrected p",
    "cluster": "cluster number, 0 for none",
    "included": "1 where the point was tested",
    "tfce": "TFCE score",
    "p_uncorrected": "uncorrected p",
    "p_global": "corrected p of the global null",
    "prevalence": "lower bound on prevalence",
}


def _described(long_name: str, units: str = "1") -> dict[str, str]:
    return {"long_name": long_name, "units": units}


def labelled_maps(
    outcome: Inference, clusters: Indices, included: Mask, test: PointTest | None, sample: Sample
) -> Variables:
    maps = {"statistic": outcome.statistic, "p_value": outcome.p_values, "cluster": clusters.astype(np.int32)}
    long_names = _LONG_NAMES | {"statistic": test.scale.label if test else "lowest score"}
    return {
        name: (sample.map_dims, values.reshape(included.shape), _described(long_names[name]))
        for name, values in (maps | outcome.extras | {"included": included.astype(np.int8)}).items()
    }


def _mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """Over the observations that have each point; NaN where none has."""
    if not np.isnan(values.sum()):
        return values.mean(axis=0, dtype=float), values.std(axis=0, ddof=min(1, len(values) - 1)) / np.sqrt(len(values))
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    counts = np.where(counts > 0, counts, np.nan)
    mean = np.nansum(values, axis=0, dtype=float) / counts
    return mean, np.sqrt(np.nansum((values - mean) ** 2, axis=0) / np.maximum(counts - 1, 1) / counts)


def _effect_name(shown: Sample, term: Term, chance: float | None) -> str:
    if term.design in INTERACTIONS:
        return f"coefficient of {':'.join(term.factors)}"
    if term.design == "correlation":
        return f"slope on {shown.covariate}"
    return " − ".join(shown.groups or shown.levels) or ("mean − chance" if chance else "mean")


def _effect(sample: Sample, term: Term, shown: Sample, means: Floats, chance: float | None) -> tuple[Floats, str]:
    """The term's coefficient if it has only one, and otherwise the range of what it fits."""
    model = term.model(sample)
    if term.design in INTERACTIONS and model.tested.sum() * model.contrasts.shape[1] > 1:
        filled = sample.data.fillna(sample.data.mean(OBSERVATION)).values.reshape(sample.shape)
        return np.ptp(model.component(filled), axis=(0, 1)).reshape(means.shape[1:]), "range of the interaction"
    if term.design in ("within", "between"):
        return np.ptp(means, axis=0), "range of the means"
    if term.design in ("one-sample", "stored-null", "joint-null") and not term.adjusted_for:
        return means[0] - (chance or 0.0), _effect_name(shown, term, chance)
    coefficient = model.coefficient(sample.data.values.reshape(sample.shape)).reshape(means.shape[1:])
    return coefficient - (0.0 if term.factors else chance or 0.0), _effect_name(shown, term, chance)


def carried_data(sample: Sample, term: Term, shown: Sample, chance: float | None) -> Variables:
    """What a figure needs: ``mean`` and ``sem`` (level, …map), the ``effect``, and each subject's ``tested`` data."""
    data = shown.data
    name = str(data.attrs.get("long_name", data.name))
    summaries = [_mean_and_error(values) for values in shown.by_level()]
    means = np.array([mean for mean, _ in summaries])
    errors = np.array([error for _, error in summaries])
    effect, effect_name = _effect(sample, term, shown, means, chance)
    units = str(data.attrs.get("units", ""))
    attrs: dict[str, Any] = _described(name, units)
    if "observation" in data.attrs:
        attrs["observation"] = data.attrs["observation"]
    if chance is not None:
        attrs |= testable(data.values, chance, tail=data.attrs.get("tail"))
    levels = [", ".join(filter(None, cell)) for cell in product(shown.groups or [""], shown.levels or [""])]
    dims = [LEVEL, *shown.map_dims]
    variables: Variables = {
        LEVEL: (LEVEL, np.array([level or name for level in levels], dtype=object)),
        "effect": (shown.map_dims, effect, _described(effect_name, units)),
        "mean": (dims, means, attrs),
        "sem": (dims, errors, _described("standard error of the mean", units)),
    }
    if shown.groups and not shown.levels:
        sizes = [len(values) for values in shown.by_level()]
        variables["level_size"] = LEVEL, sizes, _described(f"number of {shown.unit}s")
    has_own_levels = bool(shown.groups and shown.levels)
    if shown.unit == OBSERVATION:
        variables["tested"] = (data.rename({LEVEL: "cell"}) if has_own_levels else data).assign_attrs(attrs)
    return variables


def estimates(test: LinearTest, effect: tuple[list[str], Floats, dict[str, str]], alpha: float) -> Variables:
    """At each point, the ``effect_size`` and, for a t test, the uncorrected ``interval`` of the effect."""
    dims, values, attrs = effect
    points = np.arange(np.size(values))
    sizes = test.effect_sizes(points, points).reshape(np.shape(values))
    variables: Variables = {"effect_size": (dims, sizes, _described(test.effect_name))}
    if test.scale.name == "t":
        margins = test.margins(1 - alpha).reshape(np.shape(values))
        name = f"{100 - 100 * alpha:g}% confidence interval of the effect"
        bounds = np.array([values - margins, values + margins])
        variables["interval"] = ["bound", *dims], bounds, _described(name, attrs["units"])
        variables["bound"] = "bound", np.array(["lower", "upper"], dtype=object)
    return variables


def _extents(
    template: xr.DataArray, spatial: Sequence[str], points: Indices, starts: Indices
) -> dict[str, tuple[Any, dict[str, str]]]:
    """Where each cluster lies. ``points`` are sorted by cluster, with each one's peak first."""
    columns = {}
    owner = np.searchsorted(starts, np.arange(len(points)), side="right") - 1
    positions = np.unravel_index(points, template.shape) if template.dims else ()
    for dim, index in zip(map(str, template.dims), positions, strict=True):
        labels = template[dim].values
        units = str(template[dim].attrs.get("units", ""))
        columns[f"peak_{dim}"] = labels[index[starts]], _described(f"{dim} of the peak", units)
        if is_axis(template[dim]):
            for word, extreme in (("first", np.minimum), ("last", np.maximum)):
                edge = labels[extreme.reduceat(index, starts)]
                columns[f"{word}_{dim}"] = edge, _described(f"{word} {dim} (descriptive)", units)
        elif dim in spatial:
            counts = np.bincount(np.unique(owner * len(labels) + index) // len(labels))
            columns[f"n_{dim}s"] = counts, _described(f"{dim}s (descriptive)")
    return columns


def cluster_table(
    outcome: Inference,
    test: PointTest | None,
    template: xr.DataArray,
    spatial: Sequence[str],
    tail: str,
    correction: Correction,
) -> tuple[Indices, Variables]:
    """Renumber the clusters by p and then by mass, and describe each in variables named ``cluster_…``."""
    statistic = outcome.statistic
    labels = outcome.clusters
    p_values = np.ones(labels.max() + 1)
    np.minimum.at(p_values, labels, outcome.p_values)
    masses = np.bincount(labels, np.sign(statistic) * np.abs(statistic) ** correction.t_power)
    order = np.lexsort((-np.abs(masses[1:]), p_values[1:])) + 1
    labels = np.argsort(np.append(0, order))[labels]
    points = np.flatnonzero(labels)
    points = points[np.lexsort((-np.abs(statistic[points]), labels[points]))]
    sizes = np.bincount(labels)[1:]
    starts = sizes.cumsum() - sizes
    columns = {
        "p": (p_values[order], _described("smallest corrected p")),
        "size": (sizes, _described("points")),
        "mass": (masses[order], _described("sum of the statistic")),
        "peak": (statistic[points[starts]], _described("most extreme statistic")),
    } | _extents(template, spatial, points, starts)
    if test:
        varying = np.flatnonzero(test.basis.any(axis=0) & labels.any())
        bounds = true_discoveries(test.pointwise_p(varying, tail), labels[varying], correction.alpha)
        columns["effect"] = test.effect_sizes(points, starts), _described(test.effect_name)
        columns["true_share"] = bounds / sizes, _described("lower bound on the share of true effects")
    else:
        bounds = np.maximum.reduceat(outcome.extras["prevalence"][points], starts)
        columns["prevalence"] = bounds, _described("highest lower bound on prevalence")
    return labels, {f"cluster_{name}": ("cluster_id", *column) for name, column in columns.items()}
