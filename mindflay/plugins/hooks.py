"""The hook specifications. Each hook takes no argument and returns a list of records."""

import pluggy

from mindflay.plugins.records import Analysis, Backend, Command, Executor, Format, Model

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
def mindflay_analyses() -> list[Analysis]:
    """Analyses: each is a subcommand and a Python function, with its summary, figure and report."""
    return []


@hookspec
def mindflay_commands() -> list[Command]:
    """Subcommands that are no analysis."""
    return []


@hookspec
def mindflay_executors() -> list[Executor]:
    """Ways to run subjects in parallel."""
    return []
