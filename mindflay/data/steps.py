"""The steps behind a result or a study: each command, its options, and what it did in words.

A step is worded when it runs, by its own analysis and with its own result at hand. So a report states what was done,
however many commands later, and whether or not that analysis is installed.
"""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self, TypeVar

import xarray as xr

from mindflay.options import Options

STEPS = "steps"
"""The attribute that holds a result's steps as JSON. ``history`` has their shell lines, for people to read."""

Group = TypeVar("Group", bound=Options)


@dataclass(frozen=True)
class Methods:
    """What a step did, as ``sentences`` for a paper. ``references`` are whole entries by their form in the text, such
    as ``"Haufe et al., 2014"``. Only those that a sentence cites are kept."""

    sentences: Iterable[str]
    references: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """One command. ``line`` repeats it in a shell, and ``settings`` are its options by field name, as JSON has them.

    ``sentences`` and ``references`` are None and empty until it is `worded`. ``takes_results`` and ``gives_epochs``
    say how it may be piped. Another program's line in a history is a step without a ``command``.
    """

    line: str
    command: str = ""
    inputs: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    takes_results: bool = False
    gives_epochs: bool = False
    sentences: tuple[str, ...] | None = None
    references: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        command: str,
        inputs: Sequence[str],
        groups: Sequence[Options],
        *,
        takes_results: bool = False,
        gives_epochs: bool = False,
    ) -> Self:
        words = [word for group in groups for word in group.arguments()]
        settings = {name: value for group in groups for name, value in group.settings().items()}
        return cls(
            line=shlex.join(["mindflay", command, *inputs, *words]),
            command=command,
            inputs=tuple(inputs),
            settings=json.loads(json.dumps(settings, default=str)),
            takes_results=takes_results,
            gives_epochs=gives_epochs,
        )

    def options(self, group: type[Group]) -> Group:
        """The options of ``group`` that this step ran with."""
        known = [spec.name for spec in fields(group) if spec.name in self.settings]
        return group(**{name: self.settings[name] for name in known})

    def worded(self, methods: Methods) -> Self:
        sentences = tuple(methods.sentences)
        text = " ".join(sentences)
        cited = tuple(entry for citation, entry in methods.references.items() if citation in text)
        return replace(self, sentences=sentences, references=cited)


def to_records(steps: Iterable[Step]) -> list[dict[str, Any]]:
    """As JSON can hold them."""
    return [asdict(step) for step in steps]


def from_records(records: Iterable[Mapping[str, Any]]) -> tuple[Step, ...]:
    steps = []
    for record in records:
        known = {spec.name: record[spec.name] for spec in fields(Step) if spec.name in record}
        lists = {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
        steps.append(Step(**known | lists))
    return tuple(steps)


def steps_of(result: xr.Dataset) -> tuple[Step, ...]:
    """The stored steps, and then one for each line that another program has added to ``history``."""
    stored = from_records(json.loads(result.attrs.get(STEPS, "[]")))
    known = {line for step in stored for line in step.line.splitlines()}
    added = [Step(line) for line in str(result.attrs.get("history", "")).splitlines() if line not in known]
    return (*stored, *added)


def step_attributes(steps: Iterable[Step]) -> dict[str, str]:
    """``history`` and ``steps``, for ``assign_attrs``. A step that two inputs share is kept once."""
    distinct = list(dict.fromkeys(steps))
    lines = dict.fromkeys(step.line for step in distinct)
    return {"history": "\n".join(lines), STEPS: json.dumps(to_records(distinct))}
