"""Results as a `Sample`: choose the variable and its labels, and tell repeated measures from further subjects."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from mindflay.analyses.group.options import Hypothesis
from mindflay.analyses.group.sample import LEVEL, OBSERVATION, Sample, is_ordered
from mindflay.analyses.group.variables import chosen_variable, described_part, require_comparison
from mindflay.data.channels import BRAIN_TYPES, Channels
from mindflay.data.description import PLAN
from mindflay.data.epochs import Epochs
from mindflay.data.history import history_of
from mindflay.data.names import as_name, is_time, match_name, matching, natural_key
from mindflay.data.results import QUALITIES, join_subjects, lines
from mindflay.data.selection import time_slice, unwanted_channels
from mindflay.errors import DataError, UsageError, about, listing, unknown
from mindflay.options import Reading, Selection


def source_of(result: xr.Dataset) -> str:
    return str(result.encoding.get("source", "The input"))


def channel_dims(array: xr.DataArray | xr.Dataset) -> list[str]:
    """The dimensions that hold data channels, such as ``channel`` or a TRF's ``output``."""
    types = {str(dim): array.coords.get(f"{dim}_type") for dim in array.dims}
    return [
        dim
        for dim, kinds in types.items()
        if dim in array.coords and (dim == "channel" if kinds is None else BRAIN_TYPES.intersection(kinds.values))
    ]


def _position(result: xr.Dataset, dim: str, label: object) -> int | None:
    found = matching(label, list(result[dim].values))
    return found[0] if len(found) == 1 else None


def picked_place(result: xr.Dataset, dims: Sequence[str], wanted: str, label: object) -> tuple[str, int]:
    """The dimension and the index that ``--pick wanted=label`` means. A time is the nearest sample."""
    if (dim := match_name(wanted, dims)) is None:
        raise UsageError(unknown("dimension", wanted, dims))
    if is_ordered(dim) and re.fullmatch(r"[-+]?\d*\.?\d+", str(label)):
        times, time = result[dim].values, float(str(label))
        if not times.min() - 1e-9 <= time <= times.max() + 1e-9:
            raise UsageError(f"--pick {dim}={label} is outside {times.min():g} to {times.max():g} s.")
        return dim, int(np.abs(times - time).argmin())
    if (index := _position(result, dim, label)) is None:
        raise UsageError(unknown(dim, label, map(as_name, result[dim].values)))
    return dim, index


def _noting_assumed_unit(result: xr.Dataset, dim: str) -> xr.Dataset:
    """Say so if a table's times were taken as milliseconds."""
    attrs = dict(result[dim].attrs)
    notes = lines(result, "notes")
    if attrs.pop("read_as", None) == "ms":
        notes.append("The table's times are taken as milliseconds. If they are seconds, give --time-unit s.")
    return result.assign_coords({dim: (dim, result[dim].values, attrs)}).assign_attrs(notes="\n".join(notes))


def select_from_result(result: xr.Dataset, name: str, selection: Selection, reading: Reading) -> xr.Dataset:
    if selection.label or selection.where or selection.classes:
        raise UsageError("--label, --classes and --where are for recordings. For a result, use --contrast or --pick.")
    has_time, spatial = any(map(is_time, result[name].dims)), channel_dims(result[name])
    window = selection.tmin, selection.tmax, selection.decimate
    if (window != (None, None, 1) and not has_time) or (selection.channels and not spatial):
        raise UsageError(f"'{name}' has only {listing(result[name].dims)}. Leave out the selection of anything else.")
    for dim in map(str, filter(is_time, result.dims)):  # The variables beside it are cut alike.
        result = _noting_assumed_unit(result, dim)
        if window != (None, None, 1):
            result = result.isel({dim: time_slice(result[dim].values, *window)})
    for dim in spatial if selection.channels else ():
        channels = Channels.from_coords(result, dim)
        stand_in = replace(Epochs.from_arrays(np.zeros((1, len(channels), 1))), channels=channels)
        unwanted = unwanted_channels(stand_in, selection.channels)
        result = result.isel({dim: [name not in unwanted for name in channels.names]})
    return result


