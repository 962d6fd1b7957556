"""Join a user's table to the trials: by subject, then by the columns that both have, or else row by row."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindflay.data.accounts import note
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name, label_key, matching
from mindflay.data.study import Study, Subject
from mindflay.errors import DataError, about, listing
from mindflay.io.tables.reading import SUBJECT_NAMES, find_column, read_table
from mindflay.options.base import Table, TableInMemory


@dataclass(frozen=True)
class SubjectRows:
    """The rows of a table that concern one subject. ``own`` says that no other subject gets the same."""

    path: Path | TableInMemory
    rows: pd.DataFrame
    own: bool


def _table_of(subject: str, pattern: Table) -> Path | TableInMemory:
    if isinstance(pattern, TableInMemory):
        return pattern
    return Path(str(pattern).replace("{subject}", subject)).expanduser()


def rows_by_subject(pattern: Table, subjects: tuple[str, ...]) -> dict[str, SubjectRows]:
    """Read one table, or one for each subject where ``pattern`` has ``{subject}``, and share out the rows."""
    paths = {name: _table_of(name, pattern) for name in subjects}
    tables = {path: read_table(path) for path in dict.fromkeys(paths.values())}
    shares = {}
    unused = {path: np.ones(len(table), bool) for path, table in tables.items()}
    for name, path in paths.items():
        with about(path):
            rows = tables[path]
            if column := find_column(rows, *SUBJECT_NAMES):
                listed = rows[column].unique()
                if not (found := matching(name, listed)):
                    raise DataError(
                        f"Column '{column}' has {listing(rows[column].unique(), 6)}, but no {name}. Add it."
                    )
                is_own = rows[column].isin(listed[found]).to_numpy()
                unused[path] &= ~is_own
                rows = rows[is_own].drop(columns=column).reset_index(drop=True)
            shares[name] = SubjectRows(path, rows, bool(column) or len(tables) == len(subjects))
    for path, table in tables.items():
        if (column := find_column(table, *SUBJECT_NAMES)) and unused[path].any():
            others = [as_name(name) or "no subject" for name in table[column][unused[path]].unique()]
            note(f"{path.name}: The rows of {listing(others)} are not used, as there are no such data.")
    return shares


def _keys(table: pd.DataFrame, columns: list[str]) -> pd.Index:
    return pd.Index(["\t".join(map(label_key, row)) for row in table[columns].itertuples(index=False)])


def _note_unmatched(share: SubjectRows, found: NDArray[np.intp]) -> None:
    """``found`` is each trial's row, or -1."""
    if n_trials := np.count_nonzero(found < 0):
        note(f"{share.path.name} has no row for {n_trials} trials, which get empty values.", warning=True)
    if n_rows := len(np.setdiff1d(np.arange(len(share.rows)), found)):
        note(f"{share.path.name}: {n_rows} of {len(share.rows)} rows match no trial, and are not used.")


def new_columns(share: SubjectRows, trials: pd.DataFrame) -> pd.DataFrame:
    """The table's other columns, with one row for each row of ``trials``."""
    rows = share.rows
    with about(share.path):
        shared = {column: name for name in trials.columns if (column := find_column(rows, name))}
        others = rows.drop(columns=list(shared))
        if not shared and len(rows) == 1:
            return others.iloc[[0] * len(trials)].reset_index(drop=True)
        if shared:
            theirs = _keys(rows, list(shared))
            ours = _keys(trials, list(shared.values()))
            if theirs.is_unique and (found := theirs.get_indexer(ours)).max(initial=-1) >= 0:
                _note_unmatched(share, found)
                return others.reindex(found).reset_index(drop=True)
        if len(rows) != len(trials):
            raise DataError(
                f"It has {len(rows)} rows for {len(trials)} trials. Give one row for each trial, in order, "
                f"or one for each value of a column that the trials have ({listing(trials.columns)})."
            )
        if shared and (differing := np.flatnonzero(theirs != ours)).size:
            at = differing[0]
            raise DataError(
                f"Its row for trial {at + 1} has {listing(shared)} = {listing(rows[list(shared)].iloc[at])}, but that "
                f"trial has {listing(trials[list(shared.values())].iloc[at])}. Correct the order, or rename the column."
            )
        if not share.own:
            raise DataError(
                "It does not say whose trials it lists. Add a subject column, or give each subject a table and put "
                "{subject} in the path."
            )
        return others


def _with_columns(subject: Subject, share: SubjectRows) -> list[Epochs]:
    parts = subject.read_parts()
    added = new_columns(share, pd.concat([part.table.drop(columns="subject") for part in parts], ignore_index=True))
    ends = np.cumsum([len(part) for part in parts])
    return [
        replace(part, metadata=part.metadata.join(added.iloc[end - len(part) : end].reset_index(drop=True)))
        for part, end in zip(parts, ends, strict=True)
    ]


def with_metadata(study: Study, pattern: Table) -> Study:
    shares = rows_by_subject(pattern, study.names)
    return replace(
        study,
        subjects=lambda: (
            replace(subject, read_parts=partial(_with_columns, subject, shares[subject.name]), read_file=None)
            for subject in study.subjects()
        ),
    )
