"""The steps that made a study or a result, each as a shell line and as values."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self, TypeVar

from mindflay.plugins.loader import registry

if TYPE_CHECKING:
    import xarray as xr

    from mindflay.options import Options

Group = TypeVar("Group", bound="Options")

STEPS = "steps"
"""The attribute that holds, as JSON, the values behind each line of ``history``."""


class Step(str):
    """The shell line that repeats a call, with the call's values. Those of a bare line are empty.

    ``options`` has every setting that the result depends on, by its Python name. ``methods`` says for a paper what
    the step did, citing the ``references``.
    """

    analysis: str
    inputs: tuple[str, ...]
    options: dict[str, Any]
    methods: str | None
    references: tuple[str, ...]

    def __new__(
        cls,
        line: str,
        analysis: str = "",
        inputs: Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
        methods: str | None = None,
        references: Sequence[str] = (),
    ) -> Self:
        step = super().__new__(cls, line)
        step.analysis = analysis
        step.inputs = tuple(inputs)
        step.options = dict(options or {})
        step.methods = methods
        step.references = tuple(references)
        return step

    def group(self, kind: type[Group]) -> Group:
        """One group of the options that this step was given."""
        names = {spec.name for spec in fields(kind)}
        return kind(**{name: value for name, value in self.options.items() if name in names})


def command_line(command: str, inputs: Sequence[str], groups: Iterable["Options"]) -> Step:
    """The step for a call of ``command``."""
    words = ["mindflay", command, *inputs]
    settings: dict[str, Any] = {}
    for group in groups:
        words += group.arguments()
        settings |= group.settings()
    storable = json.loads(json.dumps(settings, default=str))
    return Step(shlex.join(words), command, inputs, storable)


def worded(step: Step, result: "xr.Dataset") -> Step:
    """The step with its methods text, if its analysis is installed and gives one. ``result`` is the step's own."""
    record = registry().analysis(step.analysis)
    if record is None or record.methods is None:
        return step
    sentences = []
    known: dict[str, str] = {}
    for item in registry().resolve(record, record.methods)(step, result):
        if isinstance(item, str):
            sentences.append(item)
        else:
            known |= item
    text = " ".join(sentences)
    cited = [entry for citation, entry in known.items() if citation in text]
    return Step(str(step), step.analysis, step.inputs, step.options, text, cited)


def step_records(history: Iterable[str]) -> list[dict[str, Any]]:
    """The values of the steps, for JSON. Bare lines have none."""
    return [{"line": str(step), **vars(step)} for step in history if isinstance(step, Step) and step.analysis]


def as_steps(lines: Iterable[str], records: Iterable[Mapping[str, Any]]) -> tuple[Step, ...]:
    """Give each line the values that `step_records` kept for it."""
    known = {record["line"]: Step(**record) for record in records}
    return tuple(known.get(line) or Step(line) for line in lines)


def history_attrs(history: Sequence[str]) -> dict[str, str]:
    """The attributes in which a result keeps its steps."""
    return {"history": "\n".join(history), STEPS: json.dumps(step_records(history))}


def history_of(result: "xr.Dataset") -> tuple[Step, ...]:
    """The steps that made a result, in order."""
    lines = str(result.attrs.get("history", "")).splitlines()
    return as_steps(lines, json.loads(result.attrs.get(STEPS, "[]")))
