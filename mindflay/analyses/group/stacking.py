"""The tests of a formula's terms as one result, along the dimension ``term``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.sample import LEVEL
from mindflay.analyses.group.wording import model_procedure
from mindflay.data.description import axis_attributes

TERM = "term"
_ID = "cluster_id"
_NAMED_BY_TERM = {"statistic": "t or F", "effect": "effect", "effect_size": "effect size", "mean": "mean"}
"""Variables whose ``long_name`` differs from term to term, and the one that they share."""


def _texts(values: Sequence[Any]) -> tuple[str, Any]:
    return TERM, np.array(values, dtype=object)


def _maps(results: Sequence[xr.Dataset], first_ids: Sequence[int], renumbered: Any) -> xr.Dataset:
    """All maps. A term with fewer levels, or without a variable, is padded with NaN."""
    parts = []
    for result, first_id in zip(results, first_ids, strict=True):
        part = result.drop_dims(_ID).drop_vars(["tested", "included"], errors="ignore")
        part = part.drop_dims("subject", errors="ignore")
        own = part["cluster"].values
        part["cluster"] = part["cluster"].copy(data=np.where(own > 0, renumbered[own + first_id], 0).astype(np.int32))
        parts.append(part.assign_coords({LEVEL: np.arange(part.sizes[LEVEL])}))
    maps = xr.concat(parts, TERM, data_vars="all", coords="minimal", compat="override", join="outer")
    for name, variable in maps.data_vars.items():
        own_attrs = [part[name].attrs for part in parts if name in part]
        variable.attrs = {key: item for key, item in own_attrs[0].items() if key != "actual_range"}
        if len({attrs.get("long_name") for attrs in own_attrs}) > 1:
            variable.attrs["long_name"] = _NAMED_BY_TERM.get(str(name), name)
        if len({attrs.get("chance") for attrs in own_attrs}) > 1:
            variable.attrs.pop("chance", None)
    return maps


def along_terms(results: Sequence[xr.Dataset], correction: Correction) -> xr.Dataset:
    """Clusters are numbered through all terms, by rising p. What differs between terms becomes a variable."""
    names = [result.attrs[TERM] for result in results]
    counts = [result.sizes[_ID] for result in results]
    columns = [name for name, variable in results[0].data_vars.items() if _ID in variable.dims]
    table = xr.concat([result[columns].reset_coords(drop=True) for result in results], _ID)
    table["cluster_term"] = _ID, np.repeat(np.array(names, dtype=object), counts), {"long_name": TERM}
    order = np.argsort(table["cluster_p"].values, kind="stable")
    table = table.isel({_ID: order}).assign_coords({_ID: np.arange(1, len(order) + 1)})
    if "cluster_effect" in table:
        table["cluster_effect"].attrs["long_name"] = "Effect size"
    maps = _maps(results, np.cumsum([0, *counts[:-1]]).tolist(), np.append(0, np.argsort(order) + 1))

    level_names = np.full((len(results), maps.sizes[LEVEL]), "", dtype=object)
    for row, result in zip(level_names, results, strict=True):
        row[: result.sizes[LEVEL]] = result[LEVEL].values
    described: dict[str, Any] = {
        "included": results[0]["included"].variable,
        "level_name": ((TERM, LEVEL), level_names),
        "sentence": _texts([result.attrs["finding"] for result in results]),
        "design": _texts([result.attrs["design"] for result in results]),
        "tail": _texts([result.attrs["tail"] for result in results]),
        "chance": (TERM, [result.attrs.get("chance", np.nan) for result in results]),
    }
    sources = {"statistic": "statistic", "effect": "effect", "mean": "mean", "effect_size": "cluster_effect"}
    for name, source in sources.items():
        if source in results[0]:
            described[f"{name}_name"] = _texts([result[source].attrs["long_name"] for result in results])
    if "threshold" in results[0].attrs:
        described["threshold"] = TERM, [result.attrs["threshold"] for result in results]

    coarsest = max(results, key=lambda result: result.attrs["smallest_p"])
    attrs = {key: item for key, item in coarsest.attrs.items() if key not in (TERM, "adjusted_for")}
    if len(results) > 1:
        attrs = {key: item for key, item in attrs.items() if key not in ("threshold", "chance", "variances")}
        attrs |= {"design": "factorial", "tail": " or ".join(dict.fromkeys(described["tail"][1]))}
        if any("variances" in result.attrs for result in results):
            attrs["variances"] = "separate"
    stacked = maps.assign(table.data_vars).assign(described)
    stacked = stacked.assign_coords({TERM: (*_texts(names), axis_attributes("panel"))})
    stacked.attrs = attrs
    findings = [result.attrs["finding"] for result in results]
    return stacked.assign_attrs(sentence=" ".join([model_procedure(stacked, correction), *findings]))
