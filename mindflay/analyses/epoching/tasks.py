"""Choose the recordings that `epoch` cuts by their task."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mindflay.data.accounts import leave_out, note
from mindflay.data.epochs import Epochs
from mindflay.data.names import as_name
from mindflay.data.study import Study, Subject
from mindflay.errors import DataError, listing, unknown
from mindflay.io.inputs.subject_names import bids_entity

_OTHER_TASK = "not in --task"


def task_of(file: Path) -> str:
    return bids_entity(file, "task") or ""


def _key(task: object) -> str:
    return as_name(task).casefold().removeprefix("task-")


def _subjects_on_disk(study: Study) -> list[Subject]:
    """The subjects, if all are read from files of their own. A pipe must not be walked twice."""
    is_pipe = (entry == "-" or Path(entry).is_fifo() for entry in study.inputs)
    if not study.inputs or any(is_pipe):
        return []
    subjects = []
    for subject in study.subjects():
        if not subject.read_file:
            return []
        subjects.append(subject)
    return subjects


def _with_only(study: Study, subjects: Sequence[Subject], reason: str) -> Study:
    kept = Study.of(subjects, study.inputs, study.history)
    if lost := [name for name in study.names if name not in kept.names]:
        leave_out("subject", lost, reason)
        note(f"The study lacks {listing(lost)} ({reason}).", warning=True)
    return kept


def _require_each_task(tasks: Sequence[str], present: set[str]) -> None:
    for task in tasks:
        if _key(task) not in map(_key, present):
            raise DataError(unknown("task", task, sorted(present - {""})))


def _trials_of_tasks(epochs: Epochs, tasks: Sequence[str]) -> Epochs:
    if "task" not in epochs.metadata:
        raise DataError("It has no task label, so --task does not apply. Leave it out.")
    present = epochs.metadata["task"].map(as_name)
    _require_each_task(tasks, set(present))
    return epochs.without(~present.map(_key).isin(list(map(_key, tasks))), _OTHER_TASK)


def _read_each(read_file: Callable[[Path], Epochs], files: Sequence[Path]) -> list[Epochs]:
    return list(map(read_file, files))


def of_tasks(study: Study, tasks: Sequence[str]) -> Study:
    """Keep the files with these ``task-`` labels, unread, or else the trials with them in the column ``task``."""
    if not tasks:
        return study
    subjects = _subjects_on_disk(study)
    present = {task_of(file) for subject in subjects for file in subject.files}
    if not any(present):
        return study.then(partial(_trials_of_tasks, tasks=tasks))
    _require_each_task(tasks, present)
    kept = []
    for subject in subjects:
        files = tuple(file for file in subject.files if _key(task_of(file)) in map(_key, tasks))
        leave_out("file", [file.name for file in subject.files if file not in files], _OTHER_TASK)
        if files and subject.read_file:
            kept.append(replace(subject, files=files, read_parts=partial(_read_each, subject.read_file, files)))
    return _with_only(study, kept, "no recording of --task")


def without_resting_subjects(study: Study, has_events: Callable[[Subject], bool]) -> Study:
    """Leave out those who have only resting recordings without events. BIDS starts their label with ``rest``.

    A study's subjects are fixed before any is loaded, so these few are read in advance.
    """
    subjects = _subjects_on_disk(study)
    resting = [each for each in subjects if all(_key(task_of(file)).startswith("rest") for file in each.files)]
    if len(resting) in (0, len(subjects)):
        return study
    idle = [subject for subject in resting if not has_events(subject)]
    leave_out("file", [file.name for subject in idle for file in subject.files], "no events")
    return _with_only(study, [each for each in subjects if each not in idle], "only resting recordings")
