"""`Sample`: labelled observations, with their factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.compute.arrays import Floats, Mask

OBSERVATION = "subject"
LEVEL = "level"
NOISE = "noise"
SLOPE = "slope_on"
"""The attribute of slopes that were fitted to each subject's trials: the covariate's name."""


def flattened(array: xr.DataArray, included: Mask) -> Floats:
    """(…, point) in double precision. Points that are left out become flat, so that no design counts them."""
    values = array.values.reshape(*array.shape[: array.ndim - included.ndim], -1).astype(np.float64)
    values[..., ~included.ravel()] = 0
    return values


def in_condition(data: xr.DataArray, words: str) -> xr.DataArray:
    """Add to the attribute ``condition``, which follows the measure's name in a sentence."""
    return data.assign_attrs(condition=f"{data.attrs.get('condition', '')} {words}".strip())


def is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


@dataclass(frozen=True)
class Sample:
    """``data`` is (subject, …within, …map). For a single recording, the subjects are its trials.

    ``within`` names the dimensions of repeated measures. Those that are also ``implicit`` were chosen by --contrast or
    by giving several inputs, and belong to every term. ``between`` has a row for each subject, and a categorical
    column for each factor or a numeric one for each covariate. ``nuisance`` (subject, column) is fitted and never
    tested.

    ``null`` is (subject, permutation, …map). ``plans`` (subject, …) are JSON of what moves the values, and ``noise``
    (subject, …) is an SD. ``qualities`` are other variables, which only pass through to the result.
    ``design`` is set once the sample has been reduced to what one term compares.
    """

    data: xr.DataArray
    unit: str = "subject"
    within: tuple[str, ...] = ()
    implicit: tuple[str, ...] = ()
    between: pd.DataFrame = field(default_factory=pd.DataFrame)
    nuisance: Floats | None = None
    null: xr.DataArray | None = None
    plans: xr.DataArray | None = None
    noise: xr.DataArray | None = None
    qualities: xr.Dataset = field(default_factory=xr.Dataset)
    attrs: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    design: str = ""

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.data[OBSERVATION].values]

    def levels_of(self, factor: str) -> tuple[str, ...]:
        """The levels of a factor of either kind, in order. A covariate has none."""
        if factor in self.within:
            return tuple(map(str, self.data[factor].values))
        return tuple(self.between[factor].cat.categories) if is_factor(self.between[factor]) else ()

    @property
    def levels(self) -> tuple[str, ...]:
        """The names of all cells within subjects."""
        return tuple(map(", ".join, product(*map(self.levels_of, self.within)))) if self.within else ()

    @property
    def groups(self) -> tuple[str, ...]:
        """The levels of the first factor between subjects."""
        return next(filter(None, map(self.levels_of, self.between)), ())

    @property
    def covariate(self) -> str:
        return next((str(name) for name in self.between if not self.levels_of(name)), "")

    @property
    def map_dims(self) -> list[str]:
        return [str(dim) for dim in self.data.dims if dim not in (OBSERVATION, *self.within)]

    @property
    def template(self) -> xr.DataArray:
        """One map, for its dimensions and coordinates."""
        return self.data.isel(dict.fromkeys((OBSERVATION, *self.within), 0), drop=True)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of subjects, of cells within each, and of points."""
        return len(self.data), len(self.levels) or 1, self.template.size

    def by_cell(self, array: xr.DataArray) -> Any:
        """(subject, cell, …) values of an array that lacks some factors, or has other dimensions than the map."""
        absent = {dim: self.data.sizes[dim] for dim in self.within if dim not in array.dims}
        values = array.expand_dims(absent).transpose(OBSERVATION, *self.within, ...).values
        return values.reshape(*self.shape[:2], *values.shape[1 + len(self.within) :])

    def by_level(self) -> list[Floats]:
        """The (subject, …map) values of each group and condition. A subject counts in all conditions or in none."""
        values = self.by_cell(self.data)
        if self.within and np.isnan(values.sum()):
            values = np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)
        groups = [values[self.data["group"].values == group] for group in self.groups] or [values]
        return [condition for group in groups for condition in group.swapaxes(0, 1)]

    def mapped(self, change: Callable[[Any], Any]) -> Self:
        """With the data, and everything that goes with them, changed alike."""
        parts = {name: getattr(self, name) for name in ("data", "null", "plans", "noise", "qualities")}
        changed: dict[str, Any] = {name: change(part) for name, part in parts.items() if part is not None}
        return replace(self, **changed)

    def take(self, rows: Any) -> Self:
        taken = self.mapped(lambda part: part.isel({OBSERVATION: rows}, missing_dims="ignore"))
        between = self.between.iloc[rows].reset_index(drop=True) if len(self.between) else self.between
        return replace(taken, between=between, nuisance=None if self.nuisance is None else self.nuisance[rows])

    def renamed(self, factor: str, names: Sequence[str]) -> Self:
        """With other names for the levels of a factor."""
        if factor not in self.within:
            return replace(
                self, between=self.between.assign(**{factor: self.between[factor].cat.rename_categories(names)})
            )
        labels = xr.Variable(factor, np.array(names, dtype=object), self.data[factor].attrs)
        return self.mapped(lambda part: part.assign_coords({factor: labels}) if factor in part.dims else part)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))
