"""Look subjects up in a table of participants."""

from collections.abc import Sequence

import pandas as pd

from mindflay.data.names import as_name, matching
from mindflay.errors import DataError, about, listing, unknown
from mindflay.io.tables.reading import find_column
from mindflay.io.tables.scores import SUBJECT_COLUMNS
from mindflay.options.base import Table


def subject_values(table: pd.DataFrame, source: Table, column: str, subjects: Sequence[str]) -> pd.Series:
    """Each subject's value in a column of the ``table`` read from ``source``. A subject's rows must agree on it."""
    with about(source):
        if (name := find_column(table, column)) is None:
            raise DataError(unknown("column", column, table.columns))
        subject_column = find_column(table, *SUBJECT_COLUMNS) or table.columns[0]
        listed = [as_name(value) for value in table[subject_column]]
        rows = {subject: matching(subject, listed) for subject in subjects}
        if absent := [subject for subject, found in rows.items() if not found]:
            raise DataError(
                f"It has no row for {listing(absent)}; its subjects are {listing(listed, 4)}. "
                "Add the rows, or leave those subjects out."
            )
        if unclear := [subject for subject, found in rows.items() if table[name].iloc[found].nunique() > 1]:
            raise DataError(f"It gives {listing(unclear)} more than one {name}. Keep one row for each subject.")
    return table[name].iloc[[found[0] for found in rows.values()]]
