"""The report's checks: what could explain a result, other than the effect."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from mindflay.data.accounts import WARNING_PREFIX
from mindflay.data.results import QUALITIES, lines
from mindflay.errors import listing
from mindflay.report.tables import subject_noise
from mindflay.viz.labels import capitalised, number_text, range_words

_NOISY = 2.0
"""A subject stands out from this many times the median noise."""


@dataclass(frozen=True)
class Check:
    """``verdict`` is ok, caution, or note where there is nothing to judge."""

    topic: str
    verdict: str
    finding: str


def _count_checks(counts: xr.DataArray) -> Iterator[Check]:
    """``counts`` is (subject, class), with a further dimension in a test of repeated measures."""
    counts = counts.where(counts.sum("class") > 0).dropna("subject", how="all")  # Those left out have none.
    if counts.sizes["class"] > 1:
        is_unequal = counts.max("class") > counts.min("class")
        if (unequal := counts["subject"].values[is_unequal.any(set(is_unequal.dims) - {"subject"})]).size:
            finding = f"Classes differ in size for {listing(unequal)}, which can lift scores above chance on noise."
            yield Check("Trials per class", "caution", finding)
        else:
            yield Check("Trials per class", "ok", "Every subject has the same number of trials in each class.")
    others = set(counts.dims) - {"class"}
    if (counts.max(others) > counts.min(others)).any():
        finding = f"Subjects have {range_words(counts)} trials in a class. Run floor before comparing them or groups."
        yield Check("Trials per subject", "caution", finding)
    elif counts.sizes["subject"] > 1:
        yield Check("Trials per subject", "ok", f"Every subject has {range_words(counts)} trials in a class.")


def _noise_checks(result: xr.Dataset) -> Iterator[Check]:
    noise, unit = subject_noise(result).dropna("subject"), result["noise"].attrs.get("units", "")
    if not noise.size:
        return
    extremes = " to ".join(dict.fromkeys(map(number_text, np.quantile(noise, [0, 1]))))
    finding = f"The trial-to-trial SD is {extremes} {unit}".strip()
    if noise.size < 2:
        yield Check("Noise", "note", f"{finding}.")
    elif (noisy := noise["subject"].values[noise > _NOISY * noise.median()]).size:
        yield Check("Noise", "caution", f"{finding}; over twice the median in {listing(noisy)}.")
    else:
        yield Check("Noise", "ok", f"{finding}, and no subject has over twice the median.")
    if "group" in noise.coords:
        means = (f"{name}: {number_text(own.values.mean())} {unit}".strip() for name, own in noise.groupby("group"))
        finding = f"The mean SD is {listing(means)}. Noise lowers scores, so the test compares it too."
        yield Check("Noise per group", "note", finding)


def has_counts(result: xr.Dataset) -> bool:
    return "n_trials" in result and {"subject", "class"} <= set(result["n_trials"].dims)


def checks(result: xr.Dataset) -> Iterator[Check]:
    if has_counts(result):
        yield from _count_checks(result["n_trials"])
    if "noise" in result:
        yield from _noise_checks(result)
    if "validation" in result and result["validation"].dtype.kind in "OU":
        schemes = "; ".join(dict.fromkeys(np.ravel(result["validation"])))
        yield Check("Validation", "note", f"{capitalised(schemes)}.")
    if (smallest := result.attrs.get("smallest_p")) is not None:
        finding = f"{result.attrs['n_permutations']:,} permutations; the smallest attainable p is {smallest:.3g}."
        yield Check("Permutations", "ok" if smallest <= result.attrs["alpha"] else "caution", finding)
    tests_scores = result.attrs.get("tested_analysis") and "metric" in result.attrs
    if tests_scores and not result.data_vars.keys() & set(QUALITIES):
        finding = "This test stores no trial counts, noise or folds. Give report the tested results too to see them."
        yield Check("Tested scores", "note", finding)
    for note in lines(result, "notes"):
        is_doubt = note.startswith(WARNING_PREFIX)
        yield Check("Stored note", "caution" if is_doubt else "note", note.removeprefix(WARNING_PREFIX))


def checks_between(results: Mapping[str, xr.Dataset]) -> Iterator[Check]:
    """Overlaid scores invite a comparison, which unequal trial counts would confound."""
    counts = {name: range_words(r["n_trials"]) for name, r in results.items() if has_counts(r) and "metric" in r.attrs}
    if len(set(counts.values())) > 1:
        each = listing(f"{name}: {count}" for name, count in counts.items())
        yield Check("Trials per result", "caution", f"More trials give higher scores, and the counts differ ({each}).")
    elif len(counts) > 1:
        yield Check("Trials per result", "ok", f"Each result has {next(iter(counts.values()))} trials in a class.")
