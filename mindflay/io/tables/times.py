"""Find the times of a table of scores, in its header or in a column."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mindflay.data.time_units import PER_SECOND, look_like_milliseconds
from mindflay.errors import DataError, listing

SAMPLES = "samples"
Coordinate = tuple[str, Any, dict[str, str]]

_UNIT = r"(?P<unit>ms|msecs?|milliseconds?|s|secs?|seconds?|samples?|index|idx)"
_TIME_WORD = r"(?P<word>time|lag|latency|t)(?:s|[ _]?points?)??"
_ROLE = r"(?:(?P<role>train|test)(?:ing)?[ _.-]?)?"
_TIME_COLUMN = re.compile(rf"{_ROLE}{_TIME_WORD}[ _.(\[/]*(?:in[ _])?{_UNIT}?[)\].]?", re.IGNORECASE)
_UNIT_COLUMN = re.compile(r"ms|msec|milliseconds|sec|seconds|samples?", re.IGNORECASE)
_NUMBERED_NAME = re.compile(r"(?P<head>\D*?)(?P<number>\d+(?:[.,_]\d+)?(?:e[-+]?\d+)?)(?P<tail>\D*)", re.IGNORECASE)
_UNIT_TAIL = re.compile(rf"[ _.(\[]*{_UNIT}(?![a-z])\D*", re.IGNORECASE)
_MINUS = r"(?:[-−–._]|m|n|neg_?|minus_?)"
"""R and MATLAB turn the minus of a column's name into a dot or an underscore, and people spell it out."""
_TIME_HEAD = re.compile(rf"(?:x|(?:.*[ _.])?{_TIME_WORD})?[-−–+ _.=]*", re.IGNORECASE)
_SCORE_HEAD = re.compile(r"(?:v|var|tp|sample|acc|accuracy|auc|score)[-−–+ _.]*", re.IGNORECASE)


def _unit(word: str | None) -> str | None:
    if not word:
        return None
    if word.lower() not in PER_SECOND:
        return SAMPLES
    return "s" if PER_SECOND[word.lower()] == 1 else "ms"


@dataclass(frozen=True)
class TimeColumn:
    """What a column's name says: its dimension, and its unit if it states one."""

    dim: str = "time"
    unit: str | None = None


def time_column(name: str) -> TimeColumn | None:
    """For a name such as ``Time (ms)`` or ``train_time``; None for any other."""
    if _UNIT_COLUMN.fullmatch(name):
        return TimeColumn(unit=_unit(name))
    if not (match := _TIME_COLUMN.fullmatch(name)):
        return None
    dim = f"{match['role'].lower()}_time" if match["role"] else "time"
    return TimeColumn("lag" if match["word"].lower() == "lag" else dim, _unit(match["unit"]))


def is_counter(values: ArrayLike) -> bool:
    """Whether these are 0, 1, 2, … or 1, 2, 3, …, as programs number rows and columns."""
    numbers = np.asarray(values)
    return numbers.dtype.kind in "iuf" and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def rises_evenly(column: pd.Series) -> bool:
    """Whether a column is a straight line, as times are and scores are not. Times may have been rounded."""
    values = column.to_numpy()
    if values.dtype.kind not in "iuf" or len(values) < 3 or not np.isfinite(values).all():
        return False
    step = (values[-1] - values[0]) / (len(values) - 1)
    deviation = np.abs(values - np.linspace(values[0], values[-1], len(values))).max()
    tolerance = 0.3 if len(values) >= 8 else 1e-6  # A few scores can come near a line by chance.
    return bool(deviation < tolerance * step)


def time_coordinate(dim: str, values: ArrayLike, unit: str | None) -> Coordinate:
    """Times in seconds, or numbers of samples. Where the table states no unit, ``read_as`` records the assumed one."""
    times = np.asarray(values, dtype=float)
    if not np.isfinite(times).all():
        raise DataError(f"A {dim} is infinite. Correct that cell.")
    if unit == SAMPLES:  # --time-unit may still say that they are times.
        return dim, times, {"units": SAMPLES, "read_as": "s"}
    assumed = "ms" if look_like_milliseconds(times) else "s"
    in_seconds = times / PER_SECOND[unit or assumed]
    return dim, in_seconds, {"units": "s"} | ({} if unit else {"read_as": assumed})


@dataclass(frozen=True)
class TimeHeader:
    """Columns that are named after times: the time of each, and the unit if their names give it."""

    times: dict[str, float]
    unit: str | None


def _family(columns: list[str]) -> list[re.Match[str]]:
    """The largest set of names that differ only in a number and its sign."""
    families = defaultdict(list)
    for match in filter(None, map(_NUMBERED_NAME.fullmatch, columns)):
        stem = re.sub(rf"(?:{_MINUS}|[+ ])+$", "", match["head"].lower())
        families[stem, match["tail"].strip().lower()].append(match)
    return max(families.values(), key=len, default=[])


def _signed_times(family: list[re.Match[str]]) -> list[float]:
    """A mark before the number is a minus where other names lack it, or where the numbers then rise."""
    heads = [match["head"].lower().removesuffix("+") for match in family]
    sizes = np.array([float(re.sub("[,_]", ".", match["number"])) for match in family])
    if all(re.fullmatch(r"[-−–]?[.,]?", head) for head in heads):
        spelled = [re.sub("[−–]", "-", match["head"] + match["number"]).replace(",", ".") for match in family]
        return [float(text.replace("_", ".")) for text in spelled]
    shortest = min(heads, key=len)
    negative = np.array([head != shortest for head in heads])
    if not negative.any() and re.search(rf"{_MINUS}$", shortest) and (np.diff(sizes) < 0).all():
        negative[:] = True
    times = np.where(negative, -sizes, sizes)
    has_plain_signs = all(head.endswith(("-", "−", "–")) for head in np.array(heads)[negative])
    if not has_plain_signs and not (np.diff(times) > 0).all():
        names = listing((match.string for match in family), 4)
        raise DataError(f"The signs of the times in {names} are unclear. Name these columns -100, 0, 100 and so on.")
    return list(map(float, times))


def _require_plain_numbers(family: list[re.Match[str]]) -> None:
    """Among whole milliseconds, 1,200 may well be 1200."""
    whole = [int(match["number"]) for match in family if match["number"].isdecimal()]
    marked = [match["number"] for match in family if not match["number"].isdecimal()]
    all_like_thousands = all(re.fullmatch(r"[1-9]\d?[.,]\d{3}", number) for number in marked)
    if marked and all_like_thousands and look_like_milliseconds(whole):
        raise DataError(f"The time '{marked[0]}' could be read in two ways. Write it without a thousands separator.")


def time_header(columns: list[str], has_subjects: bool) -> TimeHeader | None:
    """Read names such as ``-100``, ``X.100`` or ``acc_100ms``, but not ``S1`` or ``cond2``.

    Names such as ``V1`` could be subjects, and are times only if the table ``has_subjects`` in a column.
    """
    if len(family := _family(columns)) < 2:
        return None
    head = min((match["head"] for match in family), key=len)
    tail = family[0]["tail"]
    stated = _UNIT_TAIL.fullmatch(tail)
    says_time = _TIME_HEAD.fullmatch(head) or (has_subjects and _SCORE_HEAD.fullmatch(head))
    if not (stated or (says_time and not tail.strip(" ."))):
        return None
    _require_plain_numbers(family)
    times = _signed_times(family)
    unstated = SAMPLES if is_counter(times) else None
    unit = _unit(stated["unit"]) if stated else unstated
    return TimeHeader({match.string: time for match, time in zip(family, times, strict=True)}, unit)
