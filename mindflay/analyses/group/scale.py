"""Every design's statistic is a rising function of a strength r in (−1, 1), which is one matrix product away."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mindflay.compute.arrays import Floats

MAX_SQUARE = 1 - 2.0**-19
"""Cap on r², which keeps the statistic finite where the observations do not vary about their effect."""
_Z_GAIN = 100.0
"""Any gain would do for z; this one keeps usual values well away from the cap."""


@dataclass(frozen=True)
class Scale:
    """t = ±√(df · r² / (1 − r²)), and F = df / df_effect · r² / (1 − r²). z is stored in the way that t is."""

    name: str
    df: float = 0
    df_effect: float = 1
    is_welch: bool = False

    @property
    def gain(self) -> float:
        return _Z_GAIN if self.name == "z" else self.df / self.df_effect

    @property
    def exponent(self) -> float:
        return 1.0 if self.name == "F" else 0.5

    @property
    def label(self) -> str:
        if self.is_welch:  # Its degrees of freedom differ from point to point.
            return "Welch's t" if self.name == "t" else "Brown–Forsythe F"
        return {"z": "z", "t": f"t({self.df})", "F": f"F({self.df_effect}, {self.df})"}[self.name]

    def height(self, strength: Floats) -> Floats:
        """The magnitude of the statistic, in the precision of ``strength``."""
        odds = np.square(strength)
        odds[odds > MAX_SQUARE] = MAX_SQUARE
        odds /= 1 - odds
        odds *= self.gain
        return odds if self.name == "F" else np.sqrt(odds, out=odds)

    def strength(self, statistic: Any) -> Any:
        odds = np.abs(statistic) ** (1 / self.exponent) / self.gain
        return np.sign(statistic) * np.sqrt(odds / (1 + odds))

    def critical(self, p: float) -> float:
        """The value that the statistic exceeds with probability ``p``."""
        from scipy import special

        if self.name == "F":
            return float(special.fdtri(self.df_effect, self.df, 1 - p))
        return -float(special.stdtrit(self.df, p) if self.name == "t" else special.ndtri(p))

    def upper_tail(self, statistic: Floats) -> Floats:
        """The probability of a larger t or F, for normal errors."""
        from scipy import special

        if self.name == "F":
            return np.asarray(special.fdtrc(self.df_effect, self.df, statistic))
        return np.asarray(special.stdtr(self.df, -statistic))
