"""Test a `Sample`: check it, build its design, and gather the outcome as a labelled result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.accounts import WARNING_PREFIX
from mindflay.errors import DataError, UsageError, listing
from mindflay.limits import require_memory
from mindflay.options import Running
from mindflay.options.clusters import Correction, Hypothesis
from mindflay.parallel import job_count
from mindflay.stats import checks, designs
from mindflay.stats.description import carried_data, cluster_table, labelled_maps
from mindflay.stats.inference import Inference, infer
from mindflay.stats.lattice import Axis, Lattice
from mindflay.stats.prevalence import infer_prevalence
from mindflay.stats.sample import OBSERVATION, Sample, is_ordered
from mindflay.stats.scale import MAX_SQUARE, Floats
from mindflay.stats.unequal_variances import UnequalVariances, allowing_unequal_variances
from mindflay.stats.wording import sentence

_AGAINST_CHANCE = ("one-sample", "stored-null")


def _tail(sample: Sample, design: str, hypothesis: Hypothesis) -> str:
    if design in ("within", "between"):
        if hypothesis.tail == "less":
            raise UsageError("An F test has no direction. Leave out --tail, or compare two conditions.")
        return "greater"
    is_score = sample.data.name == "score" or "chance" in sample.attrs or hypothesis.chance is not None
    return hypothesis.tail or ("greater" if design in _AGAINST_CHANCE and is_score else "two-sided")


def _flat(array: xr.DataArray, included: NDArray[np.bool_]) -> Floats:
    """(…, point) in double precision. Points that are left out become flat, so that no design counts them."""
    values = array.values.reshape(*array.shape[: array.ndim - included.ndim], -1).astype(np.float64)
    values[..., ~included.ravel()] = 0
    return values


def _stored_nulls(sample: Sample, included: NDArray[np.bool_]) -> list[Floats]:
    """Each subject's (permutation, point) null, without the rows that pad it to the others' length."""
    nulls = []
    for index, name in enumerate(sample.names):
        null = np.empty((0, 0)) if sample.null is None else _flat(sample.null[index], included)
        null = null[np.isfinite(null).all(axis=1)]
        if not len(null):
            raise DataError(f"{name} has no stored null. Run decode with --permutations, such as 100.")
        nulls.append(null)
    return nulls


def _linear_design(sample: Sample, design: str, values: Floats, chance: Floats, tail: str) -> designs.LinearDesign:
    if design == "one-sample":
        return designs.one_sample(values, chance, tail)
    if design == "paired":
        return designs.one_sample(values[:, 0], values[:, 1], tail)
    if design == "within":
        return designs.within_subjects(values)
    if design == "correlation":
        return designs.correlation(values, sample.data["covariate"].values, tail)
    groups = np.array([sample.groups.index(name) for name in sample.data["group"].values])
    return designs.between_groups(values, groups, tail, as_f=design == "between")


def _build(
    sample: Sample, name: str, included: NDArray[np.bool_], chance: float, tail: str, equal_variances: bool
) -> designs.Design:
    values = _flat(sample.data, included)
    if name == "stored-null":
        return designs.StoredNull(values[0], _stored_nulls(sample, included)[0])
    design = _linear_design(sample, name, values, chance * included.ravel(), tail)
    return design if equal_variances else allowing_unequal_variances(design, tail)


def _spread_notes(design: designs.Design, template: xr.DataArray, included: NDArray[np.bool_]) -> list[str]:
    flat = ~design.basis.any(axis=0).reshape(included.shape) & included
    if flat.sum() == included.sum():
        raise DataError("The data are flat at every point. Check that the inputs or conditions are not copies.")
    notes = [f"Flat, and so given p = 1: {checks.where(template, flat)}."] if flat.any() else []
    if (capped := (design.observed**2 >= MAX_SQUARE).reshape(included.shape)).any():
        cap = design.scale.height(np.ones(1))[0]
        notes.append(f"The effect has no spread, so the statistic is capped at {cap:.0f}: ")
        notes[-1] += f"{checks.where(template, capped)}."
    return notes


def _resolution_notes(
    sample: Sample, design: designs.Design | None, plan: designs.Plan, correction: Correction
) -> list[str]:
    if plan.smallest_p <= correction.alpha:
        return []
    note = (
        f"{WARNING_PREFIX}Nothing can be significant: with {listing(sample.data[OBSERVATION].values, 6)} and "
        f"{plan.size:,} permutations, the smallest attainable p is {plan.smallest_p:.3g}."
    )
    if design and (shuffled := design.plan(correction.permutations, plan.seed).smallest_p) <= correction.alpha:
        note += f" If the variances are alike, --equal-variances can reach {shuffled:.3g}."
    return [note]


def _prevalence(
    sample: Sample, included: NDArray[np.bool_], lattice: Lattice, correction: Correction, running: Running
) -> Inference:
    scores, nulls = _flat(sample.data, included), _stored_nulls(sample, included)
    maps = [np.vstack(own, dtype=np.float32) for own in zip(scores, nulls, strict=True)]
    return infer_prevalence(maps, included.ravel(), lattice, correction, running.seed, running.jobs)


def _require_room(sample: Sample, lattice: Lattice, uses_null: bool, jobs: int | None) -> None:
    """A few copies of the data, the observed map's tree, and for each thread a batch of maps and its work arrays."""
    n_values = sample.data.size + (sample.null.size if uses_null and sample.null is not None else 0)
    per_packed_point = 4 * n_values / lattice.size + 150 * job_count(jobs)
    needed = 32 * n_values + 400 * lattice.size + per_packed_point * lattice.packed_size
    require_memory(needed, "This test", "Test less with --decimate, --tmin, --tmax, --channels or --pick.")