def _contrasted(result: xr.Dataset, dims: list[str], contrast: Sequence[str]) -> xr.Dataset:
    """Keep the contrast's labels of whichever dimension has them, and call it ``level``."""
    labelled = [dim for dim in dims if not is_ordered(dim)]
    for dim in sorted(labelled, key=lambda dim: dim != "condition"):
        positions = [_position(result, dim, label) for label in contrast]
        if None not in positions:
            chosen = result.isel({dim: positions if len(positions) > 1 else positions[0]}, drop=True)
            if len(positions) == 1:
                return chosen
            chosen = chosen.drop_vars([name for name, coord in chosen.coords.items() if dim in coord.dims])
            return chosen.rename_dims({dim: LEVEL}).assign_coords({LEVEL: np.array(contrast, dtype=object)})
    present = "; ".join(f"{dim}: {listing(result[dim].values, 6)}" for dim in labelled) or "it has none"
    raise UsageError(
        f"No dimension has the labels {listing(contrast)} ({present}). Choose other labels; for groups, give --compare."
    )


def _reduced(
    result: xr.Dataset, hypothesis: Hypothesis, selection: Selection, reading: Reading, among_several: bool
) -> xr.Dataset:
    """Only the tested variable, which becomes the main one, with its plan, null, noise and qualities."""
    has_second_factor = among_several or bool(hypothesis.group or hypothesis.covariate)
    with about(source_of(result)):
        name = chosen_variable(result, hypothesis.var, compares=has_second_factor or len(hypothesis.contrast) > 1)
        dims = [str(dim) for dim in result[name].dims if dim != OBSERVATION]
        result = described_part(result, name)
        unlabelled = {dim: np.arange(result.sizes[dim]) for dim in dims if dim not in result.coords}
        names = np.array([as_name(subject) for subject in result[OBSERVATION].values], dtype=object)
        result = result.assign_coords(unlabelled | {OBSERVATION: names})
        for wanted, label in (hypothesis.pick or {}).items():
            dim, index = picked_place(result, dims, wanted, label)
            result = result.isel({dim: index}, drop=True)
        result = select_from_result(result, name, selection, reading)
        dims = [dim for dim in dims if dim in result[name].dims]
        if hypothesis.contrast:
            result = _contrasted(result, dims, hypothesis.contrast)
        if not has_second_factor:
            require_comparison(result, LEVEL in result.dims and "condition" in set(dims) - set(result.dims))
        return result


def _subjects(results: Sequence[xr.Dataset]) -> list[str]:
    return [as_name(name) for result in results if OBSERVATION in result.dims for name in result[OBSERVATION].values]


def _without_subject(result: xr.Dataset) -> str:
    names = _subjects([result])
    return source_of(result).replace(names[0], "*") if len(names) == 1 else source_of(result)


def split_sets(results: list[xr.Dataset]) -> dict[str, list[xr.Dataset]]:
    """One set if the subjects all differ, as in a job array. Otherwise one set for each measurement of them."""
    names = _subjects(results)
    if len(set(names)) == len(names):
        return {"": results}
    keys: list[Callable[[xr.Dataset], str]] = [
        _without_subject,
        lambda result: str(Path(source_of(result)).parent),
    ]
    splits = []
    for key in keys:
        sets: dict[str, list[xr.Dataset]] = {}
        for index, result in enumerate(results, 1):
            sets.setdefault(key(result) if "source" in result.encoding else f"input {index}", []).append(result)
        if all(len(set(_subjects(members))) == len(_subjects(members)) for members in sets.values()):
            splits.append(sets)
    if not splits:
        repeated = sorted({name for name in names if names.count(name) > 1}, key=natural_key)
        raise DataError(f"Subjects {listing(repeated)} appear more than once. Give one file for each condition.")
    return min(splits, key=len)


def _in_name_order(result: xr.Dataset) -> xr.Dataset:
    names = _subjects([result])
    order = sorted(range(len(names)), key=lambda index: natural_key(names[index]))
    return result if order == sorted(order) else result.isel({OBSERVATION: order})


def _joined(results: Sequence[xr.Dataset]) -> xr.Dataset:
    names = [result.attrs["main_variable"] for result in results]
    if len({(name, frozenset(result[name].dims)) for name, result in zip(names, results, strict=True)}) > 1:
        raise DataError("The results differ in their variables or dimensions. Give results of one analysis.")
    shared = [name for name in results[0].data_vars if all(name in result for result in results)]
    if "noise" in shared and names[0] != "noise" and len({r["noise"].attrs.get("units") for r in results}) > 1:
        shared.remove("noise")  # Microvolts cannot be compared with femtoteslas.
    traits = {name for result in results for name, coord in result.coords.items() if coord.dims == (OBSERVATION,)}
    unshared = [name for name in traits if not all(name in result.coords for result in results)]
    # Subjects may have stored different numbers of permutations.
    parts = [
        part.assign_coords(permutation=np.arange(part.sizes["permutation"])) if "permutation" in part.dims else part
        for part in (result[shared].drop_vars(unshared, errors="ignore") for result in results)
    ]
    return parts[0] if len(parts) == 1 else join_subjects(parts)


