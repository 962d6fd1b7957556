"""The options that turn an analysis of amplitude into one of power at each frequency."""

import math
import numbers
import re
from dataclasses import dataclass
from typing import Any

from mindflay.errors import UsageError
from mindflay.options.base import Options, option

_MOST_FREQUENCIES = 1000


def _as_text(value: Any) -> str | None:
    """Numbers from Python in the spelling of the command line."""
    if value is None or isinstance(value, str):
        return value
    values = [value] if isinstance(value, numbers.Real) else value
    return ",".join(f"{each:.12g}" if isinstance(each, numbers.Real) else str(each) for each in values)


def _positive_numbers(text: str, separator: str) -> list[float]:
    """Empty unless every part is one."""
    try:
        values = [float(part) for part in text.split(separator)]
    except ValueError:
        return []
    return values if all(0 < value < math.inf for value in values) else []


def require_window(window: Any) -> None:
    if window not in (None, "all") and not re.fullmatch(r"(?=.*[1-9])\d*\.?\d*", str(window)):
        raise UsageError(f"--window takes a length in seconds, such as 0.05, or 'all', not '{window}'.")


def _frequencies(text: str) -> list[float]:
    is_range = ":" in text
    values = _positive_numbers(text, ":" if is_range else ",")
    if not values or (is_range and len(values) > 3):
        raise UsageError(f"--freqs takes positive frequencies in Hz, as in 4:40:2 or 8,10,12, not '{text}'.")
    if not is_range:
        if values != sorted(set(values)):
            raise UsageError(f"--freqs {text} must rise. Give each frequency once, the lowest first.")
        return values
    low, high, step = [*values, 1.0][:3]
    if high < low or (len(values) == 3 and step > high):
        raise UsageError(f"--freqs {text} is not LOW:HIGH:STEP. Give the step last, as in 4:40:2.")
    n_steps = (high - low) / step + 1e-9
    if n_steps >= _MOST_FREQUENCIES:
        raise UsageError(f"--freqs {text} gives over {_MOST_FREQUENCIES} frequencies. Use a larger step.")
    return [round(low + index * step, 9) for index in range(int(n_steps) + 1)]


@dataclass(frozen=True, kw_only=True)
class Frequencies(Options):
    """Which Morlet wavelets to apply."""

    panel = "Time × frequency"

    freqs: str | Any | None = option(
        None, "Use wavelet power at these frequencies in Hz: 4:40:2 (with both ends) or 8,10,12.", metavar="HZ"
    )
    cycles: str | Any | None = option(
        None,
        "Cycles of the wavelets: f/2 (default), a number, LOW:HIGH to rise with frequency, or one for each.",
        metavar="N",
    )
    induced: bool = option(False, "Remove the ERP before power is taken.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "freqs", _as_text(self.freqs))
        object.__setattr__(self, "cycles", _as_text(self.cycles))
        if self.freqs is not None:
            self.cycles_at(self.frequencies)

    @property
    def frequencies(self) -> list[float]:
        """Hz, rising; empty without ``freqs``."""
        return [] if self.freqs is None else _frequencies(self.freqs)

    def cycles_at(self, frequencies: list[float]) -> list[float]:
        """The number of cycles at each of the rising ``frequencies``."""
        text = "f/2" if self.cycles is None else self.cycles.replace(" ", "")
        fraction = re.fullmatch(r"f/(.+)", text)
        divisors = _positive_numbers(fraction[1], ",") if fraction else []
        if len(divisors) == 1:
            return [frequency / divisors[0] for frequency in frequencies]
        ends = _positive_numbers(text, ":")
        if len(ends) in (1, 2):
            slope = (ends[-1] - ends[0]) / (frequencies[-1] - frequencies[0] or 1)
            return [ends[0] + slope * (frequency - frequencies[0]) for frequency in frequencies]
        each = _positive_numbers(text, ",")
        if len(each) != len(frequencies):
            raise UsageError(
                f"--cycles takes f/N, a positive number, LOW:HIGH, or one number for each of the "
                f"{len(frequencies)} frequencies, not '{self.cycles}'."
            )
        return each


@dataclass(frozen=True, kw_only=True)
class Spectral(Frequencies):
    """`Frequencies`, for a command that has no other use for ``--window``."""

    window: str | None = option(
        None, "Average power over a sliding stretch, or over all selected times.", metavar="SECONDS|all"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_window(self.window)
