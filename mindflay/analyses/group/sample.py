"""`Sample`: labelled observations, and the design that they imply."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.data.names import is_time
from mindflay.errors import DataError, UsageError, listing

OBSERVATION, LEVEL = "subject", "level"
_RELATED = {"paired": "within", "independent": "between"}
_NEEDS = {
    "one-sample": "one result, without --contrast, --group or --covariate",
    "paired": "two results with the same subjects, or --contrast A,B",
    "within": "results with the same subjects, or --contrast A,B,C",
    "independent": "two inputs that each hold a group, or two groups from --participants and --group",
    "between": "inputs that each hold a group, or --participants and --group",
    "correlation": "--participants and --covariate",
}


def is_ordered(dim: object) -> bool:
    """Whether consecutive labels of a dimension are neighbours."""
    return is_time(dim) or str(dim).endswith(("freq", "frequency", "window"))


def flattened(array: xr.DataArray, included: NDArray[np.bool_]) -> NDArray[np.float64]:
    """(…, point) in double precision. Points that are left out become flat, so that no design counts them."""
    values = array.values.reshape(*array.shape[: array.ndim - included.ndim], -1).astype(np.float64)
    values[..., ~included.ravel()] = 0
    return values


@dataclass(frozen=True)
class Sample:
    """``data`` is (subject, …map), or (subject, level, …map) for repeated measures. Its subjects may have the
    coordinate ``covariate``, which the field of that name describes, or ``group``, whose labels ``groups`` puts
    in order. For a single recording, the subjects are its trials.

    ``null`` is (subject, permutation, …map). ``plans`` (subject[, level]) are JSON of what moves the values, and
    ``noise`` (subject[, level], …) is an SD. ``conditions`` are the data of which these are the difference.
    ``qualities`` are other variables by subject, which only pass through to the result.
    """

    data: xr.DataArray
    unit: str = "subject"
    groups: tuple[str, ...] = ()
    covariate: str = ""
    null: xr.DataArray | None = None
    plans: xr.DataArray | None = None
    noise: xr.DataArray | None = None
    conditions: xr.DataArray | None = None
    qualities: xr.Dataset = field(default_factory=xr.Dataset)
    attrs: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    history: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.data[OBSERVATION].values]

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(map(str, self.data[LEVEL].values)) if LEVEL in self.data.dims else ()

    @property
    def map_dims(self) -> list[str]:
        return [str(dim) for dim in self.data.dims if dim not in (OBSERVATION, LEVEL)]

    @property
    def template(self) -> xr.DataArray:
        """One map, for its dimensions and coordinates."""
        return self.data.isel({OBSERVATION: 0, LEVEL: 0}, drop=True, missing_dims="ignore")

    def take(self, rows: Any) -> Self:
        def taken(array: xr.DataArray | None) -> Any:
            return None if array is None else array.isel({OBSERVATION: rows})

        return replace(
            self, data=taken(self.data), null=taken(self.null), plans=taken(self.plans), noise=taken(self.noise)
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def differenced(self) -> Self:
        """Without repeated measures: the first level minus the second."""
        if not self.levels:
            return self
        if len(self.levels) > 2:
            raise UsageError(
                f"There are {len(self.levels)} conditions ({listing(self.levels)}) as well as a second factor. "
                "Choose two, whose difference is then tested."
            )
        first, second = (self.data.isel({LEVEL: i}, drop=True) for i in (0, 1))
        difference = first.copy(data=first.values.astype(float) - second.values)
        label = f"{self.data.attrs.get('long_name', self.data.name)}, {' − '.join(self.levels)}"
        attrs = {key: value for key, value in self.attrs.items() if key != "chance"}
        difference.attrs = {key: self.data.attrs[key] for key in ("units", "dependent") if key in self.data.attrs}
        return replace(
            self, data=difference.assign_attrs(long_name=label), null=None, conditions=self.data, attrs=attrs
        )

    def design(self, wanted: str | None) -> str:
        """The design that the sample implies, if ``wanted`` agrees.

        ``stored-null`` is for a single subject, and ``joint-null`` for subjects who share training data.
        """
        if self.covariate:
            implied = "correlation"
        elif self.groups:
            implied = "independent" if len(self.groups) == 2 else "between"
        elif self.levels:
            implied = "paired" if len(self.levels) == 2 else "within"
        else:
            implied = "one-sample"
        if wanted not in (None, implied, _RELATED.get(implied)):
            raise UsageError(f"--design {wanted} needs {_NEEDS[wanted]}, but these inputs imply {implied}.")
        if implied == "one-sample" and len(self.names) == 1 and self.null is not None:
            return "stored-null"
        self._require_enough(implied)
        if not self.data.attrs.get("dependent"):
            return wanted or implied
        if implied != "one-sample":
            raise DataError(
                "The subjects share training data, so their scores are not independent, and no permutation of "
                "subjects can compare them. Test each result against chance, or compare scores from models that were "
                "trained within each subject."
            )
        return "joint-null"

    def _require_enough(self, design: str) -> None:
        least = 3 if design == "correlation" else 2
        if len(self.names) < least:
            remedy = "Add subjects, or store a null for this one with `decode --permutations 1000`."
            raise DataError(
                f"A {design} test needs at least {least} {self.unit}s, but has only {listing(self.names)}. "
                + (remedy if design == "one-sample" and self.unit == "subject" else f"Add {self.unit}s.")
            )
        if design == "correlation" and not np.ptp(self.data["covariate"].values):
            raise DataError(f"The covariate is the same for all {self.unit}s. Choose another --covariate.")
        if small := [name for name in self.groups if (self.data["group"].values == name).sum() < 2]:
            raise DataError(
                f"Groups {listing(small)} have fewer than two {self.unit}s. Choose larger groups; "
                "a group of files is one folder, or one glob in quotes."
            )
