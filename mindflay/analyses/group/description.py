"""The variables of a test's result: its maps, the data behind them, and the table of clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.analyses.group.designs import Design
from mindflay.analyses.group.discoveries import true_discoveries
from mindflay.analyses.group.inference import Inference
from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.sample import LEVEL, OBSERVATION, Sample, is_ordered
from mindflay.compute.arrays import Floats, Indices
from mindflay.data.description import testable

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
    outcome: Inference, clusters: Indices, included: NDArray[np.bool_], design: Design | None, sample: Sample
) -> Variables:
    maps = {"statistic": outcome.statistic, "p_value": outcome.p_values, "cluster": clusters.astype(np.int32)}
    long_names = _LONG_NAMES | {"statistic": design.scale.label if design else "lowest score"}
    return {
        name: (sample.map_dims, values.reshape(included.shape), _described(long_names[name]))
        for name, values in (maps | outcome.extras | {"included": included.astype(np.int8)}).items()
    }


def _slope(values: Floats, covariate: Floats) -> Floats:
    """At each point of (observation, …map) values, among the observations that have it."""
    column = covariate.reshape(-1, *[1] * (values.ndim - 1))
    if np.isnan(values.sum()):
        column = np.where(np.isnan(values), np.nan, column)
    centred = column - _mean_and_error(column)[0]
    spread = np.nansum(centred**2, axis=0)
    return np.asarray(np.nansum(centred * values, axis=0) / np.where(spread > 0, spread, np.nan))


def _mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """Over the observations that have each point; NaN where none has."""
    if not np.isnan(values.sum()):
        return values.mean(axis=0, dtype=float), values.std(axis=0, ddof=min(1, len(values) - 1)) / np.sqrt(len(values))
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    counts = np.where(counts > 0, counts, np.nan)
    mean = np.nansum(values, axis=0, dtype=float) / counts
    return mean, np.sqrt(np.nansum((values - mean) ** 2, axis=0) / np.maximum(counts - 1, 1) / counts)


def _by_level(sample: Sample) -> list[Floats]:
    """The (observation, …map) values of each group or condition. A subject counts in all conditions or in none."""
    values = sample.data.values
    if sample.groups:
        return [values[sample.data["group"].values == group] for group in sample.groups]
    if sample.levels and np.isnan(values.sum()):
        values = np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)
    return list(values.swapaxes(0, 1)) if sample.levels else [values]


def _effect(sample: Sample, design: str, means: Floats, chance: float | None) -> tuple[Floats, str]:
    if design == "correlation":
        return _slope(sample.data.values, sample.data["covariate"].values), f"slope on {sample.covariate}"
    if design in ("paired", "independent"):
        return means[0] - means[1], " − ".join(sample.levels or sample.groups)
    if design in ("within", "between"):
        return np.ptp(means, axis=0), "range of the means"
    return means[0] - (chance or 0.0), "mean − chance" if chance else "mean"


def carried_data(sample: Sample, design: str, chance: float | None) -> Variables:
    """What a figure needs: ``mean`` and ``sem`` (level, …map), the ``effect``, and each subject's ``tested`` data."""
    data, name = sample.data, str(sample.data.attrs.get("long_name", sample.data.name))
    means, errors = map(np.array, zip(*map(_mean_and_error, _by_level(sample)), strict=True))
    effect, effect_name = _effect(sample, design, means, chance)
    dims, units = [LEVEL, *sample.map_dims], str(data.attrs.get("units", ""))
    attrs: dict[str, Any] = _described(name, units)
    if chance is not None:
        attrs |= testable(data.values, chance, tail=data.attrs.get("tail"))
    variables = {
        LEVEL: (LEVEL, np.array(sample.groups or sample.levels or [name], dtype=object)),
        "effect": (sample.map_dims, effect, _described(effect_name, units)),
        "mean": (dims, means, attrs),
        "sem": (dims, errors, _described("standard error of the mean", units)),
    }
    return variables | ({"tested": data.assign_attrs(attrs)} if sample.unit == OBSERVATION else {})


def _extents(
    template: xr.DataArray, spatial: Sequence[str], points: Indices, starts: Indices
) -> dict[str, tuple[Any, dict[str, str]]]:
    """Where each cluster lies. ``points`` are sorted by cluster, with each one's peak first."""
    columns = {}
    owner = np.searchsorted(starts, np.arange(len(points)), side="right") - 1
    positions = np.unravel_index(points, template.shape) if template.dims else ()
    for dim, index in zip(map(str, template.dims), positions, strict=True):
        labels, units = template[dim].values, str(template[dim].attrs.get("units", ""))
        columns[f"peak_{dim}"] = labels[index[starts]], _described(f"{dim} of the peak", units)
        if is_ordered(dim):
            for word, extreme in (("first", np.minimum), ("last", np.maximum)):
                edge = labels[extreme.reduceat(index, starts)]
                columns[f"{word}_{dim}"] = edge, _described(f"{word} {dim} (descriptive)", units)
        elif dim in spatial:
            counts = np.bincount(np.unique(owner * len(labels) + index) // len(labels))
            columns[f"n_{dim}s"] = counts, _described(f"{dim}s (descriptive)")
    return columns


def cluster_table(
    outcome: Inference,
    design: Design | None,
    template: xr.DataArray,
    spatial: Sequence[str],
    tail: str,
    correction: Correction,
) -> tuple[Indices, Variables]:
    """Renumber the clusters by p and then by mass, and describe each in variables named ``cluster_…``."""
    statistic, labels = outcome.statistic, outcome.clusters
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
    if design:
        varying = np.flatnonzero(design.basis.any(axis=0) & labels.any())
        bounds = true_discoveries(design.pointwise_p(varying, tail), labels[varying], correction.alpha)
        columns["effect"] = design.effect_sizes(points, starts), _described(design.effect_name)
        columns["true_share"] = bounds / sizes, _described("lower bound on the share of true effects")
    else:
        bounds = np.maximum.reduceat(outcome.extras["prevalence"][points], starts)
        columns["prevalence"] = bounds, _described("highest lower bound on prevalence")
    return labels, {f"cluster_{name}": ("cluster_id", *column) for name, column in columns.items()}
