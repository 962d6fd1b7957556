"""Read tables as people and spreadsheets save them: scores, participants, events and trial metadata."""

import csv
import io
import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from mindflay.data.accounts import note
from mindflay.data.names import as_name
from mindflay.errors import DataError, about, listing
from mindflay.io.safety import reading_file
from mindflay.options.base import Table, TableInMemory

Row = tuple[int, list[str]]
"""A line number and its cells."""

SUBJECT_NAMES = ("subject", "participant_id", "participant", "subject_id", "subj", "sub")
"""What a column of subjects is called, in any table."""

_SEPARATORS = "\t;,| "
_MISSING = frozenset({"", "n/a", "#n/a", "<na>", "<missing>", "<undefined>"})
_MISSING_UNLESS_QUOTED = ("NA", "NaN", "nan")
_QUOTED = "\ue000"
"""Marks such a cell as text while the table is read. It is a character for private use."""
# Among text these could be labels, so they count as missing only among numbers.
_MISSING_NUMBER = _MISSING | {"na", "nan", "null", "none"}
_TRUTHS = {"true": True, "false": False}
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII)
_PADDED_LABEL = re.compile(r"0\d+|\d{16,}")
_WITH_MARK = {
    mark: re.compile(rf"[+-]?((\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?)(e[+-]?\d+)?", re.IGNORECASE)
    for mark, other in (".,", ",.")
}


