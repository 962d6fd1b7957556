"""The public names for plugin authors. Importing them loads no numerical library."""

from mindflay.plugins.hooks import hookimpl
from mindflay.plugins.records import Backend, Command, Executor, Format, Model

__all__ = ["Backend", "Command", "Executor", "Format", "Model", "hookimpl"]
