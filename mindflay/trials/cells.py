"""``--by``: split a subject's trials into the cells of some columns, and join the cells' results."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import product

import numpy as np
import xarray as xr

from mindflay.compute.arrays import Indices, Mask
from mindflay.data.description import PLAN, axis_attributes, role_of
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name, is_time, natural_key
from mindflay.data.selection import column
from mindflay.errors import DataError, UsageError, about, listing

_AXES = ("subject", "class", "channel", "trial", "permutation")
_FILL_THE_CELL = "Leave out the subject, or that value with --where, or split by fewer columns."


@dataclass(frozen=True)
class Cell:
    """One level of each column. Without ``--by`` there is one cell, which has no columns."""

    columns: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ", ".join(f"{name} = {level}" for name, level in zip(self.columns, self.levels, strict=True))

    def named_in_errors(self) -> AbstractContextManager[None]:
        return about(f"In the cell {self}") if self.columns else nullcontext()


def cell_columns(epochs: Epochs, by: Sequence[str]) -> tuple[str, ...]:
    """The columns asked for, else those that `floor` was given. ``none`` asks for none."""
    if tuple(by) == ("none",):
        return ()
    return tuple(by) or (epochs.quota.by if epochs.quota else ())


def _clash(name: str) -> UsageError:
    return UsageError(f"--by {name} would name a dimension like another part of the result. Rename the column.")


def cell_masks(epochs: Epochs, columns: Sequence[str], is_test: Mask | None = None) -> dict[Cell, Mask]:
    """The trials of each combination of the columns' levels, empty or not, with the last column varying fastest.

    Trials without a value are listed. But if ``is_test`` marks two inputs, and one has no value at all, as a
    localiser has none for the task's conditions, then that input belongs to every level.
    """
    by_column = []
    names = tuple(str(column(epochs, name).name) for name in columns)
    if len(set(names)) < len(names):
        raise UsageError(f"--by {','.join(columns)} repeats a column. Name each once.")
    for name in names:
        if name in _AXES or is_time(name) or "/" in name:
            raise _clash(name)
        values = np.array([as_name(value) for value in column(epochs, name)], dtype=object)
        levels = sorted(set(values) - {""}, key=natural_key)
        if not levels:
            raise DataError(f"Column '{name}' is empty for all trials. Choose another for --by.")
        is_shared = np.zeros(len(epochs), dtype=bool)
        for side in () if is_test is None else (is_test, ~is_test):
            is_shared |= side & (values[side] == "").all()
        epochs.list_trials((values == "") & ~is_shared, f"without a value of {name}")
        by_column.append({level: (values == level) | is_shared for level in levels})
    if (n_cells := math.prod(map(len, by_column))) > len(epochs):
        raise DataError(f"--by {','.join(names)} gives {n_cells} cells for {len(epochs)} trials. Use coarser values.")
    masks = {}
    for combination in product(*by_column):
        mask = np.ones(len(epochs), dtype=bool)
        for members, level in zip(by_column, combination, strict=True):
            mask &= members[level]
        masks[Cell(names, combination)] = mask
    return masks


def require_filled(masks: Mapping[Cell, Mask], labels: Indices | None = None, classes: Sequence[str] = ()) -> None:
    """Refuse a cell without trials, or without one of the ``classes`` that ``labels`` index."""
    for cell, mask in masks.items():
        if not mask.any():
            raise DataError(f"The cell {cell} has no trials. {_FILL_THE_CELL}")
        if labels is None or not cell.columns:
            continue
        if absent := [name for index, name in enumerate(classes) if index not in labels[mask]]:
            raise DataError(f"The cell {cell} has no trials of {listing(absent)}. {_FILL_THE_CELL}")


def split(
    epochs: Epochs, by: Sequence[str], labels: Indices | None = None, classes: Sequence[str] = ()
) -> dict[Cell, Epochs]:
    """Each cell's trials, for the `cell_columns`. Every cell must have trials, and any ``classes``."""
    masks = cell_masks(epochs, cell_columns(epochs, by))
    require_filled(masks, labels, classes)
    return {cell: epochs.take(mask) for cell, mask in masks.items()}


