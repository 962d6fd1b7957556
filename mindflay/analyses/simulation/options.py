"""Options of `simulate`."""

from dataclasses import dataclass

from mindflay.data.time_units import seconds_hint
from mindflay.errors import UsageError
from mindflay.options.base import Names, Options, option

_MOST_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Simulation(Options):
    panel = "Simulation"

    subjects: int = option(12, "Number of subjects.", minimum=1, maximum=10_000)
    classes: Names = option(("A", "B"), "Names of the classes.")
    trials: Names = option(("80",), "Trials in each class: one number, or one for each class.", metavar="N[,N]")
    runs: int = option(1, "Number of runs, stored in the column run.", minimum=1)
    block_length: int = option(1, "Trials of one class in a row; above 1 gives a block design.", minimum=1)
    montage: str = option("biosemi32", "One of MNE's standard montages.", metavar="NAME")
    sfreq: float = option(100.0, "Sampling rate.", metavar="HZ", above=0)
    tmin: float = option(-0.2, "Start of each epoch.", metavar="SECONDS")
    tmax: float = option(0.8, "End of each epoch.", metavar="SECONDS")
    effect: float = option(2.5, "Size of the effect at its best channel; 0 gives pure noise.", metavar="µV", minimum=0)
    onset: float = option(0.2, "Start of the effect.", metavar="SECONDS")
    offset: float = option(0.5, "End of the effect.", metavar="SECONDS")
    code: str = option(
        "sustained", "How the effect's topography changes over time.", choices=("sustained", "transient", "reversing")
    )
    noise: float = option(10.0, "Standard deviation of the background activity.", metavar="µV", above=0)
    drift: float = option(0.0, "Standard deviation of slow drift across trials.", metavar="µV", minimum=0)
    seed: int = option(0, "Seed of every random draw.", minimum=0, maximum=2**31 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("tmin", "tmax", "onset", "offset"):
            if abs(time := getattr(self, name)) > _MOST_SECONDS:
                raise UsageError(f"--{name} {time:g} is beyond {_MOST_SECONDS} s. {seconds_hint(time)}")
        if len(set(self.classes)) < len(self.classes):
            raise UsageError(f"--classes {','.join(self.classes)} repeats a class. Name each once.")
