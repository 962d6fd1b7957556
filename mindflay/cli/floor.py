"""``mindflay floor``."""

from typing import TYPE_CHECKING

from mindflay.cli import terminal
from mindflay.cli.command import Inputs
from mindflay.cli.output import Output
from mindflay.options import Reading, Running, Selection
from mindflay.trials.options import Flooring

if TYPE_CHECKING:
    import xarray as xr


def _summarise(counts: "xr.Dataset") -> None:
    unit, rows = counts["noise"].attrs.get("units"), []
    for name, available, kept, noise in zip(
        *(counts[v].values for v in ("subject", "available", "n_trials", "noise")), strict=True
    ):
        cells = [f"{n} → {k}, noise {sd:.3g}" for n, k, sd in zip(available, kept, noise, strict=True)]
        rows.append([name, *cells, "" if kept.any() else "left out"])
    title = f"Trials before → after, and trial-to-trial SD{f' in {unit}' if unit else ''}"
    terminal.show_table(["subject", *counts["class"].values, ""], rows, title)


def run(
    inputs: Inputs = None,
    *,
    flooring: Flooring,
    selection: Selection,
    reading: Reading,
    running: Running,
    output: Output,
) -> None:
    """Equate trial counts across classes and, by default, across subjects.

    A pipe gets all trials and a quota, so `decode` draws afresh on each repeat. A FIF or HDF5 file gets one
    seeded draw, and a .nc or .csv file the table of counts.

    Example: `mindflay floor sub-*_epo.fif --min-trials 30 | mindflay decode -o scores.nc`
    """
    from mindflay.analyses.decoding.floor import floor

    output.deliver(floor(inputs, flooring, selection, reading, running), _summarise)
