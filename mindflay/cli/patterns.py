"""``mindflay patterns``."""

from typing import TYPE_CHECKING

from mindflay.analyses.decoding.options import Modelling
from mindflay.cli import terminal
from mindflay.cli.command import Inputs
from mindflay.cli.output import ResultOutput
from mindflay.cli.score_summary import format_time
from mindflay.options import Computing, Distributing, Reading, Selection
from mindflay.trials.options import Detrending, Sampling

if TYPE_CHECKING:
    import xarray as xr


def _summarise(result: "xr.Dataset") -> None:
    import numpy as np

    from mindflay.data.channels import Channels

    channels, times, rows = Channels.from_coords(result), result["time"], []
    units, factors = channels.customary()
    mean = result["pattern"].mean("subject")
    mean = mean.isel(lag=mean.sizes["lag"] // 2) if "lag" in mean.dims else mean
    for contrast, pattern in zip(result["contrast"].values, mean.values * factors[:, None], strict=True):
        for kind in dict.fromkeys(channels.types):
            of_kind = np.where((np.array(channels.types) == kind)[:, None], pattern, np.nan)
            channel, time = np.unravel_index(np.nanargmax(np.abs(of_kind)), of_kind.shape)
            place = f"{channels.names[channel]}, {format_time(times, time)}"
            peak = f"{of_kind[channel, time]:.3g} {units[channel]} at {place}"
            rows.append([contrast, kind, peak, terminal.sparkline(np.sqrt(np.nanmean(of_kind**2, axis=0)), 0)])
    span = f"RMS, {format_time(times, 0)} to {format_time(times, -1)}"
    title = f"Patterns of {result.attrs['model']}, mean of {result.sizes['subject']}"
    terminal.show_table(["contrast", "type", "largest", span], rows, title)


def run(
    inputs: Inputs = None,
    *,
    modelling: Modelling,
    sampling: Sampling,
    detrending: Detrending,
    selection: Selection,
    reading: Reading,
    computing: Computing,
    running: Distributing,
    output: ResultOutput,
) -> None:
    """Turn a linear decoder's filters into activation patterns, in the sensors' own units.

    Read a pattern only at times where `decode` finds an effect.

    Example: `mindflay patterns sub-*_epo.fif -o patterns-ave.fif`
    """
    from mindflay.analyses.decoding.decode import patterns

    output.deliver(
        patterns(inputs, modelling, sampling, detrending, selection, reading, computing, running), _summarise
    )
