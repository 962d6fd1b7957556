"""All that one call of `rsa` asks for."""

from dataclasses import dataclass

from mindflay.analyses.rsa.options import Comparing, Measuring
from mindflay.options import Computing, Options, Reading, Running, Selection
from mindflay.options.spectral import Spectral
from mindflay.trials.options import Splitting


@dataclass(frozen=True)
class Request:
    selection: Selection
    splitting: Splitting
    measuring: Measuring
    comparing: Comparing
    spectral: Spectral
    reading: Reading
    computing: Computing
    running: Running

    @property
    def groups(self) -> list[Options]:
        return list(vars(self).values())
