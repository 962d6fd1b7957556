"""A test's outcome as a sentence that claims no more than the test shows."""

import math

import xarray as xr

from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.sample import Sample, is_ordered

_DESIGNS = {
    "one-sample": "one-sample t",
    "stored-null": "z against shuffled labels",
    "joint-null": "z of the group mean against jointly shuffled labels",
    "paired": "paired t",
    "independent": "independent-samples t",
    "within": "repeated-measures F",
    "between": "one-way F",
    "correlation": "Pearson correlation",
}


def p_text(p: float) -> str:
    """Two significant digits, rounded up, so that the text never claims more than the number."""
    scale = 10 ** (1 - math.floor(math.log10(p)))
    return f"{math.ceil(p * scale - 1e-9) / scale:.10f}".rstrip("0").rstrip(".")


def extent(result: xr.Dataset, index: int) -> str:
    """Where a cluster lies, in words. ``index`` counts from 0."""
    words = []
    for dim in result["statistic"].dims:
        if is_ordered(dim):
            first, last = (result[f"cluster_{edge}_{dim}"].values[index] for edge in ("first", "last"))
            units = str(result[dim].attrs.get("units", ""))
            edges = [f"{edge * 1000:.0f}" if units == "s" else f"{edge:g}" for edge in (first, last)]
            span = f"{' to '.join(dict.fromkeys(edges))} {'ms' if units == 's' else units}"
            words.append(("" if dim == "time" else f"{str(dim).replace('_', ' ')} ") + span.strip())
        elif f"cluster_n_{dim}s" in result and (count := result[f"cluster_n_{dim}s"].values[index]) > 1:
            words.append(f"{count} channels around {result[f'cluster_peak_{dim}'].values[index]}")
        elif result.sizes[dim] > 1:
            words.append(f"{dim} {result[f'cluster_peak_{dim}'].values[index]}")
    return ", ".join(words)


def _procedure(result: xr.Dataset, options: Correction) -> str:
    attrs = result.attrs
    name, details = {
        "tfce": (
            "A permutation test with threshold-free cluster enhancement",
            f"E = {options.e_power:g}, H = {options.h_power:g}, "
            + (f"steps of {options.tfce_step:g}" if options.tfce_step else "integrated exactly")
            + (f" from {options.tfce_start:g}" if options.tfce_start else ""),
        ),
        "mass": (
            "A cluster-based permutation test",
            f"cluster mass, threshold {result['statistic'].attrs['long_name']} = {attrs.get('threshold', 0):.2f}"
            + (f", power {options.t_power:g}" if options.t_power != 1 else "")
            + (f", step-down at p < {options.step_down:g}" if options.step_down else ""),
        ),
        "max": ("A permutation test", "corrected by the maximum statistic"),
        "fdr": ("Pointwise permutation tests", "Benjamini–Hochberg false discovery rate"),
        "prevalence": ("Prevalence inference", "corrected by the maximum over points"),
    }[attrs["method"]]
    test = "minimum statistic" if options.prevalence else _DESIGNS[attrs["design"]]
    if not test.endswith("F"):
        test += ", two-sided" if attrs["tail"] == "two-sided" else ", one-sided"
    n = attrs["n_observations"]
    count = f"{'all ' * attrs['exhaustive']}{attrs['n_permutations']:,} permutations"
    if attrs.get("variances") == "separate":
        count += ", with p raised to that of sign-flipped residuals where larger, to allow for unequal variances"
    return f"{name} ({test}; {n} {attrs['observation']}{'s' * (n > 1)}; {details}; {count})"


def _claim(result: xr.Dataset, sample: Sample) -> str:
    design, tail = result.attrs["design"], result.attrs["tail"]
    name = str(sample.data.attrs.get("long_name", sample.data.name))
    measure = f"the {name[:1].lower() + name[1:] if name[1:2].islower() else name}"
    names = sample.groups or sample.levels
    if result.attrs["method"] == "prevalence":
        return f"{measure} exceeded chance in more than half of the population"
    if design == "correlation":
        how = {"greater": "positively ", "less": "negatively "}.get(tail, "")
        return f"{measure} correlated {how}with {sample.covariate}"
    if design in ("within", "between") or (names and tail == "two-sided"):
        return f"{measure} differed between {', '.join(names[:-1])} and {names[-1]}"
    if names:
        return f"{measure} was {'higher' if tail == 'greater' else 'lower'} in {names[0]} than in {names[1]}"
    chance = result.attrs.get("chance")
    reference = "chance" if design.endswith("-null") else f"chance ({chance:.3g})" if chance else "zero"
    verb = {"greater": "exceeded", "less": "fell below", "two-sided": "differed from"}[tail]
    return f"{measure} {verb} {reference}"


def sentence(result: xr.Dataset, sample: Sample, options: Correction) -> str:
    """Cluster tests reject one null for the whole map, so the place of the effect is given only as description."""
    procedure, claim = _procedure(result, options), _claim(result, sample)
    smallest = float(result["p_value"].min())
    p = f"{'adjusted' if options.method == 'fdr' else 'corrected'} p = {p_text(smallest)}"
    if (attainable := result.attrs["smallest_p"]) > options.alpha:
        return (
            f"{procedure} cannot show whether {claim}: its smallest attainable p is {p_text(attainable)}, "
            f"which is above α = {options.alpha:g}."
        )
    if smallest > options.alpha or not result.sizes["cluster_id"]:
        return f"{procedure} gave no significant evidence that {claim} (smallest {p})."
    text = f"{procedure} indicated that {claim} (smallest {p})."
    if place := extent(result, 0):
        text += f" The strongest cluster covered {place}; this extent is descriptive, and its edges were not tested."
    return text
