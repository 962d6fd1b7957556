"""All that one call of `rsa` asks for."""

from dataclasses import dataclass

from mindflay.analyses.rsa.options import Comparing, Measuring
from mindflay.errors import UsageError
from mindflay.options import Computing, Options, Reading, Running, Selection
from mindflay.options.spectral import Spectral
from mindflay.trials.options import Splitting


@dataclass(frozen=True)
class RsaRequest:
    selection: Selection
    splitting: Splitting
    measuring: Measuring
    comparing: Comparing
    spectral: Spectral
    reading: Reading
    computing: Computing
    running: Running

    def __post_init__(self) -> None:
        if self.measuring.category and self.comparing.models:
            raise UsageError("--category orders the matrices, which are not kept with --models. Leave one out.")

    @property
    def groups(self) -> list[Options]:
        return list(vars(self).values())
