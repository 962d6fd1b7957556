"""Tables of scores as results: long, wide, ERPLAB's text export, and mindflay's own tidy tables."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from mindflay.data.accounts import accounting, hand_on, note, open_account
from mindflay.errors import DataError, listing
from mindflay.io.tables.grids import make_numeric, require_labels
from mindflay.io.tables.long import OWN_VARIABLES, SCORE_COLUMNS, read_long
from mindflay.io.tables.reading import SUBJECT_NAMES, find_column, is_percentages, read_table
from mindflay.io.tables.times import (
    SAMPLES,
    TimeColumn,
    is_counter,
    rises_evenly,
    time_column,
    time_header,
)
from mindflay.io.tables.wide import subjects_in_columns, subjects_in_rows

SUBJECT_COLUMNS = (*SUBJECT_NAMES, "id", "set", "name")
_INDEX_COLUMN = re.compile(r"column 1|unnamed: ?0|\.\.\.1|x|index|row|#", re.IGNORECASE)
"""What pandas, R and people call a first column that holds the index."""
_SUMMARY = re.compile(
    r"(grand|group|overall)?(totals?|sum|means?|median|average|avg)|overall|all(subjects|participants)?"
    r"|(std?|standard)(dev(iation)?|err(or)?)|std|sd|sem?|variance|min(imum)?|maximum|count|chance|units?"
)
"""Names of rows that are not subjects, in lower case and without punctuation."""


def _is_summary(name: str) -> bool:
    return bool(_SUMMARY.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _stated(table: pd.DataFrame) -> dict[str, Any]:
    """Take out the columns that state the metric and chance."""
    attrs: dict[str, Any] = {}
    for key in ("metric", "chance"):
        if name := find_column(table, key):
            make_numeric(table, [name] if key == "chance" else [])
            if len(values := table.pop(name).dropna().unique()) > 1:
                raise DataError(f"Column '{name}' has several values ({listing(values)}). Make one table for each.")
            if len(values):
                attrs[key] = float(values[0]) if key == "chance" else str(values[0])
    return attrs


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
        as_subjects = table.rename(columns={first: "subject"})
        if has_times:
            return rest if index.is_unique else as_subjects
        spells_times = index.astype(str).str.match(r"[-−+]?[\d.]+ ?m?s$").any()
        return as_subjects if index.is_unique and not spells_times else table
    if has_times:
        return rest
    header = time_header(list(rest.columns), has_subjects=False)
    could_be_subjects = (index % 1 == 0).all() and index.min() >= 0
    if header is None or header.unit == SAMPLES:
        is_spaced = rises_evenly(index) and index.iloc[1] - index.iloc[0] != 1
        if is_spaced or not could_be_subjects:
            return table.rename(columns={first: "time"})
    if header is not None or find_column(rest, *SCORE_COLUMNS):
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
    require_labels(table, [subject] if subject else [])
    if not any(pd.api.types.is_numeric_dtype(table[name]) for name in times):
        first = table.iloc[:, 0]
        starts_with_names = not pd.api.types.is_numeric_dtype(first) and not is_percentages(first)
        if header := time_header(list(table.columns), has_subjects=bool(subject) or starts_with_names):
            return subjects_in_rows(table, header, subject)
    if subject or find_column(table, *SCORE_COLUMNS, *OWN_VARIABLES):
        return read_long(table, subject, times, path)
    return subjects_in_columns(table, times)


def _without_summaries(result: xr.Dataset) -> xr.Dataset:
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