def _joint_attributes(variables: Sequence[xr.DataArray]) -> dict[str, object]:
    """What any cell states, so that one untestable cell makes the whole untestable, with the range of all."""
    attrs = {str(name): value for variable in reversed(variables) for name, value in variable.attrs.items()}
    if "actual_range" in attrs:
        ranges = np.array([variable.attrs["actual_range"] for variable in variables])
        attrs["actual_range"] = np.array([np.fmin.reduce(ranges[:, 0]), np.fmax.reduce(ranges[:, 1])])
    return attrs


def join_cells(results: Mapping[Cell, xr.Dataset]) -> xr.Dataset:
    """One subject's result, with a leading dimension for each column, from those of all its cells in their order.

    Every variable and the ``plan`` gain the dimensions. Variables along ``trial`` do not: their trials are joined.
    """
    cells = list(results)
    parts = list(results.values())
    columns = cells[0].columns
    if not columns:
        return parts[0]
    for name in columns:
        if name in parts[0].variables or name in parts[0].dims:
            raise _clash(name)
    levels = {name: list(dict.fromkeys(cell.levels[index] for cell in cells)) for index, name in enumerate(columns)}
    shape = tuple(map(len, levels.values()))
    whole = [part.drop_dims("trial", errors="ignore") for part in parts]
    aligned = xr.align(*whole, join="outer", copy=False)

    def stacked(name: str) -> xr.Variable:
        variables = [part[name] for part in aligned]
        values = np.stack([variable.values for variable in variables]).reshape(shape + variables[0].shape)
        return xr.Variable(columns + variables[0].dims, values, _joint_attributes(variables))

    first = aligned[0]
    joined = first.drop_vars([*first.data_vars, PLAN], errors="ignore")
    for name, own in levels.items():
        joined.coords[name] = name, np.array(own, dtype=object), axis_attributes("condition", name)
    joined = joined.assign({name: stacked(str(name)) for name in first.data_vars})
    if PLAN in first.coords:
        joined.coords[PLAN] = stacked(PLAN)
    return joined.assign(_trial_variables(parts)) if "trial" in parts[0].dims else joined


def _trial_variables(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    names = [name for name, variable in parts[0].data_vars.items() if "trial" in variable.dims]
    joined = xr.concat([part[names].drop_vars(PLAN, errors="ignore") for part in parts], "trial")
    if not joined.indexes["trial"].is_unique:
        raise UsageError("Every cell tests the same trials, so a trial has no single value. Leave out --decisions.")
    return joined.sortby("trial")


def cell_dimensions(result: xr.Dataset | xr.DataArray) -> tuple[str, ...]:
    """The dimensions that ``--by`` added."""
    return tuple(str(dim) for dim in result.dims if dim in result.coords and role_of(result[dim]) == "condition")


def each_cell(result: xr.Dataset) -> Iterator[tuple[Cell, xr.Dataset]]:
    """The inverse of `join_cells`, also for a result of many subjects."""
    columns = cell_dimensions(result[PLAN] if PLAN in result.coords else result)
    for levels in product(*(result[name].values for name in columns)):
        yield Cell(columns, levels), result.sel(dict(zip(columns, levels, strict=True)), drop=True)


def require_every_cell(result: xr.Dataset) -> None:
    """Refuse joined subjects of whom one lacks a level that another has. It shows as a gap in their ``plan``."""
    if PLAN not in result.coords or not result[PLAN].isnull().any():
        return
    for cell, part in each_cell(result):
        if (lacking := part["subject"].values[part[PLAN].isnull().values]).size:
            raise empty_cell(cell, list(lacking))


def by_cell(subjects: Mapping[str, Mapping[Cell, Epochs]]) -> dict[Cell, list[Epochs]]:
    """Turn each subject's cells into each cell's subjects. All must have the same cells."""
    cells = dict.fromkeys(cell for own in subjects.values() for cell in own)
    for cell in cells:
        if lacking := [name for name, own in subjects.items() if cell not in own]:
            raise empty_cell(cell, lacking)
    return {cell: [own[cell] for own in subjects.values()] for cell in cells}


def empty_cell(cell: Cell, subjects: Sequence[str], remedy: str = _FILL_THE_CELL, of: str = "") -> DataError:
    """The refusal of ``subjects`` who have no trials in a cell, or none ``of`` a class."""
    return DataError(
        f"The cell {cell} has no trials{of and f' of {of}'} in {listing(subjects, 6)}. {remedy} "
        "Groups of subjects are no cells: give their column to cluster-test."
    )
