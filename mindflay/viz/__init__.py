"""Panels for any described variable, drawn from result files alone.

An analysis's ``figure(result, view)`` yields `Measure`s, which are laid out from their axes, and `Panel`s of its own.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mindflay.viz.measures import Measure
    from mindflay.viz.page import Panel
    from mindflay.viz.view import View

_HOMES = {"Measure": "measures", "Panel": "page", "View": "view"}
__all__ = ["Measure", "Panel", "View"]


def __getattr__(name: str) -> Any:
    """Imported on demand, since a help page reads this package's options and must not load matplotlib."""
    if name not in _HOMES:
        raise AttributeError(name)
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
