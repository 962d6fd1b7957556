"""Fast EEG, MEG and ECoG decoding with safe defaults.

Every name is imported on first use, so that ``import mindflay`` loads no numerical library. The analyses,
those of plugins too, come from their records.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Channels": "data.epochs",
    "Epochs": "data.epochs",
    "Study": "data.study",
    "DataError": "errors",
    "MindflayError": "errors",
    "UsageError": "errors",
    "stamp": "data.results",
    "left_out": "data.results",
    "read": "io.files",
    "write": "io.files",
    "plot": "viz.plot",
    "report": "report.report",
}


def _analyses(built_in: bool) -> dict[str, Any]:
    from mindflay.plugins.loader import built_ins, registry
    from mindflay.plugins.records import Analysis

    loaded = built_ins() if built_in else registry()
    return {record.function_name: partial(loaded.resolve, record, record.target) for record in loaded.all(Analysis)}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"mindflay.{_HOMES[name]}"), name)
    if name == "__all__":
        return [*_HOMES, *_analyses(built_in=True)]
    # The import system asks for a submodule before it imports it, and that must load no plugin.
    if name.isidentifier() and not name.startswith("_") and not find_spec(f"mindflay.{name}"):
        load = _analyses(built_in=True).get(name) or _analyses(built_in=False).get(name)
        if load:
            return load()
    raise AttributeError(f"module 'mindflay' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_analyses(built_in=False)]


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the folder report/ would otherwise hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