def _split(text: str, separator: str) -> list[Row]:
    """The rows that hold anything."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return max(Counter(len(cells) for _, cells in rows).items(), key=lambda item: item[::-1], default=(0, 0))


def _separator(text: str) -> str:
    """The first separator that splits most rows alike. Commas come late, since they may be decimal marks."""
    sample = "\n".join(text.split("\n", 200)[:200])
    for separator in _SEPARATORS:
        rows = _split(sample, separator)
        width, n_rows = _usual_width(rows)
        # One column of decimal commas, or of labels with spaces, is split everywhere but in its header.
        one_column = (
            separator in ", "
            and rows
            and len(rows[0][1]) == 1
            and (separator == " " or all(len(cells) <= 2 and cells[-1].lstrip("-").isdigit() for _, cells in rows[1:]))
        )
        if width > 1 and 2 * n_rows >= len(rows) and not one_column:
            return separator
    return "\t"


def _without_titles(rows: list[Row]) -> list[Row]:
    """Drop the lines above the header: comments, and lines that fill too few cells to be it."""
    rows = [row for row in rows if not row[1][0].startswith("# ")] or rows
    width = _usual_width(rows)[0]
    n_used = max(sum(map(bool, cells)) for _, cells in rows if len(cells) == width)
    for index, (line, cells) in enumerate(rows[:-1]):
        n_filled = sum(map(bool, cells))
        stands_apart = rows[index + 1][0] > line + 1
        only_first = n_filled == 1 and bool(cells[0]) and n_used > 1
        if not (only_first or 2 * n_filled < n_used or (n_filled < n_used - 1 and stands_apart)):
            return rows[index:]
    return rows[-1:]


def _require_distinct(header: list[str]) -> None:
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise DataError(f"Column names repeat ({listing(repeated)}). Give each column its own name.")


def _columns(rows: list[Row], separator: str) -> dict[str, list[str]]:
    header = [name.removeprefix(_QUOTED) for name in rows[0][1]]
    body = rows[1:]
    # R's write.table gives the row names no cell in the header.
    if all(len(cells) == len(header) + 1 and cells[-1] for _, cells in body) and separator in "\t ":
        header.insert(0, "")
    n_named = max(index for index, name in enumerate(header) if name) + 1
    for line, cells in body:
        if runaway := [cell for cell in cells if "\n" in cell and cell.count(separator) >= n_named - 1]:
            raise DataError(
                f"The quote before '{runaway[0].splitlines()[0][:20]}' takes in the rows down to line {line}. "
                "Remove it, or put that cell in quotes and double the quote inside."
            )
        if len(cells) < n_named or any(cells[len(header) :]):
            raise DataError(
                f"Line {line} has {len(cells)} cells, but the header on line {rows[0][0]} has {len(header)}. "
                "Give every row one cell for each column, and put quotes around cells that hold the separator."
            )
    _require_distinct(header)
    padded = [cells + [""] * (len(header) - len(cells)) for _, cells in body]
    columns = {name or f"column {i + 1}": [cells[i] for cells in padded] for i, name in enumerate(header)}
    return {name: cells for (name, cells), given in zip(columns.items(), header, strict=True) if given or any(cells)}


def _plain_spelling(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("−", "-")


def _as_number(cell: str, mark: str) -> float | None:
    """The value of a cell if ``mark`` is the decimal mark, or None if it is then no number."""
    if cell.lower().removeprefix(_QUOTED) in _MISSING_NUMBER:
        return np.nan
    cell = _plain_spelling(cell)
    if _WITH_MARK[mark].fullmatch(cell):
        cell = re.sub("[, ']" if mark == "." else "[. ']", "", cell).replace(",", ".")
    elif mark == "," and "." in cell:
        return None
    return float(cell) if _NUMBER.fullmatch(cell) else None


def _readings(cells: list[str]) -> dict[str, dict[str, float]]:
    """For each decimal mark under which the column is all numbers, the value of each distinct cell."""
    distinct = dict.fromkeys(cells)
    readings = {}
    if any(map(_PADDED_LABEL.fullmatch, distinct)):
        return {}
    for mark in ".,":
        values = {}
        for cell in distinct:
            if (value := _as_number(cell, mark)) is None:
                break
            values[cell] = value
        else:
            readings[mark] = values
    return readings


def _chosen_mark(name: str, readings: dict[str, dict[str, float]], marks_in_use: set[str]) -> str:
    """Settle cells such as 1,234 by the columns that allow only one decimal mark."""
    if len(readings) == 1:
        return next(iter(readings))
    doubtful = [cell for cell, value in readings["."].items() if abs(value - readings[","][cell]) > 0]
    if not doubtful or ("," not in marks_in_use and (marks_in_use or "," not in "".join(doubtful))):
        return "."
    if marks_in_use == {","} and "." not in "".join(doubtful):
        return ","
    cell = doubtful[0]
    raise DataError(
        f"'{cell}' in column '{name}' could be {readings['.'][cell]:g} or {readings[','][cell]:g}. "
        "Save the table with decimal points and no thousands separators."
    )


def _missing_words(name: str, columns: dict[str, list[str]]) -> set[str]:
    """R writes NA and MATLAB NaN for a missing label. But NA is itself a label among codes such as BA and DA.

    A subject's group is the exception, since AD, HC and NA are two groups and a gap.
    """
    words = set(_MISSING_UNLESS_QUOTED) & set(columns[name])
    labels = {cell for cell in columns[name] if cell not in words and cell.lower() not in _MISSING}
    subjects = [other for other in columns if _column_key(other) in (*SUBJECT_NAMES, "id") and other != name]
    lists_subjects = any(len(set(columns[other])) == len(columns[other]) for other in subjects)
    if labels and not lists_subjects and all(re.fullmatch("[A-Z]{2}", label) for label in labels):
        words.discard("NA")
    if words:
        note(f"{listing(sorted(words))} in column '{name}' counts as missing. If it is a label, put it in quotes.")
    return words


def _typed(columns: dict[str, list[str]]) -> pd.DataFrame:
    readings = {name: _readings(cells) for name, cells in columns.items()}
    marks_in_use = {mark for each in readings.values() if len(each) == 1 for mark in each}
    typed = {}
    for name, cells in columns.items():
        if readings[name]:
            value_of = readings[name][_chosen_mark(name, readings[name], marks_in_use)]
            values = np.array([value_of[cell] for cell in cells])
            whole = all(re.fullmatch(r"[+-]?\d{1,15}", cell) for cell in value_of)
            typed[name] = pd.Series(values, dtype=np.int64 if whole else np.float64)
        elif {cell.lower() for cell in cells} - _MISSING_NUMBER <= _TRUTHS.keys():
            typed[name] = pd.Series([_TRUTHS.get(cell.lower()) for cell in cells])
        else:
            missing = _missing_words(name, columns) | {cell for cell in set(cells) if cell.lower() in _MISSING}
            typed[name] = pd.Series([None if cell in missing else cell.removeprefix(_QUOTED) for cell in cells])
    return pd.DataFrame(typed)


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame as it would be read from its own CSV file, with numbers and dates left as they are."""
    if frame.empty or frame.columns.nlevels > 1:
        raise DataError("It needs rows, and one level of column names. Give a plain table.")
    if frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame))):
        levels = [name or f"column {i + 1}" for i, name in enumerate(frame.index.names)]
        index = frame.index.set_names(levels).to_frame().drop(columns=frame.columns, errors="ignore")
        frame = pd.concat([index.reset_index(drop=True), frame.reset_index(drop=True)], axis=1)
    names = [as_name(name) for name in frame.columns]
    _require_distinct(names)
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    texts = {
        name: [unicodedata.normalize("NFC", as_name(cell)) for cell in cells]
        for name, cells in frame.items()
        if cells.dtype.kind == "O"
    }
    return pd.DataFrame(dict(frame.items()) | dict(_typed(texts).items()))


