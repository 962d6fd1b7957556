"""Threads and progress.

Subjects run in their own threads, and hand blocks of work to one shared pool, so a single subject uses
every core and a study never uses more. BLAS is held to one thread, which also keeps results the same for
any number of jobs.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

from mindflay.compute.limits import core_limit

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_thread = threading.local()
progress_listeners: list[Callable[[str, int, int], None]] = []
"""Called with a description, the steps done and the total. The command line shows them as a bar."""


def jobs_by_default(jobs: int) -> None:
    """Set what `job_count` gives in this thread when no number is asked for."""
    _thread.jobs = jobs


def job_count(jobs: int | None) -> int:
    """``jobs``, or the number of cores that this process may use."""
    jobs = jobs or getattr(_thread, "jobs", None)
    return jobs or core_limit()


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items, reporting progress after each."""
    for listener in progress_listeners:
        listener(description, 0, total)
    for done, item in enumerate(items, 1):
        for listener in progress_listeners:
            listener(description, done, total)
        yield item


@contextmanager
def own_threading() -> Iterator[None]:
    """Wrap an analysis that uses `spread`, so that BLAS threads do not multiply with its own."""
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401 - brings its own BLAS, which must be loaded to be limited
    interval = sys.getswitchinterval()
    # A thread that returns from NumPy would otherwise wait 5 ms for one that is running Python.
    sys.setswitchinterval(2e-4)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        sys.setswitchinterval(interval)


def _in_order(
    pool: ThreadPoolExecutor, function: Callable[[Item], Outcome], items: Iterable[Item], in_flight: int
) -> Iterator[Outcome]:
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            del item
            if len(pending) >= in_flight:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _shared_pool(n_threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process too, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(n_threads, initializer=lambda: setattr(_thread, "in_pool", True))


def spread(function: Callable[[Item], Outcome], items: Iterable[Item], jobs: int | None) -> Iterator[Outcome]:
    """``map`` over the shared pool, in order, drawing items only as they are needed."""
    n_threads = job_count(jobs)
    if n_threads == 1 or getattr(_thread, "in_pool", False):
        return map(function, items)
    return _in_order(_shared_pool(n_threads, os.getpid()), function, items, 2 * n_threads)


def each_in_thread(function: Callable[[Item], Outcome], items: Iterable[Item], jobs: int | None) -> Iterator[Outcome]:
    """``map`` with at most ``jobs`` items alive at once. ``function`` may call `spread`."""
    n_threads = job_count(jobs)
    if n_threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from _in_order(pool, function, items, n_threads)
    finally:
        pool.shutdown(wait=False)
