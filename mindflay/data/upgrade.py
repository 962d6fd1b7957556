"""Format 1 results, whose meaning lay in the names of commands and variables, as format 2, which describes itself."""

import json
import shlex
import zlib
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
import xarray as xr

from mindflay.data.description import PLAN, testable
from mindflay.data.history import Step, history_of
from mindflay.data.results import FORMAT_VERSION

Descriptions = dict[str, dict[str, Any]]

_SHARES = ("auc", "accuracy", "balanced-accuracy", "f1")
_DRIFT_SUFFIX = ", corrected for drift"
_MOST_UNEQUAL_COUNTS = 1.1
_CIRCULAR = (
    "The components were fitted to these very data, so they differ from zero even in noise. "
    "Compare conditions with --contrast A,B."
)
_UNEQUAL_AVERAGES = (
    "Its conditions are averages of unequal numbers of trials, which alone makes them differ. "
    "Run `mindflay fuse` again, on the epochs."
)
_UNLIKE_NULL = (
    "It shuffled single trials of a design in a few blocks, which makes it too narrow. "
    "Test a group of subjects against chance, or run `mindflay decode` again."
)


def _subject_plan(result: xr.Dataset) -> dict[str, float | str]:
    """What one subject's variables tell of its plan."""
    items: dict[str, float | str] = {}
    if "n_trials" in result:
        items["trials per class"] = float(result["n_trials"].values.mean())
    if "validation" in result and result["validation"].dtype.kind in "OU" and not result["validation"].ndim:
        scheme = str(result["validation"].item())
        items["validation"] = scheme.removesuffix(_DRIFT_SUFFIX)
        items["drift correction"] = "if detected" if scheme.endswith(_DRIFT_SUFFIX) else "none"
    if "penalty" in result:
        items["penalty"] = ", ".join(f"{penalty:.3g}" for penalty in result["penalty"].values.ravel())
    return items


def _plans(result: xr.Dataset) -> list[dict[str, float | str]]:
    sources = [name for name in ("n_trials", "validation", "penalty") if name in result]
    if not sources or "subject" not in result.dims or result.attrs.get("analysis") in ("floor", "cluster-test"):
        return []
    if result.attrs.get("analysis") == "fuse":
        fit = f"{zlib.crc32(result['generator'].values.tobytes()):08x}" if "generator" in result else "unknown"
        counts = result["n_trials"].mean([dim for dim in result["n_trials"].dims if dim != "subject"])
        return [{"trials per average": float(count), "components": f"fit {fit}"} for count in counts.values]
    return [_subject_plan(result[sources].isel(subject=index)) for index in range(result.sizes["subject"])]


def _scores(result: xr.Dataset, items: list[str]) -> Descriptions:
    """The result's own ``chance`` was that of its scores."""
    attrs = result.attrs
    main = "score" if "score" in result else str(attrs.get("main_variable", next(iter(result.data_vars))))
    names = [name for name in (main, "fold_score", "linear_score", "distance") if name in result]
    names = [name for name in names if name != "weights" and result[name].dtype.kind in "fiu"]
    plan = [item for item in items if item != "penalty"]
    noise = "noise" if "noise" in result else None
    if "chance" not in attrs:
        companions = {PLAN: ", ".join(plan), "noise": noise, "null": "null" if "null" in result else None}
        return {"score": {key: item for key, item in companions.items() if item}}
    pooled = bool(json.loads(attrs.get("options", "{}")).get("leave_subject_out"))
    described = {}
    for name in names:
        described[name] = testable(
            result[name].values,
            attrs["chance"],
            tail="greater",
            plan=plan,
            noise=noise,
            null="null" if name == main and "null" in result else None,
            dependent=pooled,
        )
        if "format_version" in attrs and attrs.get("metric") in _SHARES:
            # Values that a share cannot have show arithmetic that was done before this upgrade.
            described[name]["actual_range"] = described[name]["actual_range"].clip(0, 1)
    return described


def _nulls(result: xr.Dataset, plans: list[dict[str, float | str]]) -> Descriptions:
    has_few_blocks = "too few stretches" in result.attrs.get("notes", "")
    is_corrected = any(plan.get("drift correction", "none") != "none" for plan in plans)
    return {"null": {"untestable": _UNLIKE_NULL}} if has_few_blocks and is_corrected else {}


