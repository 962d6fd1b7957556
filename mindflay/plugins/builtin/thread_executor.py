"""Run subjects in threads on this machine."""

from collections.abc import Callable, Iterable, Iterator

from mindflay.options import Running
from mindflay.parallel import Item, Outcome, each_in_thread


def run(function: Callable[[Item], Outcome], items: Iterable[Item], running: Running) -> Iterator[Outcome]:
    return each_in_thread(function, items, running.jobs)
