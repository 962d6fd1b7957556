"""Numeric columns of the trials: a target on a line or on a circle, and confounds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mindflay.compute.arrays import Floats
from mindflay.data.epochs import Epochs
from mindflay.data.selection import column
from mindflay.errors import DataError

_LEAST_ARC = 1 / 12
"""The share of the circle that angles must span. Radians span less of any period that is given in degrees."""
_MOST_TURNS_IN_RADIANS = 4
"""Directions may run over two periods of an orientation. Degrees run over dozens of a period in radians."""


def numbers_of(epochs: Epochs, name: str, for_text: str) -> Floats:
    """A column as numbers, NaN where it is empty. ``for_text`` is the remedy if it holds words."""
    values = column(epochs, name)
    numbers = pd.to_numeric(values, errors="coerce")
    if (words := values[numbers.isna() & values.notna()]).size:
        raise DataError(f"Column '{name}' holds text such as '{words.iloc[0]}'. {for_text}")
    return np.asarray(numbers.astype(np.float64))


@dataclass(frozen=True)
class Target:
    """A column to predict. With a ``period`` its values are angles, which come round after that much."""

    column: str
    period: float | None = None

    def read(self, epochs: Epochs) -> Floats:
        """Each trial's value, NaN if it has none. Angles become radians from 0 to 2π."""
        values = numbers_of(epochs, self.column, "Use --label for classes.")
        known = values[~np.isnan(values)]
        if len(np.unique(known)) < 2 or np.isinf(known).any():
            raise DataError(
                f"Column '{self.column}' is constant or infinite. Choose another --target, or narrow --where."
            )
        if self.period is None:
            return values
        self._require_fitting_period(known, self.period)
        return np.asarray(values % self.period * (2 * np.pi / self.period))

    def _require_fitting_period(self, values: Floats, period: float) -> None:
        span = np.ptp(values)
        runs = f"'{self.column}' runs from {values.min():.3g} to {values.max():.3g}"
        if span < _LEAST_ARC * period:
            raise DataError(
                f"{runs}, a small part of the period {period:g}. If these are radians, give --circular 6.28319 for "
                "directions or 3.14159 for orientations. If they number N equal steps, give --circular N. A narrow "
                "range of angles is decoded without --circular."
            )
        in_radians = np.isclose(period, [np.pi, 2 * np.pi], rtol=0.01).any()
        if in_radians and span > _MOST_TURNS_IN_RADIANS * period:
            raise DataError(
                f"{runs}, many times the period {period:g}. If these are degrees, give --circular 360 for directions "
                "or 180 for orientations."
            )
        if np.allclose(np.exp(2j * np.pi * (values - values[0]) / period), 1):
            raise DataError(f"{runs}, in whole periods of {period:g}, so all are one angle. Give a longer period.")


def on_the_circle(angles: Floats) -> Floats:
    """(…, trial, 2) cosines and sines of (…, trial) radians."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def confounds_of(epochs: Epochs, names: tuple[str, ...]) -> Floats:
    """(trial, confound) values, NaN where one is missing."""
    remedy = "--confounds takes numbers. For categories, give `floor --balance COLUMN`."
    confounds = np.empty((len(epochs), len(names)))
    for index, name in enumerate(names):
        confounds[:, index] = numbers_of(epochs, name, remedy)
        if np.isinf(confounds[:, index]).any() or np.isnan(confounds[:, index]).all():
            raise DataError(f"The confound '{name}' is empty or infinite. Correct it, or narrow --where.")
    return confounds
