"""Read a result's history back: as the options of each step, and as shell lines that repeat it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import takewhile
from typing import Any, Self, TypeVar, get_args

from mindflay.data.names import STREAM_SUFFIX
from mindflay.options.base import Options, Pairs, flag_of

Group = TypeVar("Group", bound=Options)

_GIVE_EPOCHS = ("simulate", "epoch", "floor", "convert")
_TAKE_RESULTS = ("cluster-test",)


@dataclass(frozen=True)
class Step:
    """One line of a history, which lists the inputs and then the options that differ from their defaults."""

    line: str
    command: str
    inputs: tuple[str, ...]
    words: tuple[str, ...]

    @classmethod
    def of(cls, line: str) -> Self:
        try:
            _, command, *words = shlex.split(line)
        except ValueError:  # Another program's line.
            return cls(line, "", (), ())
        inputs = tuple(takewhile(lambda word: not word.startswith("--"), words))
        return cls(line, command, inputs, tuple(words[len(inputs) :]))

    def options(self, group: type[Group]) -> Group:
        """The inverse of `Options.arguments`."""
        values: dict[str, Any] = {}
        for spec in fields(group):
            flag, kind = flag_of(spec), (get_args(spec.type) or [spec.type])[0]
            given = [value for word, value in zip(self.words, self.words[1:], strict=False) if word == flag]
            if kind is bool:
                values[spec.name] = flag in self.words or (spec.default and f"--no-{flag[2:]}" not in self.words)
            elif given:
                values[spec.name] = (
                    given if spec.type == Pairs else kind(given[0]) if kind in (int, float) else given[0]
                )
        return group(**values)


def shell_lines(steps: Sequence[Step], output: str) -> list[str]:
    """Join the steps by pipes where they read none of their own files, and end by writing ``output``.

    A history does not record ``-o``. The names that a later step read say where the earlier ones went.
    """
    done: list[str] = []
    unsaved: list[list[str]] = []
    epochs: list[str] = []
    for step in steps:
        if step.inputs or step.command == "simulate" or not unsaved:
            if len(step.inputs) == len(unsaved) and all(name.endswith((".nc", STREAM_SUFFIX)) for name in step.inputs):
                saved = zip(unsaved, step.inputs, strict=True)
                done += [f"{' | '.join(chain)} -o {shlex.quote(name)}" for chain, name in saved]
                unsaved = []
            unsaved.append([step.line])
        elif step.command in _TAKE_RESULTS or unsaved[-1] == epochs:
            unsaved[-1] = [*unsaved[-1], step.line]
        else:  # A second analysis of the same piped epochs, whose lines the history holds only once.
            unsaved.append([*epochs, step.line])
        if step.command in _GIVE_EPOCHS:
            epochs = unsaved[-1]
    done += [f"{' | '.join(chain)}  # add -o: a later command reads this" for chain in unsaved[:-1]]
    return done + [f"{' | '.join(chain)} -o {shlex.quote(output)}" for chain in unsaved[-1:]]
