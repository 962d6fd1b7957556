"""The report's tables and confound checks, as plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from mindflay.errors import listing
from mindflay.names import as_name
from mindflay.results import WARNING_PREFIX, lines
from mindflay.stats.wording import extent, p_text
from mindflay.viz.details import by_subject, peak_of, place_words
from mindflay.viz.measures import capitalised, with_unit
from mindflay.viz.methods import range_words

_MOST_CLUSTERS = 20
_NOISY = 2.0
"""A subject stands out from this many times the median noise."""


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Check:
    """``verdict`` is ok, caution, or note where there is nothing to judge."""

    topic: str
    verdict: str
    finding: str


def _cell(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return "–"
    return f"{value:z,.0f}" if abs(float(value)) >= 99.95 else f"{value:z#.3g}"


def _table(caption: str, columns: dict[str, Any]) -> Table:
    return Table(caption, list(columns), [list(map(_cell, row)) for row in zip(*columns.values(), strict=True)])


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


def _subject_noise(result: xr.Dataset) -> xr.DataArray:
    noise = by_subject(result["noise"])
    return (noise**2).mean([dim for dim in noise.dims if dim != "subject"]) ** 0.5


def _subject_table(result: xr.Dataset) -> Table:
    columns: dict[str, Any] = {"Subject": result["subject"].values}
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
        columns[with_unit("Noise", result["noise"].attrs.get("units", ""))] = _subject_noise(result).values
    if "explained_variance" in result and "modality" in result.dims:
        for share in result["explained_variance"].transpose(..., "subject"):
            columns[f"Explained variance, {as_name(share['modality'].item())}"] = share.values
    return _table(
        "Subjects" + ". A peak is the best of many points, so it overstates." * ("Peak at" in columns), columns
    )


def tables(result: xr.Dataset) -> Iterator[Table]:
    if result.sizes.get("cluster_id") and "cluster_p" in result and result["statistic"].ndim:
        yield _cluster_table(result)
    if "subject" in result.dims and len((table := _subject_table(result)).header) > 1:
        yield table
    if "accuracy" in result and {"rule", "window"} <= set(result["accuracy"].dims):
        accuracy, unit = by_subject(result["accuracy"]).mean("subject"), result["window"].attrs["units"]
        columns = {str(rule): accuracy.sel(rule=rule).values for rule in result["rule"].values}
        yield _table(
            "Attention: mean share of right decisions", {f"Window ({unit})": result["window"].values} | columns
        )


def _count_checks(result: xr.Dataset) -> Iterator[Check]:
    counts = by_subject(result["n_trials"]).transpose("subject", "class")
    counts = counts[counts.sum("class") > 0]
    if counts.sizes["class"] > 1:
        if (unequal := counts["subject"].values[np.ptp(counts.values, axis=1) > 0]).size:
            finding = f"Classes differ in size for {listing(unequal)}, which can lift scores above chance on noise."
            yield Check("Trials per class", "caution", finding)
        else:
            yield Check("Trials per class", "ok", "Every subject has the same number of trials in each class.")
    if counts.sizes["subject"] > 1 and np.ptp(counts.values, axis=0).any():
        finding = f"Subjects have {range_words(counts)} trials in a class. Run floor before comparing them or groups."
        yield Check("Trials per subject", "caution", finding)
    elif counts.sizes["subject"] > 1:
        yield Check("Trials per subject", "ok", f"Every subject has {range_words(counts)} trials in a class.")


def _noise_check(result: xr.Dataset) -> Check:
    noise, unit = _subject_noise(result), result["noise"].attrs.get("units", "")
    finding = f"The trial-to-trial SD is {' to '.join(dict.fromkeys(map(_cell, np.quantile(noise, [0, 1]))))} {unit}"
    if noise.size < 2:
        return Check("Noise", "note", f"{finding.strip()}.")
    if (noisy := noise["subject"].values[noise > _NOISY * noise.median()]).size:
        return Check("Noise", "caution", f"{finding.strip()}; over twice the median in {listing(noisy)}.")
    return Check("Noise", "ok", f"{finding.strip()}, and no subject has over twice the median.")


def checks(result: xr.Dataset, has_source: bool) -> Iterator[Check]:
    """What could explain the result, other than the effect. ``has_source``: the report has what it came from."""
    if "n_trials" in result and "class" in result["n_trials"].dims:
        yield from _count_checks(result)
    if "noise" in result:
        yield _noise_check(result)
    if "validation" in result and result["validation"].dtype.kind in "OU":
        schemes = listing(dict.fromkeys(np.ravel(result["validation"])))
        yield Check("Validation", "note", f"{capitalised(schemes)}.")
    if (smallest := result.attrs.get("smallest_p")) is not None:
        finding = f"{result.attrs['n_permutations']:,} permutations; the smallest attainable p is {smallest:.3g}."
        yield Check("Permutations", "ok" if smallest <= result.attrs["alpha"] else "caution", finding)
    if result.attrs.get("tested_analysis") in ("decode", "generalize") and not has_source:
        finding = "A test does not store trial counts, noise or folds. Give report the tested result too to see them."
        yield Check("Tested scores", "note", finding)
    for note in lines(result, "notes"):
        is_doubt = note.startswith(WARNING_PREFIX)
        yield Check("Stored note", "caution" if is_doubt else "note", note.removeprefix(WARNING_PREFIX))


def checks_between(results: dict[str, xr.Dataset]) -> Iterator[Check]:
    """Overlaid scores invite a comparison, which unequal trial counts would confound."""
    counts = {name: range_words(r["n_trials"]) for name, r in results.items() if "n_trials" in r and "score" in r}
    if len(set(counts.values())) > 1:
        each = listing(f"{name}: {count}" for name, count in counts.items())
        yield Check("Trials per result", "caution", f"More trials give higher scores, and the counts differ ({each}).")
    elif len(counts) > 1:
        yield Check("Trials per result", "ok", f"Each result has {next(iter(counts.values()))} trials in a class.")
