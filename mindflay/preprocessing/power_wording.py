"""How wavelet power is worded in a methods paragraph."""

from collections.abc import Iterator

from mindflay.options.spectral import Frequencies, Spectral

_REFERENCES = {
    "Tallon-Baudry & Bertrand, 1999": (
        "Tallon-Baudry, C., & Bertrand, O. (1999). Oscillatory gamma activity in humans and its role in object "
        "representation. Trends in Cognitive Sciences, 3(4), 151–162."
    )
}


def _extent(values: list[float]) -> str:
    return f"{values[0]:.4g}" if len(set(values)) == 1 else f"{values[0]:.4g} to {values[-1]:.4g}"


def power_sentences(
    spectral: Frequencies, window: str | None = None, removal: str = "The ERP was subtracted from each trial."
) -> Iterator[str | dict[str, str]]:
    """Nothing without ``--freqs``. ``removal`` says what ``--induced`` did."""
    frequencies = spectral.frequencies
    if not frequencies:
        return
    if isinstance(spectral, Spectral):
        window = spectral.window
    if spectral.induced:
        yield removal
    count = f"{len(frequencies)} frequencies from " if len(frequencies) > 1 else ""
    yield (
        f"Power was estimated with Morlet wavelets (Tallon-Baudry & Bertrand, 1999) at {count}{_extent(frequencies)} "
        f"Hz, with {_extent(spectral.cycles_at(frequencies))} cycles."
    )
    yield "Times within three standard deviations of a wavelet from the epoch's ends were left out."
    if window is None:
        yield "Power was analysed on a logarithmic scale."
    else:
        stretch = "the whole time range" if window == "all" else f"sliding windows of {1000 * float(window):g} ms"
        yield f"Power was averaged over {stretch}, and analysed on a logarithmic scale."
    yield _REFERENCES
