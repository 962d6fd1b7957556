"""The terminal summary of a test."""

from collections.abc import Iterator

import xarray as xr

from mindflay.analyses.group.wording import extent
from mindflay.data.summaries import Heading, Item, Table, sparkline
from mindflay.data.wording import p_text

_MOST_ROWS = 12
_FURTHER_ROWS = 3
"""Clusters of a mass test that are shown although they are not significant."""


def _cluster_table(result: xr.Dataset, n_shown: int) -> Table:
    formats = {
        "size": ("Points", "{:d}"),
        "mass": ("Mass", "{:.2f}"),
        "peak": (f"Peak {result['statistic'].attrs['long_name']}", "{:.2f}"),
        "effect": (result["cluster_effect"].attrs["long_name"] if "cluster_effect" in result else "", "{:.2f}"),
        "true_share": ("True effects", "≥ {:.0%}"),
        "prevalence": ("Prevalence", "≥ {:.0%}"),
    }
    columns = {name: result[f"cluster_{name}"].values for name in formats if f"cluster_{name}" in result}
    for name in columns.keys() & {"true_share", "prevalence"}:
        columns[name] = (columns[name] * 100 + 1e-9) // 1 / 100  # Lower bounds are rounded down.
    rows = []
    for index in range(n_shown):
        cells = [formats[name][1].format(values[index]) for name, values in columns.items()]
        term = [result["cluster_term"].values[index]] if "cluster_term" in result else []
        rows.append([index + 1, *term, p_text(result["cluster_p"].values[index]), extent(result, index), *cells])
    headings = [formats[name][0] for name in columns]
    return Table(["Cluster", *["Term"] * ("cluster_term" in result), "p", "Extent (descriptive)", *headings], rows)


def _curve(statistic: xr.DataArray) -> str:
    curve = statistic.values.ravel()
    times = statistic["time"]
    return (
        f"{statistic.attrs['long_name']} {sparkline(curve)} {curve.min():.2f} to {curve.max():.2f}, "
        f"over {times.values[0]:g} to {times.values[-1]:g} {times.attrs.get('units', '')}"
    )


def summary(result: xr.Dataset) -> Iterator[Item]:
    attrs = result.attrs
    n_clusters = result.sizes["cluster_id"]
    n_significant = int((result["cluster_p"].values <= attrs["alpha"]).sum())
    noun = "cluster" if n_significant == 1 else "clusters"
    yield Heading(
        f"{attrs['method']}, {attrs['design']}, tail {attrs['tail']}: "
        f"{n_significant} significant {noun} at α = {attrs['alpha']:g}"
    )
    every = "All " if attrs["exhaustive"] else ""
    yield f"{every}{attrs['n_permutations']:,} permutations; the smallest attainable p is {attrs['smallest_p']:.3g}."
    if result["statistic"].squeeze().dims == ("time",):
        yield _curve(result["statistic"])
    n_shown = min(n_clusters, n_significant + _FURTHER_ROWS, _MOST_ROWS)
    if attrs["method"] == "max" and result["included"].size == 1:  # The sentences say all there is.
        n_shown = n_clusters = 0
    if n_shown:
        yield _cluster_table(result, n_shown)
    if n_clusters > n_shown:
        yield f"{n_clusters - n_shown} more; --format csv --table cluster_p lists them all."
    if "sentence" not in result:
        yield attrs["sentence"]
        return
    findings = list(result["sentence"].values)
    yield attrs["sentence"].removesuffix(" ".join(findings)).strip()
    for term, finding in zip(result["term"].values, findings, strict=True):
        yield f"{term}: {finding}"
