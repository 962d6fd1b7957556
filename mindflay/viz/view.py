"""`View`: what an analysis's ``figure`` is asked to draw."""

from dataclasses import dataclass, replace

import xarray as xr

from mindflay.viz.measures import Measure, measure_of
from mindflay.viz.options import Content


@dataclass(frozen=True)
class View:
    """``variable`` is the one that --var names, or else the result's main one. ``label`` names the result among
    several, and is empty for a lone one."""

    variable: str
    label: str
    content: Content

    @property
    def is_default(self) -> bool:
        """Whether the whole figure is wanted, and not just one variable."""
        return self.content.var is None

    @property
    def plain(self) -> Content:
        """The options for panels beside the main one, which --limits and --times leave alone."""
        return replace(self.content, limits=(), times=())

    def measure(self, result: xr.Dataset) -> Measure:
        """The variable, as the mean over subjects."""
        return measure_of(result, self.variable, self.label)

    def extra(self, result: xr.Dataset, name: str) -> Measure:
        """Another variable, for a panel beside the main one."""
        return replace(measure_of(result, name, self.label), is_extra=True)
