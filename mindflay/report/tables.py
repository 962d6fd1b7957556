"""The report's tables, as plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from mindflay.analyses.group.wording import extent, p_text
from mindflay.data.accounts import NUMBERED, LeftOut
from mindflay.data.names import as_name
from mindflay.errors import listing
from mindflay.viz.details import by_subject, peak_of
from mindflay.viz.labels import capitalised, number_text, place_words, with_unit

_MOST_CLUSTERS = 20
_MOST_NAMES = 30


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def _table(caption: str, columns: dict[str, Any]) -> Table:
    return Table(caption, list(columns), [list(map(number_text, row)) for row in zip(*columns.values(), strict=True)])


def _cluster_table(result: xr.Dataset) -> Table:
    shown = result.isel(cluster_id=slice(_MOST_CLUSTERS))
    columns = {
        "Cluster": shown["cluster_id"].values,
        "Corrected p": [p_text(p) for p in shown["cluster_p"].values],
        "Significant": ["yes" if p <= result.attrs["alpha"] else "no" for p in shown["cluster_p"].values],
        "Extent (descriptive)": [extent(shown, index) for index in range(shown.sizes["cluster_id"])],
    }
    for name in ("size", "mass", "peak", "effect", "true_share", "prevalence"):
        if (column := shown.get(f"cluster_{name}")) is not None:
            columns[capitalised(column.attrs["long_name"])] = column.values
    count = result.sizes["cluster_id"]
    return _table("Clusters" + f": the first {_MOST_CLUSTERS} of {count}" * (count > _MOST_CLUSTERS), columns)


def subject_noise(result: xr.Dataset) -> xr.DataArray:
    """The root mean square of ``noise`` over everything but subjects."""
    noise = by_subject(result["noise"])
    return (noise**2).mean([dim for dim in noise.dims if dim != "subject"]) ** 0.5


def _subject_table(result: xr.Dataset) -> Table:
    columns: dict[str, Any] = {"Subject": result["subject"].values}
    if "group" in result.coords:
        columns["Group"] = result["group"].values
    if "score" in result:
        name, scores = result["score"].attrs.get("long_name", "score"), result["score"].transpose("subject", ...)
        flat = scores.values.reshape(len(scores), -1)
        columns[f"Mean {name}"] = xr.DataArray(flat).mean("dim_1").values
        if flat.shape[1] > 1:
            columns[f"Peak {name}"] = xr.DataArray(flat).max("dim_1").values
            columns["Peak at"] = [place_words(result, peak_of(score)) for score in scores]
    for name, title in (("available", "Available"), ("n_trials", "Trials used")):
        if name in result and result[name].dims == ("subject", "class"):
            columns[f"{title} ({' / '.join(result['class'].values)})"] = [
                " / ".join(map(str, n)) for n in result[name].values
            ]
    for name, title in (("n_repeats", "Draws"), ("validation", "Validation"), ("penalty", "Penalty")):
        if name in result and result[name].dims == ("subject",):
            columns[title] = result[name].values
    if "noise" in result:
        columns[with_unit("Noise", result["noise"].attrs.get("units", ""))] = subject_noise(result).values
    if "explained_variance" in result and "modality" in result.dims:
        for share in result["explained_variance"].transpose(..., "subject"):
            columns[f"Explained variance, {as_name(share['modality'].item())}"] = share.values
    return _table(
        "Subjects" + ". A peak is the best of many points, so it overstates." * ("Peak at" in columns), columns
    )


def _spans(numbers: Sequence[int]) -> list[str]:
    """Whole numbers in order, with runs such as ``3–7``."""
    ordered = np.unique(numbers)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


def left_out_table(entries: Sequence[LeftOut]) -> Table:
    """One row for each entry. Subjects share a row where they lose the same things for the same reason."""
    subjects_of: dict[LeftOut, list[str]] = {}
    for entry in entries:
        subjects_of.setdefault(replace(entry, subject=""), []).append(entry.subject)
    rows = []
    for entry, subjects in subjects_of.items():
        is_numbered = entry.kind in NUMBERED and all(name.isdecimal() for name in entry.names)
        names = _spans(list(map(int, entry.names))) if is_numbered else entry.names
        count = f"{len(entry.names)} {entry.kind}" + "s" * (len(entry.names) > 1)
        whose = listing(subjects, _MOST_NAMES) if all(subjects) else "The study"
        rows.append([whose, entry.file, count, entry.reason, listing(names, _MOST_NAMES)])
    caption = "Trials and events are numbered from 0 in their file. mindflay.left_out gives the whole list."
    return Table(caption, ["Subjects", "File", "Left out", "Reason", "Which"], rows)


def tables(result: xr.Dataset) -> Iterator[Table]:
    if result.sizes.get("cluster_id") and "cluster_p" in result and result["statistic"].ndim:
        yield _cluster_table(result)
    if "subject" in result.dims and set((table := _subject_table(result)).header) - {"Subject", "Group"}:
        yield table
    if "accuracy" in result and {"rule", "window"} <= set(result["accuracy"].dims):
        accuracy, unit = by_subject(result["accuracy"]).mean("subject"), result["window"].attrs["units"]
        columns = {str(rule): accuracy.sel(rule=rule).values for rule in result["rule"].values}
        yield _table(
            "Attention: mean share of right decisions", {f"Window ({unit})": result["window"].values} | columns
        )