def one_set(
    results: list[xr.Dataset], hypothesis: Hypothesis, selection: Selection, reading: Reading, among_several: bool
) -> xr.Dataset:
    """Results of different subjects, reduced to what is tested and joined in order of name."""
    parts = [_reduced(result, hypothesis, selection, reading, among_several) for result in results]
    return _in_name_order(_joined(sorted(parts, key=lambda part: min(map(natural_key, _subjects([part]))))))


def _with_mean_counts(result: xr.Dataset) -> xr.Dataset:
    """Trials per class as one number for each subject, so that scores of other classes can be compared too."""
    if "n_trials" not in result or result.attrs["main_variable"] != "score":
        return result
    return result.assign(n_trials=result["n_trials"].mean([d for d in result["n_trials"].dims if d != OBSERVATION]))


def as_sample(result: xr.Dataset) -> Sample:
    name = result.attrs["main_variable"]
    data = result[name].transpose(OBSERVATION, LEVEL, ..., missing_dims="ignore")
    companions = result.drop_vars(name)
    null = companions.get("null")
    attrs = {key: result.attrs[key] for key in ("metric", "chance") if key in result.attrs}
    qualities = companions[[other for other in QUALITIES if other in companions]].drop_attrs(deep=False)
    if (companions[PLAN] != "{}").any():
        qualities = qualities.assign_coords({PLAN: companions[PLAN]})
    return Sample(
        data,
        null=None if null is None else null.transpose(OBSERVATION, "permutation", *data.dims[1:]),
        plans=companions[PLAN],
        noise=companions.get("noise") if "noise" in data.attrs else None,
        qualities=qualities,
        attrs=attrs | {"tested_analysis": result.attrs.get("analysis", "")},
        notes=tuple(lines(result, "notes")),
        history=history_of(result),
    )


def _stacked(sets: Mapping[str, xr.Dataset]) -> Sample:
    """All sets along ``subject``, on common axes, under the names ``set: subject``."""
    parts, classes = [], {tuple(result.indexes.get("class", ())) for result in sets.values()}
    for label, result in sets.items():
        part = result if result.attrs["main_variable"] == "null" else result.drop_vars("null", errors="ignore")
        if len(classes) > 1:
            part = _with_mean_counts(part).drop_dims("class", errors="ignore")
        names = np.array([f"{label}: {name}" for name in _subjects([result])], dtype=object)
        parts.append(part.assign_coords({OBSERVATION: names}))
    return as_sample(_joined(parts))


def as_groups(sets: Mapping[str, xr.Dataset]) -> Sample:
    sample = _stacked(sets)
    groups = np.repeat(np.array(list(sets), dtype=object), [result.sizes[OBSERVATION] for result in sets.values()])
    return replace(sample, data=sample.data.assign_coords(group=(OBSERVATION, groups)), groups=tuple(sets))


def as_repeated(sets: Mapping[str, xr.Dataset]) -> Sample:
    """Sets as levels, with subjects matched by name. A contrast within each set is taken first."""
    sets = {label: _in_name_order(result) for label, result in sets.items()}
    everyone = set(_subjects(list(sets.values())))
    for label, result in sets.items():
        if absent := sorted(everyone - set(_subjects([result])), key=natural_key):
            raise DataError(
                f"{label} lacks {listing(absent)}, and a paired test needs each subject in every input. "
                "Leave them out with --exclude, or give --design independent if these are different people."
            )
    sample = _stacked(sets).differenced()
    names = np.array(sorted(everyone, key=natural_key), dtype=object)

    def unstacked(array: xr.DataArray) -> xr.DataArray:
        values = array.values.reshape(len(sets), len(names), *array.shape[1:]).swapaxes(0, 1)
        coords = array.isel({OBSERVATION: slice(len(names))}).assign_coords({OBSERVATION: names}).coords
        levelled = xr.DataArray(values, dims=(OBSERVATION, LEVEL, *array.dims[1:]), name=array.name, attrs=array.attrs)
        return levelled.assign_coords(coords).assign_coords({LEVEL: np.array(list(sets), dtype=object)})

    # Noise acts on a contrast as on a score, so the contrast needs only one level of noise.
    noise = sample.noise
    if noise is not None and LEVEL in noise.dims:
        noise = noise.mean(LEVEL)
    assert sample.plans is not None
    return replace(
        sample,
        data=unstacked(sample.data),
        plans=unstacked(sample.plans),
        noise=None if noise is None else unstacked(noise.transpose(OBSERVATION, ...)),
        conditions=None,
        qualities=xr.Dataset(),
    )
