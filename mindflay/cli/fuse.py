"""``mindflay fuse``."""

from typing import TYPE_CHECKING, Annotated

import typer

from mindflay.analyses.fusion.options import Fitting, Fusion
from mindflay.cli import terminal
from mindflay.cli.command import Inputs
from mindflay.cli.output import ResultOutput
from mindflay.options import Computing, Reading, Running, Selection

if TYPE_CHECKING:
    import xarray as xr

Test = Annotated[
    list[str] | None,
    typer.Option(
        "--test",
        help="Held-out recordings: a file, folder or quoted glob. New trials of the same subjects, or other subjects.",
        metavar="PATH",
        rich_help_panel=Fitting.panel,
    ),
]


def _component_row(component: "xr.Dataset") -> list[str]:
    import numpy as np

    weights, mixing = component["generator"].values, component["mixing"].values
    condition, time = np.unravel_index(np.abs(weights).argmax(), weights.shape)
    peak = f"{component['time'].values[time]:.4g} {component['time'].units}, {component['condition'].values[condition]}"
    course = np.nanmean(mixing.reshape(-1, weights.shape[1]), axis=0)
    row = [str(component["component"].item()), peak if weights.any() else "none", f"{(weights != 0).mean():.0%}"]
    stability = [f"{component['stability'].item():.2f}"] if "stability" in component else []
    return [*row, terminal.sparkline(course), *stability]


def summarise(result: "xr.Dataset") -> None:
    attrs, sizes = result.attrs, result.sizes
    penalties = f", --l1 {attrs['chosen_l1']:g} --l2 {attrs['chosen_l2']:g}" if attrs["model"] == "spca" else ""
    terminal.say(
        f"{attrs['model']} with {sizes['component']} components{penalties}; subjects: {sizes['subject']}, "
        f"conditions: {sizes['condition']}",
        "bold",
    )
    columns = ["Component", "Largest weight", "Samples used", "Mean mixing", *["Stability"] * ("stability" in result)]
    terminal.show_table(columns, (_component_row(result.sel(component=k)) for k in result["component"].values))
    explained = result["explained_variance"].mean("subject").to_series()
    terminal.say("Explained variance: " + ", ".join(f"{name} {share:.1%}" for name, share in explained.items()))
    if "held_out_loss" in result:
        curve = result["held_out_loss"]
        chosen = curve.sel(n_components=sizes["component"]).item()
        tried = curve["n_components"].values
        shape = f"; from {tried[0]} to {tried[-1]} components {terminal.sparkline(curve.values)}" * (len(tried) > 1)
        terminal.say(f"Unexplained in held-out {attrs['held_out']}: {chosen:.1%}{shape}")
    if "contrast_method" in attrs:
        terminal.say(f"Conditions are compared by contrast_mixing ({attrs['contrast_method']}).")
    outcome = "Converged" if attrs["converged"] else "Stopped, not converged,"
    terminal.say(f"{outcome} after {sizes['iteration']} iterations; objective {result['objective'].values[-1]:.8g}")


def run(
    inputs: Inputs = None,
    *,
    test: Test = None,
    options: Fusion,
    fitting: Fitting,
    selection: Selection,
    reading: Reading,
    computing: Computing,
    running: Running,
    output: ResultOutput,
) -> None:
    """Find components shared by subjects and modalities, by coupled generator decomposition.

    One generator says which samples make up each component. Each subject and channel type gets its own
    topographies and its own time courses, the mixing. Epochs are averaged by condition.

    Example: `mindflay fuse sub-*_ave.fif --components 5 --l1 0.01 --l2 0.1 --generator-tmin 0 -o fused.nc`
    """
    from mindflay.analyses.fusion.fuse import fuse

    result = fuse(inputs, options, fitting, selection, reading, computing, running, test=test or None)
    output.deliver(result, summarise)
