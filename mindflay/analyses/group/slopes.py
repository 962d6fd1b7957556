"""Brain and behaviour: each subject's slope on a column of its trials, within classes and beside the drift."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.analyses.group.options import Comparison
from mindflay.analyses.group.sample import OBSERVATION, SLOPE
from mindflay.compute.arrays import Floats, Indices, Mask
from mindflay.data.accounts import note
from mindflay.data.description import PLAN, role_of, testable
from mindflay.data.names import as_name, label_key, match_name
from mindflay.data.results import TRIAL_COLUMN
from mindflay.errors import DataError, about, listing
from mindflay.trials.drift import Covariates, fit_terms, one_hot
from mindflay.trials.timeline import combined

_LEAST_TRIALS = 4
_COLLINEAR = 1e-6


def is_about_trials(options: Comparison) -> bool:
    """Whether --covariate may be a column of the trials. With --participants and nothing else, it is one of theirs."""
    return bool(options.covariate) and (not options.participants or bool(options.group or options.formula))


def trial_numbers(values: pd.Series, name: str) -> Floats:
    """A column as numbers, NaN where it is empty."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float)
    if words := {text for text in map(as_name, values[~np.isfinite(numbers)]) if text not in ("", "NA", "n/a")}:
        raise DataError(
            f"Column '{name}' must hold numbers, but has {listing(sorted(words), 4)}. For categories, give --formula."
        )
    return np.asarray(numbers)


def slope_weights(covariate: Floats, held: Floats, runs: Indices | None, name: str) -> Floats:
    """Weights whose product with (trial, …) values in recording order is their slope on the ``covariate``.

    ``held`` (trial, column) are one-hot classes or a target. With ``runs``, the drift is fitted too.
    """
    centred = covariate - covariate.mean() if len(covariate) else covariate
    held = held - held.mean(axis=0) if len(covariate) else held
    own = centred - held @ (np.linalg.pinv(held, _COLLINEAR) @ centred)
    if len(own) < _LEAST_TRIALS + np.linalg.matrix_rank(held) or own @ own <= _COLLINEAR * (centred @ centred):
        raise DataError(
            f"'{name}' does not vary within the classes, or has a number for too few trials ({len(own)}). "
            "Choose another --covariate, or leave the subject out."
        )
    weights: Floats = own / (own @ own)
    if runs is None:
        return weights
    trials = np.arange(len(own))
    terms = Covariates.of(runs, covariate, blocked=False).terms(trials, len(trials))
    loadings, estimator = fit_terms(terms, trials >= 0, np.column_stack([own / own.std(), held]))
    return np.asarray(weights - weights @ loadings @ estimator)


def slope_attributes(of: str, units: str, name: str) -> dict[str, Any]:
    per_unit = f"{'' if units in ('', '1') else units} per unit of {name}".strip()
    return {"long_name": f"slope of the {of} on {name}", "units": per_unit, SLOPE: name} | testable([], 0)


def _evidence(decisions: xr.DataArray, truth: Floats, has_classes: bool) -> Floats:
    """(trial, …) decisions for the true class, so that a clearer trial has a larger value whatever its class."""
    if not has_classes:
        return decisions.transpose("trial", ...).values
    labels = truth.astype(np.intp)
    if "class" not in decisions.dims:
        return np.asarray((decisions.transpose(..., "trial").values * (2 * labels - 1)).T)
    values = decisions.transpose("trial", "class", ...).values
    own = values[np.arange(len(labels)), labels]
    return np.asarray(own - (values.sum(axis=1) - own) / (values.shape[1] - 1))


def _decision_slope(cell: xr.Dataset, columns: dict[str, str], name: str, detrend: bool) -> tuple[Floats, Mask]:
    """One subject's slope in one condition, and which of the decided trials lack the covariate."""
    decisions = cell["decision"]
    is_decided = decisions.notnull().any([dim for dim in decisions.dims if dim != "trial"]).values
    for factor in cell["score"].coords if "score" in cell else ():
        if factor in columns and role_of(cell[factor]) == "condition":  # Each cell of --by had its own models.
            wanted = label_key(cell[factor].item())
            is_decided &= np.array([label_key(value) == wanted for value in cell[columns[str(factor)]].values])
    covariate = trial_numbers(pd.Series(cell[columns[name]].values), name)
    rows = np.flatnonzero(is_decided & np.isfinite(covariate))
    truth = cell["truth"].values[rows]
    has_classes = "class" in cell.coords
    held = one_hot(truth.astype(np.intp)) if has_classes and len(rows) else truth[:, None]
    parts = [variable for column, variable in columns.items() if column.lower() in ("file", "run", "session")]
    codes = [pd.factorize(cell[part].values[rows], use_na_sentinel=False)[0] for part in parts]
    runs = combined(np.zeros_like(rows), *codes) if detrend and len(rows) else None
    weights = slope_weights(covariate[rows], held, runs, name)
    evidence = _evidence(decisions.isel(trial=rows), truth, has_classes)
    return np.tensordot(weights, evidence, 1), is_decided & ~np.isfinite(covariate)


def with_decision_slopes(result: xr.Dataset, options: Comparison) -> xr.Dataset:
    """``slope`` as the main variable, if --covariate is a column of the trials that ``decision`` holds."""
    columns = {str(each.attrs["long_name"]): str(key) for key, each in result.items() if TRIAL_COLUMN in each.attrs}
    name = match_name(options.covariate or "", columns)
    if not name or not is_about_trials(options):
        return result
    described = result["score"] if "score" in result else result["decision"]
    conditions = {
        dim: result[dim] for dim in map(str, described.dims) if dim in columns and role_of(result[dim]) == "condition"
    }
    outer = [OBSERVATION, *conditions]
    template = result["decision"].isel({"trial": 0, "class": 0}, drop=True, missing_dims="ignore")
    template = template.expand_dims({dim: len(labels) for dim, labels in conditions.items()})
    template = template.assign_coords(conditions).transpose(*outer, ...)
    slopes = np.empty(template.shape)
    n_lacking = 0
    for index in np.ndindex(template.shape[: len(outer)]):
        cell = result.isel(dict(zip(outer, index, strict=True)))
        with about(", ".join(str(cell[dim].values) for dim in outer)):
            slopes[index], lacking = _decision_slope(cell, columns, name, options.detrend)
        n_lacking += int(lacking.sum())
    if n_lacking:
        note(f"{n_lacking} trials have no {name}, and are left out of the slopes.")
    of = "evidence for the true class" if "class" in result.coords else "prediction"
    inherited = described.attrs
    slope = template.copy(data=slopes)
    slope.attrs = slope_attributes(of, "", name) | {
        key: inherited[key] for key in (PLAN, "dependent", "condition") if key in inherited
    }
    return result.assign(slope=slope).assign_attrs(
        {"main_variable": "slope", "main_map": "slope", SLOPE: name, "detrended": int(options.detrend)}
    )
