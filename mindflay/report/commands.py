"""The steps behind a result, as shell lines that repeat it."""

import shlex
from collections.abc import Sequence

from mindflay.data.history import Step
from mindflay.data.names import STREAM_SUFFIX
from mindflay.plugins.loader import registry

Chain = list[Step]
"""Steps that are joined by pipes."""


def _continues_any_chain(step: Step) -> bool:
    """Whether a step can read a result. One that is no analysis here is taken to read whatever came before it."""
    record = registry().analysis(step.analysis)
    return record is None or record.takes_results


def _gives_epochs(step: Step, reads_epochs: bool) -> bool:
    record = registry().analysis(step.analysis)
    return reads_epochs if record is None else record.gives_epochs


def _saving(chain: Chain, path: str) -> str:
    return f"{' | '.join(chain)} -o {shlex.quote(path)}"


def _reads_saved_files(step: Step, chains: Sequence[Chain]) -> bool:
    are_ours = all(name.endswith((".nc", STREAM_SUFFIX)) for name in step.inputs)
    return are_ours and len(step.inputs) == len(chains)


def shell_lines(steps: Sequence[Step], output: str) -> list[str]:
    """Join the steps by pipes where they read none of their own files, and end by writing ``output``.

    A history does not record ``-o``. The names that a later step read say where the earlier ones went.
    """
    lines: list[str] = []
    unsaved: list[Chain] = []
    epochs: Chain = []
    for step in steps:
        repeats_a_start = any(chain[0].analysis == step.analysis and not chain[0].inputs for chain in unsaved)
        reads_epochs = bool(unsaved) and unsaved[-1] == epochs
        if step.inputs or not unsaved or repeats_a_start:
            if _reads_saved_files(step, unsaved):
                lines += map(_saving, unsaved, step.inputs)
                unsaved = []
            unsaved.append([step])
            reads_epochs = True
        elif reads_epochs or _continues_any_chain(step):
            unsaved[-1] = [*unsaved[-1], step]
        else:  # A second analysis of the same piped epochs, whose lines the history holds only once.
            unsaved.append([*epochs, step])
        if _gives_epochs(step, reads_epochs):
            epochs = unsaved[-1]
    lines += [f"{' | '.join(chain)}  # add -o: a later command reads this" for chain in unsaved[:-1]]
    return lines + [_saving(chain, output) for chain in unsaved[-1:]]
