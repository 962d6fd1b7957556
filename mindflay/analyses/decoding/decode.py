"""`decode`, `generalize` and `patterns`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import xarray as xr

from mindflay.analyses.decoding.job import Job, select_for_decoding
from mindflay.analyses.decoding.options import SOLVERS, Mapping, Modelling, Scoring, Settings
from mindflay.analyses.decoding.patterns import subject_patterns
from mindflay.analyses.decoding.scores import decode_across_subjects, decode_subject
from mindflay.analyses.running.backends import array_backend, find_decoder
from mindflay.analyses.running.subjects import analyse_subjects, join_named, map_subjects
from mindflay.compute.parallel import own_threading
from mindflay.data.epochs import Epochs
from mindflay.data.results import require_distinct_subjects, stamp
from mindflay.data.study import Study, Subject
from mindflay.errors import DataError, UsageError, listing
from mindflay.io.inputs.opening import Source, open_study, paths_in
from mindflay.options import Computing, Distributing, Options, Reading, Selection, takes_options
from mindflay.trials.class_noise import CLASS_NOISE, require_equal_class_noise
from mindflay.trials.options import Detrending, Sampling, Validation

Groups = dict[type, Any]

_BATCHED_MODEL_BYTES = 2**29
_PERMUTATIONS_IN_A_TASK = 256
_NULL_ROWS = ("subject", "permutation")


@dataclass(frozen=True)
class _Request:
    """Only options, so that it can be sent to another machine, which then finds its own backend."""

    selection: Selection
    settings: Settings
    computing: Computing
    running: Distributing
    permutations: range

    def job(self) -> Job:
        computing = self.computing
        model, plugin = find_decoder(self.settings.modelling.model or "", computing, SOLVERS)
        arrays = array_backend(Computing() if plugin else computing)
        if model and model.batched:
            arrays.batch_bytes = _BATCHED_MODEL_BYTES
        return Job(self.selection, self.settings, self.running, self.permutations, arrays, plugin, computing.device)

    def batches(self) -> "list[_Request]":
        """On a cluster, a subject's permutations are shared among workers."""
        size = _PERMUTATIONS_IN_A_TASK if self.running.executor_name != "threads" else len(self.permutations)
        starts = range(0, len(self.permutations) or 1, size or 1)
        return [replace(self, permutations=self.permutations[start : start + size]) for start in starts]


def _positioned(epochs: Epochs, request: _Request) -> Epochs:
    """Searchlights need to know where the sensors are."""
    if not request.settings.mapping.searchlight:
        return epochs
    from mindflay.io.inputs.montages import with_positions

    return replace(epochs, channels=with_positions(epochs.channels, None))


def _tested(tests: dict[str, Subject], epochs: Epochs) -> list[Epochs]:
    return [tests[epochs.subject].load()] if tests else []


def _score(request: _Request, across: bool, tests: dict[str, Subject], epochs: Epochs) -> xr.Dataset:
    return decode_subject(_positioned(epochs, request), request.job(), across, *_tested(tests, epochs))


def _select(request: _Request, epochs: Epochs) -> Epochs:
    return select_for_decoding(_positioned(epochs, request), request.job())


def _patterns(request: _Request, epochs: Epochs) -> xr.Dataset:
    return subject_patterns(epochs, request.job())


def _test_subjects(study: Study, source: Source, reading: Reading) -> dict[str, Subject]:
    """Each training subject's test recordings, matched by name; a lone subject needs no match."""
    if source is None:
        return {}
    tests = {subject.name: subject for subject in open_study(source, reading, shared=True).subjects()}
    if len(tests) == len(study) == 1:
        return dict(zip(study.names, tests.values(), strict=True))
    if missing := [name for name in study.names if name not in tests]:
        raise DataError(
            f"--test has no recordings of {listing(missing)}; it has {listing(tests)}. "
            "Give each subject's files the same sub- label."
        )
    return tests


def _finished(result: xr.Dataset, request: _Request) -> xr.Dataset:
    """Apply the checks that need all subjects, and drop the permutations that no subject has."""
    if request.settings.checks_class_noise:
        require_equal_class_noise(result, result["score"].attrs["long_name"])
        result = result.drop_vars(CLASS_NOISE)
    if "null" in result:
        is_found = result["null"].notnull().any([dim for dim in result["null"].dims if dim not in _NULL_ROWS])
        result["null"].attrs["exhaustive"] = int(not is_found.isel(permutation=-1).any())
        result = result.isel(permutation=is_found.any("subject").values)
    return result


