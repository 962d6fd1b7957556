"""The onsets of words or phones, from a table or a Praat TextGrid."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mindflay.compute.arrays import Floats
from mindflay.data.names import as_name
from mindflay.errors import DataError, about, listing
from mindflay.io.safety import reading_file
from mindflay.io.tables.reading import find_column, numbers_in, read_table

TEXTGRID = ".textgrid"
SUFFIXES = (TEXTGRID, ".tsv", ".csv", ".txt", ".xlsx")

_ONSET_NAMES = ("onset", "word_onset", "onset_time", "start", "start_time", "begin", "xmin", "tmin", "time")
_TEXT_NAMES = ("word", "text", "label", "token", "phone", "phoneme")
_NO_FEATURE = re.compile(
    r"(word[ _-]?)?(onset|offset|start|begin|end|stop|duration)([ _-]?time)?|[xt](min|max)|time|sample"
    r"|(.*[ _-])?(index|idx|id|number|nr)|trial|run|story|sentence|column \d+|unnamed.*",
    re.IGNORECASE,
)
"""Columns that place or count the words."""
_PAUSE = re.compile(r"|sil|sp|h#|pau|<(sil|eps|p:?|/?s)>|\{(sl|br|ns)\}|#", re.IGNORECASE)
"""What forced aligners call the time between words."""


@dataclass(frozen=True)
class Impulses:
    """``onsets`` in seconds and their ``heights``, NaN where there is none. ``is_default`` says whether the feature
    is used without being named."""

    onsets: Floats
    heights: Floats
    is_default: bool = True


def _from_textgrid(path: Path) -> dict[str, Impulses]:
    from praatio import textgrid

    with reading_file(path, "a TextGrid"):
        grid = textgrid.openTextgrid(
            str(path), includeEmptyIntervals=False, reportingMode="silence", duplicateNamesMode="rename"
        )
    word_tiers = [name for name in grid.tierNames if re.search("word|^ort-", name, re.IGNORECASE)]
    tiers = {}
    for tier in grid.tiers:
        onsets = np.array([entry[0] for entry in tier.entries if not _PAUSE.fullmatch(entry.label.strip())], float)
        tiers[tier.name] = Impulses(onsets, np.ones(len(onsets)), tier.name in word_tiers or not word_tiers)
    return tiers


def _from_table(table: pd.DataFrame) -> dict[str, Impulses]:
    when = find_column(table, *_ONSET_NAMES)
    if when is None:
        raise DataError(f"It has no column onset, only {listing(table.columns)}. Add one, in seconds.")
    text = find_column(table, *_TEXT_NAMES)
    if text:
        # A table lists only what was said, so an empty cell is a word that reads as missing, such as "n/a".
        names = table[text].map(as_name)
        table = table[(names == "") | ~names.map(lambda name: bool(_PAUSE.fullmatch(name)))]
    onsets = numbers_in(table, when).to_numpy(float)
    if n_missing := np.count_nonzero(~np.isfinite(onsets)):
        raise DataError(f"{n_missing} of its rows have no {when}. Fill them in, or remove those rows.")
    features = {"words": Impulses(onsets, np.ones(len(onsets)))}
    for name in table.columns.difference([when, text or when, "words"], sort=False):
        if pd.api.types.infer_dtype(table[name]) in ("integer", "floating", "boolean"):
            heights = table[name].astype(float).to_numpy()
            if np.isinf(heights).any():
                raise DataError(f"Column '{name}' has an infinite value. Correct it, or leave its cell empty.")
            features[name] = Impulses(onsets, heights, not _NO_FEATURE.fullmatch(name))
    return features


def read_words(path: Path) -> dict[str, Impulses]:
    """A TextGrid's tiers by name; or a table's rows as ``words``, and each numeric column. Pauses are left out."""
    if path.suffix.lower() == TEXTGRID:
        return _from_textgrid(path)
    with about(path):
        return _from_table(read_table(path))
