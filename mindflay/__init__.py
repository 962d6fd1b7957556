"""Fast EEG, MEG and ECoG decoding with safe defaults.

Every name is imported on first use, so that ``import mindflay`` loads no numerical library.
"""

from importlib import import_module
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
    "simulate": "analyses.simulation.simulate",
    "epoch": "analyses.epoching.epoch",
    "floor": "analyses.decoding.floor",
    "decode": "analyses.decoding.decode",
    "generalize": "analyses.decoding.decode",
    "patterns": "analyses.decoding.decode",
    "trf": "analyses.trf.trf",
    "fuse": "analyses.fusion.fuse",
    "cluster_test": "analyses.group.cluster_test",
    "plot": "viz.plot",
    "report": "report.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mindflay' has no attribute {name!r}")
    return getattr(import_module(f"mindflay.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
