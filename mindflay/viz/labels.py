"""Names, numbers and places as the words of figures and tables."""

from collections.abc import Iterable
from textwrap import fill
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.analyses.group.sample import is_ordered
from mindflay.data.names import as_name, is_time

_COUNTED = ("iteration", "n_components", "candidate", "window_end", "frame")
_AXIS_NAMES = {
    "train_time": "Training time",
    "test_time": "Test time",
    "lag": "Lag",
    "n_components": "Components",
    "candidate": "Penalty",
    "window_end": "Time in the trial",
}
_ROLES = {"train_time": "trained at ", "test_time": "tested at ", "lag": "lag "}


def is_axis(dim: object) -> bool:
    """Whether a dimension is drawn along an axis, and not as separate lines or panels."""
    return is_ordered(dim) or dim in _COUNTED


def capitalised(text: str) -> str:
    """With a first capital, unless it starts with a symbol such as t or d′."""
    return text[:1].upper() + text[1:] if text[1:2].isalpha() else text


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit not in ("", "1") else name


def axis_of(coordinate: xr.DataArray) -> tuple[NDArray[np.float64], str, str]:
    """The values as shown, the axis's name, and its unit. Latencies are milliseconds."""
    dim, unit, values = str(coordinate.name), str(coordinate.attrs.get("units", "")), coordinate.values.astype(float)
    if unit == "s" and is_time(dim) and np.abs(values).max() < 10:
        values, unit = values * 1000, "ms"
    return values, _AXIS_NAMES.get(dim) or capitalised(str(coordinate.attrs.get("long_name", dim))), unit


def moment(coordinate: xr.DataArray, *indices: Any) -> str:
    """One point of an axis, or the span between two, in words."""
    values, _, unit = axis_of(coordinate)
    numbers = [f"{values[i]:z.0f}" if unit == "ms" else f"{values[i]:z.4g}" for i in indices]
    return f"{' to '.join(dict.fromkeys(numbers))} {unit}".strip().replace("-", "−")


def joined(*words: str) -> str:
    return ", ".join(word for word in words if word)


def counted(n: int, noun: str) -> str:
    return f"{n} {noun}{'s' * (n != 1)}"


def number_text(value: Any) -> str:
    """Three significant digits, or all those before the point."""
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return "–"
    return f"{value:z,.0f}" if abs(float(value)) >= 99.95 else f"{value:z#.3g}"


def range_words(values: xr.DataArray) -> str:
    low, high = values.min().item(), values.max().item()
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def wrapped(text: object, width: int = 36) -> str:
    """A name as lines short enough for a title or a legend."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return fill(printable, width, max_lines=3, placeholder="…")


def stacked(*texts: str, width: int) -> str:
    """Each of ``texts`` on lines of its own."""
    return "\n".join(wrapped(text, width) for text in texts if text)


def point_words(points: Iterable[xr.DataArray]) -> str:
    """Single labels of coordinates, such as "sub-01, trained at 320 ms"."""

    def words(point: xr.DataArray) -> str:
        if is_ordered(point.name):
            return _ROLES.get(str(point.name), "") + moment(point.expand_dims("point"), 0)
        return f"{point.name} " * (point.dtype.kind in "iuf") + as_name(point.values[()])

    return joined(*map(words, points))


def place_words(result: xr.Dataset, place: dict[str, int]) -> str:
    """`point_words` of an index along each dimension that offers a choice."""
    return point_words(result[dim][index] for dim, index in place.items() if result.sizes[dim] > 1)
