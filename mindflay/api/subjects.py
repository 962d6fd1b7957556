"""Run one analysis for every subject of a study."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import xarray as xr

from mindflay.epochs import Epochs
from mindflay.errors import about
from mindflay.options import Running
from mindflay.parallel import Outcome, own_threading, track
from mindflay.plugins import Executor
from mindflay.plugins.loader import registry
from mindflay.results import join_subjects
from mindflay.study import Study, Subject


def _load_and_run(analyse: Callable[[Epochs], Outcome], subject: Subject) -> Outcome:
    with about(subject.source):
        return analyse(subject.load())


def map_subjects(
    analyse: Callable[[Epochs], Outcome], study: Study, running: Running, description: str
) -> list[Outcome]:
    """Load and analyse subjects in parallel, holding one for each job, and return the outcomes in order."""
    executor = registry().get(Executor, "threads")
    run: Callable[..., Iterator[Outcome]] = registry().resolve(executor, executor.target)
    with own_threading():
        outcomes = run(partial(_load_and_run, analyse), study.subjects(), running)
        return list(track(outcomes, description, len(study)))


def analyse_subjects(
    analyse: Callable[[Epochs], xr.Dataset], study: Study, running: Running, description: str
) -> xr.Dataset:
    """`map_subjects`, with the results joined along a new ``subject`` dimension.

    ``analyse`` must be picklable, such as a `functools.partial` of a module's function, so that any executor
    can run it. It returns its notes as lines in ``attrs["notes"]``.
    """
    return join_named(map_subjects(analyse, study, running, description), study.names)


def join_named(results: Sequence[xr.Dataset], names: Sequence[str]) -> xr.Dataset:
    """Join single subjects' results along a new ``subject`` dimension."""
    return join_subjects(
        [r.expand_dims(subject=np.array([name], dtype=object)) for r, name in zip(results, names, strict=True)]
    )
