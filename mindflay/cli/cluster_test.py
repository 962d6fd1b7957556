"""``mindflay cluster-test``."""

from typing import TYPE_CHECKING

from mindflay.analyses.group.options import Correction, Hypothesis
from mindflay.cli import terminal
from mindflay.cli.command import Inputs
from mindflay.cli.output import ResultOutput
from mindflay.options import Reading, Running, Selection

if TYPE_CHECKING:
    import xarray as xr

_MOST_ROWS = 12
_FURTHER_ROWS = 3
"""Clusters of a mass test that are shown although they are not significant."""


def _show_clusters(result: "xr.Dataset", n_shown: int) -> None:
    from mindflay.analyses.group.wording import extent, p_text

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
    rows = [
        [i + 1, p_text(result["cluster_p"].values[i]), extent(result, i)]
        + [formats[name][1].format(values[i]) for name, values in columns.items()]
        for i in range(n_shown)
    ]
    terminal.show_table(["Cluster", "p", "Extent (descriptive)", *(formats[name][0] for name in columns)], rows)


def summarise(result: "xr.Dataset") -> None:
    attrs, statistic = result.attrs, result["statistic"]
    n_clusters, n_significant = result.sizes["cluster_id"], int((result["cluster_p"].values <= attrs["alpha"]).sum())
    terminal.say(
        f"{attrs['method']}, {attrs['design']}, tail {attrs['tail']}: {n_significant} significant "
        f"cluster{'s' * (n_significant != 1)} at α = {attrs['alpha']:g}",
        "bold",
    )
    terminal.say(
        f"{'All ' * attrs['exhaustive']}{attrs['n_permutations']:,} permutations; "
        f"the smallest attainable p is {attrs['smallest_p']:.3g}."
    )
    if statistic.squeeze().dims == ("time",):
        curve, times = statistic.values.ravel(), result["time"]
        terminal.say(
            f"{statistic.attrs['long_name']} {terminal.sparkline(curve)} {curve.min():.2f} to {curve.max():.2f}, "
            f"over {times.values[0]:g} to {times.values[-1]:g} {times.attrs.get('units', '')}"
        )
    if n_shown := min(n_clusters, n_significant + _FURTHER_ROWS, _MOST_ROWS):
        _show_clusters(result, n_shown)
    if n_clusters > n_shown:
        terminal.say(f"{n_clusters - n_shown} more; --format csv --table cluster_p lists them all.", "dim")
    terminal.say(attrs["sentence"])


def run(
    inputs: Inputs = None,
    *,
    hypothesis: Hypothesis,
    correction: Correction,
    selection: Selection,
    reading: Reading,
    running: Running,
    output: ResultOutput,
) -> None:
    """Test results, recordings or score tables by permutation, corrected for multiple comparisons.

    Results with the same subjects are compared in pairs; results with different subjects are taken together.

    Example: `mindflay decode sub-*_epo.fif | mindflay cluster-test -o test.nc`

    Example: `mindflay cluster-test sub-*_ave.fif --contrast Violation,Control --method mass`
    """
    from mindflay.analyses.group.cluster_test import cluster_test

    output.deliver(cluster_test(inputs, hypothesis, correction, selection, reading, running), summarise)
