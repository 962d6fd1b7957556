"""Fast EEG, MEG and ECoG decoding with safe defaults.

Every name is imported on first use, so that ``import mindflay`` loads no numerical library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Channels": "epochs",
    "Epochs": "epochs",
    "Study": "study",
    "DataError": "errors",
    "MindflayError": "errors",
    "UsageError": "errors",
    "stamp": "results",
    "left_out": "results",
    "read": "api.files",
    "write": "api.files",
    "simulate": "api.simulate",
    "epoch": "api.epoch",
    "floor": "api.floor",
    "decode": "api.decode",
    "generalize": "api.decode",
    "patterns": "api.decode",
    "trf": "api.trf",
    "fuse": "api.fuse",
    "cluster_test": "api.cluster_test",
    "plot": "api.plot",
    "report": "api.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mindflay' has no attribute {name!r}")
    return getattr(import_module(f"mindflay.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
