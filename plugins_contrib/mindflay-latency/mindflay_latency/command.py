"""The subcommand."""

from dataclasses import dataclass

import mindflay
from mindflay.plugins import Inputs, Options, Output, option


@dataclass(frozen=True, kw_only=True)
class Latency(Options):
    panel = "Latency"

    start: float = option(0.0, "Start of the window to measure.", metavar="SECONDS")
    end: float | None = option(None, "End of the window to measure.", metavar="SECONDS")
    fraction: float = option(0.5, "Share of the peak, and of the area, that marks a latency.", above=0, maximum=1)


def run(inputs: Inputs = None, *, options: Latency, output: Output) -> None:
    """Measure each subject's peak, onset and area latency from the scores of `decode`.

    Example: `mindflay decode sub-*_epo.fif | mindflay latency --format csv`
    """
    from mindflay_latency.measure import latencies

    scores = mindflay.read(inputs)
    result = latencies(scores, options.start, options.end, options.fraction)
    history = scores.attrs.get("history", "").splitlines()
    output.deliver(mindflay.stamp(result, "latency", "onset_latency", [options], inputs=inputs, history=history))
