"""`Measure`: any variable of any result, in the one shape that the figures draw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import xarray as xr

from mindflay.analyses.group.sample import LEVEL
from mindflay.data.channels import BRAIN_TYPES, Channels
from mindflay.data.description import chance_of, is_score
from mindflay.data.names import as_name
from mindflay.viz.labels import capitalised, counted, is_axis, joined, point_words, with_unit

_CHANNEL_FACTS = ("_type", "_unit", "_x", "_y", "_z")


@dataclass(frozen=True)
class Measure:
    """``data`` holds ``mean`` (level, …map), and where they are known ``sem``, ``n`` and ``each`` (subject, …).

    A test adds ``significant``, ``cluster``, ``p_value`` and ``effect`` (…map). A stored null adds its 95% range,
    ``null_low`` and ``null_high``. Levels are the conditions or groups that are compared. ``baseline`` is chance
    for a score, zero for a signed value, and None for a magnitude. ``place`` says where the values were taken, such
    as a channel or a time, on a line of its own.
    """

    data: xr.Dataset
    quantity: str
    unit: str = ""
    label: str = ""
    baseline: float | None = None
    is_score: bool = False
    observations: str = ""
    significance: str = ""
    place: str = ""

    @property
    def dims(self) -> list[str]:
        return [str(dim) for dim in self.data["mean"].dims if dim != LEVEL]

    @property
    def axes(self) -> list[str]:
        return [dim for dim in self.dims if is_axis(dim)]

    @property
    def levels(self) -> list[str]:
        return [as_name(level) for level in self.data[LEVEL].values]

    @property
    def value_label(self) -> str:
        return with_unit(capitalised(self.quantity), self.unit)

    def cut(self, words: str = "", /, **indices: Any) -> Self:
        """A part of the map, with ``words`` added to its label."""
        return replace(self, data=self.data.isel(indices), label=joined(self.label, words))

    def placed(self, words: str = "") -> Self:
        """For a panel of its own, where the label, followed by ``words``, moves from the legend to the axis."""
        return replace(self, place=joined(self.label, words), label="")

    def as_effect(self) -> Self:
        """What a test's significance is about, where that is not the mean itself."""
        effect = self.data["effect"]
        data = self.data.drop_dims(LEVEL).drop_vars("each", errors="ignore")
        data["mean"] = effect.expand_dims({LEVEL: [""]})
        baseline = 0.0 if len(self.levels) <= 2 else None  # Among more levels the effect is a range.
        return replace(self, data=data, quantity=effect.attrs["long_name"], baseline=baseline, is_score=False)

    def maps(self) -> list[Self]:
        """Measures of one level each, for figures that have no room for several."""
        if len(self.levels) == 1:
            return [self]
        if "effect" in self.data:
            return [self.as_effect()]
        return [self.cut(name, level=[index]) for index, name in enumerate(self.levels)]


def _summarised(values: xr.DataArray) -> xr.Dataset:
    """The mean over subjects, or over those of each group that a test compared."""
    values = values.astype(float)
    if "subject" not in values.dims:
        return xr.Dataset({"mean": values})
    members = values
    if "group" in values.coords and LEVEL not in values.dims:
        groups = xr.DataArray(names := np.array([*dict.fromkeys(values["group"].values)]), {LEVEL: names})
        members = values.where(values["group"] == groups)
    n = members.count("subject")
    mean = members.sum("subject") / n.where(n > 0)
    sem = np.sqrt(((members - mean) ** 2).sum("subject") / (n * (n - 1)).where(n > 1))
    return xr.Dataset({"mean": mean, "sem": sem, "n": n, "each": values})


def _tested_observations(result: xr.Dataset) -> str:
    noun, total = result.attrs["observation"], int(result.attrs["n_observations"])
    if result.attrs["design"] not in ("independent", "between"):
        return counted(total, noun)
    if "group" not in result.coords or LEVEL not in result.dims:
        return f"{counted(total, noun)} in all"
    sizes = (result["group"] == result[LEVEL]).sum("subject").values
    return f"{' and '.join(map(str, sizes))} {noun}s"


def _of_test(result: xr.Dataset, name: str, label: str) -> Measure:
    attrs, values = result.attrs, result[name]
    is_data = name in ("mean", "tested")
    if is_data and "tested" in result and "subject" not in result["tested"].dims:  # --pick chose one subject.
        return measure_of(result[["tested"]], "tested", label)
    shown = result[["mean", "sem", "effect"]] if is_data else _summarised(values)
    if is_data and "tested" in result:
        shown["each"] = result["tested"]
    if is_data and attrs["n_observations"] == 1:
        shown = shown.drop_vars("sem")
    elif is_data and "each" in shown and "group" in shown.coords:
        shown["n"] = (shown["each"].notnull() & (shown["group"] == shown[LEVEL])).sum("subject")
    elif is_data and "each" in shown:
        shown["n"] = shown["each"].count("subject")
    elif is_data and attrs["design"] not in ("independent", "between"):
        shown["n"] = attrs["n_observations"]
    if is_data or set(result["p_value"].dims) == set(values.dims):
        shown = shown.assign(result[["p_value", "cluster"]]).assign(significant=result["p_value"] <= attrs["alpha"])
    chance = chance_of(values)
    measure = Measure(
        _with_level(shown),
        str(values.attrs.get("long_name", name)),
        str(values.attrs.get("units", "")),
        label,
        _baseline(values, chance),
        chance is not None and is_score(values.attrs),
        _tested_observations(result),
        f"p ≤ {attrs['alpha']:g}, {'FDR-adjusted' if attrs['method'] == 'fdr' else 'corrected'}",
    )
    return measure.as_effect() if is_data and attrs["design"] == "correlation" else measure


