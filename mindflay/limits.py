"""Refuse work that cannot fit in memory before any of it is allocated."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from mindflay.errors import DataError


def memory_limit() -> int:
    """Bytes this process may use: the least of physical memory, ``ulimit -v`` and the container's cap."""
    if sys.platform == "win32":
        return 2**40
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise if ``what`` needs more than 80% of the memory limit."""
    allowed = 0.8 * memory_limit()
    if n_bytes > allowed:
        raise DataError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {allowed / 1e9:,.1f} GB can be used. {remedy}"
        )
