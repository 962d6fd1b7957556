"""Tables with one row for each score, such as those that mindflay writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.data.accounts import note
from mindflay.errors import DataError, listing
from mindflay.io.inputs.subject_names import bids_entity
from mindflay.io.tables.grids import AXIS_COLUMNS, as_grid, labels_in, levels_in, make_numeric, require_labels
from mindflay.io.tables.reading import find_column, is_percentages
from mindflay.io.tables.times import (
    TimeColumn,
    time_coordinate,
)

SCORE_COLUMNS = (
    "score",
    "scores",
    "accuracy",
    "acc",
    "auc",
    "roc_auc",
    "balanced_accuracy",
    "decoding_accuracy",
    "value",
)
OWN_VARIABLES = (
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


def _score_column(table: pd.DataFrame, labelling: list[str]) -> str | None:
    """The column of scores: by its name, or else the only one with numbers. None for other variables."""
    if score := find_column(table, *SCORE_COLUMNS):
        return score
    others = [name for name in table.columns if name not in labelling]
    numeric = [name for name in others if pd.api.types.is_numeric_dtype(table[name])]
    if not numeric:
        return next((name for name in reversed(others) if is_percentages(table[name])), None)
    unknown = [name for name in numeric if name.lower() not in OWN_VARIABLES]
    if len(unknown) > 1 and numeric[0] in unknown and len(unknown) == len(numeric):
        raise DataError(
            f"Columns {listing(unknown, 4)} could each hold the scores. Name one 'score'; name them after their times, "
            "as in 100ms; or give each value a row, with a column condition."
        )
    return None


def read_long(table: pd.DataFrame, subject: str | None, times: dict[str, TimeColumn], path: Path) -> xr.Dataset:
    """One row for each value. Other text is a dimension where the rows need it to differ; else, where it is
    constant within each subject, as a group is, it describes the subjects."""
    keys = [name for name in table.columns if name in times or name.lower() in AXIS_COLUMNS]
    score = _score_column(table, [*keys, subject or ""])
    make_numeric(table, [*times, *filter(None, [score])])
    label = bids_entity(path, "sub")
    only_subject = f"sub-{label}" if label else path.stem
    names = labels_in(table[subject]) if subject else np.full(len(table), only_subject, object)
    others = table.columns.drop([name for name in (subject, score) if name])
    variables = {"score": score} if score else {}
    traits = {}
    for column in others.drop(keys):
        if pd.api.types.is_numeric_dtype(table[column]):
            variables[column.lower()] = column
        elif (table[column].groupby(names).nunique() <= 1).all():
            traits[column.lower()] = ("subject", labels_in(table[column].fillna("").groupby(names, sort=False).first()))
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
    require_labels(table, keys)
    dims = {"subject": names}
    for column in sorted(keys, key=list(others).index):
        dim = times[column].dim if column in times else column.lower()
        if dim in dims:
            raise DataError(f"It has several columns for the {dim} ({listing(times)}). Keep one.")
        dims[dim] = levels_in(table[column])
    values = {name: table[column].to_numpy(float) for name, column in variables.items()}
    result = as_grid(dims, values).assign_coords(traits)
    axes = {each.dim: time_coordinate(each.dim, result[each.dim], each.unit) for each in times.values()}
    return result.assign_coords(axes)
