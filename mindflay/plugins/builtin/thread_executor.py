"""Run subjects in threads on this machine."""

from collections.abc import Callable, Iterable, Iterator

from mindflay.compute.parallel import Item, Outcome, each_in_thread
from mindflay.options import Running


def run(function: Callable[[Item], Outcome], items: Iterable[Item], running: Running) -> Iterator[Outcome]:
    return each_in_thread(function, items, running.jobs)