def _maps(result: xr.Dataset, items: list[str]) -> Descriptions:
    described = {name: testable([], 0, plan=items) for name in ("pattern", "filter", "weights", "amplitude")}
    if result.attrs.get("analysis") == "trf":
        chances = {name: chance for name, chance in (("accuracy", 0.5), ("d_prime", 0.0)) if name in result}
        described |= {name: testable(result[name].values, chances[name], tail="greater") for name in chances}
    return described


def _components(result: xr.Dataset, items: list[str]) -> Descriptions:
    described = {name: testable([], 0, plan=items) for name in ("topography", "contrast_topography")}
    for name in ("mixing", "contrast_mixing"):
        described[name] = testable([], 0, plan=items) | {"uncontrasted": _CIRCULAR}
    if result.attrs.get("contrast_method") == "tied generator" and "n_trials" in result:
        counts = result["n_trials"]
        means = counts.mean([dim for dim in counts.dims if dim != "condition"])
        if means.max() > _MOST_UNEQUAL_COUNTS * means.min():
            described["contrast_mixing"]["untestable"] = _UNEQUAL_AVERAGES
    return described


def _tested_data(result: xr.Dataset) -> Descriptions:
    if "chance" not in result.attrs:
        return {}
    tail = "greater" if "metric" in result.attrs else None
    names = [name for name in ("mean", "tested") if name in result]
    return {name: testable(result[name].values, result.attrs["chance"], tail=tail) for name in names}


def upgraded(result: xr.Dataset) -> xr.Dataset:
    """Describe the variables of a format 1 result, and add its plan. Nothing is removed or overwritten.

    A dataset that states no format, such as a table, is read by the same conventions. ``result`` is not changed.
    """
    if result.attrs.get("format_version", 1) > 1 or not result.data_vars:
        return result
    plans = [] if PLAN in result.variables else _plans(result)
    items = list(plans[0]) if plans else []
    if result.attrs.get("analysis") == "cluster-test":
        described = _tested_data(result)
    else:
        described = _maps(result, items) | _components(result, items) | _scores(result, items) | _nulls(result, plans)
    result = result.copy()
    for name in described.keys() & result.data_vars.keys():
        variable = result.variables[name]
        if not {"chance", "untestable"} & variable.attrs.keys():
            variable.attrs = described[name] | variable.attrs
    if items:
        result.coords[PLAN] = "subject", np.array([json.dumps(plan) for plan in plans], dtype=object)
    if result.attrs.get("analysis") == "trf" and "weights" in result:
        result.attrs.setdefault("main_map", "pattern" if "pattern" in result else "weights")
    if "format_version" in result.attrs:
        result.attrs["format_version"] = FORMAT_VERSION
    return result


def _typed(word: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            if str(number := kind(word)) == word:
                return number
    return word


def _options_in(words: list[str]) -> dict[str, Any]:
    """The words after a line's inputs, which give the options that differ from their defaults."""
    values: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            given = values.setdefault(word[2:].replace("-", "_"), [])
        else:
            given.append(word)
    options: dict[str, Any] = {}
    for name, given in values.items():
        if not given:
            options[name.removeprefix("no_")] = not name.startswith("no_")
        else:
            options[name] = given if len(given) > 1 else _typed(given[0])
    return options


def _upgraded_step(line: Step) -> Step:
    try:
        program, command, *words = shlex.split(line)
    except ValueError:
        return line
    if program != "mindflay":
        return line
    inputs = list(takewhile(lambda word: not word.startswith("--"), words))
    return Step(line, command, inputs, _options_in(words[len(inputs) :]) | {"format_version": 1})


def upgraded_history(result: xr.Dataset) -> tuple[Step, ...]:
    """A result's steps. Those of format 1 are bare shell lines, also in the results that were made from it."""
    return tuple(step if step.analysis else _upgraded_step(step) for step in history_of(result))


def is_of_format_1(step: Step) -> bool:
    """Whether a step ran before format 2, so that its methods must claim none of the later safeguards."""
    return step.options.get("format_version") == 1
