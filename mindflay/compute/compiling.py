# mypy: disable-error-code="import-untyped"
"""Compile a loop with Numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Any:
    """Compile at the first call, and keep the machine code on disk if any folder for it can be written."""
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # Numba found no such folder, as in a shared install without a home.
        return njit(nogil=True, error_model="numpy")(function)
