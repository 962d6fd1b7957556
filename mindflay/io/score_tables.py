"""Tables of scores as results: long, wide, ERPLAB's text export, and mindflay's own tidy tables."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.errors import DataError, listing
from mindflay.io.subject_names import bids_entity
from mindflay.io.tables import find_column, numbers_in, read_table
from mindflay.limits import require_memory
from mindflay.names import as_name
from mindflay.results import lines

SUBJECT_COLUMNS = ("subject", "participant_id", "participant", "subject_id", "subj", "sub", "id", "set", "name")
_SCORES = ("score", "scores", "accuracy", "acc", "auc", "roc_auc", "balanced_accuracy", "decoding_accuracy", "value")
_OWN_VARIABLES = ("pattern", "filter", "weights", "mixing", "topography", "statistic", "n_trials", "null", "signal")
_NUMBERED = ("permutation", "component", "contrast", "condition", "class", "channel", "input", "output", "frequency")
_TIME_COLUMN = re.compile(
    r"(?:(train|test)(?:ing)?[ _.-]?)?(time|lag|latency|t)(?:s|[ _]?points?)??[ _.(\[]*(ms|s|sec|seconds)?[)\].]?", re.I
)
_TIME_LABEL = re.compile(r"(?:time|t)?[ _]?([-−+]?(?:\d*[.,])?\d+(?:e[-+]?\d+)?)[ _]?(ms|s)?", re.I)
_SUMMARY = re.compile(
    r"(grand|group|overall)?(totals?|sum|means?|median|average|avg)|overall|all(subjects|participants)?"
    r"|(std?|standard)(dev(iation)?|err(or)?)|std|sd|sem?|variance|min(imum)?|maximum|count|chance|units?"
)
"""Names of rows that are not subjects, in lower case and without punctuation."""
_LONGEST_IN_SECONDS = 30


def _time_coordinate(dim: str, values: Any, unit: str | None) -> tuple[str, Any, dict[str, str]]:
    """Times in seconds. Where the table states no unit, ``read_as`` records the one that was assumed."""
    times = np.asarray(values, dtype=float)
    if not np.isfinite(times).all():
        raise DataError(f"A {dim} is infinite. Correct that cell.")
    assumed = "ms" if np.abs(times).max() > _LONGEST_IN_SECONDS else "s"
    in_seconds = times / 1000 if (unit or assumed).lower() == "ms" else times
    return dim, in_seconds, {"units": "s"} | ({} if unit else {"read_as": assumed})


def _labels(column: pd.Series) -> Any:
    """Text as it was before a tidy table guarded it against spreadsheets."""
    codes, distinct = pd.factorize(column)
    return np.array([re.sub(r"^'(?=[-=+@])", "", as_name(value)) for value in distinct], dtype=object)[codes]


def _is_summary(name: str) -> bool:
    return bool(_SUMMARY.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _make_numeric(table: pd.DataFrame, columns: list[str]) -> None:
    for name in columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = numbers_in(table, name)


def _require_labels(table: pd.DataFrame, columns: list[str]) -> None:
    if blank := [name for name in columns if table[name].isna().any()]:
        row = table[table[blank[0]].isna()].iloc[0].dropna()
        raise DataError(
            f"Column '{blank[0]}' has empty cells, first in the row with {listing(map(as_name, row), 4)}. "
            f"Give every row its {blank[0]}, and remove rows of units or totals."
        )


def _stated(table: pd.DataFrame) -> dict[str, Any]:
    """Take out the columns that state the metric and chance."""
    attrs: dict[str, Any] = {}
    for key in ("metric", "chance"):
        if name := find_column(table, key):
            _make_numeric(table, [name] if key == "chance" else [])
            if len(values := table.pop(name).dropna().unique()) > 1:
                raise DataError(f"Column '{name}' has several values ({listing(values)}). Make one table for each.")
            if len(values):
                attrs[key] = float(values[0]) if key == "chance" else str(values[0])
    return attrs


def _grid(table: pd.DataFrame, dims: dict[str, Any], variables: dict[str, str]) -> xr.Dataset:
    """``dims`` maps each dimension to its label in every row; ``variables`` maps each to its column."""
    coded = {dim: pd.factorize(labels, sort=labels.dtype != object) for dim, labels in dims.items()}
    shape = [len(labels) for _, labels in coded.values()]
    require_memory(8.0 * np.prod(shape, dtype=float) * len(variables), "The table as a grid", "Remove extra columns.")
    cells = np.ravel_multi_index([codes for codes, _ in coded.values()], shape)
    counts = np.bincount(cells, minlength=np.prod(shape))
    if (counts != 1).any():
        wrong = int(counts.argmax() if counts.max() > 1 else counts.argmin())
        place = zip(coded.items(), np.unravel_index(wrong, shape), strict=True)
        raise DataError(
            f"There are {counts[wrong]} rows for {', '.join(f'{dim} {each[1][i]}' for (dim, each), i in place)}. "
            "Give every subject the same times and labels, once each; average folds or runs first."
        )
    order = np.argsort(cells)
    return xr.Dataset(
        {name: (list(dims), table[column].to_numpy(float)[order].reshape(shape)) for name, column in variables.items()},
        {dim: labels for dim, (_, labels) in coded.items()},
    )


def _long(table: pd.DataFrame, subject: str | None, times: dict[str, re.Match[str]], path: Path) -> xr.Dataset:
    """One row for each value. Other text is a dimension where the rows need it to differ; else, where it is
    constant within each subject, as a group is, it describes the subjects."""
    score = find_column(table, *_SCORES)
    _make_numeric(table, [*times, *filter(None, [score])])
    label = bids_entity(path, "sub")
    names = _labels(table[subject]) if subject else np.full(len(table), f"sub-{label}" if label else path.stem, object)
    others = table.columns.drop([name for name in (subject, score) if name])
    keys = [name for name in others if name in times or name.lower() in _NUMBERED]
    variables, traits = {"score": score} if score else {}, {}
    for column in others.drop(keys):
        if pd.api.types.is_numeric_dtype(table[column]):
            variables[column.lower()] = column
        elif (table[column].groupby(names).nunique() <= 1).all():
            traits[column.lower()] = ("subject", _labels(table[column].fillna("").groupby(names, sort=False).first()))
        elif table[keys].assign(subject=names).duplicated().any():
            keys.append(column)
    if not variables:
        raise DataError(f"It has no column of scores, only {listing(table.columns)}. Name one 'score'.")
    _require_labels(table, keys)
    dims, units = {"subject": names}, {}
    for column in sorted(keys, key=list(others).index):
        dim = column.lower()
        if match := times.get(column):
            dim = "lag" if match[2].lower() == "lag" else f"{match[1].lower()}_time" if match[1] else "time"
            units[dim] = match[3]
        dims[dim] = table[column].to_numpy() if pd.api.types.is_numeric_dtype(table[column]) else _labels(table[column])
    result = _grid(table, dims, variables).assign_coords(traits)
    return result.assign_coords({dim: _time_coordinate(dim, result[dim], unit) for dim, unit in units.items()})


def _wide(scores: pd.DataFrame, names: Any, times: tuple[str, Any, dict[str, str]]) -> xr.Dataset:
    """``scores`` is (subject, time)."""
    if len(set(times[1])) < len(times[1]):
        raise DataError("A time appears more than once. Give each time once, or use columns subject, time and score.")
    coords = {"subject": np.array(names, dtype=object), "time": times}
    return xr.Dataset({"score": (("subject", "time"), scores.to_numpy(float))}, coords).sortby("time")


def _subjects_in_rows(table: pd.DataFrame, labels: dict[str, re.Match[str]], subject: str | None) -> xr.Dataset:
    times = [float(match[1].replace(",", ".").replace("−", "-")) for match in labels.values()]
    others = table.columns.drop(list(labels))
    subject = subject or next(iter(others), None)
    if subject is None and not (np.diff(times) > 0).all():
        raise DataError("Its first line is not a header of rising times. Add a header of times or of subjects.")
    if strays := [name for name in others if name != subject and pd.api.types.is_numeric_dtype(table[name])]:
        raise DataError(f"Column '{strays[0]}' holds numbers, but its name is not a time. Correct or remove it.")
    _make_numeric(table, list(labels))
    _require_labels(table, [subject] if subject else [])
    names = _labels(table[subject]) if subject else [f"row-{i + 1}" for i in range(len(table))]
    corner = _TIME_COLUMN.fullmatch(subject or "")
    unit = next(iter(labels.values()))[2] or (corner[3] if corner else None)
    traits = {name.lower(): ("subject", _labels(table[name].fillna(""))) for name in others if name != subject}
    return _wide(table[list(labels)], names, _time_coordinate("time", times, unit)).assign_coords(traits)


def _subjects_in_columns(table: pd.DataFrame, times: dict[str, re.Match[str]]) -> xr.Dataset:
    has_digits = {name: cells.astype(str).str.contains(r"\d").any() for name, cells in table.items()}
    table = table[[name for name in table if has_digits[name] or name in times]].copy()
    if len(table.columns) == len(times):
        raise DataError(f"It has no scores in {listing(has_digits)}. Give a table of subjects, times and scores.")
    _make_numeric(table, list(table.columns))
    _require_labels(table, list(times))
    if len(times) > 1:
        raise DataError(f"It has several time columns ({listing(times)}). Add columns subject and score.")
    axis = ("time", np.arange(len(table), dtype=float), {"units": "samples"})
    for column, match in times.items():
        axis = _time_coordinate("time", table.pop(column), match[3])
    skipped = [name for name in has_digits if not has_digits[name]]
    notes = {"notes": f"Left out, as they hold no number: columns {listing(skipped)}."} if skipped else {}
    return _wide(table.T, list(table.columns), axis).assign_attrs(notes)


def read_result(source: Path | pd.DataFrame) -> xr.Dataset:
    """Read a long table (subject, time, score, and any further labels) or a wide one, either way round."""
    table = read_table(source)
    path = source if isinstance(source, Path) else Path("table")
    table = table.astype(dict.fromkeys(table.select_dtypes(bool), str))  # These label, and are no scores.
    # R and pandas write row numbers in a first column without a name.
    if table.columns[0] == "column 1" and find_column(table, *SUBJECT_COLUMNS, "time"):
        table = table.iloc[:, 1:].copy()
    attrs, subject = _stated(table), find_column(table, *SUBJECT_COLUMNS)
    times = {name: match for name in table.columns if (match := _TIME_COLUMN.fullmatch(name))}
    labels = {name: match for name in table.columns if (match := _TIME_LABEL.fullmatch(name))}
    has_time_column = any(pd.api.types.is_numeric_dtype(table[name]) for name in times)
    _require_labels(table, [subject] if subject else [])
    if len(labels) > 1 and not has_time_column:
        result = _subjects_in_rows(table, labels, subject)
    elif subject or find_column(table, *_SCORES, *_OWN_VARIABLES):
        result = _long(table, subject, times, path)
    else:
        result = _subjects_in_columns(table, times)
    notes = lines(result, "notes")
    if not result.indexes["subject"].is_unique:
        repeated = result.indexes["subject"][result.indexes["subject"].duplicated()]
        raise DataError(f"Subjects {listing(repeated.unique())} have several rows. Give each subject one.")
    if summaries := [name for name in result["subject"].values if _is_summary(name)]:
        result = result.drop_sel(subject=summaries)
        notes.append(f"Left out, as they are not subjects: {listing(summaries)}.")
    if not result.sizes["subject"]:
        raise DataError(f"It has only {listing(summaries)}, and no subject. Give each subject's scores.")
    if "score" in result:
        result["score"].attrs = {"long_name": attrs.get("metric", "score"), "units": "1"}
    attrs |= {"notes": "\n".join(notes)} if notes else {}
    return result.assign_attrs(attrs, analysis="table", main_variable=str(next(iter(result.data_vars))))