def _text_rows(path: Path) -> tuple[list[Row], str]:
    """The rows of a text file, and its separator."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise DataError("It is not text. Save it as CSV, TSV or .xlsx.")
    text = re.sub(r"\r\n?", "\n", unicodedata.normalize("NFC", text))
    for word in _MISSING_UNLESS_QUOTED:
        text = re.sub(rf'(?<!")"{word}"(?!")', _QUOTED + word, text) if f'"{word}"' in text else text
    separator = _separator(text)
    return _split(text, separator), separator


def _sheet_rows(path: Path) -> list[Row]:
    """The rows of a workbook's first sheet that holds anything."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    filled = [name for name, sheet in sheets.items() if sheet.size]
    if not filled:
        return []
    if others := filled[1:]:
        note(f"{path.name}: Only the sheet '{filled[0]}' is read, and not {listing(others)}.", warning=True)
    cells = sheets[filled[0]].map(lambda cell: unicodedata.normalize("NFC", as_name(cell)))
    cells = cells.loc[:, (cells != "").any()]
    return [(line, row) for line, row in enumerate(cells.to_numpy().tolist(), 1) if any(row)]


def read_table(source: Table | pd.DataFrame) -> pd.DataFrame:
    """Read a DataFrame, a workbook, or text with a header row, whatever its separator and decimal mark.

    Title lines and empty rows are skipped, and ``n/a`` is missing. Column names are text. A column is numeric
    when all its cells are numbers, unless one is padded like the label ``01``, and Boolean when all are true or false.
    """
    if isinstance(source, TableInMemory | pd.DataFrame):
        with about("The DataFrame"):
            return _from_frame(source.frame if isinstance(source, TableInMemory) else source)
    path = Path(source).expanduser()
    with reading_file(path, "a table"):
        rows, separator = (_sheet_rows(path), "\0") if path.suffix.lower() == ".xlsx" else _text_rows(path)
        if len(rows) < 2 or len(rows := _without_titles(rows)) < 2:
            raise DataError("It has no rows below a header. Give a header line, then one line for each row.")
        return _typed(_columns(rows, separator))


def is_percentages(column: pd.Series) -> bool:
    """Whether a column is written like ``61.4%``. It stays text until numbers are needed, as it may hold labels."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    cells = column.dropna().astype(str)
    return len(cells) > 0 and bool(cells.str.endswith("%").all())


def numbers_in(table: pd.DataFrame, name: str) -> pd.Series:
    """A column that must hold numbers, with NaN for its empty cells. ``007`` is 7, and ``61.4%`` is 0.614."""
    column = table[name]
    if is_percentages(column):
        bare = [as_name(cell).removesuffix("%").strip() for cell in column]
        hundredths = numbers_in(_typed({name: bare}), name).set_axis(column.index)
        return hundredths.map(lambda value: float(f"{value / 100:.15g}"))
    numbers = pd.to_numeric(column, errors="coerce")
    if cells := column[numbers.isna()].dropna().astype(str).tolist():
        # One odd cell leaves a whole column as text, with its decimal commas.
        odd = next((cell for cell in cells if _as_number(cell.removesuffix("%"), ",") is None), cells[0])
        raise DataError(
            f"Column '{name}' must hold numbers, but has '{odd}'. "
            "Correct that cell, or remove its row if that holds units or totals."
        )
    return numbers


def _column_key(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The column for the first of ``names`` that the table has, in any letter case and with spaces for ``_``."""
    for name in names:
        if name in table.columns:
            return name
        alike = [str(column) for column in table.columns if _column_key(column) == _column_key(name)]
        if len(alike) > 1:
            raise DataError(f"Columns {listing(alike)} could each be '{name}'. Rename all but one.")
        if alike:
            return alike[0]
    return None
