"""Options of `bayes`."""

import math
from dataclasses import dataclass

from mindflay.errors import UsageError
from mindflay.options.base import Names, Options, option

_LARGEST_EFFECT = 100


@dataclass(frozen=True, kw_only=True)
class Evidence(Options):
    """What counts as an effect."""

    panel = "Evidence"

    interval: Names = option(
        (),
        "Effect sizes δ that count as an effect. Default: 0.5,inf for scores against chance, else -inf,inf.",
        metavar="LOW,HIGH",
    )
    prior_scale: float = option(math.sqrt(0.5), "Scale of the Cauchy prior on δ.", minimum=0.01, maximum=10)
    allow_unequal_noise: bool = option(False, "Report a difference in scores even if unequal noise could explain it.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.effect_sizes()

    def effect_sizes(self) -> tuple[float, float] | None:
        """The ends of --interval, if it is given."""
        if not self.interval:
            return None
        mistake = UsageError(
            "--interval takes a low and a higher effect size, in standard deviations, such as 0.5,inf or -inf,0, "
            f"not '{','.join(self.interval)}'."
        )
        try:
            low, high = map(float, self.interval)
        except ValueError:
            raise mistake from None
        if not (high - low > 1e-6 and low < _LARGEST_EFFECT and high > -_LARGEST_EFFECT):
            raise mistake
        return low, high
