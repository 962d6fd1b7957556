"""The hook specifications. Each hook takes no argument and returns a list of records."""

import pluggy

from mindflay.plugins.records import Backend, Command, Executor, Format, Model

hookspec = pluggy.HookspecMarker("mindflay")
hookimpl = pluggy.HookimplMarker("mindflay")


@hookspec
def mindflay_formats() -> list[Format]:
    """File formats to read or write."""
    return []


@hookspec
def mindflay_backends() -> list[Backend]:
    """Values for ``--backend``."""
    return []


@hookspec
def mindflay_models() -> list[Model]:
    """Values for ``--model``."""
    return []


@hookspec
def mindflay_commands() -> list[Command]:
    """Subcommands."""
    return []


@hookspec
def mindflay_executors() -> list[Executor]:
    """Ways to run subjects in parallel."""
    return []
