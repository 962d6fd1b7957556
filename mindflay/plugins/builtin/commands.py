"""The built-in subcommands that are no analysis."""

from mindflay.plugins import Command, hookimpl

_SUMMARIES = {
    "info": "Show what is in files or a stream.",
    "convert": "Write epochs or a result in another format.",
    "plot": "Draw the figure for any result.",
    "report": "Write results as one self-contained HTML page.",
    "plugins": "List formats, backends, models and commands.",
}


@hookimpl
def mindflay_commands() -> list[Command]:
    return [
        Command(name=name, summary=summary, panel="Data and figures", target=f"mindflay.cli.{name}:run")
        for name, summary in _SUMMARIES.items()
    ]
