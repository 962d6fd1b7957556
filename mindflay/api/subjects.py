"""Run one analysis for every subject of a study."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import xarray as xr

from mindflay.accounts import log
from mindflay.api.cache import REUSED, Cached, Companions, describe_run
from mindflay.epochs import Epochs
from mindflay.errors import about
from mindflay.io.safety import check_output
from mindflay.options import Distributing, Options, Running
from mindflay.parallel import Outcome, own_threading, track
from mindflay.plugins import Executor
from mindflay.plugins.loader import registry
from mindflay.results import as_one_subject, join_subjects
from mindflay.study import Study, Subject

Analysis = Callable[[Epochs], xr.Dataset]
"""Returns its notes as lines in ``attrs["notes"]``. To run on other machines it must be picklable, as a
`functools.partial` of a module's function is."""


def _load_and_run(task: tuple[Callable[[Epochs], Outcome], Subject]) -> Outcome:
    analyse, subject = task
    with about(subject.source):
        return analyse(subject.load())


def _outcomes(
    parts: Sequence[Callable[[Epochs], Outcome]], study: Study, running: Running, description: str
) -> list[Outcome]:
    executor = registry().get(Executor, running.executor_name if isinstance(running, Distributing) else "threads")
    run: Callable[..., Iterator[Outcome]] = registry().resolve(executor, executor.target)
    tasks = ((part, subject) for subject in study.subjects() for part in parts)
    with own_threading():
        return list(track(run(_load_and_run, tasks, running), description, len(study) * len(parts)))


def map_subjects(
    analyse: Callable[[Epochs], Outcome], study: Study, running: Running, description: str
) -> list[Outcome]:
    """Load and analyse subjects in parallel, holding one for each job, and return the outcomes in order."""
    return _outcomes([analyse], study, running, description)


def analyse_subjects(
    analyse: Analysis | Sequence[Analysis],
    study: Study,
    running: Running,
    description: str,
    groups: Sequence[Options] = (),
    companions: Companions | None = None,
) -> xr.Dataset:
    """`map_subjects`, with the results joined along a new ``subject`` dimension.

    Several analyses are batches of one subject's permutations. ``--cache`` tells results apart by
    ``description``, the option ``groups``, and the subject's data and ``companions``.
    """
    parts = [analyse] if callable(analyse) else list(analyse)
    if isinstance(running, Distributing) and running.cache:
        check_output(running.cache / "entry")
        run = describe_run(description, groups)
        parts = [Cached(part, running.cache, f"{run} {i}/{len(parts)}", companions) for i, part in enumerate(parts)]
    outcomes = _outcomes(parts, study, running, description)
    if reused := sum(outcome.attrs.pop(REUSED, 0) for outcome in outcomes):
        log.info("Reused %d of %d results from the cache.", reused, len(outcomes))
    in_order = iter(outcomes)
    return join_named([_join_permutations(list(islice(in_order, len(parts)))) for _ in study.names], study.names)


def _join_permutations(batches: list[xr.Dataset]) -> xr.Dataset:
    if len(batches) == 1:
        return batches[0]
    return batches[0].drop_vars("null").assign(null=xr.concat([batch["null"] for batch in batches], "permutation"))


def join_named(results: Sequence[xr.Dataset], names: Sequence[str]) -> xr.Dataset:
    """Join single subjects' results along a new ``subject`` dimension."""
    return join_subjects([as_one_subject(result, name) for result, name in zip(results, names, strict=True)])