def _settings(sample: Sample, outcome: Inference, correction: Correction) -> dict[str, Any]:
    return {
        "method": "prevalence" if correction.prevalence else correction.method,
        "alpha": correction.alpha,
        "n_permutations": outcome.plan.size,
        "exhaustive": int(outcome.plan.exhaustive),
        "smallest_p": outcome.plan.smallest_p,
        "n_observations": len(sample.names),
        "observation": sample.unit,
        "tested_variable": str(sample.data.name),
    } | ({} if outcome.threshold is None else {"threshold": outcome.threshold})


def analyse(
    sample: Sample,
    neighbours: Mapping[str, NDArray[np.bool_]],
    hypothesis: Hypothesis,
    correction: Correction,
    running: Running,
) -> xr.Dataset:
    """``neighbours`` holds the matrix of each dimension of channels. Other labels, but for times, are unrelated."""
    name = sample.design(hypothesis.design)
    tail, template = _tail(sample, name, hypothesis), sample.template
    if hypothesis.chance is not None and name != "one-sample":
        raise UsageError(f"--chance is for one-sample tests, and this design is {name}. Leave it out.")
    chance = checks.chance_level(sample, hypothesis.chance) if name == "one-sample" else sample.attrs.get("chance")
    axes: list[Axis] = [neighbours.get(dim, "ordered" if is_ordered(dim) else "unrelated") for dim in sample.map_dims]
    lattice, design = Lattice(template.shape, axes), None
    _require_room(sample, lattice, name == "stored-null" or correction.prevalence, running.jobs)
    included, notes = checks.complete_points(sample)
    if name not in _AGAINST_CHANCE:
        notes += checks.equal_trials(sample, hypothesis.allow_unequal_trials)
    if correction.prevalence:
        if name != "one-sample" or tail != "greater":
            raise UsageError(
                "--prevalence is for one group's scores above chance. Give one result of several subjects."
            )
        outcome = _prevalence(sample, included, lattice, correction, running)
    else:
        design = _build(sample, name, included, chance or 0.0, tail, hypothesis.equal_variances)
        notes += _spread_notes(design, template, included)
        outcome = infer(design, lattice, tail, correction, running.seed, running.jobs)
    notes += _resolution_notes(sample, design, outcome.plan, correction)
    clusters, table = cluster_table(outcome, design, template, list(neighbours), tail, correction)
    variables = labelled_maps(outcome, clusters, included, design, sample) | carried_data(sample, name, chance) | table
    attrs = sample.attrs | _settings(sample, outcome, correction) | {"design": name, "tail": tail}
    attrs |= {"variances": "separate"} if isinstance(design, UnequalVariances) else {}
    attrs |= {} if chance is None else {"chance": chance}
    result = xr.Dataset(variables, template.coords, attrs | {"notes": "\n".join([*sample.notes, *notes])})
    result = result.assign_coords(cluster_id=np.arange(1, clusters.max() + 1))
    if sample.qualities:
        result = result.merge(sample.qualities.sel({OBSERVATION: sample.names}), compat="override", join="exact")
    return result.assign_attrs(sentence=sentence(result, sample, correction))
