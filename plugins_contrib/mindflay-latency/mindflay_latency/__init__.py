"""``mindflay latency``: when each subject's decoding curve peaks and rises."""

from mindflay.plugins import Command, hookimpl


@hookimpl
def mindflay_commands() -> list[Command]:
    return [Command(name="latency", summary="Measure peak and onset latencies.", target="mindflay_latency.command:run")]
