"""Draw each curve once: results that come with their own tests, or with the test of their difference, become one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.viz.measures import LEVEL, Measure


def _have_equal_values(first: xr.DataArray, second: xr.DataArray) -> bool:
    if dict(first.sizes) != dict(second.sizes):
        return False
    # A test may have kept its data in single precision.
    tolerance = 1e-6 * float(abs(first).max())
    return bool(np.allclose(first, second.transpose(*first.dims), rtol=0, atol=tolerance, equal_nan=True))


def _repeated_level(test: Measure, other: Measure) -> int | None:
    """The level of ``test`` that ``other`` would draw a second time."""
    if "significant" not in test.data or len(other.levels) > 1:
        return None
    if len(test.levels) == 1 and "significant" in other.data:
        return None  # Two tests of one curve may well disagree.
    curve = other.data["mean"].isel({LEVEL: 0})
    for index in range(len(test.levels)):
        if _have_equal_values(test.data["mean"].isel({LEVEL: index}), curve):
            return index
    return None


def _absorbing(test: Measure, index: int, other: Measure) -> Measure:
    """The test under the name of the result that it repeats, and with that result's own test against chance."""
    sentence = "\n".join(filter(None, [other.sentence, test.sentence]))
    if len(test.levels) == 1:
        return replace(test, label=other.label, sentence=sentence)
    names = test.levels
    names[index] = other.label or names[index]
    data = with_level_names(test, names).data
    if "significant" in other.data:
        known = data.get("level_significant", xr.zeros_like(data["mean"], dtype=bool))
        marks = known.transpose(LEVEL, *other.dims).copy()
        marks.values[index] = other.data["significant"].transpose(*other.dims).values
        data = data.assign(level_significant=marks)
    significance = " or ".join(dict.fromkeys(filter(None, [test.significance, other.significance])))
    return replace(test, data=data, label="", sentence=sentence, significance=significance)


def with_level_names(measure: Measure, names: Sequence[str]) -> Measure:
    """Rename the levels, and with them the subjects' groups and the effect."""
    new_names = dict(zip(measure.levels, names, strict=True))
    data = measure.data.assign_coords({LEVEL: np.array(names, dtype=object)})
    if "group" in data.coords and data["group"].dims == ("subject",):
        groups = [new_names.get(str(group), group) for group in data["group"].values]
        data = data.assign_coords(group=("subject", np.array(groups, dtype=object)))
    if "effect" in data and data["effect"].attrs.get("long_name") == " − ".join(measure.levels):
        data["effect"] = data["effect"].assign_attrs(long_name=" − ".join(names))
    return replace(measure, data=data)


def without_repeats(parts: Sequence[Measure], *, into_comparisons: bool) -> list[Measure]:
    """Merge each measure into the test that holds the same values.

    Only panels that draw every level can merge ``into_comparisons``: a map shows just the difference.
    """
    kept = dict(enumerate(parts))
    for number in sorted(kept, key=lambda number: len(parts[number].levels)):
        if number not in kept or (len(kept[number].levels) > 1 and not into_comparisons):
            continue
        for other in [other for other in kept if other != number]:
            if (index := _repeated_level(kept[number], kept[other])) is not None:
                kept[number] = _absorbing(kept[number], index, kept.pop(other))
    return list(kept.values())
