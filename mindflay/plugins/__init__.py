"""The public names for plugin authors.

The hook marker and the records load no numerical library. The other names are imported on first use.
"""

from pkgutil import resolve_name
from typing import Any

from mindflay.plugins.hooks import hookimpl
from mindflay.plugins.records import Analysis, Backend, Command, Executor, Format, Model

_HOMES = {
    "ArrayBackend": "compute.arrays",
    "Task": "analyses.decoding.models",
    "Inputs": "cli.command",
    "Output": "cli.output",
    "Options": "options",
    "Reading": "options",
    "option": "options",
}
__all__ = ["Analysis", "Backend", "Command", "Executor", "Format", "Model", "hookimpl"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mindflay.plugins' has no attribute {name!r}")
    return resolve_name(f"mindflay.{_HOMES[name]}:{name}")
