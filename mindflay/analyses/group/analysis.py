"""Test a `Sample`: check it, build its design, and gather the outcome as a labelled result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.analyses.group import checks, designs, noise, plans
from mindflay.analyses.group.building import sample_design
from mindflay.analyses.group.description import carried_data, cluster_table, labelled_maps
from mindflay.analyses.group.inference import Inference, infer, significant_clusters
from mindflay.analyses.group.lattice import Axis, Lattice
from mindflay.analyses.group.options import Correction, Hypothesis
from mindflay.analyses.group.prevalence import infer_prevalence
from mindflay.analyses.group.sample import OBSERVATION, Sample, flattened, is_ordered
from mindflay.analyses.group.scale import MAX_SQUARE
from mindflay.analyses.group.stored_nulls import stored_null_design, subject_nulls
from mindflay.analyses.group.unequal_variances import UnequalVariances
from mindflay.analyses.group.wording import sentence
from mindflay.compute.limits import require_memory
from mindflay.compute.parallel import job_count
from mindflay.data.accounts import WARNING_PREFIX
from mindflay.errors import DataError, UsageError, listing
from mindflay.options import Running

_STORED = ("stored-null", "joint-null")
_AGAINST_CHANCE = ("one-sample", *_STORED)


def _tail(sample: Sample, design: str, hypothesis: Hypothesis) -> str:
    if design in ("within", "between"):
        if hypothesis.tail == "less":
            raise UsageError("An F test has no direction. Leave out --tail, or compare two conditions.")
        return "greater"
    if hypothesis.tail or design not in _AGAINST_CHANCE:
        return hypothesis.tail or "two-sided"
    is_score = sample.data.name == "score" or hypothesis.chance or sample.attrs.get("chance")
    return str(sample.data.attrs.get("tail", "greater" if is_score else "two-sided"))


def _chance(sample: Sample, design: str, hypothesis: Hypothesis, correction: Correction) -> float | None:
    if design == "one-sample" and not correction.prevalence:
        return checks.chance_level(sample, hypothesis.chance)
    if hypothesis.chance is not None:
        kind = "prevalence" if correction.prevalence else design
        raise UsageError(f"--chance is for one-sample tests, and this design is {kind}. Leave it out.")
    uses_null = sample.null is not None and design in _AGAINST_CHANCE
    if uses_null and "chance" not in sample.attrs and sample.data.attrs.get("changed"):
        raise DataError(
            "The scores were changed, so their stored null no longer fits. Test them as they were computed."
        )
    return sample.attrs.get("chance")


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
    scores = flattened(sample.data, included)
    nulls = subject_nulls(sample, included)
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


def _beyond_noise(
    sample: Sample,
    name: str,
    outcome: Inference,
    retest: Callable[[Sample], Inference],
    lattice: Lattice,
    hypothesis: Hypothesis,
    correction: Correction,
) -> tuple[Inference, str, list[str]]:
    """The outcome without what unequal noise could explain, a sentence on the noise, and any warning."""
    if sample.noise is None and "noise" in sample.data.attrs:
        return outcome, "", ["Noise was not compared, as the inputs do not hold it in one unit. It lowers scores."]
    if not (noise.has_noise(sample) and (words := noise.noise_words(sample, name))):
        return outcome, "", []
    alpha = correction.alpha
    significant = outcome.p_values <= alpha
    explained = noise.explained_by_noise(sample, name) if significant.any() else np.zeros(sample.data.shape)
    if not explained.reshape(-1, len(significant))[:, significant].any():
        return outcome, f"{words}.", []
    checked = noise.with_failures(outcome, retest(replace(sample, data=sample.data - explained)), alpha)
    standing = checked.p_values <= alpha
    if np.array_equal(standing, significant):
        return outcome, f"{words}, which cannot explain the effect.", []
    words += ", which could explain part of the effect." if standing.any() else ", which could explain the effect."
    if hypothesis.allow_unequal_noise:
        return outcome, words, [WARNING_PREFIX + words]
    if not standing.any():
        raise DataError(
            f"{words} Noise alone lowers scores. Clean the noisier recordings or leave them out with --exclude, "
            "or give --allow-unequal-noise."
        )
    if correction.method != "mass":  # Only that method keeps the clusters that are not significant.
        signs = np.sign(checked.statistic)
        checked = replace(checked, clusters=significant_clusters(lattice, signs, checked.p_values, alpha))
    return checked, f"{words} That part was not counted as significant.", []


def _result(sample: Sample, variables: dict[str, Any], attrs: dict[str, Any], n_clusters: int) -> xr.Dataset:
    result = xr.Dataset(variables, sample.template.coords, attrs)
    result = result.assign_coords(cluster_id=np.arange(1, n_clusters + 1))
    if not sample.qualities:
        return result
    return result.merge(sample.qualities.sel({OBSERVATION: sample.names}), compat="override", join="exact")


def analyse(
    sample: Sample,
    neighbours: Mapping[str, NDArray[np.bool_]],
    hypothesis: Hypothesis,
    correction: Correction,
    running: Running,
) -> xr.Dataset:
    """``neighbours`` holds the matrix of each dimension of channels. Other labels, but for times, are unrelated."""
    name, template = sample.design(hypothesis.design), sample.template
    tail = _tail(sample, name, hypothesis)
    chance = _chance(sample, name, hypothesis, correction)
    axes: list[Axis] = [neighbours.get(dim, "ordered" if is_ordered(dim) else "unrelated") for dim in sample.map_dims]
    lattice = Lattice(template.shape, axes)
    uses_null = name in _STORED or correction.prevalence
    _require_room(sample, lattice, uses_null, running.jobs)
    included, notes = checks.tested_points(sample, needs_all=uses_null)
    compares = name not in _AGAINST_CHANCE
    if compares:
        notes += plans.require_one_plan(sample, name, hypothesis.allow_unequal_trials)
    else:
        notes += plans.power_notes(sample)

    def build(tested: Sample) -> designs.Design:
        if name in _STORED:
            return stored_null_design(tested, included, correction)
        return sample_design(tested, name, included, chance or 0.0, tail, hypothesis.equal_variances)

    def run(built: designs.Design) -> Inference:
        return infer(built, lattice, tail, correction, running.seed, running.jobs)

    design, on_noise = None, ""
    if correction.prevalence:
        if name != "one-sample" or tail != "greater":
            raise UsageError(
                "--prevalence is for one group's independent scores above chance. Give one result of several "
                "subjects, each decoded by itself."
            )
        outcome = _prevalence(sample, included, lattice, correction, running)
    else:
        design = build(sample)
        notes += _spread_notes(design, template, included)
        outcome = run(design)
    if compares:
        outcome, on_noise, doubts = _beyond_noise(
            sample, name, outcome, lambda adjusted: run(build(adjusted)), lattice, hypothesis, correction
        )
        notes += doubts
    notes += _resolution_notes(sample, design, outcome.plan, correction)
    clusters, table = cluster_table(outcome, design, template, list(neighbours), tail, correction)
    variables = labelled_maps(outcome, clusters, included, design, sample) | carried_data(sample, name, chance) | table
    attrs = sample.attrs | _settings(sample, outcome, correction) | {"design": name, "tail": tail}
    attrs |= {"variances": "separate"} if isinstance(design, UnequalVariances) else {}
    attrs |= {} if chance is None else {"chance": chance}
    result = _result(sample, variables, attrs | {"notes": "\n".join([*sample.notes, *notes])}, clusters.max())
    return result.assign_attrs(sentence=f"{sentence(result, sample, correction)} {on_noise}".strip())
