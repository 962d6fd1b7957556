"""Tables with a column for each time, or for each subject."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.data.accounts import note
from mindflay.errors import DataError, listing
from mindflay.io.tables.grids import as_grid, labels_in, levels_in, make_numeric, require_labels
from mindflay.io.tables.reading import is_percentages, numbers_in
from mindflay.io.tables.times import (
    SAMPLES,
    Coordinate,
    TimeColumn,
    TimeHeader,
    is_counter,
    rises_evenly,
    time_column,
    time_coordinate,
)


def _require_distinct(times: Coordinate) -> None:
    _, values, _ = times
    if len(set(values)) < len(values):
        raise DataError("A time appears more than once. Give each time once, or use columns subject, time and score.")


def _by_subject(scores: pd.DataFrame, names: Any, times: Coordinate) -> xr.Dataset:
    """``scores`` is (subject, time)."""
    _require_distinct(times)
    coords = {"subject": np.array(names, dtype=object), "time": times}
    return xr.Dataset({"score": (("subject", "time"), scores.to_numpy(float))}, coords).sortby("time")


def _by_cell(scores: pd.DataFrame, dims: dict[str, Any], times: Coordinate) -> xr.Dataset:
    """``scores`` is (row, time), and ``dims`` has each row's subject and conditions."""
    _require_distinct(times)
    rows = as_grid(dims, {"row": np.arange(len(scores))})["row"]
    values = scores.to_numpy(float)[rows.values]
    return xr.Dataset({"score": ((*dims, "time"), values)}, {**rows.coords, "time": times}).sortby("time")


def _require_one_notation(table: pd.DataFrame, columns: list[str]) -> None:
    marked = [name for name in columns if is_percentages(table[name])]
    plain = [name for name in columns if name not in marked and pd.api.types.is_numeric_dtype(table[name])]
    if marked and (large := [name for name in plain if table[name].max() > 1]):
        raise DataError(f"Column '{marked[0]}' has percent signs, and '{large[0]}' has none. Write all scores alike.")


def _refuse_misnamed_times(table: pd.DataFrame, header: TimeHeader, subject: str | None) -> None:
    """Other numbers may describe a row, as ``age`` does, unless their name has a digit or stands among the times."""
    positions = table.columns.get_indexer(list(header.times))
    among_times = table.columns[positions.min() : positions.max()]
    for name in table.columns.drop(list(header.times)):
        if not (pd.api.types.is_numeric_dtype(table[name]) or is_percentages(table[name])):
            continue
        if name == subject:
            is_misnamed = (numbers_in(table, name) % 1 > 0).any()
        else:
            is_misnamed = name in among_times or re.search(r"\d", name)
        if is_misnamed:
            raise DataError(f"Column '{name}' holds numbers, but its name is not a time. Correct or remove it.")


def _factors_and_traits(described: pd.DataFrame, names: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each row's level of the columns that tell a subject's rows apart, and coordinates for those that are constant.

    Text is tried first, since a count of trials may also happen to tell rows apart.
    """
    factors: dict[str, Any] = {}
    traits = {}
    is_numeric = {name: pd.api.types.is_numeric_dtype(column) for name, column in described.items()}
    for name in sorted(described, key=is_numeric.__getitem__):
        by_subject = described[name].groupby(names, sort=False)
        if (by_subject.nunique() <= 1).all():
            values = by_subject.first()
            traits[name] = ("subject", values.to_numpy() if is_numeric[name] else labels_in(values.fillna("")))
            if is_numeric[name]:
                note(f"Column '{name}' is not named after a time, and is taken to describe the subjects.")
        elif pd.DataFrame({**factors, "subject": names}).duplicated().any():
            require_labels(described, [name])
            factors[name] = levels_in(described[name])
        else:
            note(f"Column '{name}' is not used, since the other columns tell the rows apart.")
    in_order = {name.lower(): factors[name] for name in described if name in factors}
    if taken := in_order.keys() & {"subject", "time", "score"}:
        raise DataError(f"Column '{min(taken)}' holds conditions, but that name is taken. Rename it.")
    return in_order, {name.lower(): trait for name, trait in traits.items()}


def subjects_in_rows(table: pd.DataFrame, header: TimeHeader, subject: str | None) -> xr.Dataset:
    """A column for each time, and a row for each subject or for each of a subject's conditions."""
    columns = list(header.times)
    times = list(header.times.values())
    others = table.columns.drop(columns)
    subject = subject or next(iter(others), None)
    if subject is None and not (np.diff(times) > 0).all():
        raise DataError("Its first line is not a header of rising times. Add a header of times or of subjects.")
    _refuse_misnamed_times(table, header, subject)
    _require_one_notation(table, columns)
    make_numeric(table, columns)
    require_labels(table, [subject] if subject else [])
    names = labels_in(table[subject]) if subject else [f"row-{i + 1}" for i in range(len(table))]
    corner = time_column(subject or "") or TimeColumn()
    unit = corner.unit if corner.unit and header.unit in (None, SAMPLES) else header.unit
    if unit == SAMPLES:
        note(f"Its {len(table)} rows are taken as subjects, and its {len(columns)} numbered columns as samples.")
    axis = time_coordinate("time", times, unit)
    factors, traits = _factors_and_traits(table[[name for name in others if name != subject]], names)
    if factors:
        return _by_cell(table[columns], {"subject": names} | factors, axis).assign_coords(traits)
    if not (listed := pd.Index(names)).is_unique:
        repeated = listed[listed.duplicated()].unique()
        raise DataError(
            f"Subjects {listing(repeated)} have several rows. Give each one, or add a column of conditions."
        )
    return _by_subject(table[columns], names, axis).assign_coords(traits)


def _axis_columns(table: pd.DataFrame) -> list[str]:
    """Columns that count rows or time, under whatever name: they rise evenly, and are not named like the others."""
    stems = Counter(re.sub(r"\d+", "", name) for name in table.columns)
    unlike_others = [name for name in table.columns if stems[re.sub(r"\d+", "", name)] == 1]
    return [name for name in unlike_others if rises_evenly(table[name])]


def subjects_in_columns(table: pd.DataFrame, times: dict[str, TimeColumn]) -> xr.Dataset:
    has_digits = {name: cells.astype(str).str.contains(r"\d").any() for name, cells in table.items()}
    table = table[[name for name in table if has_digits[name] or name in times]].copy()
    _require_one_notation(table, [name for name in table if name not in times])
    make_numeric(table, list(table.columns))
    require_labels(table, list(times))
    axes = [name for name in _axis_columns(table) if name not in times]
    if not times and (timed := [name for name in axes if not is_counter(table[name])]):
        times = {timed[0]: TimeColumn()}
        note(f"Column '{timed[0]}' rises evenly, and is taken as the times.")
    if spare := [name for name in axes if name not in times]:
        note(f"Left out, as they rise evenly like an index: columns {listing(spare)}.")
    if skipped := [name for name in has_digits if not has_digits[name]]:
        note(f"Left out, as they hold no number: columns {listing(skipped)}.")
    scores = table.drop(columns=[*times, *spare])
    if scores.columns.empty:
        raise DataError(f"It has no scores in {listing(has_digits)}. Give a table of subjects, times and scores.")
    if len(times) > 1:
        raise DataError(f"It has several time columns ({listing(times)}). Add columns subject and score.")
    axis = time_coordinate("time", np.arange(len(table)), SAMPLES)
    for column, described in times.items():
        axis = time_coordinate("time", table[column], described.unit)
    return _by_subject(scores.T, list(scores.columns), axis)