def _scores(across: bool, request: _Request, study: Study, groups: Groups) -> xr.Dataset:
    validation, running = request.settings.validation, request.running
    if validation.leave_subject_out:
        if running.cache or running.executor_name != "threads":
            raise UsageError(
                "--leave-subject-out pools the subjects on one machine. Leave out --cache and --scheduler."
            )
        subjects = map_subjects(partial(_select, request), study, request.running, "Reading")
        require_distinct_subjects(study.names)
        with own_threading():
            return _finished(join_named(decode_across_subjects(subjects, request.job(), across), study.names), request)
    tests = _test_subjects(study, validation.test, groups[Reading])
    batches = [partial(_score, batch, across, tests) for batch in request.batches()]
    description = "Generalizing" if across else "Decoding"
    result = analyse_subjects(batches, study, running, description, list(groups.values()), partial(_tested, tests))
    return _finished(result, request)


def _run(
    command: str, analyse: Callable[[_Request, Study, Groups], xr.Dataset], data: Source, y: Any, *groups: Options
) -> xr.Dataset:
    given: Groups = {type(group): group for group in groups}
    settings = Settings(
        given[Modelling],
        given[Sampling],
        given.get(Validation) or Validation(groups=given[Detrending].groups),
        given.get(Scoring) or Scoring(),
        given.get(Mapping) or Mapping(),
    ).resolved()
    request = _Request(
        given[Selection], settings, given[Computing], given[Distributing], range(settings.scoring.permutations or 0)
    )
    request.job()  # A wrong model or backend is refused before any file is read.
    study = open_study(data if y is None else (data, y), given[Reading], shared=settings.validation.test is not None)
    result = analyse(request, study, given)
    if settings.validation.test is not None and not paths_in(settings.validation.test):
        given[Validation] = replace(given[Validation], test="IN-MEMORY-DATA")
    result.attrs |= {"model": str(settings.modelling.model), "scale": settings.modelling.scale}
    main = "pattern" if command == "patterns" else "score"
    return stamp(result, command, main, list(given.values()), inputs=study.inputs, history=study.history)


@takes_options
def decode(
    data: Source,
    y: Any = None,
    *,
    selection: Selection,
    modelling: Modelling,
    sampling: Sampling,
    validation: Validation,
    scoring: Scoring,
    mapping: Mapping,
    reading: Reading,
    computing: Computing,
    running: Distributing,
) -> xr.Dataset:
    """Decode each time point, cross-validated, and return ``score(subject, time)``.

    ``data`` is paths, `Epochs`, a `Study`, ``mne.Epochs``, a list or dictionary of subjects, or a
    (trial, channel, time) array with its labels in ``y``.
    """
    groups = selection, modelling, sampling, validation, scoring, mapping, reading, computing, running
    return _run("decode", partial(_scores, False), data, y, *groups)


@takes_options
def generalize(
    data: Source,
    y: Any = None,
    *,
    selection: Selection,
    modelling: Modelling,
    sampling: Sampling,
    validation: Validation,
    scoring: Scoring,
    reading: Reading,
    computing: Computing,
    running: Distributing,
) -> xr.Dataset:
    """Train at each time and test at every time, and return ``score(subject, train_time, test_time)``.

    Takes the inputs of `decode`, whose curve is the diagonal.
    """
    groups = selection, modelling, sampling, validation, scoring, reading, computing, running
    return _run("generalize", partial(_scores, True), data, y, *groups)


@takes_options
def patterns(
    data: Source,
    y: Any = None,
    *,
    selection: Selection,
    modelling: Modelling,
    sampling: Sampling,
    detrending: Detrending,
    reading: Reading,
    computing: Computing,
    running: Distributing,
) -> xr.Dataset:
    """Return a linear decoder's ``pattern`` and ``filter(subject, contrast, channel, time)`` in sensor units.

    The pattern is A = Cov(X) W Cov(ŝ)⁻¹, scaled to the ``difference`` between classes. Takes the inputs of `decode`.
    """

    def analyse(request: _Request, study: Study, groups: Groups) -> xr.Dataset:
        return analyse_subjects(partial(_patterns, request), study, running, "Fitting", list(groups.values()))

    return _run("patterns", analyse, data, y, selection, modelling, sampling, detrending, reading, computing, running)
