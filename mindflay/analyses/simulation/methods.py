"""What `simulate` did, for a paper."""

from collections.abc import Iterator

import xarray as xr

from mindflay.analyses.simulation.options import Simulation
from mindflay.data.history import Step
from mindflay.data.wording import counted


def methods(step: Step, result: xr.Dataset) -> Iterator[str]:
    options = step.group(Simulation)
    yield (
        f"The data of {counted(options.subjects, 'subject')} were simulated, with an effect of {options.effect:g} µV "
        f"from {options.onset:g} to {options.offset:g} s in noise of {options.noise:g} µV."
    )