def _baseline(values: xr.DataArray, chance: float | None) -> float | None:
    return float(chance) if chance is not None else 0.0 if (values < 0).any() else None


def _with_level(data: xr.Dataset) -> xr.Dataset:
    """Conditions become the levels; without any there is one unnamed level."""
    if LEVEL in data.dims:
        return data
    if "condition" in data.dims:
        return data.rename(condition=LEVEL)
    data = data.drop_vars(LEVEL, errors="ignore")
    return data.assign({name: data[name].expand_dims({LEVEL: [""]}) for name in ("mean", "sem") if name in data})


def measure_of(result: xr.Dataset, name: str, label: str = "") -> Measure:
    """The mean over subjects of one variable, or what a test carried along."""
    if "p_value" in result and "design" in result.attrs:
        return _of_test(result, name, label)
    values = result[name]
    shown = _summarised(values)
    chance = chance_of(values)
    if chance is not None and values.attrs.get("null") in result.data_vars and "permutation" in result.dims:
        null = result[values.attrs["null"]].mean([dim for dim in ("subject",) if dim in values.dims], skipna=False)
        null = null.dropna("permutation", how="all")
        low, high = np.quantile(null.transpose("permutation", ...).values, [0.025, 0.975], axis=0)
        shown["null_low"], shown["null_high"] = (shown["mean"].copy(data=edge) for edge in (low, high))
    return Measure(
        _with_level(shown),
        str(values.attrs.get("long_name", name)),
        str(values.attrs.get("units", "")),
        label,
        _baseline(values, chance),
        chance is not None and is_score(values.attrs),
        counted(values.sizes.get("subject", 1), "subject"),
    )


def _with_channel_dim(measure: Measure) -> Measure:
    """Call the dimension of sensors ``channel``, as a TRF's ``input`` or ``output`` is not."""
    data = measure.data
    for dim in [] if "channel" in measure.dims else measure.dims:
        if f"{dim}_type" in data.coords and BRAIN_TYPES.issuperset(data[f"{dim}_type"].values):
            names = {dim + fact: "channel" + fact for fact in ("", *_CHANNEL_FACTS) if dim + fact in data.coords}
            return replace(measure, data=data.drop_vars(names.values(), errors="ignore").rename(names))
    return measure


def _in_customary_unit(measure: Measure, channel_unit: str) -> Measure:
    """Volts as µV, teslas as fT, and so on; also for their inverses."""
    unit = measure.unit.removeprefix("see ").replace("channel_unit", channel_unit)
    inverse = unit.startswith("1/")
    base = unit.removeprefix("1/").strip("()")
    (shown,), (factor,) = Channels.named(1, units=[base]).customary()
    scaled = {
        name: measure.data[name] * factor ** (-1 if inverse else 1)
        for name in ("mean", "sem", "each", "effect")
        if name in measure.data and factor != 1
    }
    data = measure.data.assign({name: v.assign_attrs(measure.data[name].attrs) for name, v in scaled.items()})
    if inverse and shown:
        shown = f"1/({shown})" if "/" in shown else f"1/{shown}"
    # Values at sensors whose unit is unknown are in the file's own, arbitrary units.
    is_arbitrary = not (shown or measure.is_score) and "channel" in measure.dims
    return replace(measure, data=data, unit="a.u." if is_arbitrary else shown)


def by_channel_type(measure: Measure) -> Iterator[Measure]:
    """Types share no scale, so each is drawn alone, in its customary unit, without channels that nobody has."""
    measure = _with_channel_dim(measure)
    if "channel" not in measure.dims:
        units = [str(c.item()) for name, c in measure.data.coords.items() if str(name).endswith("_unit") and not c.dims]
        yield _in_customary_unit(measure, units[0] if units else "")
        return
    channels, mean = Channels.from_coords(measure.data), measure.data["mean"]
    present = mean.notnull().any([dim for dim in mean.dims if dim != "channel"]).values
    kinds = dict.fromkeys(kind for kind, has in zip(channels.types, present, strict=True) if has)
    for kind in kinds:
        rows = np.flatnonzero((np.array(channels.types) == kind) & present)
        part = measure.cut(kind.upper() if len(kinds) > 1 else "", channel=rows)
        yield _in_customary_unit(part, channels.units[rows[0]])


def simple_parts(measure: Measure) -> Iterator[Measure]:
    """Split a measure until each part has only channels and one axis, or up to two axes."""
    if measure.data["mean"].isnull().all():
        return
    for typed in by_channel_type(measure):
        sizes = typed.data.sizes
        part = typed.cut(**{dim: 0 for dim in typed.dims if sizes[dim] == 1 and dim not in ("channel", "contrast")})
        if sizes.get("channel") == 1 and "channel" in part.dims:
            part = part.cut(str(part.data["channel"].item()), channel=0)
        for dim in part.axes[2 - ("channel" in part.dims) :]:
            part = part.cut(point_words([part.data[dim][sizes[dim] // 2]]), **{dim: sizes[dim] // 2})
        labelled = [dim for dim in part.dims if dim != "channel" and not is_axis(dim)]
        for place in product(*(range(sizes[dim]) for dim in labelled)):
            indices = dict(zip(labelled, place, strict=True))
            yield part.cut(point_words(part.data[dim][index] for dim, index in indices.items()), **indices)
