"""Tables of scores as results: long, wide, ERPLAB's text export, and mindflay's own tidy tables."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.compute.limits import require_memory
from mindflay.data.accounts import accounting, hand_on, note, open_account
from mindflay.data.names import as_name
from mindflay.errors import DataError, listing
from mindflay.io.inputs.subject_names import bids_entity
from mindflay.io.tables.reading import SUBJECT_NAMES, find_column, is_percentages, numbers_in, read_table
from mindflay.io.tables.times import (
    SAMPLES,
    Coordinate,
    TimeColumn,
    TimeHeader,
    is_counter,
    rises_evenly,
    time_column,
    time_coordinate,
    time_header,
)

SUBJECT_COLUMNS = (*SUBJECT_NAMES, "id", "set", "name")
_SCORES = ("score", "scores", "accuracy", "acc", "auc", "roc_auc", "balanced_accuracy", "decoding_accuracy", "value")
_OWN_VARIABLES = (
    "pattern",
    "filter",
    "weights",
    "mixing",
    "topography",
    "statistic",
    "n_trials",
    "null",
    "signal",
    "decision",
)
_NUMBERED = ("permutation", "component", "contrast", "condition", "class", "channel", "input", "output", "frequency")
_INDEX_COLUMN = re.compile(r"column 1|unnamed: ?0|\.\.\.1|x|index|row|#", re.IGNORECASE)
"""What pandas, R and people call a first column that holds the index."""
_SUMMARY = re.compile(
    r"(grand|group|overall)?(totals?|sum|means?|median|average|avg)|overall|all(subjects|participants)?"
    r"|(std?|standard)(dev(iation)?|err(or)?)|std|sd|sem?|variance|min(imum)?|maximum|count|chance|units?"
)
"""Names of rows that are not subjects, in lower case and without punctuation."""


def _labels(column: pd.Series) -> Any:
    """Text as it was before a tidy table guarded it against spreadsheets."""
    codes, distinct = pd.factorize(column)
    return np.array([re.sub(r"^'(?=[-=+@])", "", as_name(value)) for value in distinct], dtype=object)[codes]


def _is_summary(name: str) -> bool:
    return bool(_SUMMARY.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _make_numeric(table: pd.DataFrame, columns: list[str]) -> None:
    for name in columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            if is_percentages(table[name]):
                note("Percentages are read as fractions: 50% is 0.5.")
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


def _score_column(table: pd.DataFrame, labelling: list[str]) -> str | None:
    """The column of scores: by its name, or else the only one with numbers. None for other variables."""
    if score := find_column(table, *_SCORES):
        return score
    others = [name for name in table.columns if name not in labelling]
    numeric = [name for name in others if pd.api.types.is_numeric_dtype(table[name])]
    if not numeric:
        return next((name for name in reversed(others) if is_percentages(table[name])), None)
    unknown = [name for name in numeric if name.lower() not in _OWN_VARIABLES]
    if len(unknown) > 1 and numeric[0] in unknown and len(unknown) == len(numeric):
        raise DataError(
            f"Columns {listing(unknown, 4)} could each hold the scores. Name one 'score'; name them after their times, "
            "as in 100ms; or give each value a row, with a column condition."
        )
    return None


def _long(table: pd.DataFrame, subject: str | None, times: dict[str, TimeColumn], path: Path) -> xr.Dataset:
    """One row for each value. Other text is a dimension where the rows need it to differ; else, where it is
    constant within each subject, as a group is, it describes the subjects."""
    keys = [name for name in table.columns if name in times or name.lower() in _NUMBERED]
    score = _score_column(table, [*keys, subject or ""])
    _make_numeric(table, [*times, *filter(None, [score])])
    label = bids_entity(path, "sub")
    names = _labels(table[subject]) if subject else np.full(len(table), f"sub-{label}" if label else path.stem, object)
    others = table.columns.drop([name for name in (subject, score) if name])
    variables = {"score": score} if score else {}
    traits = {}
    for column in others.drop(keys):
        if pd.api.types.is_numeric_dtype(table[column]):
            variables[column.lower()] = column
        elif (table[column].groupby(names).nunique() <= 1).all():
            traits[column.lower()] = ("subject", _labels(table[column].fillna("").groupby(names, sort=False).first()))
        elif table[keys].assign(subject=names).duplicated().any():
            keys.append(column)
        else:
            note(f"Column '{column}' is not used, since the other columns tell the rows apart.")
    if not variables:
        raise DataError(f"It has no column of scores, only {listing(table.columns)}. Name one 'score'.")
    if len(variables) > 1 and not score and next(iter(variables)) == "n_trials":
        variables["n_trials"] = variables.pop("n_trials")  # The first is the main variable.
    if len(variables.keys() - {"n_trials", "noise", "signal"}) > 1:
        note(f"Of the columns {listing(variables.values())}, the first is used unless --var names another.")
    _require_labels(table, keys)
    dims = {"subject": names}
    for column in sorted(keys, key=list(others).index):
        dim = times[column].dim if column in times else column.lower()
        if dim in dims:
            raise DataError(f"It has several columns for the {dim} ({listing(times)}). Keep one.")
        dims[dim] = table[column].to_numpy() if pd.api.types.is_numeric_dtype(table[column]) else _labels(table[column])
    result = _grid(table, dims, variables).assign_coords(traits)
    axes = {each.dim: time_coordinate(each.dim, result[each.dim], each.unit) for each in times.values()}
    return result.assign_coords(axes)


def _wide(scores: pd.DataFrame, names: Any, times: Coordinate) -> xr.Dataset:
    """``scores`` is (subject, time)."""
    if len(set(times[1])) < len(times[1]):
        raise DataError("A time appears more than once. Give each time once, or use columns subject, time and score.")
    coords = {"subject": np.array(names, dtype=object), "time": times}
    return xr.Dataset({"score": (("subject", "time"), scores.to_numpy(float))}, coords).sortby("time")


def _require_one_notation(table: pd.DataFrame, columns: list[str]) -> None:
    marked = [name for name in columns if is_percentages(table[name])]
    plain = [name for name in columns if name not in marked and pd.api.types.is_numeric_dtype(table[name])]
    if marked and (large := [name for name in plain if table[name].max() > 1]):
        raise DataError(f"Column '{marked[0]}' has percent signs, and '{large[0]}' has none. Write all scores alike.")


def _subjects_in_rows(table: pd.DataFrame, header: TimeHeader, subject: str | None) -> xr.Dataset:
    columns = list(header.times)
    times = list(header.times.values())
    others = table.columns.drop(columns)
    subject = subject or next(iter(others), None)
    if subject is None and not (np.diff(times) > 0).all():
        raise DataError("Its first line is not a header of rising times. Add a header of times or of subjects.")
    numeric = [name for name in others if pd.api.types.is_numeric_dtype(table[name]) or is_percentages(table[name])]
    is_fractional = subject is not None and subject in numeric and (numbers_in(table, subject) % 1 > 0).any()
    if strays := [name for name in numeric if name != subject or is_fractional]:
        raise DataError(f"Column '{strays[0]}' holds numbers, but its name is not a time. Correct or remove it.")
    _require_one_notation(table, columns)
    _make_numeric(table, columns)
    _require_labels(table, [subject] if subject else [])
    names = _labels(table[subject]) if subject else [f"row-{i + 1}" for i in range(len(table))]
    corner = time_column(subject or "") or TimeColumn()
    unit = corner.unit if corner.unit and header.unit in (None, SAMPLES) else header.unit
    if unit == SAMPLES:
        note(f"Its {len(table)} rows are taken as subjects, and its {len(columns)} numbered columns as samples.")
    traits = {name.lower(): ("subject", _labels(table[name].fillna(""))) for name in others if name != subject}
    return _wide(table[columns], names, time_coordinate("time", times, unit)).assign_coords(traits)


def _axis_columns(table: pd.DataFrame) -> list[str]:
    """Columns that count rows or time, under whatever name: they rise evenly, and are not named like the others."""
    stems = Counter(re.sub(r"\d+", "", name) for name in table.columns)
    unlike_others = [name for name in table.columns if stems[re.sub(r"\d+", "", name)] == 1]
    return [name for name in unlike_others if rises_evenly(table[name])]


def _subjects_in_columns(table: pd.DataFrame, times: dict[str, TimeColumn]) -> xr.Dataset:
    has_digits = {name: cells.astype(str).str.contains(r"\d").any() for name, cells in table.items()}
    table = table[[name for name in table if has_digits[name] or name in times]].copy()
    _require_one_notation(table, [name for name in table if name not in times])
    _make_numeric(table, list(table.columns))
    _require_labels(table, list(times))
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
    return _wide(scores.T, list(scores.columns), axis)


def _with_index_settled(table: pd.DataFrame) -> pd.DataFrame:
    """R and pandas write the index in a first column. It holds subjects, times, or row numbers, which are dropped."""
    first = table.columns[0]
    rest = table.iloc[:, 1:].copy()
    if not _INDEX_COLUMN.fullmatch(first) or rest.columns.empty:
        return table
    index = table[first]
    has_times = any(map(time_column, rest.columns))
    if find_column(rest, *SUBJECT_COLUMNS):
        return rest
    if not pd.api.types.is_numeric_dtype(index):
        is_long = has_times and not index.is_unique
        is_listed = not has_times and index.is_unique and not index.astype(str).str.match(r"[-−+]?[\d.]+ ?m?s$").any()
        return table.rename(columns={first: "subject"}) if is_long or is_listed else rest if has_times else table
    if has_times:
        return rest
    header = time_header(list(rest.columns), has_subjects=False)
    could_be_subjects = (index % 1 == 0).all() and index.min() >= 0
    if header is None or header.unit == SAMPLES:
        is_spaced = rises_evenly(index) and index.iloc[1] - index.iloc[0] != 1
        if is_spaced or not could_be_subjects:
            return table.rename(columns={first: "time"})
    if header is not None or find_column(rest, *_SCORES):
        return table.rename(columns={first: "subject"})
    return rest if is_counter(index) else table.rename(columns={first: "time"})


def _time_columns(table: pd.DataFrame) -> dict[str, TimeColumn]:
    """A column that counts samples is dropped where another gives their times."""
    times = {name: described for name in table.columns if (described := time_column(name))}
    timed = {each.dim for each in times.values() if each.unit != SAMPLES}
    for name in [name for name, each in times.items() if each.unit == SAMPLES and each.dim in timed]:
        del times[name], table[name]
    return times


def _in_any_layout(table: pd.DataFrame, path: Path) -> xr.Dataset:
    subject = find_column(table, *SUBJECT_COLUMNS)
    times = _time_columns(table)
    _require_labels(table, [subject] if subject else [])
    if not any(pd.api.types.is_numeric_dtype(table[name]) for name in times):
        first = table.iloc[:, 0]
        starts_with_names = not pd.api.types.is_numeric_dtype(first) and not is_percentages(first)
        if header := time_header(list(table.columns), has_subjects=bool(subject) or starts_with_names):
            return _subjects_in_rows(table, header, subject)
    if subject or find_column(table, *_SCORES, *_OWN_VARIABLES):
        return _long(table, subject, times, path)
    return _subjects_in_columns(table, times)


def _without_summaries(result: xr.Dataset) -> xr.Dataset:
    if not result.indexes["subject"].is_unique:
        repeated = result.indexes["subject"][result.indexes["subject"].duplicated()]
        raise DataError(f"Subjects {listing(repeated.unique())} have several rows. Give each subject one.")
    if summaries := [name for name in result["subject"].values if _is_summary(name)]:
        result = result.drop_sel(subject=summaries)
        note(f"Left out, as they are not subjects: {listing(summaries)}.")
    if not result.sizes["subject"]:
        raise DataError(f"It has only {listing(summaries)}, and no subject. Give each subject's scores.")
    return result


def read_result(source: Path | pd.DataFrame) -> xr.Dataset:
    """Read a long table (subject, time, score, and any further labels) or a wide one, either way round.

    It has a ``chance`` only if the table states one.
    """
    with accounting() as account:
        table = read_table(source)
        table = table.astype(dict.fromkeys(table.select_dtypes(bool), str))  # These label, and are no scores.
        attrs = _stated(table)
        result = _in_any_layout(_with_index_settled(table), source if isinstance(source, Path) else Path("table"))
        result = _without_summaries(result)
    # A result's notes count as told, and no command has told these.
    hand_on(account)
    (open_account() or account).tell()
    main = str(next(iter(result.data_vars)))
    if main == "score":
        metric = attrs.get("metric", "score")
        result[main].attrs = {"long_name": "AUC" if metric == "auc" else metric, "units": "1"}
    if notes := dict.fromkeys(remark.text for remark in account.remarks):
        attrs["notes"] = "\n".join(notes)
    return result.assign_attrs(attrs, analysis="table", main_variable=main)
